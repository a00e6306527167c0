"""Watching the pseudo-labels: how many there are, and how right."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from cmt_plugin.files import read_json, write_json
from cmt_plugin.plots.pseudo_labels import plot_pseudo_labels
from cmt_plugin.scores import THRESHOLD
from cmt_plugin.semisup.losses import ConfidentConsistencyLoss
from cmt_plugin.semisup.method import Method
from cmt_plugin.semisup.prediction import real_frames
from cmt_plugin.semisup.processes import merge_over_processes, process_rank
from cmt_plugin.semisup.summary import TrainingSummary
from cmt_plugin.text import format_table
from cmt_plugin.training.processes import on_main_process

logger = logging.getLogger(__name__)

_ALARMING_RATIO = 2
# Sums are whole numbers of these parts: an epoch's counts outgrow float32, and
# Apple's GPU has no float64.
_PARTS_OF_ONE = 2**20


class PseudoLabelMonitor:
    """Keeps each epoch's per-class figures in a JSON file and in the log.

    Arguments
    ---------
    labeler : torch.nn.Module
        The labeler to watch.
    classes : sequence of str
        Its classes.
    summary : TrainingSummary
        The expected frequencies, to compare with.
    folder : pathlib.Path
        Where pseudo_labels.json and its plot go.
    """

    def __init__(
        self,
        labeler: nn.Module,
        classes: Sequence[str],
        summary: TrainingSummary,
        folder: Path,
    ) -> None:
        self.labeler = labeler
        self.classes = classes
        self.path = folder / "pseudo_labels.json"
        self.label_shares = {"clip_share": summary.clip_shares}
        if summary.frame_shares is not None:
            self.label_shares["frame_share"] = summary.frame_shares
        # Each figure's numerator and denominator, [2, K].
        self.sums: dict[str, Any] = defaultdict(int)
        labeler.register_forward_hook(self._remember)

    @classmethod
    def watching(
        cls, method: Method, *rest: Any
    ) -> "PseudoLabelMonitor | None":
        """A monitor of the method's labeler, if it has one."""
        if isinstance(method.consistency, ConfidentConsistencyLoss):
            return cls(method.consistency.labeler, *rest)
        return None

    def count_training_batch(self, lengths: Tensor | None) -> None:
        """Counts the pseudo-labels that the loss has just used."""
        labels = self.latest
        real = real_frames(labels.frame, lengths).expand_as(labels.frame)
        self._add("clip_share", labels.clip, torch.ones_like(labels.clip))
        self._add("frame_share", labels.frame, real)
        self._add("clip_weight", labels.clip_weight * labels.clip, labels.clip)
        weights = labels.frame_weight * labels.frame
        self._add("frame_weight", weights, labels.frame)

    def count_validation_batch(self, outputs: Any, is_strong: Tensor) -> None:
        """Compares each step of the cleaning with the true labels."""
        teacher, lengths = outputs.teacher, outputs.views.lengths
        labels, truth = self.labeler(teacher, lengths), outputs.views.labels
        known = real_frames(teacher.frame, lengths) & is_strong[:, None, None]
        known = known & ~truth.frame_targets.isnan()
        raw = (teacher.frame > THRESHOLD) * known
        frames = ((truth.frame_targets > THRESHOLD) & known).float()
        tags = (truth.clip_targets > THRESHOLD).float()
        for step, marked, true in (
            ("clip", labels.clip * ~truth.clip_targets.isnan(), tags),
            ("raw", raw, frames),
            ("gated", raw * labels.clip[:, None], frames),
            ("final", labels.frame * known, frames),
        ):
            self._add(f"{step}_precision", marked * true, marked)
            self._add(f"{step}_recall", marked * true, true)

    def end_epoch(self, epoch: int, may_warn: bool) -> None:
        """Records the epoch, and warns if the teacher marks far too much."""
        own = {name: sums.cpu().double() for name, sums in self.sums.items()}
        self.sums.clear()
        totals: dict[str, Any] = defaultdict(int)
        for sums in merge_over_processes({process_rank(): own}).values():
            for name in sums:
                totals[name] += sums[name]
        figures = {name: top / bottom for name, (top, bottom) in totals.items()}
        on_main_process(self._record, epoch, figures)
        if may_warn:
            on_main_process(self._warn_of_excess, figures)

    def plot(self) -> None:
        """Draws every epoch so far."""
        if self.path.exists():
            history = read_json(self.path)
            advice = getattr(self.labeler, "advice", None)
            plot_pseudo_labels(history, self.path.with_suffix(".png"), advice)

    def _remember(self, labeler: nn.Module, inputs: Any, labels: Any) -> None:
        self.latest = labels

    def _add(self, name: str, top: Tensor, bottom: Tensor) -> None:
        both = torch.stack([top, bottom]).flatten(1, -2)
        self.sums[name] += (both.float().sum(1) * _PARTS_OF_ONE).long()

    def _record(self, epoch: int, figures: dict[str, Tensor]) -> None:
        columns = {name: _numbers(values) for name, values in figures.items()}
        earlier = read_json(self.path)["epochs"] if self.path.exists() else {}
        # A resumed run repeats the epochs after its checkpoint.
        epochs = {e: v for e, v in earlier.items() if int(e) < epoch}
        history = {
            "classes": self.classes,
            "labels": {n: _numbers(v) for n, v in self.label_shares.items()},
            "epochs": epochs | {str(epoch): columns},
        }
        write_json(self.path, history)
        rows = [["class", *columns], *zip(self.classes, *columns.values())]
        logger.debug("Pseudo-labels, epoch %d:\n%s", epoch, format_table(rows))

    def _warn_of_excess(self, figures: dict[str, Tensor]) -> None:
        level = "frame" if "frame_share" in self.label_shares else "clip"
        name = f"{level}_share"
        if name not in figures:
            return
        marked, labelled = figures[name].mean(), self.label_shares[name].mean()
        if marked > _ALARMING_RATIO * labelled:
            logger.warning(
                f"Warning: the pseudo-labels mark {marked:.0%} of {level}s as "
                f"active, and the labels {labelled:.0%}. The teacher may be "
                "collapsing: lower --consistency_weight."
            )


def _numbers(values: Tensor) -> list[float | None]:
    return [round(v.item(), 5) if v.isfinite() else None for v in values]
