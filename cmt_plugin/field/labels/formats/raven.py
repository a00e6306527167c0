"""Reading Raven's selection tables."""

import re

import numpy as np
import pandas as pd

from cmt_plugin.data.numbers import as_number, check_times, read_numbers
from cmt_plugin.field.labels.label_file import (
    CLASS_COLUMNS,
    FILE_COLUMNS,
    REMARKS,
    LabelFile,
)
from cmt_plugin.field.labels.refusals import refusal
from cmt_plugin.field.labels.rows import (
    add_events,
    added,
    choose_channel,
    read_times,
    row_clips,
)
from cmt_plugin.text import plain_name

_OWN_COLUMN = re.compile(
    r"selection|view|channel|confidence|score|rank|(begin|beg|end|delta)_.*"
    r"|file_offset|pfc_.*|.*_(k?hz|db|fs|u|bits|samples|frames"
    r"|time|freq|rel)(_.*)?"
)
_OF_A_SELECTION = "selection", "channel", "begin_path", "file_offset"
# BirdNET's class for the row that stands for a recording without detections.
_NOTHING_HEARD = "nocall"
# Raven rounds File Offset to three or four decimals, and Begin Time to nine.
_ROUNDING_SECONDS = 1e-3


def is_raven(source: LabelFile) -> bool:
    """Whether a table is Raven's, even with its main columns renamed."""
    if source.has("onset"):
        has_views = source.has("selection") or source.has("view")
        return has_views and source.has("file_offset")
    return source.has("begin_time") or source.has("file_offset")


def read(source: LabelFile) -> None:
    """Reads each selection once, with its times in its own recording."""
    is_per_file = "onset" in source.roles
    is_birdnet = source.has("common_name", "confidence")
    _assign_roles(source, is_birdnet)
    _drop_repeats(source)
    times, classes = read_times(source), source["event_label"]
    times[:, _is_placeholder(source, times)] = np.nan
    if is_birdnet:
        times[:, classes == _NOTHING_HEARD] = np.nan
    elif not source.labels.is_marks:
        choose_channel(source, times, source.find("channel"), first=1)
    _drop_other_views(source, times)
    is_event = ~np.isnan(times[0])
    clips, times = row_clips(source)[is_event], times[:, is_event]
    source.table = source.table.where(is_event)
    if not is_birdnet:
        _note_bands(source, clips)
    file_offset = source.find("file_offset")
    if file_offset not in (None, source.roles["onset"]):
        times = _in_own_files(source, times, file_offset)
    elif file_offset is None and not is_per_file:
        _refuse_running_times(source, times)
    add_events(source, times)
    if not source.labels.clips:
        source.labels.clip(source.recording)


def _is_placeholder(source: LabelFile, times: np.ndarray) -> np.ndarray:
    """A selection at 0, of no length or class, only lists its recording."""
    rows = (times[0] == times[1]) & (source["event_label"] == "")
    column = source.find("file_offset", "begin_time")
    rows[rows] = source.table.where(rows).parse(column, as_number) == 0
    return rows


def _assign_roles(source: LabelFile, is_birdnet: bool) -> None:
    source.unit = "s"
    begin = source.find("onset", "begin_time")
    # End Time is on the clock of Begin Time, not on that of File Offset.
    is_offset = source.roles.get("onset") == source.find("file_offset")
    if begin is not None and is_offset:
        source.roles.pop("onset", None)
    source.assign(filename=source.find(*FILE_COLUMNS), onset=begin)
    if "onset" in source.roles:
        ends = ["offset"] * source.has("onset") + ["end_time", "offset"]
        source.assign(offset=source.find(*ends))
    source.assign(onset="file_offset", duration="delta_time")
    if not source.has_times:
        raise refusal(source, "Save it with Begin Time and End Time.")
    source.assign(event_label="common_name" if is_birdnet else "event_label")
    source.assign(score=source.find("score", "confidence"))
    if "event_label" not in source.roles:
        source.assign(event_label=_class_column(source))
    if (path := source.find("begin_path")) is not None:
        pairs = set(zip(source["filename"], source.table[path]))
        # Marks are for audio that lies apart from the other tables'.
        if source.labels.is_marks or len(dict(pairs)) < len(pairs):
            source.roles["filename"] = path


def _class_column(source: LabelFile) -> int | None:
    """Users name their own columns, so the class is the only one left."""
    keys, others = source.keys, source.others()
    usual = [c for c in others if keys[c] in CLASS_COLUMNS]
    own = [c for c in others if not _OWN_COLUMN.fullmatch(keys[c])]
    filled = own if own == usual[:1] else list(filter(source.holds_names, own))
    likely = [c for c in filled if not REMARKS.fullmatch(keys[c])] or usual
    if not filled or (source.options.class_name and not usual):
        return None
    if len(likely) != 1 or (usual and likely[0] not in usual):
        raise source.table.error(
            "the class could be under "
            f"{source.listed(sorted({*usual, *filled}))}. Choose a column with "
            "--label_column, or if all selections are of one class, name it "
            "with --class_name."
        )
    if source.options.label_column or not usual:
        source.note(f"read the classes from the column {source.listed(likely)}")
    return likely[0]


