"""From a network's probabilities to the scores that are thresholded."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from cmt_plugin.errors import InputError
from cmt_plugin.evaluation.boxes import fill_boxes, find_boxes
from cmt_plugin.evaluation.stitching import RawScores
from cmt_plugin.scores import THRESHOLD, Scores


@dataclass(frozen=True)
class ClassFilter:
    """One class's post-processing. The defaults are DCASE's standard.

    Arguments
    ---------
    median_frames : int
        The median filter's odd length; 1 turns it off.
    clip_mask : bool
        Whether a frame scores no more than the clip output around it.
    box_frames : int
        The step length of change-point boxes; 0 turns them off.
    box_margin : float
        How many times lower than a peak a dip must be to part two boxes.
    threshold : float
        The score that is moved to 0.5, keeping the order of all scores.
    min_frames : int
        An odd length. A shorter detection is dropped, at any threshold.
    exclusive : bool
        Whether the class scores 0 wherever another's output is higher.

    Example
    -------
    >>> frame = np.array([0.0, 0.2, 0.9, 0.2, 0.0], dtype=np.float32)
    >>> ClassFilter(median_frames=3, threshold=0.1)(frame, frame).round(2)
    array([0.  , 0.56, 0.56, 0.56, 0.  ], dtype=float32)
    """

    median_frames: int = 7
    clip_mask: bool = False
    box_frames: int = 0
    box_margin: float = 2.0
    threshold: float = THRESHOLD
    min_frames: int = 1
    exclusive: bool = False

    def __post_init__(self) -> None:
        for length in self.median_frames, self.min_frames:
            if not (isinstance(length, int) and length > 0 and length % 2):
                raise InputError(
                    f"A filter's length must be odd and positive: {length}."
                )

    @property
    def reach(self) -> int:
        """How many frames it looks at on each side of a frame."""
        smoothing = self.median_frames // 2 + self.min_frames - 1
        return max(smoothing, self.box_frames)

    def __call__(self, frame: np.ndarray, clip: np.ndarray) -> np.ndarray:
        """Processes the class's column of ``RawScores.frame``."""
        scores = self.smooth(frame, clip)
        if self.box_frames:
            boxes = find_boxes(frame, self.box_frames, self.box_margin)
            scores = fill_boxes(scores, boxes)
        return self.rescale(scores)

    def smooth(self, frame: np.ndarray, clip: np.ndarray) -> np.ndarray:
        """Applies the clip mask, the median filter and the least length."""
        scores = np.minimum(frame, clip) if self.clip_mask else frame
        if reach := self.median_frames // 2:
            padded = np.pad(scores, reach, mode="symmetric")
            scores = ndimage.median_filter(padded, 2 * reach + 1)[reach:-reach]
        if self.min_frames > 1:
            scores = ndimage.grey_opening(scores, self.min_frames)
        return scores

    def rescale(self, scores: np.ndarray) -> np.ndarray:
        """Moves the class's threshold to 0.5."""
        moved = np.interp(scores, [0, self.threshold, 1], [0, THRESHOLD, 1])
        return moved.astype(np.float32)


def competing(frame: np.ndarray, filters: Sequence[ClassFilter]) -> np.ndarray:
    """Zeroes each exclusive class's outputs, [T, K], where it is not ahead."""
    if not any(exclusive := [each.exclusive for each in filters]):
        return frame
    is_behind = frame.argmax(1)[:, None] != np.arange(len(filters))
    return frame * ~(is_behind & exclusive)


def postprocess(raw: RawScores, filters: Sequence[ClassFilter]) -> Scores:
    """Applies each class's filter."""
    outputs = competing(raw.frame, filters).T, raw.clip.T
    columns = [f(*both) for f, *both in zip(filters, *outputs)]
    return Scores(raw.timestamps, np.stack(columns, axis=1)).without_empty_end()


def median_filters(
    median_frames: int | Sequence[int],
    classes: Sequence[str],
    exclusive: bool = False,
) -> list[ClassFilter]:
    """Plain median filters, from one length or from one for each class."""
    if not isinstance(median_frames, Sequence):
        median_frames = [median_frames] * len(classes)
    if len(median_frames) != len(classes):
        raise InputError(
            f"{len(median_frames)} median filter lengths for {len(classes)} "
            "classes. Give one, or one for each class in sorted order."
        )
    return [ClassFilter(n, exclusive=exclusive) for n in median_frames]
