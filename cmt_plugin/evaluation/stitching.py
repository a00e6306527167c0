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
    """Averages windows, trusting each most in its middle.

    Arguments
    ---------
    grid : FrameGrid
        The frames and the window's length.
    duration : float
        The recording's length in seconds.
    n_classes : int
        Number of classes.
    """

    def __init__(
        self, grid: FrameGrid, duration: float, n_classes: int
    ) -> None:
        n_frames = grid.count_frames(grid.count_samples(duration))
        self.timestamps = grid.timestamps(n_frames, duration)
        triangle = np.bartlett(grid.window_frames + 2)[1:-1, None]
        self.taper = triangle[:n_frames].astype(np.float32)
        self.sums = np.zeros((2, n_frames, n_classes), dtype=np.float32)
        self.weights = np.zeros((n_frames, 1), dtype=np.float32)

    def add(
        self, first_frame: int, clip: np.ndarray, frame: np.ndarray
    ) -> None:
        """Adds a window's [K] and [T, K] outputs; padding is ignored."""
        span = slice(first_frame, first_frame + len(self.taper))
        self.sums[0, span] += self.taper * frame[: len(self.taper)]
        self.sums[1, span] += self.taper * clip
        self.weights[span] += self.taper

    def result(self) -> RawScores:
        """The recording's scores, once every window has been added."""
        return RawScores(self.timestamps, *(self.sums / self.weights))
