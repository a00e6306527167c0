"""Reading one label file, or a folder of them, whatever the format."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Any

from cmt_plugin.data.tables import TextTable, read_text
from cmt_plugin.errors import InputError
from cmt_plugin.events import clip_id
from cmt_plugin.field.file_search import list_files
from cmt_plugin.field.labels import (
    detections,
    headed,
    headerless,
    label_studio,
    rttm,
)
from cmt_plugin.field.labels.headers import find_start
from cmt_plugin.field.labels.label_set import UNNAMED, ClipLabels, LabelSet
from cmt_plugin.field.labels.options import LabelOptions
from cmt_plugin.field.labels.track_names import recording_name, track_name
from cmt_plugin.files import require_finished
from cmt_plugin.text import plain_name

_READ_SUFFIXES = frozenset(".txt .tsv .csv .ann .lab .rttm .json".split())
_OTHER_FORMATS = {
    ".textgrid": "this is a Praat TextGrid, which is not read. In Praat, "
    'choose "Down to Table", save that as a tab-separated file, and give '
    "--columns onset=tmin,offset=tmax,event_label=text.",
    ".jams": "this is a JAMS file, which is not read. Scaper writes the same "
    "events to a .txt file, given txt_path: use that. Otherwise write a table "
    "of filename, onset, offset and event_label.",
    ".xlsx": 'a spreadsheet is not read. Save it as "CSV UTF-8".',
}
_NOT_LABELS = re.compile(
    r"(^|/)(readme|licen[cs]e|attribution|citation)\b[^/]*$"
    r"|birdnet[^/]*(params\.csv|\.list\.txt)$",
    re.I,
)
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[{\]])')


def read_file(path: Path, options: LabelOptions) -> LabelSet:
    """Reads a label file, whose content tells its format."""
    if path.suffix.lower() in _OTHER_FORMATS and path.is_file():
        raise InputError(f"{path}: {_OTHER_FORMATS[path.suffix.lower()]}")
    text, labels = read_text(path), LabelSet()
    if '"ooTextFile' in text[:100]:
        raise InputError(f"{path}: {_OTHER_FORMATS['.textgrid']}")
    if _JSON_START.match(text) or path.suffix.lower() == ".json":
        _read_json(path, _parse_json(path, text), options, labels)
    elif rttm.is_rttm(lines := text.split("\n")):
        rttm.read(path, lines, labels)
    elif (found := find_start(lines, options)) is None:
        labels.note("read an empty file as a recording without events", path)
        labels.clip(UNNAMED)
    elif found[1]:
        headed.read(TextTable(path, lines, found[0]), options, labels)
    else:
        headerless.read(path, lines, found[0], options, labels)
    if UNNAMED in labels.clips:
        labels.tracks[plain_name(path.stem)] = labels.clips.pop(UNNAMED)
    labels.is_per_recording = not labels.is_marks and all(
        _is_named_after(path.name, name.rpartition("/")[2])
        for name in labels.clips
    )
    return labels


def read_folder(folder: Path, options: LabelOptions) -> LabelSet:
    """Reads the label files at any depth under a folder, as one table."""
    require_finished(folder)
    labels = LabelSet()
    files = _label_files(folder, labels)
    read = ((file, read_file(folder / file, options)) for file in files)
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
            _join(labels.tracks, prefix + track, clip, labels, file)
        for name, clip in some.clips.items():
            if prefix and _is_named_after(file, name):
                track = track_name(prefix + name, "")
                _join(labels.tracks, track, clip, labels, file)
            else:
                key = "" if "/" in name else prefix
                _join(by_name[name], key, clip, labels, file)
        for what, places in some.notes.items():
            labels.notes.setdefault(what, []).extend(places)
        labels.used_columns |= some.used_columns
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
            _join(labels.clips, whole, clip, labels, whole)
    return labels


def _label_files(folder: Path, labels: LabelSet) -> list[str]:
    files = list_files(
        folder,
        _READ_SUFFIXES.union(_OTHER_FORMATS),
        lambda name, reason: labels.note(f"passed over: {reason}", name),
    )
    stems = {f.rpartition(".")[0] for f in files if not _is_other_format(f)}
    chosen = []
    for file in files:
        # Scaper writes each soundscape's labels as JAMS and as text.
        is_copy = _is_other_format(file) and file.rpartition(".")[0] in stems
        if is_copy or _NOT_LABELS.search(file):
            labels.note("passed over a file in the label folder", file)
        else:
            chosen.append(file)
    if not chosen:
        raise InputError(
            f"{folder}: holds no label files. Their names end in one of "
            f"{', '.join(sorted(_READ_SUFFIXES))}."
        )
    return chosen


def _is_named_after(file: str, recording: str) -> bool:
    """If so, the label file's subfolder tells the recording from namesakes."""
    stem = plain_name(PurePosixPath(file).stem)
    return clip_id(recording_name(stem)) == clip_id(recording)


def _is_other_format(file: str) -> bool:
    return file[file.rfind(".") :].lower() in _OTHER_FORMATS


def _join(
    clips: dict[str, ClipLabels],
    name: str,
    clip: ClipLabels,
    labels: LabelSet,
    file: str,
) -> None:
    if clips.setdefault(name, clip) is not clip:
        clips[name].extend(clip)
        labels.note("joined several label files of one recording", file)


def _parse_json(path: Path, text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {error.lineno}: not valid JSON ({error.msg}). "
            "Export it again."
        ) from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not usable JSON ({error}).") from error


def _read_json(
    path: Path, content: Any, options: LabelOptions, labels: LabelSet
) -> None:
    if isinstance(content, dict) and "file_metadata" in content:
        raise InputError(f"{path}: {_OTHER_FORMATS['.jams']}")
    if detections.is_detections(content):
        detections.read(path, content, labels)
    elif label_studio.is_label_studio(content):
        label_studio.read(path, content, options, labels)
    else:
        raise InputError(
            f"{path}: this JSON is neither Label Studio's export nor detect's "
            "output. Write a table of filename, onset, offset and event_label."
        )
