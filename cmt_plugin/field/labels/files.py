"""Reading one label file, or a folder of them, whatever the format."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from cmt_plugin.errors import InputError
from cmt_plugin.events import AUDIO_SUFFIXES, clip_id
from cmt_plugin.field.file_search import list_files
from cmt_plugin.field.labels.formats.recognition import (
    OTHER_FORMATS,
    read_content,
)
from cmt_plugin.field.labels.label_file import LabelFile
from cmt_plugin.field.labels.label_set import UNNAMED, ClipLabels, LabelSet
from cmt_plugin.field.labels.options import LabelOptions
from cmt_plugin.field.labels.track_names import recording_name, track_name
from cmt_plugin.files import require_finished
from cmt_plugin.text import plain_name

_TEXT_SUFFIXES = frozenset(".txt .tsv .csv .ann .lab .rttm .ctm .json".split())
# Beside a text file of the same name, these hold the same labels.
_OWN_SUFFIXES = frozenset([".eaf", ".textgrid", ".jams"])
_NOT_LABELS = re.compile(
    r"(^|/)(readme|licen[cs]e|attribution|citation)\b[^/]*$"
    r"|birdnet[^/]*(params\.csv|\.list\.txt)$",
    re.I,
)
# What recorders call their own files. People may call labels so, too.
_RECORDERS_FILE = re.compile(
    r"(^|[_ .-])(config|summary|settings|(rec|gps)?log(file)?"
    r"|diag(s|nostics)?)(?![a-z])",
    re.I,
)


def read_file(path: Path, options: LabelOptions) -> LabelSet:
    """Reads a label file, whose content tells its format."""
    source = LabelFile(path, options)
    read_content(source)
    labels = source.labels
    if UNNAMED in labels.clips:
        labels.tracks[plain_name(path.stem)] = labels.clips.pop(UNNAMED)
    labels.is_per_recording = not labels.is_marks and all(
        _is_named_after(path.name, name.rpartition("/")[2])
        for name in labels.clips
    )
    return labels


def read_among_others(path: Path, options: LabelOptions) -> LabelSet:
    """Reads one of many files. If it holds no labels, it gives only a note."""
    if not _NOT_LABELS.search(path.name):
        try:
            return read_file(path, options)
        except InputError:
            if not _RECORDERS_FILE.search(path.name) or _has_a_recording(path):
                raise
    labels = LabelSet(is_per_recording=True)
    labels.note("passed over a file that holds no labels", path)
    return labels


def read_folder(folder: Path, options: LabelOptions) -> LabelSet:
    """Reads the label files at any depth under a folder, as one table."""
    require_finished(folder)
    labels = LabelSet()
    files = _label_files(folder, labels)
    read = ((file, read_among_others(folder / file, options)) for file in files)
    return join_files(folder, read, labels)


def join_files(
    folder: Path, files: Iterable[tuple[str, LabelSet]], labels: LabelSet
) -> LabelSet:
    """Adds files, by their paths under a folder, to labels that have none."""
    labels.is_per_recording = True
    by_name: dict[str, dict[str, ClipLabels]] = defaultdict(dict)
    kinds: dict[bool, str] = {}
    for file, some in files:
        labels.is_per_recording &= some.is_per_recording
        prefix = plain_name(file[: file.rfind("/") + 1])
        for track, clip in some.tracks.items():
            labels.join(labels.tracks, prefix + track, clip, file)
        for name, clip in some.clips.items():
            if prefix and _is_named_after(file, name):
                track = track_name(prefix + name, "")
                labels.join(labels.tracks, track, clip, file)
            else:
                key = "" if "/" in name else prefix
                labels.join(by_name[name], key, clip, file)
        for what, places in some.notes.items():
            labels.notes.setdefault(what, []).extend(places)
        labels.used_columns |= some.used_columns
        labels.units |= some.units
        labels.channels |= some.channels
        if some.is_weak or some.classes():
            kinds.setdefault(some.is_weak, file)
    if len(kinds) > 1:
        raise InputError(
            f"{folder}: {kinds[True]} has weak labels, and {kinds[False]} has "
            "events with times. Keep each kind in a folder of its own."
        )
    labels.is_weak = True in kinds
    for name, places_of in by_name.items():
        for prefix, clip in places_of.items():
            # One bare name in two subfolders is two recordings.
            whole = prefix + name if len(places_of) > 1 else name
            labels.join(labels.clips, whole, clip, whole)
    return labels


def _label_files(folder: Path, labels: LabelSet) -> list[str]:
    files = list_files(
        folder,
        _TEXT_SUFFIXES.union(_OWN_SUFFIXES, OTHER_FORMATS),
        lambda name, reason: labels.note(f"passed over: {reason}", name),
    )
    split = [os.path.splitext(file) for file in files]
    texts = {stem for stem, end in split if end.lower() in _TEXT_SUFFIXES}
    chosen = []
    for stem, end in split:
        if stem in texts and end.lower() not in _TEXT_SUFFIXES:
            what = "passed over a file whose labels are there as text"
            labels.note(what, stem + end)
        else:
            chosen.append(stem + end)
    if all(map(_NOT_LABELS.search, chosen)):
        raise InputError(
            f"{folder}: holds no label files. Their names end in one of "
            f"{', '.join(sorted(_TEXT_SUFFIXES | _OWN_SUFFIXES))}."
        )
    return chosen


def _has_a_recording(path: Path) -> bool:
    """Whether audio beside a file shows it to be meant as labels."""
    audio = path.with_name(recording_name(path.stem))
    suffixes = [*AUDIO_SUFFIXES, *map(str.upper, AUDIO_SUFFIXES)]
    return any(audio.with_suffix(suffix).exists() for suffix in suffixes)


def _is_named_after(file: str, recording: str) -> bool:
    """If so, the label file's subfolder tells the recording from namesakes."""
    stem = plain_name(PurePosixPath(file).stem)
    return clip_id(recording_name(stem)) == clip_id(recording)
