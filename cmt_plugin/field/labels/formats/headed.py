"""Tables with a header, which tells their format."""

import numpy as np

from cmt_plugin.data.dcase_tables import STRONG_COLUMNS, UNKNOWN_COLUMN
from cmt_plugin.field.labels import marks
from cmt_plugin.field.labels.formats import class_columns, elan, raven, soft
from cmt_plugin.field.labels.label_file import (
    CLASS_COLUMNS,
    FILE_COLUMNS,
    REMARKS,
    TIME_WORDS,
    LabelFile,
)
from cmt_plugin.field.labels.refusals import refusal, unknown_format
from cmt_plugin.field.labels.rows import (
    BLANK,
    add_events,
    add_tags,
    choose_channel,
    read_times,
)
from cmt_plugin.field.labels.track_names import is_audio_name

_BIRDNET = {"event_label": "common_name", "score": "confidence"}
_KALEIDOSCOPE = {
    "filename": "in_file",
    "onset": "offset",
    "duration": "duration",
}
_CROWSETTA = {"filename": "notated_path", "event_label": "label"}
_AUDIOSET = {
    "filename": "segment_id",
    "onset": "start_time",
    "offset": "end_time",
}
_FEW_SHOT = {
    "filename": "audiofilename",
    "onset": "starttime",
    "offset": "endtime",
}
# Its start and end are where each clip was cut from, not times in it.
_URBANSOUND = {"filename": "slice_file_name", "event_label": "class"}
_DURATIONS = {"onset": "onset", "duration": "duration"}
_DCASE = {"onset": "onset", "offset": "offset"}
# A table is in the first of these formats whose columns it has.
_FORMATS = (
    _BIRDNET | _KALEIDOSCOPE,
    _BIRDNET | {"onset": "start", "offset": "end"},
    _BIRDNET | {"onset": "start_time", "offset": "end_time"},
    _CROWSETTA | _DCASE,
    _CROWSETTA | {"onset": "onset_sample", "offset": "offset_sample"},
    *(_AUDIOSET, _FEW_SHOT, _DCASE, _DURATIONS, _KALEIDOSCOPE, _URBANSOUND),
)


def read(source: LabelFile) -> None:
    """Reads a table in a known format, or as the user describes it."""
    if elan.has_header(source):
        return elan.read_headed(source)
    roles = next((f for f in _FORMATS if source.has(*f.values())), {})
    is_raven = raven.is_raven(source)
    source.apply_flags(bool(roles) or is_raven or source.has("event_labels"))
    if source.has("annotation_id", "lead_time") and not source.is_described:
        raise source.table.error(
            "this is Label Studio's CSV, which is not read. Export as JSON."
        )
    if source.has(marks.MARK_COLUMN):
        source.labels.is_marks, source.unit = True, "s"
        source.assign(mark=marks.MARK_COLUMN, event_label=marks.CLASS_COLUMN)
    has_onset = "onset" in source.roles or source.has("onset") or is_raven
    if source.has("event_labels"):
        source.assign(event_label="event_labels")
        if source.options.expects_weak or not has_onset:
            source.assign(filename=source.find(*FILE_COLUMNS))
            return _read_weak(source, is_meant=True)
    if is_raven:
        return raven.read(source)
    source.assign(**roles)
    source.assign(filename=source.find(*FILE_COLUMNS), onset="onset")
    source.assign(event_label="event_label")
    if "onset" in source.roles:
        source.assign(offset="offset", duration="duration")
    if roles and roles not in (_DCASE, _DURATIONS):
        source.unit = "s"
    if source.has("in_file", "offset", "duration"):
        _locate_kaleidoscope(source)
    if source.has_times:
        _read_timed(source)
    else:
        is_meant = source.is_described or source.options.expects_weak
        _read_weak(source, is_meant or bool(roles))


