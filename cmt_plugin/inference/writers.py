"""Detected events as a DCASE table, as JSON, or as Audacity labels."""

import json
from collections.abc import Iterable, Sequence
from typing import TextIO

from cmt_plugin.data.labels import STRONG_COLUMNS, strong_rows
from cmt_plugin.events import Event
from cmt_plugin.files import write_rows

# Each file's name and events, written as they come.
Detections = Iterable[tuple[str, Sequence[Event]]]


def write_table(file: TextIO, detections: Detections) -> None:
    """A row for each event, or one with only a name for a file with none."""
    write_rows(file, [STRONG_COLUMNS])
    for name, events in detections:
        write_rows(file, strong_rows(name, _rounded(events)))


def write_json(file: TextIO, detections: Detections) -> None:
    """An object that maps each file's name to a list of its events."""
    content = {
        name: [event._asdict() for event in _rounded(events)]
        for name, events in detections
    }
    print(json.dumps(content, indent=1, ensure_ascii=False), file=file)


def write_audacity(file: TextIO, detections: Detections) -> None:
    """A label track, which has no place for a file's name."""
    for _, events in detections:
        for onset, offset, label, _ in events:
            file.write(f"{onset:.6f}\t{offset:.6f}\t{label}\n")


WRITERS = {"tsv": write_table, "json": write_json, "audacity": write_audacity}


def _rounded(events: Sequence[Event]) -> list[Event]:
    return [
        Event(round(onset, 6), round(offset, 6), label, round(confidence, 6))
        for onset, offset, label, confidence in events
    ]
