"""Writing labels in another format, if that can hold what they mean."""

import io
import math
import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import starmap
from pathlib import Path

from cmt_plugin.allocator import without_collection
from cmt_plugin.data.dcase_tables import STRONG_COLUMNS, reference_rows
from cmt_plugin.errors import InputError, first_few
from cmt_plugin.events import MAX_SECONDS, Event
from cmt_plugin.field.labels.event_output import (
    FILE_ENDINGS,
    EventOutput,
    choose_output,
)
from cmt_plugin.field.labels.formats.dcase import DELIMITERS
from cmt_plugin.field.labels.formats.raven_output import RavenSound
from cmt_plugin.field.labels.label_set import (
    DOUBTFUL_NAMES,
    ClipLabels,
    LabelSet,
    Part,
)
from cmt_plugin.field.labels.name_matching import AudioFolder
from cmt_plugin.field.labels.options import LabelOptions
from cmt_plugin.field.labels.reading import LabelReader
from cmt_plugin.field.labels.sounds import (
    audio_beside,
    sample_rate_of,
    seconds_of,
    some_lengths,
)
from cmt_plugin.field.labels.times import require_fit
from cmt_plugin.field.labels.track_names import by_recording, track_name
from cmt_plugin.files import mark_unfinished, output_text, write_rows

_WINDOWS_PATH = re.compile(r"[A-Za-z]:/|//")
_USUAL_RATE = 16_000
_NO_AUDIO = (
    "found no audio, so Raven may not take the boxes' High Freq, their Begin "
    "Path or times that run on; give --audio_folder"
)


@without_collection()
def convert(
    path: Path,
    form: str | None = None,
    output: Path | None = None,
    options: LabelOptions | None = None,
    audio_folder: Path | None = None,
) -> list[str]:
    """Writes events as they are read, before any merging or clipping.

    Arguments
    ---------
    path : pathlib.Path
        A label file, or a folder of them.
    form : str, optional
        "tsv", "raven" or "audacity". By default, the output's name decides.
    output : pathlib.Path, optional
        A file, or a folder for a file a recording. By default, standard output.
    options : LabelOptions, optional
        How to read the labels.
    audio_folder : pathlib.Path, optional
        Where their audio is. By default, any that lies beside them is used.

    Returns
    -------
    notes : list of str
        What the user should know of the reading and of the writing.
    """
    options = options or LabelOptions()
    labels, clips, files = read_recordings(path, options, audio_folder)
    refuse_overwriting(output, path)
    chosen = choose_output(
        output, form, [*DELIMITERS, *FILE_ENDINGS], len(clips)
    )
    form = chosen.form
    unknown = _unknown_stretches(clips, labels.classes())
    if form in DELIMITERS:
        rows = _rows(clips, unknown, labels.is_weak, path)
        with output_text(output) as file:
            write_rows(file, rows, DELIMITERS[form])
    elif labels.is_weak:
        raise InputError(
            f"{path}: these are weak labels, and --format {form} needs times. "
            "Use --format tsv."
        )
    elif partly := [n for n, s in unknown.items() if any(e.label for e in s)]:
        raise InputError(
            f"{path}: some classes are unknown, as with UNK, in "
            f"{first_few(partly, 3)}. --format {form} cannot say that, so they "
            "would become background. Use --format tsv, or choose one class "
            "with --classes."
        )
    else:
        events = {n: c.selections() + unknown[n] for n, c in clips.items()}
        sounds = {}
        if form == "raven":
            runs_on = len(events) > 1 and not chosen.is_folder
            channel = _only_channel(labels, options, path)
            for name, some in events.items():
                sound = _raven_sound(name, some, files, options, runs_on)
                sounds[name] = sound._replace(channel=channel)
                if name not in files:
                    labels.note(_NO_AUDIO, name)
        _write(events, chosen, sounds, path)
    _note_losses(labels, clips, unknown)
    return labels.sentences()


def read_recordings(
    path: Path, options: LabelOptions, audio_folder: Path | None
) -> tuple[LabelSet, dict[str, ClipLabels], dict[str, str]]:
    """Gives the labels, the same by recording, and the recordings' files."""
    reader = LabelReader(options)
    labels = reader.read(path)
    reader.check_flags()
    clips = _without_windows_folder(by_recording(labels))
    if audio_folder:
        folder = AudioFolder(audio_folder)
        matches = folder.match_all(clips, path, labels.clips)
        files = {name: folder.identity(m.file) for name, m in matches.items()}
    else:
        files = audio_beside(path, clips)
    if DOUBTFUL_NAMES in labels.notes and not files:
        name = next(iter(labels.clips), "")
        raise InputError(
            f"{labels.notes[DOUBTFUL_NAMES][0]}: the table has no header, and "
            f"its first column, with {name!r}, could name recordings, tiers or "
            "classes. Say what the columns hold, by number from 1, as in "
            "--columns filename=1,onset=2,offset=3,event_label=4, or give "
            "--audio_folder."
        )
    reader.settle_times(path, labels, clips, files)
    require_fit(labels, clips, some_lengths(clips, files), path)
    return labels, clips, files


