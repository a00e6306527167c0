"""An entry's picture and sound, as files that any browser opens."""

import math
from pathlib import Path

import numpy as np
import soundfile
from matplotlib import image
from scipy import signal

from cmt_plugin.field.review.entry_audio import spectrogram

_DECIBELS_SHOWN = 70
_PEAK = 0.7
_LOWEST_RATE, _HIGHEST_RATE = 8000, 96000
_ULTRASOUND_SLOWDOWN = 10


def write_picture(path: Path, samples: np.ndarray) -> None:
    """Draws a spectrogram without axes, which the page adds as text."""
    decibels = 20 * np.log10(spectrogram(samples).clip(min=1e-9))
    top = decibels.max()
    # Most of a stretch is background, which should be dark.
    bottom = np.clip(
        np.quantile(decibels, 0.3), top - _DECIBELS_SHOWN, top - 20
    )
    image.imsave(
        path,
        decibels,
        vmin=bottom,
        vmax=top,
        cmap="magma",
        origin="lower",
        pil_kwargs={"quality": 80},
    )


def write_sound(path: Path, samples: np.ndarray, rate: int) -> None:
    """Writes a stretch loud enough to hear, at a rate that browsers play."""
    if (factor := math.ceil(_LOWEST_RATE / rate)) > 1:
        samples = signal.resample_poly(samples, factor, 1)
    gain = _PEAK / max(float(np.abs(samples).max()), 1e-5)
    soundfile.write(path, samples * gain, rate * factor // slowdown(rate))


def slowdown(rate: int) -> int:
    """How many times slower audio is played, so that bats can be heard."""
    return _ULTRASOUND_SLOWDOWN if rate > _HIGHEST_RATE else 1
