"""Audacity's label tracks, which are also Scaper's and DCASE 2016's form."""

import re
from collections.abc import Sequence
from typing import TextIO

from cmt_plugin.data.tables import TextTable, bare_cell
from cmt_plugin.events import Event
from cmt_plugin.field.labels import marks
from cmt_plugin.field.labels.columns import Layout
from cmt_plugin.field.labels.label_set import UNNAMED, LabelSet, NamedEvents
from cmt_plugin.field.labels.rows import RowReader, cell
from cmt_plugin.text import plain_name

FILE_ENDING = ".txt"
# It begins the row of frequencies under a spectral label.
FREQUENCY_MARK = "\\"
_SCORED = re.compile(r"(.*) \(score (\d\.\d+)\)")
# The first label of a track of marks, before the recording's path.
_REVIEW_OF = "cmt-sed review of "
_MARKED = re.compile(r"(.*)\[\s*mark\s*:([^\[\]]*)\]", re.I)


def read(table: TextTable, layout: Layout, labels: LabelSet) -> None:
    """Reads a track's labels, and the scores that ``write`` puts in them."""
    texts = (cell(row, layout.event_label) for row in table)
    if any(t.startswith(_REVIEW_OF) or _marked(t) for t in texts):
        return _read_marks(table, layout, labels)
    reader = RowReader(table, layout, labels)
    for row in reader:
        if row.cells[0] != FREQUENCY_MARK and (times := reader.times(row)):
            reader.add(reader.clip(row), row, *times)
    for clip in labels:
        clip.events = [_with_score(event) for event in clip.events]


def write(file: TextIO, clips: NamedEvents, with_scores: bool = False) -> None:
    """Writes a label track, which has no place for a recording's name.

    Arguments
    ---------
    file : text file
        Where it goes.
    clips : iterable
        One recording's name and events.
    with_scores : bool
        Whether to add each event's confidence to its text.

    Example
    -------
    >>> import io
    >>> file = io.StringIO()
    >>> write(file, [("a.wav", [Event(1, 2, "dog", 0.8)])], with_scores=True)
    >>> file.getvalue()
    '1.000000\\t2.000000\\tdog (score 0.800)\\n'
    """
    for _, events in clips:
        for onset, offset, label, score in events:
            if with_scores and label:
                label = f"{label} (score {score:.3f})"
            times = _seconds(onset), _seconds(offset)
            print(*times, bare_cell(label), sep="\t", file=file)


def write_unmarked(file: TextIO, path: str, events: Sequence[Event]) -> None:
    """Writes a track of labels that count only once they are marked.

    Arguments
    ---------
    file : text file
        Where it goes.
    path : str
        The recording's whole path, which a label at the start holds.
    events : sequence of Event
        The labels.
    """
    tag = f" [mark: {marks.UNMARKED}]"
    tagged = (event._replace(label=event.label + tag) for event in events)
    write(file, [(path, [Event(0.0, 0.0, _REVIEW_OF + path), *tagged])])


def _read_marks(table: TextTable, layout: Layout, labels: LabelSet) -> None:
    labels.is_marks = True
    reader = RowReader(table, layout, labels)
    clip, recording = labels.clip(UNNAMED), None
    for row in reader:
        text = cell(row, layout.event_label)
        if text.startswith(_REVIEW_OF):
            name = plain_name(text.removeprefix(_REVIEW_OF))
            if recording not in (None, name):
                raise table.error(
                    row.line,
                    "the track has the marks of two recordings. Export each "
                    "recording's labels by themselves.",
                )
            recording = name
        elif row.cells[0] != FREQUENCY_MARK and (times := reader.times(row)):
            text, mark = _marked(text) or (text, "")
            reader.add_mark(clip, row, mark, text, times)
    if recording:
        labels.clips[recording] = labels.clips.pop(UNNAMED)


def _marked(text: str) -> tuple[str, str] | None:
    """Parts a label into its class and its mark, if it has one."""
    parts = _MARKED.fullmatch(text) if text.endswith("]") else None
    return (parts[1].strip(), parts[2].strip()) if parts else None


def _with_score(event: Event) -> Event:
    if event.label.endswith(")") and (parts := _SCORED.fullmatch(event.label)):
        return event._replace(label=parts[1], confidence=float(parts[2]))
    return event


def _seconds(time: float) -> str:
    """Audacity's six decimals, or more where they would lose something."""
    text = f"{time:.6f}"
    return text if float(text) == time else str(time)
