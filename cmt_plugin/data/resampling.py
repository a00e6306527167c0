"""Changing the rate of audio a span at a time, as SciPy would all at once."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_FILTER_ZERO_CROSSINGS = 10
_MOST_PHASES = 160
_VECTOR_WIDTH = 16


class Resampler:
    """Gives spans of what ``scipy.signal.resample_poly`` makes of a signal.

    Arguments
    ---------
    source_rate : int
        The signal's samples per second.
    target_rate : int
        Those of the spans.

    Example
    -------
    >>> source = np.ones(480, dtype=np.float32)
    >>> Resampler(48000, 16000).span(lambda a, b: source[a:b], 80, 82).round(3)
    array([1., 1.], dtype=float32)
    """

    def __init__(self, source_rate: int, target_rate: int) -> None:
        common = math.gcd(source_rate, target_rate)
        # Both rates share an instant once a period, of so many samples.
        self.up, self.down = target_rate // common, source_rate // common
        # The periods that the filter needs on each side.
        self.margin = math.ceil(
            _FILTER_ZERO_CROSSINGS / min(self.up, self.down)
        ) * (self.up != self.down)

    def span(
        self, read: Callable[[int, int], np.ndarray], start: int, stop: int
    ) -> np.ndarray:
        """Resamples a span.

        Arguments
        ---------
        read : callable
            Gives the signal from one sample to another, or to its end.
        start, stop : int
            The span, in samples at the target rate.

        Returns
        -------
        samples : numpy.ndarray
            Fewer than were asked for, if the signal ends first.
        """
        if self.up == self.down:
            return read(start, stop)
        first = max(start // self.up - self.margin, 0)
        last = math.ceil(stop / self.up) + self.margin
        source = read(first * self.down, last * self.down)
        resampled = _resample(source, self.up, self.down)
        return resampled[start - first * self.up : stop - first * self.up]

    def count_settled(self, n_source: int) -> int:
        """How many samples cannot change once so many of the signal exist."""
        return max(n_source // self.down - self.margin, 0) * self.up


def _resample(source: np.ndarray, up: int, down: int) -> np.ndarray:
    """With few phases, NumPy's vector products beat SciPy's scalar loop."""
    low_pass = _low_pass(up, down)
    if up > _MOST_PHASES:
        from scipy.signal import resample_poly  # It is slow to import.

        return resample_poly(source, up, down, window=low_pass)
    phases = _phases(up, down)
    width = phases.shape[1]
    padded = np.zeros(len(source) + 2 * width + down, dtype=np.float32)
    padded[width - 1 :][: len(source)] = source
    spans = sliding_window_view(padded, width)
    resampled = np.empty(-(-len(source) * up // down), dtype=np.float32)
    for first in range(up):
        newest, phase = divmod(first * down + len(low_pass) // 2, up)
        some = resampled[first::up]
        np.einsum(
            "st,t->s", spans[newest::down][: len(some)], phases[phase], out=some
        )
    return resampled


@lru_cache(maxsize=8)
def _phases(up: int, down: int) -> np.ndarray:
    """The taps that each phase applies, oldest sample first, [up, taps]."""
    taps = up * _low_pass(up, down)
    taps = np.pad(taps, (0, -len(taps) % (up * _VECTOR_WIDTH)))
    return taps.reshape(-1, up)[::-1].T.copy()


@lru_cache(maxsize=8)
def _low_pass(up: int, down: int) -> np.ndarray:
    """SciPy's default filter, designed once instead of for every span."""
    rate = max(up, down)
    taps = 2 * _FILTER_ZERO_CROSSINGS * rate + 1
    low_pass = np.sinc((np.arange(taps) - taps // 2) / rate) * np.kaiser(
        taps, 5
    )
    return (low_pass / low_pass.sum()).astype("f4")
