"""Change-point boxes (Ebbers et al., 2024): extent apart from confidence."""

import math
from typing import NamedTuple

import numpy as np


def find_boxes(curve: np.ndarray, step: int, margin: float) -> np.ndarray:
    """Finds where one class's scores rise and fall.

    Arguments
    ---------
    curve : numpy.ndarray
        Scores, [T].
    step : int
        Frames averaged on each side of an edge.
    margin : float
        Neighbours are joined unless one's peak is this many times the lowest
        score between them.

    Returns
    -------
    boxes : numpy.ndarray
        Rows of (first, stop) frames.

    Example
    -------
    >>> curve = np.array([0, 0, 0.8, 0.8, 0.6, 0.8, 0.8, 0, 0])
    >>> find_boxes(curve, step=1, margin=1.2).tolist()
    [[2, 4], [5, 7]]
    >>> find_boxes(curve, step=1, margin=2.0).tolist()
    [[2, 7]]
    """
    boxes = _change_points(curve, step)
    if len(boxes) < 2:
        return boxes
    bounds, padded = boxes.ravel(), np.r_[curve.astype(float), 0]
    peaks = np.maximum.reduceat(padded, bounds)[::2]
    dips = np.minimum.reduceat(padded, bounds)[1:-1:2]
    apart = np.maximum(peaks[:-1], peaks[1:]) >= margin * dips
    return np.c_[boxes[np.r_[True, apart], 0], boxes[np.r_[apart, True], 1]]


def fill_boxes(curve: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Gives each box its mean score, and the frames outside them 0."""
    bounds = np.r_[0, boxes.ravel(), len(curve)]
    widths = np.diff(bounds)
    levels = np.zeros(len(widths), dtype=curve.dtype)
    if len(boxes):
        padded = np.r_[curve.astype(float), 0]
        sums = np.add.reduceat(padded, boxes.ravel())[::2]
        levels[1::2] = sums / widths[1::2]
    return np.repeat(levels, widths)


def step_slope(curve: np.ndarray, step: int) -> np.ndarray:
    """The slope of the mean after an edge less the mean before it."""
    padded = np.zeros(len(curve) + 2 * step)
    padded[step:-step] = curve
    # It is taken directly, so that a plateau is exactly flat.
    return padded[2 * step :] + padded[: -2 * step] - 2 * padded[step:-step]


class _Stretch(NamedTuple):
    """Adjoining frames: their smoothed sum, and their extreme raw scores."""

    width: int = 0
    total: float = 0.0
    peak: float = -math.inf
    dip: float = math.inf

    def then(self, later: "_Stretch") -> "_Stretch":
        """This stretch and the next as one."""
        return _Stretch(
            self.width + later.width,
            self.total + later.total,
            max(self.peak, later.peak),
            min(self.dip, later.dip),
        )


class RunningBoxes:
    """``find_boxes`` and ``fill_boxes`` for scores that come in parts.

    A box may last for hours, so only its sums are held.

    Arguments
    ---------
    margin : float
        As for ``find_boxes``.
    """

    def __init__(self, margin: float) -> None:
        self.margin = margin
        # In order of time: boxes that are joined, the gap after them, a box
        # that is still growing, and a plateau that may prove to belong to it.
        self.joined = self.gap = self.box = self.plateau = _Stretch()
        self.last_peak = 0.0
        self.decided: list[tuple[int, float]] = []

    def add(
        self,
        slope: np.ndarray,
        raw: np.ndarray,
        smoothed: np.ndarray,
        is_last: bool,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Takes the next frames, of which there is at least one.

        Arguments
        ---------
        slope : numpy.ndarray
            Their ``step_slope``, [T].
        raw : numpy.ndarray
            The scores that place the boxes, [T].
        smoothed : numpy.ndarray
            The scores that are averaged in them, [T].
        is_last : bool
            Whether the recording ends here.

        Returns
        -------
        widths, levels : numpy.ndarray
            The frames and the score of each box and gap that is now decided.
        """
        signs = np.sign(slope)
        firsts = np.flatnonzero(np.diff(signs, prepend=2))
        columns = (
            np.diff(firsts, append=len(signs)),
            np.add.reduceat(smoothed.astype(float), firsts),
            np.maximum.reduceat(raw, firsts),
            np.minimum.reduceat(raw, firsts),
        )
        stretches = map(_Stretch, *(column.tolist() for column in columns))
        for sign, stretch in zip(signs[firsts].tolist(), stretches):
            if sign < 0:
                self.box = self.box.then(self.plateau).then(stretch)
                self.plateau = _Stretch()
            elif sign == 0 and self.box.width:
                self.plateau = self.plateau.then(stretch)
            else:
                self._close_box()
                self.gap = self.gap.then(stretch)
                if not self.joined.width or self._parts(self.last_peak):
                    self._decide()
        if is_last:
            self._close_box()
            self._decide()
        widths, levels = np.reshape(self.decided, (-1, 2)).T
        self.decided = []
        return widths.astype(int), levels.astype(smoothed.dtype)

    def _parts(self, peak: float) -> bool:
        return peak >= self.margin * self.gap.dip

    def _close_box(self) -> None:
        if self.box.width:
            if self._parts(self.box.peak):
                self._decide()
            self.joined = self.joined.then(self.gap).then(self.box)
            self.last_peak, self.gap = self.box.peak, self.plateau
            self.box = self.plateau = _Stretch()

    def _decide(self) -> None:
        if width := self.joined.width:
            self.decided.append((width, self.joined.total / width))
        if self.gap.width:
            self.decided.append((self.gap.width, 0.0))
        self.joined = self.gap = _Stretch()


def _change_points(curve: np.ndarray, step: int) -> np.ndarray:
    """Maxima and minima of the mean after an edge less the mean before it."""
    # Rising before and after the clip, it starts at an onset and ends at an
    # offset.
    slope = np.r_[1, step_slope(curve, step), 1]
    moving = np.flatnonzero(slope)
    turns = np.flatnonzero(np.diff(slope[moving] > 0))
    return np.c_[moving[turns[::2] + 1] - 1, moving[turns[1::2]]]
