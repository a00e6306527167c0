"""Writing soundscapes as a corpus in DESED's layout."""

from collections.abc import Callable, Container, Mapping, Sequence
from itertools import groupby
from operator import attrgetter
from pathlib import Path

import numpy as np
from scipy.io import wavfile
from tqdm import tqdm

from cmt_plugin.data.dcase_tables import (
    STRONG_COLUMNS,
    WEAK_COLUMNS,
    reference_rows,
)
from cmt_plugin.data.desed_layout import DESED_LAYOUT
from cmt_plugin.data.soundscapes import (
    FOLDS,
    SAMPLE_RATE,
    Sound,
    draw_soundscape,
)
from cmt_plugin.events import Event
from cmt_plugin.files import atomic_folder, write_tsv

# Every event of every split, with its source. Training never reads it.
ALL_EVENTS_TABLE = "metadata/all_events.tsv"
# Each split's folds, counted on from the test fold.
FOLD_OFFSETS = {
    "strong": [1],
    "weak": [1],
    "unlabeled": [2, 3, 4],
    "valid": [2],
    "test": [0],
}
# A clip's background, if it is not noise, and the classes that it lacks.
Variation = tuple[np.ndarray | None, Container[str]]
_LABEL = attrgetter("label")


def write_soundscapes(
    output: Path,
    sounds: Sequence[Sound],
    read: Callable[[str], np.ndarray],
    sizes: Mapping[str, int],
    test_fold: int = 1,
    seed: int = 0,
    vary: Callable[[str, np.random.Generator], Variation] | None = None,
) -> None:
    """Writes a corpus in which no sound is both trained and tested on.

    Arguments
    ---------
    output : pathlib.Path
        A folder, which appears whole or not at all.
    sounds : sequence of Sound
        Every class needs one in every fold.
    read : callable
        Gives the samples of the one with a name.
    sizes : mapping
        The number of clips in each split.
    test_fold : int
        The fold of the test clips, 1 to 5.
    seed : int
        Decides every draw.
    vary : callable, optional
        Draws a ``Variation`` for a clip of a split.
    """
    all_events: list[Sequence[object]] = [("split", *STRONG_COLUMNS, "source")]
    with atomic_folder(output.resolve()) as folder:
        for number, (split, offsets) in enumerate(FOLD_OFFSETS.items()):
            folds = [FOLDS[(test_fold - 1 + n) % len(FOLDS)] for n in offsets]
            heard = sorted((s for s in sounds if s.fold in folds), key=_LABEL)
            classes = [list(some) for _, some in groupby(heard, _LABEL)]
            audio = folder / DESED_LAYOUT[split].audio
            audio.mkdir(parents=True)
            clips: dict[str, list[Event]] = {}
            for index in tqdm(range(sizes[split]), f"Mixing {split}", delay=1):
                rng = np.random.default_rng([seed, test_fold, number, index])
                variation = vary(split, *rng.spawn(1)) if vary else (None, ())
                samples, events = draw_soundscape(
                    rng, classes, read, *variation
                )
                name = f"{split}_{index:05}.wav"
                pcm = np.round(samples * 32767).astype(np.int16)
                wavfile.write(audio / name, SAMPLE_RATE, pcm)
                clips[name] = [event for event, _ in events]
                all_events += ((split, name, *e[:3], s.name) for e, s in events)
            write_tsv(folder / DESED_LAYOUT[split].table, _table(split, clips))
        write_tsv(folder / ALL_EVENTS_TABLE, all_events)


def _table(
    split: str, clips: Mapping[str, Sequence[Event]]
) -> list[Sequence[object]]:
    if split == "unlabeled":
        return [["filename"], *([name] for name in clips)]
    if split == "weak":
        tags = (",".join(sorted(e.label for e in c)) for c in clips.values())
        return [WEAK_COLUMNS, *zip(clips, tags)]
    return reference_rows(clips, unknown={})
