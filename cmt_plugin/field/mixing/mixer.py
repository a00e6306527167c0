"""A corpus of soundscapes in DESED's layout."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.io import wavfile
from tqdm import tqdm

from cmt_plugin.data.labels import STRONG_COLUMNS, WEAK_COLUMNS
from cmt_plugin.data.layout import DESED_LAYOUT
from cmt_plugin.data.soundscape import (
    CLIP_SAMPLES,
    SAMPLE_RATE,
    SoundscapeMaker,
)
from cmt_plugin.errors import InputError, first_few
from cmt_plugin.events import Event
from cmt_plugin.field.labels.dcase import reference_rows
from cmt_plugin.field.mixing.backgrounds import Backgrounds
from cmt_plugin.field.mixing.soundbank import FOLDS, Sound, read_soundbank
from cmt_plugin.files import atomic_folder, write_tsv

BENCHMARK_SIZES = {
    "strong": 200,
    "weak": 100,
    "unlabeled": 1500,
    "valid": 200,
    "test": 500,
}
# Every event of every split, with its source. Training never reads it.
ALL_EVENTS_TABLE = "metadata/all_events.tsv"
# Each split's folds, counted on from the test fold.
_FOLD_OFFSETS = {
    "strong": [1],
    "weak": [1],
    "unlabeled": [2, 3, 4],
    "valid": [2],
    "test": [0],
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
    splits: Collection[str] = tuple(_FOLD_OFFSETS)

    def check(self, classes: Collection[str]) -> None:
        """Refuses a share that is none, and a class or split that is absent."""
        shares = {f"--frequencies {c}": f for c, f in self.frequencies.items()}
        for name, share in (
            shares | {"--empty_share": self.empty_share}
        ).items():
            if not 0 <= share <= 1:
                raise InputError(f"{name}: {share} is not between 0 and 1.")
        for flag, given, known in (
            ("--frequencies", self.frequencies, classes),
            ("--splits", self.splits, _FOLD_OFFSETS),
        ):
            if strange := [name for name in given if name not in known]:
                raise InputError(
                    f"{flag} names {first_few(strange)}. Choose from: "
                    f"{first_few(list(known))}."
                )

    def left_out(
        self, classes: Sequence[str], rng: np.random.Generator
    ) -> list[str]:
        """Draws the classes that one clip does not hold."""
        is_empty = rng.random() < self.empty_share
        return [
            label
            for label, chance in zip(classes, rng.random(len(classes)))
            if is_empty or chance >= self.frequencies.get(label, 1)
        ]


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
    _require_every_fold(sounds, soundbank)
    classes = sorted({sound.label for sound in sounds})
    conditions = conditions or Conditions()
    conditions.check(classes)
    backgrounds = None
    if conditions.backgrounds is not None:
        backgrounds = Backgrounds(conditions.backgrounds, SAMPLE_RATE)
    all_events: list[Sequence[object]] = [("split", *STRONG_COLUMNS, "source")]
    with atomic_folder(output.resolve()) as folder:
        for number, (split, offsets) in enumerate(_FOLD_OFFSETS.items()):
            folds = [FOLDS[(test_fold - 1 + n) % len(FOLDS)] for n in offsets]
            maker = SoundscapeMaker([s for s in sounds if s.fold in folds])
            audio = folder / DESED_LAYOUT[split].audio
            audio.mkdir(parents=True)
            clips: dict[str, list[Event]] = {}
            for index in tqdm(range(sizes[split]), f"Mixing {split}", delay=1):
                rng = np.random.default_rng([seed, test_fold, number, index])
                background, left_out = None, []
                if split in conditions.splits:
                    [other] = rng.spawn(1)
                    left_out = conditions.left_out(classes, other)
                    if backgrounds:
                        for_test = split == "test"
                        background = backgrounds.draw(
                            other, CLIP_SAMPLES, for_test
                        )
                samples, events = maker.draw(rng, background, left_out)
                name = f"{split}_{index:05}.wav"
                pcm = np.round(samples * 32767).astype(np.int16)
                wavfile.write(audio / name, SAMPLE_RATE, pcm)
                clips[name] = [event for event, _ in events]
                for event, sound in events:
                    source = sound.path.relative_to(soundbank).as_posix()
                    all_events.append((split, name, *event[:3], source))
            write_tsv(folder / DESED_LAYOUT[split].table, _table(split, clips))
        write_tsv(folder / ALL_EVENTS_TABLE, all_events)


def _require_every_fold(sounds: Sequence[Sound], soundbank: Path) -> None:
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


def _table(
    split: str, clips: Mapping[str, Sequence[Event]]
) -> list[Sequence[object]]:
    if split == "unlabeled":
        return [["filename"], *([name] for name in clips)]
    if split == "weak":
        tags = (",".join(sorted(e.label for e in c)) for c in clips.values())
        return [WEAK_COLUMNS, *zip(clips, tags)]
    return reference_rows(clips, unknown={})
