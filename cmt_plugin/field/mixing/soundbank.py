"""A bank of isolated sounds, in folds, with the active stretches of each."""

import logging
import random
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cmt_plugin.audio.reading import AudioError, read_audio
from cmt_plugin.data.cache import probe
from cmt_plugin.data.tables import Table
from cmt_plugin.errors import InputError
from cmt_plugin.field.file_search import list_files

logger = logging.getLogger(__name__)

FOLDS = (1, 2, 3, 4, 5)
MAX_SOUND_SECONDS = 600
_LEVEL_SECONDS = 0.02
_ACTIVE_DECIBELS = 25
_JOINED_GAP_SECONDS = 0.4
_SHORTEST_SECONDS = 0.25


class Sound(NamedTuple):
    """A source recording, from which events are cut.

    Arguments
    ---------
    path : pathlib.Path
        Its file.
    label : str
        Its class.
    fold : int
        The fold that it belongs to.
    stretches : list of (int, int)
        The first sample and the end of each active stretch.
    """

    path: Path
    label: str
    fold: int
    stretches: list[tuple[int, int]]


def read_soundbank(folder: Path, sample_rate: int) -> list[Sound]:
    """Reads ESC-50's layout, or one folder per class.

    Unreadable, silent and repeated recordings are left out with a warning.
    """
    table = folder / "meta" / "esc50.csv"
    listed = _esc50(table) if table.exists() else _class_folders(folder)
    sounds = []
    known_digests: set[str] = set()
    for path, label, fold in listed:
        try:
            stretches = _usable_stretches(path, sample_rate, known_digests)
        except AudioError as error:
            logger.warning("Left out %s", error)
        else:
            sounds.append(Sound(path, label, fold, stretches))
    if not sounds:
        raise InputError(
            f"{folder}: no usable sounds. Expected meta/esc50.csv beside "
            "audio/, or a folder of audio files for each class."
        )
    return sounds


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


def _usable_stretches(
    path: Path, sample_rate: int, known_digests: set[str]
) -> list[tuple[int, int]]:
    probed = probe(str(path))
    if probed.problem:
        raise AudioError(path, probed.problem)
    if probed.duration > MAX_SOUND_SECONDS:
        raise AudioError(path, f"longer than {MAX_SOUND_SECONDS} s")
    if probed.digest in known_digests:
        raise AudioError(path, "a copy of another sound")
    known_digests.add(probed.digest)
    for warning in probed.warnings:
        logger.warning("%s: %s", path, warning)
    stretches = active_stretches(read_audio(path, sample_rate), sample_rate)
    if not stretches:
        raise AudioError(path, "silent")
    return stretches


def _esc50(path: Path) -> list[tuple[Path, str, int]]:
    table = Table(path, "filename")
    table.refuse_extra_cells()
    columns = [table.index(name) for name in ("filename", "category", "fold")]
    has_origin = "src_file" in table.columns
    origin = table.index("src_file" if has_origin else "filename")
    folds = table.numbers(table.rows, columns[2:])
    listed = []
    fold_of_origin: dict[str, int] = {}
    for (line, cells), [fold] in zip(table.rows, folds):
        name, label = cells[columns[0]], cells[columns[1]]
        if fold not in FOLDS or not label:
            raise table.error(line, "needs a category, and a fold from 1 to 5.")
        # Clips cut from one recording must share a fold.
        shared = fold_of_origin.setdefault(cells[origin] or name, int(fold))
        listed.append((path.parents[1] / "audio" / name, label, shared))
    return sorted(listed)


def _class_folders(folder: Path) -> list[tuple[Path, str, int]]:
    files = defaultdict(list)
    for file in list_files(folder):
        label, _, rest = file.partition("/")
        if rest:
            files[label].append(folder / file)
        else:
            logger.warning("Left out %s: in no class's folder", folder / file)
    listed = []
    for label, paths in files.items():
        # Not the mixer's seed: folds must stay put when that changes.
        random.Random(label).shuffle(paths)
        listed += [
            (p, label, FOLDS[i % len(FOLDS)]) for i, p in enumerate(paths)
        ]
    return listed
