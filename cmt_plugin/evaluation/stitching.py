"""Joining the outputs for overlapping windows into those for a recording."""

from typing import NamedTuple

import numpy as np

from cmt_plugin.grid import FrameGrid


class RawScores(NamedTuple):
    """A network's probabilities for a recording, before post-processing.

    Arguments
    ---------
    timestamps : numpy.ndarray
        Frame edges in seconds, [T + 1].
    frame : numpy.ndarray
        The frame output, [T, K].
    clip : numpy.ndarray
        The clip output of the windows around each frame, [T, K].
    """

    timestamps: np.ndarray
    frame: np.ndarray
    clip: np.ndarray


class Stitcher:
    """Averages a recording's windows, trusting each most in its middle.

    Arguments
    ---------
    grid : FrameGrid
        The frames and the window's length.

    Example
    -------
    >>> stitcher = Stitcher(FrameGrid(10, 10, 1, 2.0))
    >>> stitcher.add(0, np.zeros(1), np.zeros((3, 1)))
    >>> stitcher.add(1, np.ones(1), np.ones((3, 1)))
    >>> stitcher.result(3.5).frame.ravel().round(2)
    array([0.  , 0.33, 0.67, 1.  ], dtype=float32)
    """

    def __init__(self, grid: FrameGrid) -> None:
        self.grid = grid
        triangle = np.bartlett(grid.window_frames + 2)[1:-1, None]
        self.taper = triangle.astype(np.float32)
        self.n_taken = self.latest_start = 0
        # The frame and the clip outputs before the latest window, [2, T, K].
        self.settled: list[np.ndarray] = []
        self.sums: np.ndarray = np.zeros(
            (2, len(self.taper), 1), dtype=np.float32
        )
        self.weights = np.zeros_like(self.taper)

    @property
    def n_settled(self) -> int:
        """How many frames ``take`` would give."""
        return self.latest_start - self.n_taken

    def add(
        self, first_frame: int, clip: np.ndarray, frame: np.ndarray
    ) -> None:
        """Adds the next window's outputs, [K] and [T, K]."""
        step = first_frame - self.latest_start
        if not 0 <= step <= len(self.taper):
            raise ValueError("Windows must come in order, and leave no gap.")
        sums = np.empty((2, *frame.shape), dtype=np.float32)
        sums[0], sums[1] = self.taper * frame, self.taper * clip
        weights = self.taper.copy()
        if step:
            self.settled.append(self.sums[:, :step] / self.weights[:step])
        sums[:, : len(weights) - step] += self.sums[:, step:]
        weights[: len(weights) - step] += self.weights[step:]
        self.sums, self.weights, self.latest_start = sums, weights, first_frame

    def take(self) -> np.ndarray:
        """Gives up the frames that no later window can change, [2, T, K]."""
        outputs = np.concatenate(self.settled, axis=1)
        self.settled, self.n_taken = [], self.latest_start
        return outputs

    def result(self, duration: float) -> RawScores:
        """The frames not yet taken, once the last window has been added."""
        grid = self.grid
        n_frames = grid.count_frames(grid.count_samples(duration))
        last = (self.sums / self.weights)[:, : n_frames - self.latest_start]
        timestamps = grid.timestamps(n_frames, duration, first=self.n_taken)
        outputs = np.concatenate([*self.settled, last], axis=1)
        return RawScores(timestamps, *outputs)
