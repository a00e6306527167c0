"""Which windows are trained on, and how a batch holds the three streams."""

import logging
import math
from bisect import bisect
from collections.abc import Sequence
from functools import partial
from itertools import groupby, islice
from typing import NamedTuple

import torch
from torch import Tensor

from cmt_plugin.data.balance import evenly_spread, repeat_rare
from cmt_plugin.data.manifest import TRAINING_SPLITS, Corpus, Recording
from cmt_plugin.data.sampler import BagBatchSampler, epoch_steps
from cmt_plugin.data.windows import Window, training_windows
from cmt_plugin.errors import InputError, first_few
from cmt_plugin.grid import FrameGrid
from cmt_plugin.semisup.processes import process_count, process_rank
from cmt_plugin.training.class_shares import (
    batch_frequencies,
    class_frequencies,
)

logger = logging.getLogger(__name__)

# Of long weakly labelled recordings, so many windows are in a batch at most.
MOST_POOLED_WINDOWS = 64


class Rows(NamedTuple):
    """Where each kind of window is in a batch.

    Arguments
    ---------
    strong, weak : slice
        The strong windows, and the weak recordings that fit one window.
    bags : torch.Tensor
        The recording of each following row, while that is a longer weak one.
    unlabeled : torch.Tensor
        The remaining rows' numbers among all unlabelled windows.
    """

    strong: slice
    weak: slice
    bags: Tensor
    unlabeled: Tensor


class TrainingStreams:
    """The windows to train on: strong, then weak, then unlabelled ones.

    A weak recording's windows come together in a batch, since its tags hold
    only for all of them.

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
    rare_class_share : float
        Labelled clips of a class that a smaller share holds are repeated.
    max_unlabeled : int, optional
        The most unlabelled windows to use. They are evenly spread.
    unlabeled_frequencies : float or sequence of float, optional
        The share of unlabelled windows that hold a class: one, or one for each.
        By default, it is as in the labelled ones.
    separate_events : bool
        Whether events that touch, or nearly, stay apart in the targets.

    Attributes
    ----------
    windows : list of Window
        The window at each position, of the streams that are used.
    sampler : BagBatchSampler
        Gives each batch's positions.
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
        rare_class_share: float = 0.0,
        max_unlabeled: int | None = None,
        unlabeled_frequencies: float | Sequence[float] | None = None,
        separate_events: bool = False,
    ) -> None:
        strong = training_windows(
            corpus.splits["strong"], grid, separate_events
        )
        strong = repeat_rare(strong, _classes_in, rare_class_share)
        tagged = repeat_rare(
            corpus.splits["weak"], lambda r: r.labels or (), rare_class_share
        )
        bags = [training_windows([recording], grid) for recording in tagged]
        weak = [window for bag in bags for window in bag]
        unlabeled = training_windows(corpus.splits["unlabeled"], grid)
        unlabeled = evenly_spread(unlabeled, max_unlabeled or len(unlabeled))
        sizes = len(strong), len(bags), len(unlabeled)
        rows = _rows_per_batch(batch_sizes, sizes)
        if (longest := max(map(len, bags), default=1)) > 1:
            rows[1] = min(rows[1], max(MOST_POOLED_WINDOWS // longest, 1))
        drawn = [n * process_count() for n in rows]
        rows[2] *= use_unlabeled
        self.sampler = BagBatchSampler(
            [len(strong), len(weak), len(unlabeled)],
            [len(bag) for bag in bags],
            rows,
            epoch_steps(sizes, drawn, min_steps),
            seed,
            process_rank(),
            process_count(),
        )
        self.has_strong, self.has_weak = rows[0] > 0, rows[1] > 0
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

    def used_windows(self, n_epochs: int) -> list[Window]:
        """The labelled windows, and the others that so many epochs draw."""
        # The first batch is tried even by a run that does not train.
        drawn = self.sampler.drawn(2, max(n_epochs, 1))
        unlabeled = self.windows[self.first_unlabeled :]
        labeled = self.windows[: self.first_unlabeled]
        return labeled + [unlabeled[number] for number in drawn]

    def count_steps(self, batches_per_step: int) -> int:
        """The optimiser's steps in an epoch."""
        if batches_per_step > len(self.sampler):
            raise InputError(
                f"--grad_accumulation_factor exceeds the {len(self.sampler)} "
                "batches of an epoch. Raise --min_steps_per_epoch."
            )
        return len(self.sampler) // batches_per_step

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

    def few_positions(self) -> list[int]:
        """Of the first batch, up to two windows of each stream."""
        ends = self.first_weak, self.first_unlabeled
        streams = groupby(next(iter(self.sampler)), partial(bisect, ends))
        return [position for _, some in streams for position in islice(some, 2)]


def require_poolable(weak: Sequence[Recording], grid: FrameGrid) -> None:
    """Refuses weak recordings that no batch can hold whole."""
    too_long = [
        recording
        for recording in weak
        if len(training_windows([recording], grid)) > MOST_POOLED_WINDOWS
    ]
    if too_long:
        longest = max(recording.duration for recording in too_long)
        raise InputError(
            "A weakly labelled recording must be heard whole, so the limit is "
            f"{MOST_POOLED_WINDOWS} windows of {grid.window_seconds:g} s. "
            f"These are longer: {first_few([r.wav for r in too_long])}. Cut "
            "them into shorter ones and label those, give their events times, "
            "or raise --window_seconds to "
            f"{math.ceil(longest / (MOST_POOLED_WINDOWS - 1))}."
        )


def _rows_per_batch(wanted: Sequence[int], sizes: Sequence[int]) -> list[int]:
    """The wanted windows of each stream, but none of an empty one."""
    rows = [n if size else 0 for n, size in zip(wanted, sizes)]
    if not any(rows[:2]):
        raise InputError(f"batch_sizes {wanted} draws no labelled clip.")
    for split, n_rows, size in zip(TRAINING_SPLITS, rows, sizes):
        if size and not n_rows:
            logger.warning(
                f"Warning: batch_sizes {wanted} draws no {split} clips, so "
                f"{size} of them are not trained on."
            )
    return rows


def _classes_in(window: Window) -> list[str]:
    return [label for *_, label, target in window.spans if target > 0.5]
