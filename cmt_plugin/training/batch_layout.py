"""How many windows of each kind a training batch holds, and where."""

import logging
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from torch import Tensor

from cmt_plugin.data.manifest import TRAINING_SPLITS, Recording
from cmt_plugin.data.windows import Window, training_windows
from cmt_plugin.errors import InputError, first_few
from cmt_plugin.grid import FrameGrid

logger = logging.getLogger(__name__)

# Of long weakly labelled recordings, so many windows are in a batch at most.
MOST_POOLED_WINDOWS = 64


class Rows(NamedTuple):
    """Where each kind of window is in a batch.

    Arguments
    ---------
    strong, weak : slice
        The strong windows, and the weak recordings that fit one window.
    bags : torch.Tensor
        The recording of each following row, while that is a longer weak one.
    unlabeled : torch.Tensor
        The remaining rows' numbers among all unlabelled windows.
    """

    strong: slice
    weak: slice
    bags: Tensor
    unlabeled: Tensor


def rows_per_batch(batch_sizes: Any, sizes: Sequence[int]) -> list[int]:
    """Checks the setting ``batch_sizes`` against the corpus.

    Arguments
    ---------
    batch_sizes : sequence of int
        The strong, weak and unlabelled clips wanted in a batch.
    sizes : sequence of int
        How many there are of each.

    Returns
    -------
    rows : list of int
        Those wanted, but 0 for an empty stream.

    Example
    -------
    >>> rows_per_batch([12, 12, 24], [100, 0, 5])
    [12, 0, 24]
    """
    if not (
        isinstance(batch_sizes, Sequence)
        and [type(n) for n in batch_sizes] == [int] * len(sizes)
        and all(n >= 0 for n, size in zip(batch_sizes, sizes) if size)
    ):
        raise InputError(
            "batch_sizes takes the numbers of strong, weak and unlabelled "
            f"clips, such as [12,12,24], not {batch_sizes}."
        )
    rows = [n if size else 0 for n, size in zip(batch_sizes, sizes)]
    if not any(rows[:2]):
        raise InputError(f"batch_sizes {batch_sizes} draws no labelled clip.")
    for split, n_rows, size in zip(TRAINING_SPLITS, rows, sizes):
        if size and not n_rows:
            logger.warning(
                f"Warning: batch_sizes {batch_sizes} draws no {split} clips, "
                f"so {size} of them are not trained on."
            )
    return rows


def require_poolable(weak: Sequence[Recording], grid: FrameGrid) -> None:
    """Refuses weak recordings that no batch can hold whole."""
    too_long = [
        recording
        for recording in weak
        if len(training_windows([recording], grid)) > MOST_POOLED_WINDOWS
    ]
    if too_long:
        longest = max(recording.duration for recording in too_long)
        raise InputError(
            "A weakly labelled recording must be heard whole, so the limit is "
            f"{MOST_POOLED_WINDOWS} windows of {grid.window_seconds:g} s. "
            f"These are longer: {first_few([r.wav for r in too_long])}. Cut "
            "them into shorter ones and label those, give their events times, "
            "or raise --window_seconds to "
            f"{math.ceil(longest / (MOST_POOLED_WINDOWS - 1))}."
        )


def bags_per_batch(wanted: int, bags: Sequence[Sequence[Window]]) -> int:
    """Limits a batch's weak recordings, so that even the longest ones fit.

    Arguments
    ---------
    wanted : int
        How many the settings ask for.
    bags : sequence of sequences of Window
        Each weak recording's windows.

    Returns
    -------
    n_bags : int
    """
    longest = max(map(len, bags), default=1)
    if longest == 1:
        return wanted
    return min(wanted, max(MOST_POOLED_WINDOWS // longest, 1))
