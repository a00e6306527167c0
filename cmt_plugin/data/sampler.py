"""Batches with a fixed number of clips from each stream."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, islice, repeat

import numpy as np
from torch.utils.data import Sampler


def epoch_steps(
    sizes: Sequence[int], batch_sizes: Sequence[int], min_steps: int
) -> int:
    """Counts the steps until the shortest stream has been seen once.

    Arguments
    ---------
    sizes : sequence of int
        Items in each stream.
    batch_sizes : sequence of int
        Items that a step draws from each, in all processes together.
    min_steps : int
        An epoch has at least so many.

    Returns
    -------
    n_steps : int

    Example
    -------
    >>> epoch_steps([6000, 0, 500], [12, 12, 24], min_steps=10)
    20
    """
    passes = (
        size // n for size, n in zip(sizes, batch_sizes) if size and n > 0
    )
    return max(min(passes, default=0), min_steps, 1)


class BagBatchSampler(Sampler[list[int]]):
    """Draws from three streams that lie end to end in one dataset.

    Each stream runs through one shuffle after another, whatever the epoch, so
    a long one is seen whole and a short one cycles. A batch depends only on
    the seed, the step and the rank, so there is no state to checkpoint.

    The middle stream is drawn in bags, such as a recording's windows. In a
    batch, bags of one item come before the larger ones.

    Arguments
    ---------
    sizes : sequence of int
        Items in each stream.
    bag_sizes : sequence of int
        Items in each of the middle stream's bags, which lie end to end.
    batch_sizes : sequence of int
        Items or bags per batch and process from each stream; 0 if it is empty.
    steps_per_epoch : int
        Batches in an epoch.
    seed : int
        Decides the shuffles.
    rank, n_processes : int
        This process's number, and how many share the streams.

    Example
    -------
    >>> list(BagBatchSampler([1, 4, 1], [3, 1], [1, 2, 1], 1, seed=0))
    [[0, 4, 1, 2, 3, 5]]
    """

    def __init__(
        self,
        sizes: Sequence[int],
        bag_sizes: Sequence[int],
        batch_sizes: Sequence[int],
        steps_per_epoch: int,
        seed: int,
        rank: int = 0,
        n_processes: int = 1,
    ) -> None:
        self.sizes = sizes[0], len(bag_sizes), sizes[2]
        self.edges = list(accumulate(bag_sizes, initial=sizes[0]))
        self.batch_sizes = batch_sizes
        self.steps_per_epoch = steps_per_epoch
        self.seed = seed
        self.rank = rank
        self.n_processes = n_processes
        self.set_epoch(1)

    def set_epoch(self, epoch: int, steps_done: int = 0) -> None:
        """Chooses an epoch, counted from 1, and where in it to start."""
        self.epoch, self.steps_done = epoch, steps_done

    def __len__(self) -> int:
        return self.steps_per_epoch

    def __iter__(self) -> Iterator[list[int]]:
        step = (self.epoch - 1) * self.steps_per_epoch + self.steps_done
        draws = (self._draws(stream, step, self.rank) for stream in range(3))
        n_left = len(self) - self.steps_done
        for first, middle, last in islice(zip(*draws), n_left):
            bags = [range(self.edges[n], self.edges[n + 1]) for n in middle]
            bags.sort(key=lambda bag: len(bag) > 1)
            yield [*first, *chain(*bags), *(self.edges[-1] + n for n in last)]

    def drawn(self, stream: int, n_epochs: int) -> list[int]:
        """The items of a stream that any process draws in so many epochs."""
        found: set[int] = set()
        ranks = range(self.n_processes)
        draws = (self._draws(stream, 0, rank) for rank in ranks)
        for parts in islice(zip(*draws), n_epochs * len(self)):
            found.update(*parts)
            if len(found) == self.sizes[stream] or not found:
                break
        return sorted(found)

    def _draws(self, stream: int, step: int, rank: int) -> Iterator[list[int]]:
        """What each batch from this step on takes, numbered in the stream."""
        size, batch_size = self.sizes[stream], self.batch_sizes[stream]
        if batch_size == 0:
            yield from repeat([])
        per_shuffle = max(size // (batch_size * self.n_processes), 1)
        shuffle, skipped = divmod(step, per_shuffle)
        while True:
            rng = np.random.default_rng([self.seed, stream, shuffle])
            own = rng.permutation(size)[rank % size :: self.n_processes]
            for draw in np.resize(own, (per_shuffle, batch_size))[skipped:]:
                yield draw.tolist()
            shuffle, skipped = shuffle + 1, 0
