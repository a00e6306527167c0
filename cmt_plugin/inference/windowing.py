"""Cutting audio into the windows that score it, before its length is known."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cmt_plugin.grid import FrameGrid


class Cut(NamedTuple):
    """A window's first frame, and its samples without padding."""

    first_frame: int
    samples: np.ndarray


class WindowCutter:
    """Gives the windows of ``FrameGrid.window_starts`` as the audio comes.

    Arguments
    ---------
    grid : FrameGrid
        The windows' length and step.

    Example
    -------
    >>> cutter = WindowCutter(FrameGrid(16000, 256, 4, 10.0))
    >>> [cut.first_frame for cut in cutter.add(np.zeros(17 * 16000))]
    [0, 78]
    >>> [cut.first_frame for cut in cutter.finish()]
    [109]
    """

    def __init__(self, grid: FrameGrid) -> None:
        self.grid = grid
        self.n_samples = 0
        # Audio is held from the latest window's start, since the last window
        # ends with the recording, and so may start anywhere after that.
        self.held: list[np.ndarray] = []
        self.held_from = 0
        self.next_frame = 0

    def add(self, samples: np.ndarray) -> Iterator[Cut]:
        """Takes the next samples, and gives the windows that they complete."""
        grid = self.grid
        self.held.append(samples)
        self.n_samples += len(samples)
        last_start = self.n_samples - grid.window_samples
        while self.next_frame * grid.frame_samples <= last_start:
            yield self._cut(self.next_frame)

    def finish(self) -> Iterator[Cut]:
        """Gives the windows that are left at the recording's end."""
        grid, step = self.grid, self.grid.overlapping_step
        latest = self.next_frame - step
        for first_frame in grid.window_starts(self.n_samples, step):
            if first_frame > latest:
                yield self._cut(first_frame)

    def _cut(self, first_frame: int) -> Cut:
        start, stop = self.grid.window_span(first_frame, self.n_samples)
        audio = np.concatenate(self.held) if self.held[1:] else self.held[0]
        audio = audio[start - self.held_from :]
        self.held, self.held_from = [audio], start
        self.next_frame = first_frame + self.grid.overlapping_step
        return Cut(first_frame, audio[: stop - start])