def _drop_repeats(source: LabelFile) -> None:
    """Most second views repeat the row above, and need not be read at all."""
    is_new = np.arange(len(source.table)) == 0
    for column in *source.roles.values(), *map(source.find, _OF_A_SELECTION):
        cells = source.table[column]
        is_new[1:] |= cells[1:] != cells[:-1]
    source.table.refuse_extra_cells()
    source.table = source.table.where(is_new)


def _drop_other_views(source: LabelFile, times: np.ndarray) -> None:
    """A selection has a row in each view and channel that shows it."""
    table, number = source.table, source.find("selection")
    rows = np.flatnonzero(~np.isnan(times[0]))
    if len(set(table[number][rows])) == len(rows):
        return
    key = source["filename"], table[number], *times
    frame = pd.DataFrame(dict(enumerate(k[rows] for k in key)), dtype=object)
    groups = frame.groupby(list(frame), sort=False).ngroup().to_numpy()
    first = rows[np.unique(groups, return_index=True)[1][groups]]
    rows, first = rows[rows != first], first[rows != first]
    classes = table.parse(source.roles.get("event_label"), plain_name)
    views = table[source.find("view")]
    differs = classes[rows] != classes[first]
    if number is not None:
        table.where(rows).refuse(
            differs & (views[rows] != views[first]),
            lambda n: (
                f"this selection is {classes[rows[n]]!r} here, and "
                f"{classes[first[n]]!r} in another view. Give both rows the "
                "same class."
            ),
        )
    times[:, rows[~differs]] = np.nan


def _note_bands(source: LabelFile, clips: np.ndarray) -> None:
    """The boxes' frequencies show whether labels can be for their audio."""
    if not (source.has("low_freq_hz", "high_freq_hz") and len(source.table)):
        return
    lows, highs = (
        source.table.parse(source.find(name), as_number).astype(float)
        for name in ("low_freq_hz", "high_freq_hz")
    )
    codes, _ = pd.factorize(source["filename"])
    bands = np.full((2, codes.max() + 1), np.nan)
    np.fmin.at(bands[0], codes, lows)
    np.fmax.at(bands[1], codes, highs)
    firsts = np.unique(codes, return_index=True)[1]
    for clip, (low, high) in zip(clips[firsts], bands.T.tolist()):
        clip.band = (low, high) if low <= high else None


def _in_own_files(
    source: LabelFile, times: np.ndarray, column: int
) -> np.ndarray:
    """Moves times from the table's clock to each recording's."""
    table, (begins, ends) = source.table, times
    [onsets] = read_numbers(table, [column])
    is_moved = np.abs(onsets - begins) >= _ROUNDING_SECONDS
    if "filename" not in source.roles:
        table.refuse(
            is_moved,
            "File Offset differs from Begin Time, so the table spans several "
            "recordings, but it does not name them. In Raven, add the "
            "measurement Begin File.",
        )
    moved = onsets, added(onsets, ends - begins)
    times = np.where(is_moved, moved, times)
    check_times(table, *times)
    if not (source.has("end_file") and "filename" in source.roles):
        return times
    # A selection may run on into the next recording.
    names = table.parse(source.roles["filename"], _base_name)
    last = table.parse(source.find("end_file"), _base_name)
    starts = dict(zip(names, zip(source["filename"], begins - onsets)))
    crosses = (last != "") & (last != names)
    is_placed = crosses & np.fromiter((name in starts for name in last), bool)
    source.note(
        "left out the part of a selection that lies in the next recording",
        crosses & ~is_placed,
    )
    rows = np.flatnonzero(is_placed)
    source.table = table.where(np.r_[np.arange(len(table)), rows])
    source["filename"][len(table) :] = [starts[name][0] for name in last[rows]]
    tails = np.round([ends[row] - starts[last[row]][1] for row in rows], 9)
    return np.c_[times, np.where(tails > 0, [0 * tails, tails], np.nan)]


def _refuse_running_times(source: LabelFile, times: np.ndarray) -> None:
    """Without File Offset, times that never go back may run across files."""
    if len(set(source["filename"])) < 2:
        return
    spans = pd.Series(times[0]).groupby(source["filename"]).agg(["min", "max"])
    firsts, lasts = spans.sort_values("min").to_numpy().T
    if (lasts[:-1] < firsts[1:]).all():
        raise source.table.error(
            "the table names several recordings, and Begin Time may run on "
            "across them. In Raven, add the measurement File Offset. If each "
            "recording's times start at 0, give --columns "
            '"onset=Begin Time".'
        )


def _base_name(name: str) -> str:
    return name.replace("\\", "/").rpartition("/")[2]