def _read_timed(source: LabelFile) -> None:
    if columns := _find_classes(source):
        return class_columns.read(source, columns)
    if not (source["onset"].any() or source["offset"].any()):
        # This is how convert writes weak labels.
        if not all(map(BLANK.fullmatch, set(source["event_label"]))):
            return add_tags(source, at_commas=False)
    source.assign(unknown_class=UNKNOWN_COLUMN)
    soft.assign_named(source)
    if "filename" not in source.roles:
        _require_one_recording(source)
    times = read_times(source)
    if source.has("segment_id", "present"):
        verdicts = source.table.parse(source.find("present"), str.upper)
        source.table.refuse(
            ~np.isin(verdicts, ["PRESENT", "NOT_PRESENT"]),
            "under present, write PRESENT or NOT_PRESENT.",
        )
        times[:, verdicts != "PRESENT"] = np.nan
    if source.has("in_file", "channel"):
        choose_channel(source, times, source.find("channel"), first=0)
    elif source.has(*STRONG_COLUMNS, "channel"):
        choose_channel(source, times, source.find("channel"), first=1)
    add_events(source, times)


def _read_weak(source: LabelFile, is_meant: bool) -> None:
    """Refuses a table whose times might be ignored without the user knowing."""
    if source.roles.keys() & {"onset", "offset", "duration", "mark"}:
        raise unknown_format(
            source, "For onsets without a length, give --point_seconds."
        )
    timed = [c for c in source.others() if TIME_WORDS.search(source.keys[c])]
    as_weak = "For weak labels, give only filename and event_label, no times."
    if "filename" not in source.roles or (timed and not is_meant):
        raise unknown_format(source, as_weak)
    if timed:
        source.note(
            f"read weak labels, and no times from {source.listed(timed)}"
        )
    if columns := _find_classes(source):
        return class_columns.read(source, columns)
    is_plural = source.keys[source.roles["event_label"]] == "labels"
    if source.others() and not (is_meant or is_plural):
        raise unknown_format(source, as_weak)
    add_tags(source)


def _find_classes(source: LabelFile) -> list[int]:
    """Gives the class its column, or lists those that each stand for one."""
    if "event_label" in source.roles:
        return []
    if source.has("notated_path", "sequence", "annotation"):
        raise refusal(source, "crowsetta's table needs its column label.")
    others = source.others()
    usual = [c for c in others if source.keys[c] in CLASS_COLUMNS]
    if source.has("audiofilename") or not usual:
        if columns := class_columns.find(source):
            return columns
    advice = "Say which holds the class with --label_column."
    if len(usual) == 1:
        source.assign(event_label=usual[0])
        if source.options.label_column:
            source.note(
                f"read the classes from the column {source.listed(usual)}"
            )
    elif not source.has_times:
        if source.has("duration") and not usual:
            raise source.table.error("this table holds durations, not labels.")
        advice += " If classes are columns of 0 and 1, list them in --classes."
        raise refusal(source, advice)
    elif usual or others and not source.options.class_name:
        advice += " If all rows are of one class, name it with --class_name."
        raise refusal(source, advice)
    return []


def _require_one_recording(source: LabelFile) -> None:
    """A column that names recordings must not be passed over."""
    is_named = source.is_described or source.has("common_name")
    doubtful = [
        column
        for column in source.others()
        if any(map(is_audio_name, set(source.table[column])))
        or not (is_named or REMARKS.fullmatch(source.keys[column]))
        and source.holds_names(column)
    ]
    if doubtful:
        raise refusal(
            source,
            f"The recording could be under {source.listed(doubtful)}. If so, "
            "give --columns filename=NAME. If the table is for the one that it "
            "is named after, say so with --columns onset=NAME, and remove any "
            "column of audio files.",
        )


def _locate_kaleidoscope(source: LabelFile) -> None:
    """Takes the class that a person gave, and each recording's folder."""
    if not (source.options.class_name or "event_label" in source.roles):
        if source.table[source.find("manual_id")].any():
            source.assign(event_label="manual_id")
        elif source.has("auto_id"):
            raise source.table.error(
                "MANUAL ID is empty. For the classifier's own classes, give "
                "--label_column 'AUTO ID'. They include Noise and NoID."
            )
    folders = source.table[source.find("folder")]
    is_bare = source.roles["filename"] == source.find("in_file")
    if is_bare and len(set(folders)) > 1:
        source.add_column("filename", map(_path, folders, source["filename"]))


def _path(folder: str, name: str) -> str:
    folder = folder.replace("\\", "/").removeprefix("./")
    return (
        f"{folder.rstrip('/')}/{name}" if name and folder.strip(".") else name
    )
