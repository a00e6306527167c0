"""Gathering networks' outputs for windows into scores for recordings."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from cmt_plugin.data.manifest import Recording
from cmt_plugin.data.windows import WindowDataset
from cmt_plugin.errors import blamed_on
from cmt_plugin.evaluation.metrics import (
    ALL_METRICS,
    EVENT_METRICS,
    Evaluation,
    evaluate,
    evaluate_tags,
)
from cmt_plugin.evaluation.postprocessing import ClassFilter, postprocess
from cmt_plugin.evaluation.settings import STANDARD, ScoringSettings
from cmt_plugin.evaluation.stitching import RawScores, Stitcher
from cmt_plugin.grid import FrameGrid
from cmt_plugin.semisup.prediction_check import PredictionCheck
from cmt_plugin.semisup.processes import merge_over_processes

_THRESHOLD_FREE = (
    "average_precision",
    "event_average_precision",
    "recording_average_precision",
)


@dataclass
class SplitScores:
    """One network's raw scores for some recordings, with their labels.

    Arguments
    ---------
    classes : sequence of str
        The names of the scores' columns.
    pairs : list
        Each recording, with its scores.
    """

    classes: Sequence[str]
    pairs: list[tuple[Recording, RawScores]]

    @property
    def strong(self) -> dict[str, RawScores]:
        """The scores of the recordings that have strong labels, by id."""
        return {r.id: raw for r, raw in self.pairs if r.events is not None}

    @property
    def reference(self) -> dict[str, list]:
        """Those recordings' events, by id."""
        return {r.id: r.events for r, _ in self.pairs if r.events is not None}

    @property
    def unknown(self) -> dict[str, list]:
        """Those recordings' stretches that count in no score, by id."""
        strong = (r for r, _ in self.pairs if r.events is not None)
        return {r.id: r.unknown for r in strong if r.unknown}

    def evaluate_events(
        self,
        filters: Sequence[ClassFilter],
        wanted: Sequence[str] = EVENT_METRICS,
        settings: ScoringSettings = STANDARD,
    ) -> Evaluation:
        """Scores the strongly labelled recordings, after post-processing."""
        scores = {c: postprocess(r, filters) for c, r in self.strong.items()}
        duration = sum(s.timestamps[-1] for s in scores.values())
        return evaluate(
            scores,
            self.classes,
            self.reference,
            duration,
            wanted,
            self.unknown,
            settings,
        )

    def evaluate_tags(self, wanted: Sequence[str] = ALL_METRICS) -> Evaluation:
        """Scores the weakly labelled ones, by their highest clip outputs."""
        weak = [(r, raw) for r, raw in self.pairs if r.events is None]
        scores = {r.id: raw.clip.max(0) for r, raw in weak}
        reference = {r.id: r.labels or [] for r, _ in weak}
        unknown = {r.id: r.unknown or [] for r, _ in weak}
        return evaluate_tags(scores, self.classes, reference, unknown, wanted)

    def figures(
        self,
        filters: Sequence[ClassFilter],
        wanted: Sequence[str] = EVENT_METRICS,
        wanted_of_tags: Sequence[str] = (),
    ) -> dict[str, float]:
        """The wanted metrics and clip F1, as far as the labels allow."""
        events = self.evaluate_events(filters, wanted)
        metrics = events.metrics | self.evaluate_tags(wanted_of_tags).metrics
        return {name: metric.overall for name, metric in metrics.items()}

    def judge_epoch(
        self, filters: Sequence[ClassFilter], separate_events: bool = False
    ) -> tuple[dict[str, float], float]:
        """An epoch's figures, and the sum by which the best one is chosen."""
        wanted = ["intersection_f1", "average_precision"]
        wanted += ["event_average_precision"] * separate_events
        figures = self.figures(filters, wanted, _THRESHOLD_FREE)
        return figures, float(sum(figures.get(n, 0) for n in _THRESHOLD_FREE))

    def mean_average_precision(self, filters: Sequence[ClassFilter]) -> float:
        """The mean of those that choose an epoch when events are separate."""
        figures = self.figures(filters, _THRESHOLD_FREE[:2], _THRESHOLD_FREE)
        found = [figures[name] for name in _THRESHOLD_FREE if name in figures]
        return sum(found) / max(len(found), 1)


class ScoreCollector:
    """Stitches each network's outputs as a loader's batches come by.

    Arguments
    ---------
    dataset : WindowDataset
        The batches' source, which holds ``scoring_windows``.
    classes : sequence of str
        The networks' classes.
    grid : FrameGrid
        Their time axis.
    """

    def __init__(
        self, dataset: WindowDataset, classes: Sequence[str], grid: FrameGrid
    ) -> None:
        self.windows, self.classes, self.grid = dataset.windows, classes, grid
        self.stitchers: dict[str, Stitcher] = {}
        # By network, and by the position of each recording's last window.
        self.finished: dict[tuple[str, int], RawScores] = {}

    def add(self, network: str, positions: list[int], prediction: Any) -> None:
        """Takes a network's ``Prediction`` for the next windows."""
        with blamed_on("The network"):
            PredictionCheck(network)(prediction, None)
        clips, frames = (output.cpu().numpy() for output in prediction)
        for position, clip, frame in zip(positions, clips, frames):
            window, *following = self.windows[position : position + 2]
            if window.first_frame == 0:
                self.stitchers[network] = Stitcher(self.grid)
            stitcher = self.stitchers[network]
            stitcher.add(window.first_frame, clip, frame)
            if not following or following[0].first_frame == 0:
                seconds = window.recording.duration
                self.finished[network, position] = stitcher.result(seconds)

    def result(self, networks: Sequence[str]) -> dict[str, SplitScores]:
        """Hands over every process's whole recordings, and starts afresh.

        ``--debug`` cuts the last ones off.
        """
        pairs = defaultdict(list)
        finished, self.finished = merge_over_processes(self.finished), {}
        for (network, position), raw in sorted(finished.items()):
            pairs[network].append((self.windows[position].recording, raw))
        return {n: SplitScores(self.classes, pairs[n]) for n in networks}
