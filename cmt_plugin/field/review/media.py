"""An entry's picture and sound, as files that any browser opens."""

import math
from pathlib import Path

import numpy as np
import soundfile
import torch
from matplotlib import image
from scipy import signal

_COLUMNS = 1000
_DECIBELS_SHOWN = 70
_PEAK = 0.7
_LOWEST_RATE, _HIGHEST_RATE = 8000, 96000
_ULTRASOUND_SLOWDOWN = 10


def spectrogram(samples: np.ndarray) -> np.ndarray:
    """Magnitudes from 0 Hz to half the rate, [bins, about 1,000 steps]."""
    hop = max(len(samples) // _COLUMNS, 1)
    n_fft = int(np.clip(2 ** np.ceil(np.log2(3 * hop)), 256, 2048))
    window = torch.hann_window(n_fft)
    spectra = torch.stft(
        torch.from_numpy(samples).float(),
        n_fft,
        hop,
        window=window,
        pad_mode="constant",
        return_complex=True,
    )
    return spectra.abs().numpy()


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
