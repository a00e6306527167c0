"""Soundscapes: isolated sounds over a background, with exact labels."""

import random
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from itertools import cycle, repeat
from typing import NamedTuple

import numpy as np

from cmt_plugin.events import Event

SAMPLE_RATE = 16_000
CLIP_SAMPLES = 10 * SAMPLE_RATE
_MOST_EVENTS = 4
_DECIBELS_ABOVE_NOISE = (3, 25)
_NOISE_LEVEL = 0.005
_LOWEST_HERTZ = 20
_LEVEL_SECONDS = 0.02
_ACTIVE_DECIBELS = 25
_JOINED_GAP_SECONDS = 0.4
_SHORTEST_SECONDS = 0.25
FOLDS = (1, 2, 3, 4, 5)


class Sound(NamedTuple):
    """A source recording, from which events are cut.

    Arguments
    ---------
    name : str
        Its path in its bank.
    label : str
        Its class.
    fold : int
        The fold that it belongs to.
    stretches : list of (int, int)
        The first sample and the end of each active stretch.
    """

    name: str
    label: str
    fold: int
    stretches: list[tuple[int, int]]


def active_stretches(
    samples: np.ndarray, sample_rate: int
) -> list[tuple[int, int]]:
    """Where a recording is near its loudest, with short gaps joined.

    Example
    -------
    >>> active_stretches(np.repeat([0.0, 1.0, 0.01], 1000), sample_rate=1000)
    [(1000, 2000)]
    """
    hop = round(_LEVEL_SECONDS * sample_rate)
    power = np.add.reduceat(samples**2, np.arange(0, len(samples), hop))
    active = np.flatnonzero(power > power.max() / 10 ** (_ACTIVE_DECIBELS / 10))
    gaps = (np.diff(active) - 1) * hop >= _JOINED_GAP_SECONDS * sample_rate
    stretches = [
        (int(run[0]) * hop, min(int(run[-1] + 1) * hop, len(samples)))
        for run in np.split(active, np.flatnonzero(gaps) + 1)
        if len(run)
    ]
    shortest = _SHORTEST_SECONDS * sample_rate
    return [s for s in stretches if s[1] - s[0] >= shortest] or stretches


def dealt_into_folds(names: Iterable[str]) -> Iterator[tuple[str, str, int]]:
    """Gives each "class/file" its class, and a fold that no seed changes."""
    by_class = defaultdict(list)
    for name in names:
        by_class[name.partition("/")[0]].append(name)
    for label, some in by_class.items():
        random.Random(label).shuffle(some)
        yield from zip(some, repeat(label), cycle(FOLDS))


def draw_soundscape(
    rng: np.random.Generator,
    classes: Sequence[list[Sound]],
    read: Callable[[str], np.ndarray],
    background: np.ndarray | None,
    left_out: Container[str],
) -> tuple[np.ndarray, list[tuple[Event, Sound]]]:
    """Mixes one clip.

    Arguments
    ---------
    rng : numpy.random.Generator
        Decides the events, whatever the background is and what is left out.
    classes : sequence
        For each class, the sounds that may be heard.
    read : callable
        Gives the samples of the one with a name, at ``SAMPLE_RATE``.
    background : numpy.ndarray, optional
        Takes the place of coloured noise, at the same level.
    left_out : container of str
        The classes whose events are drawn, but not heard.

    Returns
    -------
    samples : numpy.ndarray
    events : list
        Each event, with the sound that it was cut from.
    """
    mix = _NOISE_LEVEL * coloured_noise(rng, slope=rng.uniform(0, 2))
    if background is not None and background.any():
        mix = _NOISE_LEVEL * background / _root_mean_square(background)
    events = []
    n_events = rng.integers(1, min(_MOST_EVENTS, len(classes)) + 1)
    for index in rng.permutation(len(classes))[:n_events]:
        sounds = classes[index]
        sound = sounds[rng.integers(len(sounds))]
        start, stop = sound.stretches[rng.integers(len(sound.stretches))]
        piece = read(sound.name)[start:stop][:CLIP_SAMPLES]
        level = _NOISE_LEVEL * 10 ** (rng.uniform(*_DECIBELS_ABOVE_NOISE) / 20)
        onset = int(rng.integers(CLIP_SAMPLES - len(piece) + 1))
        if sound.label not in left_out:
            offset = onset + len(piece)
            mix[onset:offset] += piece * (level / _root_mean_square(piece))
            times = onset / SAMPLE_RATE, offset / SAMPLE_RATE
            events.append((Event(*times, sound.label), sound))
    return mix / max(np.abs(mix).max(), 1), sorted(events)


def coloured_noise(rng: np.random.Generator, slope: float) -> np.ndarray:
    """Unit-power noise whose power falls as 1 / f^slope: 0 white, 2 brown."""
    hertz = np.fft.rfftfreq(CLIP_SAMPLES, 1 / SAMPLE_RATE)
    # Below hearing, brown noise would take nearly all of the power.
    shape = np.maximum(hertz, _LOWEST_HERTZ) ** (-slope / 2)
    noise = np.fft.irfft(np.fft.rfft(rng.standard_normal(CLIP_SAMPLES)) * shape)
    return noise / _root_mean_square(noise)


def _root_mean_square(samples: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(samples))))
