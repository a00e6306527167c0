"""Writing labels in another format, and saying what that cannot hold."""

import posixpath
import re
import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import TextIO

from cmt_plugin.errors import InputError, first_few
from cmt_plugin.events import Event
from cmt_plugin.files import open_text
from cmt_plugin.labels import audacity, dcase, raven
from cmt_plugin.labels.classes import formula_warnings, spelling_warnings
from cmt_plugin.labels.label_set import ClipLabels
from cmt_plugin.labels.options import LabelOptions
from cmt_plugin.labels.reading import LabelReader
from cmt_plugin.labels.track_names import by_recording, track_name

_WINDOWS_PATH = re.compile(r"[A-Za-z]:/|//")


def convert(
    path: Path,
    form: str = "tsv",
    output: Path | None = None,
    options: LabelOptions | None = None,
) -> list[str]:
    """Writes events as they are read, before any merging or clipping.

    Arguments
    ---------
    path : pathlib.Path
        A label file, or a folder of them.
    form : str
        "tsv", "raven" or "audacity".
    output : pathlib.Path, optional
        A file, or a folder for a file a recording. By default, standard output.
    options : LabelOptions, optional
        How to read the labels.

    Returns
    -------
    notes : list of str
        What the user should know of the reading and of the writing.
    """
    reader = LabelReader(options)
    labels = reader.read(path)
    reader.check_flags()
    clips = _without_windows_folder(by_recording(labels))
    _refuse_overwriting(output, path)
    if not labels.is_weak:
        events = {name: clip.selections() for name, clip in clips.items()}
        _write_events(events, form, output, path)
    elif form == "tsv":
        tags = {name: sorted(set(clip.tags)) for name, clip in clips.items()}
        with _opened(output) as file:
            dcase.write_tags(file, tags)
    else:
        raise InputError(
            f"{path}: these are weak labels, and --format {form} needs times. "
            "Use --format tsv."
        )
    classes = labels.classes()
    warnings = spelling_warnings(classes) + formula_warnings(classes)
    return [*labels.sentences(), *_losses(clips), *warnings]


def _write_events(
    events: Mapping[str, list[Event]],
    form: str,
    output: Path | None,
    source: Path,
) -> None:
    is_folder = output is not None and (
        output.is_dir()
        or len(events) > 1
        and (form == "audacity" or not output.suffix)
    )
    if form != "tsv" and output and is_folder:
        return _write_folder(events, form, output, source)
    if form == "audacity" and len(events) != 1:
        raise InputError(
            f"The labels are of {len(events)} recordings, and an Audacity "
            "track holds one. Give a folder as --output."
        )
    module = {"tsv": dcase, "raven": raven, "audacity": audacity}[form]
    with _opened(output) as file:
        module.write(file, events.items())


def _write_folder(
    events: Mapping[str, list[Event]], form: str, folder: Path, source: Path
) -> None:
    write: Callable = audacity.write
    ending = audacity.FILE_ENDING
    if form == "raven":
        write, ending = (
            partial(raven.write, name_empty=False),
            raven.FILE_ENDING,
        )
    names: dict[str, str] = {}
    for name in events:
        if (other := names.setdefault(track_name(name, ending), name)) != name:
            raise InputError(
                f"{other} and {name} would have the same label file. Use "
                "--format tsv."
            )
    for track in names:
        _refuse_overwriting(folder / track, source)
    for track, name in names.items():
        with _opened(folder / track) as file:
            write(file, [(name, events[name])])


def _refuse_overwriting(output: Path | None, source: Path) -> None:
    if output and output.exists():
        if output.resolve().is_relative_to(source.resolve()):
            raise InputError(
                f"{output}: this is the input. Give another --output."
            )


def _opened(output: Path | None) -> AbstractContextManager[TextIO]:
    if output is None:
        return nullcontext(sys.stdout)
    output.parent.mkdir(parents=True, exist_ok=True)
    return open_text(output)


def _without_windows_folder(
    clips: dict[str, ClipLabels],
) -> dict[str, ClipLabels]:
    """Drops the folder that all names share, if it is another machine's."""
    if not clips or not all(map(_WINDOWS_PATH.match, clips)):
        return clips
    shared = posixpath.commonprefix(list(clips)).rfind("/") + 1
    if not shared or not all(name[shared:] for name in clips):
        return clips
    return {name[shared:]: clip for name, clip in clips.items()}


def _losses(clips: Mapping[str, ClipLabels]) -> list[str]:
    classes = set().union(*(clip.covered or () for clip in clips.values()))
    affected = {
        "Kept events of no length, which training and scoring drop": [
            name
            for name, clip in clips.items()
            if any(event.onset == event.offset for event in clip.events)
        ],
        "Wrote only the soft labels above 0.5, as events. To train on soft "
        "targets, use the original": [n for n, c in clips.items() if c.soft],
        "Wrote only the events that are marked right, so what is not marked "
        "would read as background. To train and score, use the original": [
            name for name, clip in clips.items() if clip.is_marks
        ],
        "Left out what is marked as unknown, such as UNK, so it would read as "
        "background. To train and score, use the original": [
            name
            for name, clip in clips.items()
            if clip.unknown or clip.covered not in (None, classes)
        ],
    }
    return [
        f"{what} ({first_few(names, 3)})."
        for what, names in affected.items()
        if names
    ]
