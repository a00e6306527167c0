"""Change-point boxes (Ebbers et al., 2024): extent apart from confidence."""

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


def _change_points(curve: np.ndarray, step: int) -> np.ndarray:
    """Maxima and minima of the mean after an edge less the mean before it."""
    # Rising before and after the clip, it starts at an onset and ends at an
    # offset.
    slope = np.r_[1, step_slope(curve, step), 1]
    moving = np.flatnonzero(slope)
    turns = np.flatnonzero(np.diff(slope[moving] > 0))
    return np.c_[moving[turns[::2] + 1] - 1, moving[turns[1::2]]]
