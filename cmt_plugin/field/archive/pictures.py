"""What a recording's plot shows, in memory that does not grow with it."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cmt_plugin.audio.reading import AudioReader
from cmt_plugin.events import Event
from cmt_plugin.field.archive.listing import ListedFile
from cmt_plugin.scores import Scores

_MOST_COLUMNS, _COLUMNS_PER_BLOCK = 1200, 2048
_N_MELS = 64
_MOST_CLOSE_UPS = 6
# An event that fills less of the picture than this cannot be checked in it.
_LEGIBLE_SHARE = 0.01


class PeakScores:
    """A recording's scores, as the highest in each of a few thousand steps."""

    def __init__(self) -> None:
        self.held: Scores | None = None
        self.frames_per_step = 1

    def add(self, block: Scores) -> None:
        """Takes the next block."""
        parts = [self.held] if self.held else []
        parts.append(_peaks(block, self.frames_per_step))
        self.held = Scores.joined(parts)
        if len(self.held.values) > 2 * _MOST_COLUMNS:
            self.held = _peaks(self.held, 2)
            self.frames_per_step *= 2

    def result(self) -> Scores:
        """The steps so far."""
        assert self.held is not None
        return self.held


def draw_recording(
    file: ListedFile,
    rate: int,
    channel: int | None,
    peaks: Scores,
    thresholds: Mapping[str, float],
    events: Iterable[Event],
    path: Path,
) -> None:
    """Plots a whole recording, and close-ups of events too brief to see in it.

    Arguments
    ---------
    file : ListedFile
        The recording, which is read again.
    rate : int
        The model's sample rate, so that the picture shows what the model hears.
    channel : int, optional
        The channel to read, counted from 1. By default, all are averaged.
    peaks : Scores
        What ``PeakScores`` gave.
    thresholds : mapping
        The names of its columns, and the threshold of each.
    events : iterable of Event
        All of the recording's detections.
    path : pathlib.Path
        The PNG file.
    """
    # matplotlib takes a second to import, and most jobs draw nothing.
    from cmt_plugin.plots.detection import Spectrogram, plot_detection

    duration = float(peaks.timestamps[-1])

    def spectrogram(start: float, end: float) -> Spectrogram:
        """A stretch of the file, cut at its ends."""
        start, end = max(start, 0), min(end, duration)
        first, stop = round(start * rate), round(end * rate)
        with AudioReader(file.path, rate, channel) as reader:
            decibels = _loudest(reader, rate, first, max(stop, first + 1))
        return Spectrogram(start, end, rate / 2, decibels)

    whole = spectrogram(0.0, duration)
    brief = (e for e in events if e.duration < _LEGIBLE_SHARE * duration)
    close_ups = [
        (e, spectrogram(e.onset - 2 * e.duration, e.offset + 2 * e.duration))
        for e in sorted(_surest(brief))
    ]
    title = file.name + f", channel {channel}" * bool(channel)
    plot_detection(title, whole, peaks, thresholds, close_ups, path)


def _surest(events: Iterable[Event]) -> list[Event]:
    """Each class's most confident event, then each one's second, and so on."""
    best: dict[str, list[tuple[float, Event]]] = defaultdict(list)
    for event in events:
        heapq.heappush(best[event.label], (event.confidence, event))
        if len(best[event.label]) > _MOST_CLOSE_UPS:
            heapq.heappop(best[event.label])
    ranked = [sorted(some, reverse=True) for some in best.values()]
    in_turns = filter(None, chain(*zip_longest(*sorted(ranked, reverse=True))))
    return [event for _, event in in_turns][:_MOST_CLOSE_UPS]


def _loudest(
    reader: AudioReader, rate: int, start: int, stop: int
) -> np.ndarray:
    """Mel decibels, [columns, bands], each the loudest of its stretch."""
    hop = int(np.clip((stop - start) // _MOST_COLUMNS, 16, 256))
    n_fft = max(4 * hop, 512)
    window, bands = np.hamming(n_fft), _mel_bands(rate, n_fft)
    n_columns = math.ceil((stop - start) / hop)
    width = min(n_columns, _MOST_COLUMNS)
    loudest = np.zeros((width, _N_MELS), dtype=np.float32)
    for first in range(0, n_columns, _COLUMNS_PER_BLOCK):
        columns = np.arange(first, min(first + _COLUMNS_PER_BLOCK, n_columns))
        end = start + (columns[-1] + 1) * hop
        samples = reader.read(start + first * hop, end)
        missing = len(columns) * hop - len(samples)
        padded = np.pad(samples, (n_fft // 2, missing + n_fft // 2))
        spans = sliding_window_view(padded, n_fft)[::hop][: len(columns)]
        mels = np.abs(np.fft.rfft(spans * window)) @ bands
        np.maximum.at(loudest, columns * width // n_columns, mels)
    return 20 * np.log10(loudest.clip(min=1e-5))


def _mel_bands(rate: int, n_fft: int) -> np.ndarray:
    """Triangles that average their bins, or the wide ones would be brighter."""
    edges = np.geomspace(700, 700 + rate / 2, _N_MELS + 2) - 700
    hertz = np.fft.rfftfreq(n_fft, 1 / rate)
    corners = sliding_window_view(edges, 3)
    bands = np.array([np.interp(hertz, three, [0, 1, 0]) for three in corners])
    return bands.T / bands.sum(1).clip(min=1)


def _peaks(scores: Scores, width: int) -> Scores:
    firsts = np.arange(0, len(scores.values), width)
    edges = scores.timestamps[np.r_[firsts, -1]]
    return Scores(edges, np.maximum.reduceat(scores.values, firsts))
