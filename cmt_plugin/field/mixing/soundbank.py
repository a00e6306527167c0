"""A bank of isolated sounds, in folds, with the active stretches of each."""

import logging
from pathlib import Path

import numpy as np

from cmt_plugin.audio.reading import AudioError, probe, read_audio
from cmt_plugin.data.numbers import read_numbers
from cmt_plugin.data.soundscapes import (
    FOLDS,
    Sound,
    active_stretches,
    dealt_into_folds,
)
from cmt_plugin.data.tables import read_table
from cmt_plugin.errors import InputError
from cmt_plugin.field.file_search import list_files

logger = logging.getLogger(__name__)

MAX_SOUND_SECONDS = 600


def read_soundbank(folder: Path, sample_rate: int) -> list[Sound]:
    """Reads ESC-50's layout, or one folder per class.

    Unreadable, silent and repeated recordings are left out with a warning.
    """
    table = folder / "meta" / "esc50.csv"
    listed = _esc50(table) if table.exists() else _class_folders(folder)
    sounds = []
    known_digests: set[str] = set()
    for name, label, fold in listed:
        try:
            stretches = _stretches(folder / name, sample_rate, known_digests)
        except AudioError as error:
            logger.warning("Left out %s", error)
        else:
            sounds.append(Sound(name, label, fold, stretches))
    if not sounds:
        raise InputError(
            f"{folder}: no usable sounds. Expected meta/esc50.csv beside "
            "audio/, or a folder of audio files for each class."
        )
    return sounds


def _stretches(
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


def _esc50(path: Path) -> list[tuple[str, str, int]]:
    table = read_table(path, "filename")
    names, labels = (table[table.index(c)] for c in ("filename", "category"))
    origins = table[
        table.index("src_file") if "src_file" in table.columns else None
    ]
    [folds] = read_numbers(table, [table.index("fold")])
    is_whole = np.isin(folds, FOLDS) & (labels != "")
    table.refuse(~is_whole, "needs a category, and a fold from 1 to 5.")
    listed = []
    fold_of_origin: dict[str, int] = {}
    for name, label, origin, fold in zip(names, labels, origins, folds):
        # Clips cut from one recording must share a fold.
        shared = fold_of_origin.setdefault(origin or name, int(fold))
        listed.append((Path("audio", name), label, shared))
    return [(file.as_posix(), label, n) for file, label, n in sorted(listed)]


def _class_folders(folder: Path) -> list[tuple[str, str, int]]:
    names = list_files(folder)
    for name in (name for name in names if "/" not in name):
        logger.warning("Left out %s: in no class's folder", folder / name)
    return list(dealt_into_folds(name for name in names if "/" in name))
