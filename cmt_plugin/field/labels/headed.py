"""Telling the format of a table from its header."""

from cmt_plugin.data.tables import TextTable
from cmt_plugin.errors import InputError
from cmt_plugin.field.labels import (
    audioset,
    birdnet,
    class_columns,
    dcase,
    marks,
    raven,
    weak,
)
from cmt_plugin.field.labels.columns import (
    CLASS_COLUMNS,
    FILE_COLUMNS,
    Layout,
    check_width,
    chosen_layout,
    column_key,
    find_column,
    header_error,
    names_of,
    time_like,
)
from cmt_plugin.field.labels.label_set import LabelSet
from cmt_plugin.field.labels.options import LabelOptions

# A column that marks the format, then those of the onset and the offset.
_FORMATS_WITH_TIMES = (
    ("onset", "onset", "offset"),
    ("segment_id", "start_time", "end_time"),  # AudioSet
    ("audiofilename", "starttime", "endtime"),  # Few-shot
)
_ASK_FOR_TIMES = (
    "Their names do not say for certain which are times in the recording. Say "
    "so with --columns filename=NAME,onset=NAME,offset=NAME,event_label=NAME, "
    "or with duration in place of offset. For weak labels, give only filename "
    "and event_label."
)


def read(table: TextTable, options: LabelOptions, labels: LabelSet) -> None:
    """Reads a table with a header, in a known format or as the user says."""
    check_width(table.path, len(table.header))
    is_raven, is_birdnet = raven.is_raven(table), birdnet.is_birdnet(table)
    times = _known_times(table)
    tags = find_column(table, "event_labels")
    is_known = bool(is_raven or is_birdnet or times or tags is not None)
    layout, labels.used_columns = chosen_layout(table, options, is_known)
    is_described = bool(labels.used_columns - {options.label_column})
    layout.fill(mark=find_column(table, marks.MARK_COLUMN))
    if layout.mark is not None:
        labels.is_marks = True
        layout.fill(event_label=find_column(table, marks.CLASS_COLUMN))
    has_onset = layout.onset is not None or "onset" in table.columns
    is_tagged = tags is not None and (options.expects_weak or not has_onset)
    if is_raven and not is_tagged:
        return raven.read(table, layout, options, labels)

    layout.fill(filename=find_column(table, *FILE_COLUMNS))
    _refuse_namesakes(table, layout)
    if is_tagged:
        layout.fill(event_label=tags)
        return weak.read(table, layout, labels)
    layout.fill(**times)
    layout.fill(event_label=find_column(table, "event_label"))
    if is_birdnet:
        birdnet.fill_layout(table, layout)
    layout.fill(onset=find_column(table, "onset"))
    if layout.onset is not None:
        layout.fill(offset=find_column(table, "offset"))
        layout.fill(duration=find_column(table, "duration"))
    if labels.is_marks and not layout.has_times:
        raise header_error(table, "Marks need an onset and an offset.")
    if not layout.has_times:
        is_weak = is_described or options.expects_weak
        _check_weak(table, layout, is_weak, labels)
    _read_classes(table, layout, options, labels)


def _known_times(table: TextTable) -> dict[str, int | None]:
    for names in _FORMATS_WITH_TIMES:
        mark, onset, offset = (find_column(table, name) for name in names)
        if None not in (mark, onset, offset):
            return {"onset": onset, "offset": offset}
    return {}


def _refuse_namesakes(table: TextTable, layout: Layout) -> None:
    """Kaleidoscope gives the folder apart from the name."""
    folder, name = find_column(table, "folder"), layout.filename
    if folder is None or name is None or folder == name:
        return
    if "filename" in table.columns:
        return
    folders: dict[str, str] = {}
    for line, cells in table:
        if folders.setdefault(cells[name], cells[folder]) != cells[folder]:
            raise table.error(
                line,
                f"{cells[name]} is listed in {folders[cells[name]]} and in "
                f"{cells[folder]}. Add a column with the whole path, and give "
                "it with --columns filename=NAME.",
            )


def _check_weak(
    table: TextTable, layout: Layout, is_meant: bool, labels: LabelSet
) -> None:
    """Refuses a table whose times would be ignored without the user knowing."""
    if (layout.onset, layout.offset, layout.duration) != (None, None, None):
        raise header_error(
            table,
            "Events need an onset, and an offset or a duration. Name both with "
            "--columns, as in onset=NAME,offset=NAME.",
        )
    unread = time_like(table, layout.others(table))
    if layout.filename is None or (unread and not is_meant):
        raise header_error(table, _ASK_FOR_TIMES)
    if unread:
        what = f"read weak labels, and no times from {names_of(table, unread)}"
        labels.note(what, table.path)


def _read_classes(
    table: TextTable, layout: Layout, options: LabelOptions, labels: LabelSet
) -> None:
    layout.fill(event_label=find_column(table, "event_labels"))
    if layout.event_label is None:
        usual = [
            column
            for column in layout.others(table)
            if column_key(table.header[column]) in CLASS_COLUMNS
        ]
        is_few_shot = find_column(table, "audiofilename") is not None
        if is_few_shot or not usual:
            if columns := class_columns.find(table, layout, options):
                return class_columns.read(table, layout, columns, labels)
        layout.event_label = _class_column(table, layout, usual, options)
        if layout.event_label is not None and options.label_column:
            name = table.header[layout.event_label]
            labels.note(f"read the classes from the column {name}", table.path)

    if not layout.has_times:
        weak.read(table, layout, labels)
    elif dcase.has_classes_without_times(table, layout):
        dcase.read_tags(table, layout, labels)
    elif audioset.is_framed(table):
        audioset.read_framed(table, layout, labels)
    else:
        is_unnamed = layout.filename is None and not birdnet.is_birdnet(table)
        if is_unnamed and layout.others(table):
            labels.note(
                "took the recording from the file's name; if a column names "
                "it, give --columns filename=NAME",
                table.path,
            )
        dcase.read(table, layout, options, labels)


def _class_column(
    table: TextTable, layout: Layout, usual: list[int], options: LabelOptions
) -> int | None:
    if len(usual) == 1:
        return usual[0]
    if layout.has_times and not usual:
        if options.class_name or not layout.others(table):
            return None
    if not (layout.has_times or usual) and "duration" in table.columns:
        raise InputError(
            f"{table.path}: this table holds durations, not labels."
        )
    otherwise = (
        "If all rows are of one class, name it with --class_name."
        if layout.has_times
        else "If each class has a column of 0 and 1, list them with --classes."
    )
    raise header_error(
        table, f"Say which holds the class with --label_column. {otherwise}"
    )
