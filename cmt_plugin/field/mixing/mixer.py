"""Mixing a corpus from a user's soundbank, under chosen conditions."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np

from cmt_plugin.audio.reading import read_audio
from cmt_plugin.data.mixed_corpus import (
    FOLD_OFFSETS,
    Variation,
    write_soundscapes,
)
from cmt_plugin.data.soundscapes import CLIP_SAMPLES, FOLDS, SAMPLE_RATE, Sound
from cmt_plugin.errors import InputError, first_few
from cmt_plugin.field.mixing.backgrounds import Backgrounds
from cmt_plugin.field.mixing.soundbank import read_soundbank

BENCHMARK_SIZES = {
    "strong": 200,
    "weak": 100,
    "unlabeled": 1500,
    "valid": 200,
    "test": 500,
}


@dataclass(frozen=True)
class Conditions:
    """How some splits differ from clips of noise that all hold events.

    Arguments
    ---------
    backgrounds : pathlib.Path, optional
        A folder of recordings to use in place of noise.
    empty_share : float
        The chance that a clip has no event.
    frequencies : mapping
        For some classes, the share of their events that is kept.
    splits : collection of str
        The splits that differ.
    """

    backgrounds: Path | None = None
    empty_share: float = 0.0
    frequencies: Mapping[str, float] = field(default_factory=dict)
    splits: Collection[str] = tuple(FOLD_OFFSETS)

    def check(self, classes: Sequence[str]) -> None:
        """Refuses a share that is none, and a class that is absent."""
        shares = {f"--frequencies {c}": f for c, f in self.frequencies.items()}
        shares["--empty_share"] = self.empty_share
        for name, share in shares.items():
            if not 0 <= share <= 1:
                raise InputError(f"{name}: {share} is not between 0 and 1.")
        if strange := [
            name for name in self.frequencies if name not in classes
        ]:
            raise InputError(
                f"--frequencies names {first_few(strange)}. Choose from: "
                f"{first_few(classes)}."
            )


def mix_corpus(
    soundbank: Path,
    output: Path,
    test_fold: int = 1,
    seed: int = 0,
    sizes: Mapping[str, int] = BENCHMARK_SIZES,
    conditions: Conditions | None = None,
) -> None:
    """Builds a corpus; no source recording is both trained and tested on.

    Arguments
    ---------
    soundbank : pathlib.Path
        Isolated sounds, in ESC-50's layout or in one folder per class.
    output : pathlib.Path
        A new or empty folder. It appears whole or not at all.
    test_fold : int
        The fold of the test clips, 1 to 5.
    seed : int
        Decides every draw.
    sizes : mapping
        The number of clips in each split.
    conditions : Conditions, optional
        Real backgrounds, empty clips and rarer classes. The events that remain
        are those that the seed gives without them.
    """
    if output.exists() and any(output.iterdir()):
        raise InputError(f"{output}: not empty. Choose a new folder.")
    sounds = read_soundbank(soundbank, SAMPLE_RATE)
    classes = _usable_classes(sounds, soundbank)
    conditions = conditions or Conditions()
    conditions.check(classes)
    backgrounds = None
    if conditions.backgrounds is not None:
        backgrounds = Backgrounds(conditions.backgrounds, SAMPLE_RATE)

    def vary(split: str, rng: np.random.Generator) -> Variation:
        """A clip's background, and the classes that it lacks."""
        if split not in conditions.splits:
            return None, []
        is_empty = rng.random() < conditions.empty_share
        left_out = [
            label
            for label, chance in zip(classes, rng.random(len(classes)))
            if is_empty or chance >= conditions.frequencies.get(label, 1)
        ]
        if backgrounds is None:
            return None, left_out
        return backgrounds.draw(rng, CLIP_SAMPLES, split == "test"), left_out

    read = lru_cache(256)(lambda n: read_audio(soundbank / n, SAMPLE_RATE))
    write_soundscapes(output, sounds, read, sizes, test_fold, seed, vary)


def _usable_classes(sounds: Sequence[Sound], soundbank: Path) -> list[str]:
    present = {(sound.label, sound.fold) for sound in sounds}
    labels = sorted({sound.label for sound in sounds})
    scarce = [x for x in labels if any((x, f) not in present for f in FOLDS)]
    if scarce:
        raise InputError(
            f"{soundbank}: each class needs a usable recording in each of "
            f"{len(FOLDS)} folds. Too few for: {first_few(scarce)}."
        )
    if with_commas := [label for label in labels if {",", ";"} & set(label)]:
        raise InputError(
            f"{soundbank}: a weak table cannot hold a class name with a comma "
            f"or a semicolon. Rename: {first_few(with_commas)}."
        )
    return labels
