"""A corpus as batches: mixed streams to train on, and windows to score."""

import os
from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch
from torch.utils.data import DataLoader

from cmt_plugin.data.manifest import TRAINING_SPLITS, Corpus, Recording
from cmt_plugin.data.sampler import StreamBatchSampler
from cmt_plugin.data.windows import (
    Window,
    scoring_windows,
    training_windows,
    window_dataset,
)
from cmt_plugin.errors import InputError
from cmt_plugin.grid import FrameGrid
from cmt_plugin.semisup.processes import process_count, process_rank
from cmt_plugin.semisup.summary import TrainingSummary


class TrainingLoader(DataLoader):
    """Batches of strong, then weak, then unlabelled windows.

    Arguments
    ---------
    corpus : Corpus
        The recordings.
    grid : FrameGrid
        How to cut them.
    batch_sizes : sequence of int
        Windows per batch and process from each stream, if it has any.
    min_steps : int
        An epoch ends with its shortest stream, but not before so many steps.
    seed : int
        Decides the order.
    use_unlabeled : bool
        If false, the epochs and their labelled clips stay as they would be.
    num_workers : int, optional
        Loading processes; by default half of the cores, up to 4.

    Attributes
    ----------
    strong, weak : slice
        Those streams' rows in a batch.
    first_unlabeled : int
        The position of the first unlabelled window.
    summary : TrainingSummary
        The sizes and class frequencies.
    """

    def __init__(
        self,
        corpus: Corpus,
        grid: FrameGrid,
        batch_sizes: Sequence[int],
        min_steps: int,
        seed: int,
        use_unlabeled: bool = True,
        num_workers: int | None = None,
    ) -> None:
        streams = [
            training_windows(corpus.splits[split], grid)
            for split in TRAINING_SPLITS
        ]
        sizes = [len(stream) for stream in streams]
        rows = _rows_per_batch(batch_sizes, sizes)
        passes = [s // (n * process_count()) for s, n in zip(sizes, rows) if n]
        rows[2] *= use_unlabeled
        self.streams = StreamBatchSampler(
            sizes,
            rows,
            max(min(passes), min_steps, 1),
            seed,
            process_rank(),
            process_count(),
        )
        self.strong = slice(0, rows[0])
        self.weak = slice(rows[0], rows[0] + rows[1])
        self.first_unlabeled = sizes[0] + sizes[1]
        self.summary = _summarise(streams, corpus.classes, grid)
        options = _loading_options(num_workers)
        super().__init__(
            window_dataset(sum(streams, []), grid, corpus.classes),
            batch_sampler=self.streams,
            persistent_workers=options["num_workers"] > 0,
            **options,
        )


class ScoringLoader(DataLoader):
    """This process's share of some recordings, as overlapping windows.

    Arguments
    ---------
    recordings : sequence of Recording
        All that are to be scored.
    classes : sequence of str
        The network's classes.
    grid : FrameGrid
        How to cut the recordings.
    batch_size : int
        Windows per batch.
    num_workers : int, optional
        As for ``TrainingLoader``.

    Attributes
    ----------
    windows : list of Window
        The window at each position.
    owners : list of int
        The index of its recording.
    """

    def __init__(
        self,
        recordings: Sequence[Recording],
        classes: Sequence[str],
        grid: FrameGrid,
        batch_size: int,
        num_workers: int | None = None,
    ) -> None:
        if batch_size < 1:
            raise InputError("eval_batch_size must be at least 1.")
        self.recordings, self.classes, self.grid = recordings, classes, grid
        self.windows: list[Window] = []
        self.owners: list[int] = []
        for index in range(process_rank(), len(recordings), process_count()):
            windows = scoring_windows([recordings[index]], grid)
            self.windows += windows
            self.owners += [index] * len(windows)
        # A process may have no recording, and SpeechBrain no empty dataset.
        dataset: Any = self.windows and window_dataset(
            self.windows, grid, classes
        )
        super().__init__(dataset, batch_size, **_loading_options(num_workers))


def _loading_options(num_workers: int | None) -> dict[str, Any]:
    if num_workers is None:
        num_workers = min((os.cpu_count() or 1) // (2 * process_count()), 4)
    if not (isinstance(num_workers, int) and num_workers >= 0):
        raise InputError(f"num_workers must be a whole number: {num_workers}.")
    return {"num_workers": num_workers, "pin_memory": torch.cuda.is_available()}


def _rows_per_batch(batch_sizes: Any, sizes: Sequence[int]) -> list[int]:
    if not (
        isinstance(batch_sizes, Sequence)
        and [type(n) for n in batch_sizes] == [int] * len(sizes)
    ):
        raise InputError(
            "batch_sizes takes the numbers of strong, weak and unlabelled "
            f"clips, such as [12,12,24], not {batch_sizes}."
        )
    rows = [n if size else 0 for n, size in zip(batch_sizes, sizes)]
    if not any(rows[:2]):
        raise InputError(f"batch_sizes {batch_sizes} draws no labelled clip.")
    return rows


def _summarise(
    streams: Sequence[Sequence[Window]], classes: Sequence[str], grid: FrameGrid
) -> TrainingSummary:
    strong, weak, unlabeled = streams
    clips = Counter(c for w in weak for c in w.recording.labels or ())
    frames: Counter[str] = Counter()
    n_frames = 0
    for recording, _, spans in strong:
        whole = grid.count_frames(grid.count_samples(recording.duration))
        n_frames += min(whole, grid.window_frames)
        clips.update({label for _, _, label in spans})
        for first, stop, label in spans:
            frames[label] += min(stop, grid.window_frames) - first
    return TrainingSummary(
        torch.tensor([clips[c] / (len(strong) + len(weak)) for c in classes]),
        torch.tensor([frames[c] / n_frames for c in classes])
        if strong
        else None,
        len(unlabeled),
        grid.window_frames,
    )
