"""Batches with a fixed number of clips from each stream."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, islice

import numpy as np
from torch.utils.data import Sampler


class StreamBatchSampler(Sampler[list[int]]):
    """Draws from streams that lie end to end in one dataset.

    Each stream runs through one shuffle after another, whatever the epoch, so
    a long one is seen whole and a short one cycles. A batch depends only on
    the seed, the step and the rank, so there is no state to checkpoint.

    Arguments
    ---------
    sizes : sequence of int
        Items in each stream.
    batch_sizes : sequence of int
        Items per batch and process from each stream; 0 for an empty one.
    steps_per_epoch : int
        Batches in an epoch.
    seed : int
        Decides the shuffles.
    rank, n_processes : int
        This process's number, and how many share the streams.

    Example
    -------
    >>> sampler = StreamBatchSampler([2, 6], [1, 3], steps_per_epoch=2, seed=0)
    >>> sorted(item for batch in sampler for item in batch)
    [0, 1, 2, 3, 4, 5, 6, 7]
    """

    def __init__(
        self,
        sizes: Sequence[int],
        batch_sizes: Sequence[int],
        steps_per_epoch: int,
        seed: int,
        rank: int = 0,
        n_processes: int = 1,
    ) -> None:
        self.sizes = sizes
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
        streams = [
            self._draws(stream, offset, step)
            for stream, offset in enumerate(accumulate([0, *self.sizes[:-1]]))
            if self.batch_sizes[stream]
        ]
        for parts in islice(zip(*streams), len(self) - self.steps_done):
            yield np.concatenate(parts).tolist()

    def _draws(
        self, stream: int, offset: int, step: int
    ) -> Iterator[np.ndarray]:
        size, batch_size = self.sizes[stream], self.batch_sizes[stream]
        per_shuffle = max(size // (batch_size * self.n_processes), 1)
        shuffle, skipped = divmod(step, per_shuffle)
        while True:
            rng = np.random.default_rng([self.seed, stream, shuffle])
            order = offset + rng.permutation(size)
            own = order[self.rank % size :: self.n_processes]
            yield from np.resize(own, (per_shuffle, batch_size))[skipped:]
            shuffle, skipped = shuffle + 1, 0
