"""The demo corpus: soundscapes of sounds that are synthesised here."""

from pathlib import Path

import numpy as np
from scipy import signal

from cmt_plugin.data.mixed_corpus import write_soundscapes
from cmt_plugin.data.soundscapes import (
    SAMPLE_RATE,
    Sound,
    active_stretches,
    dealt_into_folds,
)

_SIZES = {
    "strong": 200,
    "weak": 100,
    "unlabeled": 400,
    "valid": 80,
    "test": 200,
}
_SOUNDS_PER_CLASS = 30


def make_demo_corpus(folder: Path, scale: float = 1.0) -> None:
    """Writes the corpus, with ``scale`` times the usual number of clips."""
    sizes = {split: max(round(scale * n), 2) for split, n in _SIZES.items()}
    bank = demo_sounds()
    sounds = [
        Sound(name, label, fold, active_stretches(bank[name], SAMPLE_RATE))
        for name, label, fold in dealt_into_folds(sorted(bank))
    ]
    write_soundscapes(folder, sounds, bank.__getitem__, sizes)


def demo_sounds() -> dict[str, np.ndarray]:
    """Varied sounds of each class, under names such as "beep/0.wav"."""
    rng, bank = np.random.default_rng(0), {}
    for label, synthesise in _SYNTHESISERS.items():
        for number in range(_SOUNDS_PER_CLASS):
            time = np.arange(0, rng.uniform(0.7, 3), 1 / SAMPLE_RATE)
            fade = signal.windows.tukey(len(time), 0.04)
            sound = synthesise(time, rng) * fade
            samples = (0.5 * sound / np.abs(sound).max()).astype(np.float32)
            bank[f"{label}/{number}.wav"] = samples
    return bank


def _tone(hertz: np.ndarray, n_harmonics: int) -> np.ndarray:
    phase = 2 * np.pi * np.cumsum(hertz) / SAMPLE_RATE
    harmonics = np.arange(1, n_harmonics + 1)[:, None]
    return (np.sin(harmonics * phase) / harmonics).sum(0)


def _band_noise(size: int, low: float, rng: np.random.Generator) -> np.ndarray:
    band = signal.butter(
        4, [low, 1.8 * low], "band", fs=SAMPLE_RATE, output="sos"
    )
    return signal.sosfilt(band, rng.standard_normal(size))


def _beep(time: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return _tone(np.full_like(time, rng.uniform(1800, 3200)), 1)


def _hiss(time: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return _band_noise(len(time), rng.uniform(3200, 4200), rng)


def _hum(time: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return _tone(np.full_like(time, rng.uniform(110, 220)), 8)


def _rattle(time: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    strikes = np.exp(-6 * (time * rng.uniform(7, 11) % 1))
    return strikes * _band_noise(len(time), rng.uniform(900, 1500), rng)


def _siren(time: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    sweep = 1 + 0.25 * np.sin(2 * np.pi * rng.uniform(2, 4) * time)
    return _tone(rng.uniform(600, 1000) * sweep, 2)


_SYNTHESISERS = {
    "beep": _beep,
    "hiss": _hiss,
    "hum": _hum,
    "rattle": _rattle,
    "siren": _siren,
}
