"""A corpus as batches: mixed streams to train on, and windows to score."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader

from cmt_plugin.data.balance import evenly_spread, repeat_rare
from cmt_plugin.data.cache import AudioCache
from cmt_plugin.data.copies import copy_slow_files
from cmt_plugin.data.manifest import Corpus, Recording
from cmt_plugin.data.sampler import BagBatchSampler, epoch_steps
from cmt_plugin.data.windows import (
    Window,
    scoring_windows,
    training_windows,
    window_dataset,
)
from cmt_plugin.errors import InputError
from cmt_plugin.grid import FrameGrid
from cmt_plugin.semisup.processes import process_count, process_rank
from cmt_plugin.training.batch_layout import (
    Rows,
    bags_per_batch,
    rows_per_batch,
)
from cmt_plugin.training.class_shares import (
    batch_frequencies,
    class_frequencies,
)
from cmt_plugin.training.encoder_cache import EncoderCache
from cmt_plugin.training.loading_watch import WaitingWatch
from cmt_plugin.training.main_process import on_main_process
from cmt_plugin.training.workers import worker_options


class TrainingLoader(DataLoader):
    """Batches of strong, then weak, then unlabelled windows.

    A weak recording's windows come together, since its tags hold only for all
    of them.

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
    encoder_cache : EncoderCache, optional
        Adds each window's stored encoder output to the batch.
    with_audio : bool
        Whether the batch needs the waveforms too.
    audio_cache : AudioCache, optional
        Files that are slow to read are first copied there, at the grid's rate.
    device : str, optional
        Where the batches will go; by default, to a GPU if there is one.
    rare_class_share : float
        Labelled clips of a class that a smaller share holds are repeated.
    max_unlabeled : int, optional
        The most unlabelled windows to use. They are evenly spread.
    unlabeled_frequencies : float or sequence of float, optional
        The share of unlabelled windows that hold a class: one, or one for each.
        By default, it is as in the labelled ones.

    Attributes
    ----------
    windows : list of Window
        The window at each position, of the streams that are used.
    first_unlabeled : int
        The position of the first unlabelled window.
    summary : TrainingSummary
        The sizes, and the class frequencies to expect in a batch.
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
        encoder_cache: EncoderCache | None = None,
        with_audio: bool = True,
        audio_cache: AudioCache | None = None,
        device: str | None = None,
        rare_class_share: float = 0.0,
        max_unlabeled: int | None = None,
        unlabeled_frequencies: float | Sequence[float] | None = None,
    ) -> None:
        strong = training_windows(corpus.splits["strong"], grid)
        strong = repeat_rare(strong, _classes_in, rare_class_share)
        tagged = repeat_rare(
            corpus.splits["weak"], lambda r: r.labels or (), rare_class_share
        )
        bags = [training_windows([recording], grid) for recording in tagged]
        weak = [window for bag in bags for window in bag]
        unlabeled = training_windows(corpus.splits["unlabeled"], grid)
        unlabeled = evenly_spread(unlabeled, max_unlabeled or len(unlabeled))
        sizes = len(strong), len(bags), len(unlabeled)
        rows = rows_per_batch(batch_sizes, sizes)
        rows[1] = bags_per_batch(rows[1], bags)
        drawn = [n * process_count() for n in rows]
        rows[2] *= use_unlabeled
        self.streams = BagBatchSampler(
            [len(strong), len(weak), len(unlabeled)],
            [len(bag) for bag in bags],
            rows,
            epoch_steps(sizes, drawn, min_steps),
            seed,
            process_rank(),
            process_count(),
        )
        self.grid, self.classes = grid, corpus.classes
        self.encoder_cache = encoder_cache
        self.first_weak = len(strong)
        self.first_unlabeled = len(strong) + len(weak)
        self.windows = strong + weak + unlabeled * bool(rows[2])
        self.bag_of = [
            number if len(bag) > 1 else None
            for number, bag in enumerate(bags)
            for _ in bag
        ]
        whole = [bag[0] for bag in bags if len(bag) == 1]
        summary = class_frequencies(strong, whole, corpus.classes, grid)
        if unlabeled_frequencies is not None:
            share = rows[2] / sum(rows)
            summary = batch_frequencies(summary, unlabeled_frequencies, share)
        self.summary = summary._replace(n_unlabeled=len(unlabeled))
        encoded = encoder_cache.read if encoder_cache else None
        options = worker_options(num_workers, device)
        read = (window.recording for window in self.windows if with_audio)
        copies = _copies(read, audio_cache, grid)
        self.watch = WaitingWatch()
        super().__init__(
            window_dataset(
                self.windows, grid, self.classes, encoded, with_audio, copies
            ),
            batch_sampler=self.streams,
            **options,
        )

    def __iter__(self) -> Iterator[dict[str, Tensor]]:  # type: ignore[override]
        return self.watch.timed(super().__iter__())

    @property
    def has_weak(self) -> bool:
        """Whether batches hold weakly labelled recordings."""
        return self.streams.batch_sizes[1] > 0

    def rows(self, positions: Tensor) -> Rows:
        """Reads a batch's layout from its positions, which are on the CPU."""
        n_strong = int((positions < self.first_weak).sum())
        n_labeled = int((positions < self.first_unlabeled).sum())
        weak = (positions[n_strong:n_labeled] - self.first_weak).tolist()
        bags = [self.bag_of[n] for n in weak if self.bag_of[n] is not None]
        return Rows(
            slice(0, n_strong),
            slice(n_strong, n_labeled - len(bags)),
            torch.tensor(bags, dtype=torch.long),
            positions[n_labeled:] - self.first_unlabeled,
        )

    def sample_batch(self) -> dict[str, Tensor]:
        """A small batch of every stream, read from audio and not the cache."""
        batch = next(iter(self.streams))
        ends = self.first_weak, self.first_unlabeled
        streams = [sum(position >= end for end in ends) for position in batch]
        few = [
            p for n, p in enumerate(batch) if streams[:n].count(streams[n]) < 2
        ]
        windows = [self.windows[position] for position in few]
        items = window_dataset(windows, self.grid, self.classes)
        sample = self.collate_fn([items[n] for n in range(len(few))])
        return sample | {"position": torch.tensor(few)}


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
        Loading processes; by default half of the cores, up to 4.
    encoder_cache : EncoderCache, optional
        Adds each window's stored encoder output to the batch.
    audio_cache : AudioCache, optional
        Files that are slow to read are first copied there, at the grid's rate.
    device : str, optional
        Where the batches will go; by default, to a GPU if there is one.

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
        encoder_cache: EncoderCache | None = None,
        audio_cache: AudioCache | None = None,
        device: str | None = None,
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
        options = worker_options(num_workers, device)
        copies = _copies(recordings, audio_cache, grid)
        # A process may have no recording, and SpeechBrain no empty dataset.
        dataset: Any = self.windows and window_dataset(
            self.windows,
            grid,
            classes,
            encoder_cache.read if encoder_cache else None,
            copies=copies,
        )
        super().__init__(dataset, batch_size, **options)


def _classes_in(window: Window) -> list[str]:
    return [label for *_, label, target in window.spans if target > 0.5]


def _copies(
    recordings: Iterable[Recording], cache: AudioCache | None, grid: FrameGrid
) -> dict[str, str]:
    if cache is None:
        return {}
    return on_main_process(copy_slow_files, recordings, cache, grid.sample_rate)