def _only_channel(labels: LabelSet, options: LabelOptions, source: Path) -> int:
    if not options.channel and len(labels.channels) > 1:
        raise InputError(
            f"{source}: its selections are in several channels, and would be "
            "written in one. Convert each by itself, with --channel."
        )
    return options.channel or min(labels.channels, default=1)


def _raven_sound(
    name: str,
    events: list[Event],
    files: Mapping[str, str],
    options: LabelOptions,
    runs_on: bool,
) -> RavenSound:
    if path := files.get(name):
        seconds = seconds_of(path) if runs_on else 0.0
        return RavenSound(path, sample_rate_of(path) / 2, seconds=seconds)
    end = math.ceil(max((event.offset for event in events), default=1))
    rate = options.sample_rate or _USUAL_RATE
    return RavenSound(name, rate / 2, seconds=end)


def _unknown_stretches(
    clips: Mapping[str, ClipLabels], classes: set[str]
) -> dict[str, list[Event]]:
    """What must not read back as background. With no class, all are unknown."""
    # Labels without any class could be taken for events, by --class_name.
    has_events = any(e.label for c in clips.values() for e in c.selections())
    unknown: dict[str, list[Event]] = {name: [] for name in clips}
    for name, clip in clips.items():
        by_span = defaultdict(set)
        for onset, offset, label, _ in clip.unknown_in(MAX_SECONDS, classes):
            by_span[onset, offset].add(label)
        for span, labels in sorted(by_span.items()):
            labels = {""} if labels == classes and has_events else labels
            unknown[name] += (Event(*span, label) for label in sorted(labels))
    return unknown


def _rows(
    clips: Mapping[str, ClipLabels],
    unknown: Mapping[str, list[Event]],
    is_weak: bool,
    source: Path,
) -> list[Sequence[object]]:
    if not is_weak:
        events = {name: clip.selections() for name, clip in clips.items()}
        return reference_rows(events, unknown)
    if unsure := [name for name in clips if unknown[name]]:
        raise InputError(
            f"{source}: some classes are unknown, as with UNK, in "
            f"{first_few(unsure, 3)}. A weak table cannot say that, so they "
            "would become absent. Train on these labels as they are."
        )
    rows = (
        (name, "", "", label)
        for name, clip in clips.items()
        for label in sorted(set(clip.tags)) or [""]
    )
    return [STRONG_COLUMNS, *rows]


def _write(
    events: Mapping[str, list[Event]],
    output: EventOutput,
    sounds: Mapping[str, RavenSound],
    source: Path,
) -> None:
    """Writes one file, or fills a folder with a file for each recording."""
    folder, sound_of = output.path, sounds.__getitem__
    if not (folder and output.is_folder):
        with output_text(output.path) as file:
            return output.write(file, starmap(Part, events.items()), sound_of)
    ending = FILE_ENDINGS[output.form]
    names: dict[str, str] = {}
    for name in events:
        if (other := names.setdefault(track_name(name, ending), name)) != name:
            raise InputError(
                f"{other} and {name} would have the same label file. Use "
                "--format tsv."
            )
    # Every refusal comes before the first file.
    texts = {track: io.StringIO() for track in names}
    for track, name in names.items():
        refuse_overwriting(folder / track, source)
        output.write(texts[track], [Part(name, events[name])], sound_of)
    note = mark_unfinished(folder, "-convert")
    for track, text in texts.items():
        with output_text(folder / track) as file:
            file.write(text.getvalue())
    note.unlink()


def refuse_overwriting(output: Path | None, source: Path) -> None:
    """Refuses an output that is the input, or lies in it."""
    if output and output.exists():
        if output.resolve().is_relative_to(source.resolve()):
            raise InputError(
                f"{output}: this is the input. Give another --output."
            )


def _without_windows_folder(
    clips: dict[str, ClipLabels],
) -> dict[str, ClipLabels]:
    """Drops the folder that all names share, if it is another machine's."""
    if not clips or not all(map(_WINDOWS_PATH.match, clips)):
        return clips
    shared = os.path.commonprefix(list(clips)).rfind("/") + 1
    if not shared or not all(name[shared:] for name in clips):
        return clips
    return {name[shared:]: clip for name, clip in clips.items()}


def _note_losses(
    labels: LabelSet,
    clips: Mapping[str, ClipLabels],
    unknown: Mapping[str, list[Event]],
) -> None:
    for name, clip in clips.items():
        if any(event.onset == event.offset for event in clip.events):
            labels.note(
                "kept events of no length, which training and scoring drop "
                "unless --point_seconds gives them one",
                name,
            )
        if clip.soft:
            labels.note(
                "wrote only the soft labels above 0.5, as events. To train on "
                "soft targets, use the original",
                name,
            )
        if unknown[name]:
            labels.note(
                "wrote what is unknown, such as UNK or what is not marked, as "
                "rows without an event_label",
                name,
            )
