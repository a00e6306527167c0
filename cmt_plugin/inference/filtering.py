"""Post-processing a recording's scores in parts, with the result of a whole."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cmt_plugin.evaluation.boxes import step_slope
from cmt_plugin.evaluation.postprocessing import ClassFilter, competing
from cmt_plugin.evaluation.stitching import RawScores
from cmt_plugin.grid import FrameGrid
from cmt_plugin.inference.running_boxes import RunningBoxes
from cmt_plugin.scores import Scores


class Curve(NamedTuple):
    """Part of one class's scores, as steps.

    Arguments
    ---------
    edges : numpy.ndarray
        The frames at which the steps start and end, [N + 1].
    levels : numpy.ndarray
        Their scores, [N]. A box is one step, however long it is.
    """

    edges: np.ndarray
    levels: np.ndarray


class RunningFilter:
    """Applies a ``ClassFilter`` to frames as they come.

    Arguments
    ---------
    class_filter : ClassFilter
        What to apply.
    """

    def __init__(self, class_filter: ClassFilter) -> None:
        self.filter = class_filter
        self.boxes = RunningBoxes(class_filter.box_margin)
        # The first frames that are held are done, and are only context.
        self.held = np.empty((2, 0), dtype=np.float32)
        self.n_context = self.n_given = 0

    def add(self, outputs: np.ndarray, is_last: bool) -> Curve:
        """Takes frame and clip outputs, [2, T], and gives what is decided."""
        reach, step = self.filter.reach, self.filter.box_frames
        frame, clip = held = np.concatenate([self.held, outputs], axis=1)
        stop = max(len(frame) - reach * (not is_last), self.n_context)
        new = slice(self.n_context, stop)
        self.n_context = min(stop, reach)
        self.held = held[:, stop - self.n_context :].copy()

        levels = self.filter.smooth(frame, clip)[new]
        widths = np.ones(len(levels), dtype=int)
        if step and len(levels):
            slope = step_slope(frame, step)[new]
            widths, levels = self.boxes.add(slope, frame[new], levels, is_last)
        edges = np.concatenate([[self.n_given], widths]).cumsum()
        self.n_given = int(edges[-1])
        return Curve(edges, self.filter.rescale(levels))


class RunningFilters:
    """Every class's ``RunningFilter``, for one recording.

    Arguments
    ---------
    grid : FrameGrid
        The length of a frame.
    filters : sequence of ClassFilter
        One for each class.
    """

    def __init__(self, grid: FrameGrid, filters: Sequence[ClassFilter]) -> None:
        self.grid = grid
        self.filters = [RunningFilter(each) for each in filters]
        self.n_frames = 0
        self.duration: float | None = None

    def add(self, outputs: np.ndarray) -> Iterator[Curve]:
        """Takes what ``Stitcher.take`` gave, and gives a curve a class."""
        self.n_frames += outputs.shape[1]
        return self._curves(outputs[0], outputs[1], is_last=False)

    def finish(self, rest: RawScores) -> Iterator[Curve]:
        """Takes what ``Stitcher.result`` gave, and gives the last curves."""
        kept = Scores(rest.timestamps, rest.frame).without_empty_end()
        self.n_frames += len(kept.values)
        self.duration = float(rest.timestamps[-1])
        for edges, levels in self._curves(rest.frame, rest.clip, is_last=True):
            n_steps = np.count_nonzero(edges[:-1] < self.n_frames)
            edges = np.minimum(edges[: n_steps + 1], self.n_frames)
            yield Curve(edges, levels[:n_steps])

    def seconds(self, edges: np.ndarray) -> np.ndarray:
        """The times of frame edges. The last frame takes what audio is left."""
        times = self.grid.seconds_at(edges)
        if self.duration is not None:
            times[edges == self.n_frames] = self.duration
        return times

    def _curves(
        self, frame: np.ndarray, clip: np.ndarray, is_last: bool
    ) -> Iterator[Curve]:
        frame = competing(frame, [each.filter for each in self.filters])
        outputs = np.stack([frame, clip])
        for k, running in enumerate(self.filters):
            yield running.add(outputs[..., k], is_last)
