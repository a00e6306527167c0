"""Means, spreads and paired differences of repeated runs."""

import math
import statistics
from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping
from typing import Any, NamedTuple

# Each run's figures, after what pairs it with another: its seed or its fold.
Repeats = Collection[tuple[Hashable, Mapping[str, Any]]]


class Estimate(NamedTuple):
    """The mean of some values.

    Arguments
    ---------
    n : int
        How many there are.
    mean : float, optional
        None if there are none.
    deviation : float, optional
        Their sample standard deviation; None if there are under two.
    """

    n: int
    mean: float | None = None
    deviation: float | None = None

    @classmethod
    def of(cls, values: Collection[float]) -> "Estimate":
        """Summarises the values."""
        return cls(
            len(values),
            statistics.fmean(values) if values else None,
            statistics.stdev(values) if len(values) > 1 else None,
        )

    @property
    def error(self) -> float | None:
        """The mean's standard error."""
        return self.deviation and self.deviation / math.sqrt(self.n)

    def with_deviation(self, decimals: int = 3) -> str:
        """The mean ± the standard deviation, as far as they are known."""
        return self._text("", self.deviation, decimals)

    def with_error(self, decimals: int = 3) -> str:
        """The signed mean ± its standard error, as far as they are known."""
        return self._text("+", self.error, decimals)

    def _text(self, sign: str, width: float | None, decimals: int) -> str:
        if self.mean is None:
            return ""
        spread = "" if width is None else f" ± {width:.{decimals}f}"
        return f"{self.mean:{sign}.{decimals}f}{spread}"


def mean_of(runs: Repeats, metric: str) -> Estimate:
    """A metric's mean over the runs that have it."""
    values = (figures.get(metric) for _, figures in runs)
    return Estimate.of([value for value in values if value is not None])


def paired_difference(
    runs: Repeats, baseline: Repeats, metric: str
) -> Estimate:
    """The mean of the runs' figures, each less that of its partner.

    Arguments
    ---------
    runs, baseline : collection of (key, figures)
        Runs with the same key are partners. A run without one is left out, and
        several on one side with one key count as their mean.
    metric : str
        The figure's name.

    Returns
    -------
    difference : Estimate

    Example
    -------
    >>> ours = [(1, {"psds1": 0.12}), (2, {"psds1": 0.34}), (3, {"psds1": 1})]
    >>> theirs = [(2, {"psds1": 0.3}), (1, {"psds1": 0.1})]
    >>> paired_difference(ours, theirs, "psds1").with_error()
    '+0.030 ± 0.010'
    """
    ours, theirs = _by_key(runs, metric), _by_key(baseline, metric)
    return Estimate.of([ours[k] - theirs[k] for k in ours if k in theirs])


def _by_key(runs: Repeats, metric: str) -> dict[Hashable, float]:
    values = defaultdict(list)
    for key, figures in runs:
        if figures.get(metric) is not None:
            values[key].append(figures[metric])
    return {key: statistics.fmean(some) for key, some in values.items()}
