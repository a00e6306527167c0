"""Gathering networks' outputs for windows into scores for recordings."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from cmt_plugin.data.manifest import Recording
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
from cmt_plugin.semisup.processes import merge_over_processes
from cmt_plugin.training.loaders import ScoringLoader


@dataclass
class SplitScores:
    """One network's raw scores for some recordings, with their labels.

    Arguments
    ---------
    classes : sequence of str
        The names of the scores' columns.
    pairs : list
        Each recording, with its scores.
    release_rules : bool
        Whether release 0.1 began the run, which then tunes as it did.
    epoch : int, optional
        The epoch whose weights gave the scores.
    """

    classes: Sequence[str]
    pairs: list[tuple[Recording, RawScores]]
    release_rules: bool = False
    epoch: int | None = None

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


class ScoreCollector:
    """Stitches each network's outputs as a loader's batches come by.

    Arguments
    ---------
    loader : ScoringLoader
        The batches' source.
    """

    def __init__(self, loader: ScoringLoader) -> None:
        self.loader = loader
        self.n_windows = Counter(loader.owners)
        self.n_added: Counter[tuple[str, int]] = Counter()
        self.stitchers: dict[tuple[str, int], Stitcher] = {}
        self.finished: dict[tuple[str, int], RawScores] = {}

    def add(self, network: str, positions: list[int], prediction: Any) -> None:
        """Takes a network's ``Prediction`` for the windows at the positions."""
        loader = self.loader
        clips, frames = (output.cpu().numpy() for output in prediction)
        for position, clip, frame in zip(positions, clips, frames):
            window, owner = loader.windows[position], loader.owners[position]
            key = network, owner
            if key not in self.stitchers:
                self.stitchers[key] = Stitcher(loader.grid)
            self.stitchers[key].add(window.first_frame, clip, frame)
            self.n_added[key] += 1
            if self.n_added[key] == self.n_windows[owner]:
                duration = window.recording.duration
                self.finished[key] = self.stitchers.pop(key).result(duration)

    def result(self, networks: Sequence[str]) -> dict[str, SplitScores]:
        """Every process's whole recordings; ``--debug`` cuts the rest off."""
        pairs = defaultdict(list)
        finished = merge_over_processes(self.finished)
        for network, owner in sorted(finished):
            recording = self.loader.recordings[owner]
            pairs[network].append((recording, finished[network, owner]))
        return {n: SplitScores(self.loader.classes, pairs[n]) for n in networks}
