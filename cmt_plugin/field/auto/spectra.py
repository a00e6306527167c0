"""Where in frequency the labelled sounds lie, and what lies behind them."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage, signal

from cmt_plugin.audio.reading import AudioFile
from cmt_plugin.data.manifest import Recording
from cmt_plugin.events import Event
from cmt_plugin.scores import true_runs

# Thirds of an octave from 8 Hz to 200 kHz, whatever a file's rate.
BAND_EDGES = 1000 * 2 ** (np.arange(-21, 24) / 3)
_LONGEST_SECONDS, _SHORTEST_CONTEXT = 4.0, 2.0
_LONGEST_UNTIMED_SECONDS = 30.0
_FEWEST_BACKGROUND_COLUMNS = 8
# Against a quiet background, a loud event's leakage stands out in every band.
_FLOOR, _LEAKED_SHARE = 1e-6, 0.2
# How far a band may stand out by chance in one event, and in any number.
_CHANCE_DECIBELS, _LEAST_DECIBELS = 6.0, 0.5
_BURST_STEP_SECONDS, _BURST_DECIBELS = 0.002, 6.0


class Excerpt(NamedTuple):
    """The power in each of the bands, in and around one event.

    Arguments
    ---------
    own : numpy.ndarray
        During the event.
    background : numpy.ndarray
        Around it; all 0 if there is nothing to compare it with.
    """

    own: np.ndarray
    background: np.ndarray


def measure_event(
    recording: Recording, event: Event, channel: int | None
) -> Excerpt:
    """Compares an event's start with the unlabelled audio around it.

    Arguments
    ---------
    recording : Recording
        The recording that holds it.
    event : Event
        The event. Only the start of a long one is read.
    channel : int or None
        The channel to use; with None, all are averaged.

    Returns
    -------
    excerpt : Excerpt
    """
    length = min(event.duration, _LONGEST_SECONDS)
    margin = max(length, _SHORTEST_CONTEXT)
    start = max(event.onset - margin, 0)
    end = min(event.onset + length + margin, recording.duration)
    samples, rate = _read(recording, start, end, channel)
    n_fft = 2 ** round(math.log2(max(min(length / 2, 0.25) * rate, 32)))
    samples = np.pad(samples, (0, max(n_fft - len(samples), 0)))
    hertz, times, power = signal.spectrogram(samples, rate, "hann", n_fft)
    bands = _in_bands(hertz, power)
    times, reach = times + start, n_fft / rate / 2

    def touched_by(some: Event) -> np.ndarray:
        """The columns that hold any of an event."""
        return (times > some.onset - reach) & (times < some.offset + reach)

    inside = touched_by(event)
    inside[np.abs(times - event.onset).argmin()] = True
    own = bands[:, inside].mean(1)
    near = [
        e for e in recording.events or () if e.offset > start and e.onset < end
    ]
    # In a crowd, the other classes are the background.
    for avoided in near, [e for e in near if e.label == event.label]:
        outside = ~np.any([inside, *map(touched_by, avoided)], axis=0)
        if outside.sum() >= _FEWEST_BACKGROUND_COLUMNS:
            return Excerpt(own, bands[:, outside].mean(1))
    return Excerpt(own, np.zeros_like(own))


def find_bursts(recording: Recording, channel: int | None) -> list[Event]:
    """Stands in for missing times: the stretches that rise above the rest."""
    end = min(recording.duration, _LONGEST_UNTIMED_SECONDS)
    samples, rate = _read(recording, 0, end, channel)
    n_fft = max(2 ** round(math.log2(_BURST_STEP_SECONDS * rate)), 16)
    whole = [Event(0, end, "")]
    if len(samples) < 16 * n_fft:
        return whole
    *_, power = signal.spectrogram(samples, rate, "hann", n_fft, noverlap=0)
    floor = np.quantile(power, 0.2, axis=1, keepdims=True)
    whitened = (power / (floor + 1e-6 * power.mean() + 1e-30)).mean(0)
    decibels = 10 * np.log10(ndimage.uniform_filter1d(whitened, 3).clip(1e-3))
    quiet, loud = np.quantile(decibels, 0.2), decibels.max()
    if loud - quiet < 2 * _BURST_DECIBELS:
        return whole
    active = decibels > max(quiet + _BURST_DECIBELS, (quiet + loud) / 2)
    runs = true_runs(ndimage.binary_closing(active, np.ones(3))) * n_fft / rate
    return [
        Event(onset, offset, "") for onset, offset in runs.tolist()
    ] or whole


def contrast(excerpts: Sequence[Excerpt]) -> np.ndarray:
    """The decibels by which a class surely stands out, in each band.

    Power would point to rumble, whose chance swings outweigh a clear whistle.
    With no background at all, the whole sound may be the class.
    """
    compared = [e for e in excerpts if e.background.any()] or excerpts
    own, background = np.transpose(compared, (1, 0, 2))
    floor = _FLOOR * own.max(1, keepdims=True) + 1e-30
    decibels = 10 * np.log10((own + floor) / (background + floor))
    chance = _LEAST_DECIBELS + _CHANCE_DECIBELS / math.sqrt(len(compared))
    usual = decibels.mean(0)
    return (usual - max(chance, _LEAKED_SHARE * usual.max())).clip(min=0)


def added_power(excerpts: Sequence[Excerpt]) -> np.ndarray:
    """Each band's share of what the events add, in the bands that stand out."""
    own, background = np.transpose(excerpts, (1, 0, 2))
    added = (own - background).clip(min=0) * (contrast(excerpts) > 0)
    return (added / (added.sum(1, keepdims=True) + 1e-30)).mean(0)


def hertz_below(weights: np.ndarray, share: float) -> float | None:
    """The band edge under which a share of the bands' weights lies, if any."""
    if not weights.any():
        return None
    band = weights.cumsum().searchsorted(share * weights.sum())
    return float(BAND_EDGES[band + (share >= 0.5)])


def _in_bands(hertz: np.ndarray, power: np.ndarray) -> np.ndarray:
    band = BAND_EDGES.searchsorted(hertz, "right") - 1
    return (band == np.arange(len(BAND_EDGES) - 1)[:, None]) @ power * hertz[1]


def _read(
    recording: Recording, start: float, end: float, channel: int | None
) -> tuple[np.ndarray, int]:
    with AudioFile(Path(recording.wav), channel) as file:
        rate = file.samplerate
        file.skip(round((recording.start + start) * rate))
        blocks = file.blocks(round((end - start) * rate))
        return np.concatenate([np.empty(0, np.float32), *blocks]), rate
