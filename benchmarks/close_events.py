"""Mixes a corpus whose events last about 0.7 s, and are 0 to 0.2 s apart."""

from pathlib import Path

import numpy as np
import soundfile
from scipy import signal

from cmt_plugin.audio.reading import read_audio
from cmt_plugin.data.dcase_tables import reference_rows
from cmt_plugin.data.soundscapes import (
    CLIP_SAMPLES,
    SAMPLE_RATE,
    coloured_noise,
)
from cmt_plugin.events import Event
from cmt_plugin.field.mixing.soundbank import read_soundbank
from cmt_plugin.files import atomic_folder, write_tsv

CLASSES = "crying_baby", "dog", "rooster", "sneezing"
# Each split's clips, and the folds of the recordings that they are cut from.
SPLITS = {
    "strong": (40, [2, 3]),
    "valid": (20, [4]),
    "unlabeled": (200, [4, 5]),
    "test": (80, [1]),
}
_SECONDS, _PAUSE, _RUN, _BETWEEN_RUNS = (0.5, 0.9), (0, 0.2), (3, 7), (0.5, 1.5)
_NOISE_LEVEL, _DECIBELS_ABOVE_NOISE, _FADED_SHARE = 0.005, (10, 25), 0.1


def mix_close_events(soundbank: Path, output: Path) -> None:
    """Writes a table and a folder for each split, from ESC-10."""
    sounds = read_soundbank(soundbank, SAMPLE_RATE)
    with atomic_folder(output) as folder:
        for number, (split, (n_clips, folds)) in enumerate(SPLITS.items()):
            pieces = {
                label: [
                    read_audio(soundbank / sound.name, SAMPLE_RATE)[start:stop]
                    for sound in sounds
                    if sound.label == label and sound.fold in folds
                    for start, stop in sound.stretches
                    if stop - start >= _SECONDS[0] * SAMPLE_RATE
                ]
                for label in CLASSES
            }
            (folder / split).mkdir()
            clips = {}
            for index in range(n_clips):
                name = f"{split}/{index}.wav"
                rng = np.random.default_rng([number, index])
                samples, clips[name] = _clip(pieces, rng)
                soundfile.write(folder / name, samples, SAMPLE_RATE)
            if split != "unlabeled":
                write_tsv(folder / f"{split}.tsv", reference_rows(clips, {}))


def _clip(
    pieces: dict[str, list[np.ndarray]], rng: np.random.Generator
) -> tuple[np.ndarray, list[Event]]:
    """Runs of one class's events, each the start of one of its sounds."""
    mix = _NOISE_LEVEL * coloured_noise(rng, rng.uniform(0, 2))
    events: list[Event] = []
    start = 0
    while True:
        label = CLASSES[rng.integers(len(CLASSES))]
        level = _NOISE_LEVEL * 10 ** (rng.uniform(*_DECIBELS_ABOVE_NOISE) / 20)
        start += round(rng.uniform(*_BETWEEN_RUNS) * SAMPLE_RATE)
        for _ in range(rng.integers(*_RUN)):
            piece = pieces[label][rng.integers(len(pieces[label]))]
            piece = piece[: round(rng.uniform(*_SECONDS) * SAMPLE_RATE)]
            if (stop := start + len(piece)) > CLIP_SAMPLES:
                return mix / max(np.abs(mix).max(), 1), events
            faded = piece * signal.windows.tukey(len(piece), _FADED_SHARE)
            mix[start:stop] += faded * level / faded.std()
            events.append(Event(start / SAMPLE_RATE, stop / SAMPLE_RATE, label))
            start = stop + round(rng.uniform(*_PAUSE) * SAMPLE_RATE)
