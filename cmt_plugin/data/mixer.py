"""A corpus of soundscapes in DESED's layout."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from scipy.io import wavfile
from tqdm import tqdm

from cmt_plugin.data.labels import STRONG_COLUMNS, WEAK_COLUMNS
from cmt_plugin.data.layout import DESED_LAYOUT
from cmt_plugin.data.soundbank import FOLDS, Sound, read_soundbank
from cmt_plugin.data.soundscape import SAMPLE_RATE, SoundscapeMaker
from cmt_plugin.errors import InputError, first_few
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


def mix_corpus(
    soundbank: Path,
    output: Path,
    test_fold: int = 1,
    seed: int = 0,
    sizes: Mapping[str, int] = BENCHMARK_SIZES,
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
    """
    if output.exists() and any(output.iterdir()):
        raise InputError(f"{output}: not empty. Choose a new folder.")
    sounds = read_soundbank(soundbank, SAMPLE_RATE)
    _require_every_fold(sounds, soundbank)
    all_events: list[Sequence[object]] = [("split", *STRONG_COLUMNS, "source")]
    with atomic_folder(output.resolve()) as folder:
        for number, (split, offsets) in enumerate(_FOLD_OFFSETS.items()):
            folds = [FOLDS[(test_fold - 1 + n) % len(FOLDS)] for n in offsets]
            maker = SoundscapeMaker([s for s in sounds if s.fold in folds])
            audio = folder / DESED_LAYOUT[split].audio
            audio.mkdir(parents=True)
            rows = []
            for index in tqdm(range(sizes[split]), f"Mixing {split}", delay=1):
                rng = np.random.default_rng([seed, test_fold, number, index])
                samples, events = maker.draw(rng)
                name = f"{split}_{index:05}.wav"
                pcm = np.round(samples * 32767).astype(np.int16)
                wavfile.write(audio / name, SAMPLE_RATE, pcm)
                for event, sound in events:
                    rows.append((name, event.onset, event.offset, event.label))
                    source = sound.path.relative_to(soundbank).as_posix()
                    all_events.append((split, *rows[-1], source))
            write_tsv(folder / DESED_LAYOUT[split].table, _table(split, rows))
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
    split: str, rows: Sequence[tuple[str, float, float, str]]
) -> list[Sequence[object]]:
    classes: dict[str, list[str]] = {}
    for name, _, _, label in rows:
        classes.setdefault(name, []).append(label)
    if split == "unlabeled":
        return [["filename"], *([name] for name in classes)]
    if split == "weak":
        joined = ((name, ",".join(sorted(c))) for name, c in classes.items())
        return [WEAK_COLUMNS, *joined]
    return [STRONG_COLUMNS, *rows]
