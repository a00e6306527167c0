"""Change-point boxes for scores that come in parts."""

import math
from typing import NamedTuple

import numpy as np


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
