"""Trained models' averaged scores, as soft labels for unlabelled audio."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from cmt_plugin.audio.reading import AudioReader
from cmt_plugin.data.balance import evenly_spread
from cmt_plugin.data.manifest import Corpus, Recording
from cmt_plugin.errors import InputError, first_few
from cmt_plugin.events import Event
from cmt_plugin.field.labels.sounds import sample_rate_of
from cmt_plugin.files import digest_of, read_json, write_json
from cmt_plugin.grid import FrameGrid
from cmt_plugin.inference.band import rate_problem
from cmt_plugin.inference.detector import Detector
from cmt_plugin.inference.pretrained import load_folder
from cmt_plugin.inference.sample_blocks import WaveformSource
from cmt_plugin.messages import warn
from cmt_plugin.scores import Scores

_WINDOWS_PER_STRETCH = 4
# Scores are rounded to so many levels, so that a label covers many frames.
_LEVELS = 20


class Teachers:
    """Opens the models of ``--teachers``, which may differ in every way.

    Arguments
    ---------
    settings : mapping
        Those of ``cmt-sed train``.
    classes : sequence of str
        The student's. Each is taught by the teachers that have its name.
    device : str
        Where they run.
    """

    def __init__(
        self, settings: Mapping[str, Any], classes: Sequence[str], device: str
    ) -> None:
        if settings["method"] != "distillation":
            raise InputError(
                f"--method {settings['method']} would not use the --teachers. "
                "Leave out one of the two."
            )
        self.settings, self.classes = settings, classes
        self.models = [
            load_folder(Path(f), device) for f in settings["teachers"]
        ]
        for folder, model in zip(settings["teachers"], self.models):
            if not set(model.classes) & set(classes):
                raise InputError(
                    f"--teachers {folder}: its classes, "
                    f"{first_few(model.classes)}, are not in the labels, which "
                    f"have {first_few(classes)}."
                )
        self.counts = np.sum(
            [np.isin(classes, m.classes) for m in self.models], 0
        )
        self.untaught = [c for c, n in zip(classes, self.counts) if not n]

    def label(self, corpus: Corpus) -> None:
        """Puts stretches with soft labels in the unlabelled clips' place."""
        if not (recordings := corpus.splits["unlabeled"]):
            raise InputError("--teachers needs an --unlabeled_folder to score.")
        if self.untaught:
            warn(
                f"No teacher knows {first_few(self.untaught)}, which the "
                "student learns from the labels alone."
            )
        stretches = self._stretches(recordings)
        corpus.listed["unlabeled"] += len(stretches) - len(recordings)
        corpus.splits["unlabeled"] = stretches
        corpus.leave_out(
            "unlabeled",
            self._inaudible(stretches),
            "its rate is too low for a teacher",
        )
        stretches = corpus.splits["unlabeled"]
        # A run that is continued must find the same labels, to the last digit.
        key = digest_of(
            [model.digest() for model in self.models],
            [(r.digest, r.span) for r in stretches],
            self.classes,
            self.settings["grid"],
        )
        path = Path(self.settings["cache_folder"], f"teachers-{key}.json")
        if not path.exists():
            write_json(path, list(self._soft_labels(stretches)))
        corpus.splits["unlabeled"] = [
            r._replace(
                soft=[Event(*row) for row in rows],
                unknown=[Event(0, r.duration, c) for c in self.untaught]
                or None,
            )
            for r, rows in zip(stretches, read_json(path))
        ]

    def _stretches(self, recordings: Sequence[Recording]) -> list[Recording]:
        """Cuts long recordings, and keeps about ``max_unlabeled`` windows."""
        window = self.settings["grid"].window_seconds
        longest = max(window, *(m.grid.window_seconds for m in self.models))
        stretches: list[Recording] = []
        for r in recordings:
            count = math.ceil(r.duration / (_WINDOWS_PER_STRETCH * longest))
            edges = np.linspace(0, r.duration, count + 1).tolist()
            stretches += (
                r._replace(
                    id=f"{r.id}@{n}" if n else r.id,
                    start=r.start + start,
                    duration=end - start,
                )
                for n, (start, end) in enumerate(pairwise(edges))
            )
        # A file is read once, from front to back.
        stretches.sort(key=lambda r: (r.wav, r.start))
        n_windows = sum(math.ceil(r.duration / window) for r in stretches)
        share = (self.settings["max_unlabeled"] or n_windows) / n_windows
        return evenly_spread(stretches, math.ceil(share * len(stretches)))

    def _inaudible(self, stretches: list[Recording]) -> list[Recording]:
        """A teacher would call these empty, whatever was there."""
        needs = [
            {c: f for c, f in model.lowest_hertz.items() if c in self.classes}
            for model in self.models
        ]
        rates = {wav: sample_rate_of(wav) for wav in {r.wav for r in stretches}}
        return [
            r
            for r in stretches
            if any(rate_problem(rates[r.wav], hertz) for hertz in needs)
        ]

    def _soft_labels(self, stretches: list[Recording]) -> Iterator[list[Event]]:
        grid: FrameGrid = self.settings["grid"]
        scans = [
            model.scanner().scan(self._audio(stretches, model))
            for model in self.models
        ]
        for r in tqdm(stretches, "teachers", unit=" clips", delay=2):
            n_frames = grid.count_frames(grid.count_samples(r.duration))
            edges = grid.timestamps(n_frames, r.duration)
            sums = dict.fromkeys(self.classes, np.zeros(n_frames))
            for model, scan in zip(self.models, scans):
                scores = mean_between(Scores.joined(next(scan)), edges)
                for label, column in zip(model.classes, scores.T):
                    sums[label] = sums.get(label, 0) + column
            yield [
                event
                for label, count in zip(self.classes, self.counts)
                for event in _steps(sums[label] / max(count, 1), edges, label)
            ]

    def _audio(
        self, stretches: list[Recording], model: Detector
    ) -> Iterator[WaveformSource]:
        rate, channel = model.sample_rate, self.settings["channel"]
        for path, own in groupby(stretches, lambda r: Path(r.wav)):
            with AudioReader(path, rate, channel) as reader:
                for r in own:
                    first = round(r.start * rate)
                    stop = first + model.grid.count_samples(r.duration)
                    yield WaveformSource(reader.read(first, stop), rate)


def mean_between(scores: Scores, edges: np.ndarray) -> np.ndarray:
    """Averages scores over other frames, by the time that they share.

    Example
    -------
    >>> scores = Scores(np.array([0.0, 1, 2, 3]), np.array([[0], [0.3], [0.9]]))
    >>> mean_between(scores, np.array([0, 1.5, 3])).ravel().round(2)
    array([0.1, 0.7])
    """
    areas = (scores.values * np.diff(scores.timestamps)[:, None]).cumsum(0)
    totals = [np.interp(edges, scores.timestamps, np.r_[0, a]) for a in areas.T]
    return (np.diff(totals) / np.diff(edges)).T


def _steps(scores: np.ndarray, edges: np.ndarray, label: str) -> list[Event]:
    """A label for each run of frames at one level above 0."""
    levels = (scores.clip(0, 1) * _LEVELS).round() / _LEVELS
    changes = np.flatnonzero(np.diff(levels, prepend=-1, append=-1))
    return [
        Event(float(edges[a]), float(edges[b]), label, float(levels[a]))
        for a, b in pairwise(changes)
        if levels[a]
    ]
