"""The JSON that ``detect`` writes: each recording's name and its events."""

import json
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, TextIO

from cmt_plugin.errors import InputError
from cmt_plugin.events import Event
from cmt_plugin.field.labels import json_values
from cmt_plugin.field.labels.cells import recording_in
from cmt_plugin.field.labels.label_set import NO_CLASS, LabelSet, NamedEvents


def is_detections(content: Any) -> bool:
    """Whether parsed JSON has this form."""
    return isinstance(content, dict) and all(
        isinstance(events, list)
        and all(isinstance(e, dict) and "onset" in e for e in events[:1])
        for events in content.values()
    )


def read(path: Path, content: dict[str, list], labels: LabelSet) -> None:
    """Reads what ``write`` wrote."""
    for name, entries in content.items():
        try:
            events = [_event(entry) for entry in entries]
            labels.clip(recording_in(name)).events += events
        except ValueError as error:
            raise InputError(f"{path}, under {name!r}: {error}") from error
        if not all(event.label for event in events):
            labels.note(NO_CLASS, f"{path}, under {name!r}")


def write(file: TextIO, clips: NamedEvents, with_scores: bool = True) -> None:
    """Writes an object that maps each recording's name to its events.

    Arguments
    ---------
    file : text file
        Where it goes, an event at a time.
    clips : iterable
        Each recording's name and events. Neighbours of one name are joined.
    with_scores : bool
        Whether to add each event's confidence.
    """
    fields = Event._fields if with_scores else Event._fields[:3]
    encode = json.JSONEncoder(indent=1, ensure_ascii=False).encode
    file.write("{")
    comma = ""
    for name, parts in groupby(clips, key=itemgetter(0)):
        file.write(f"{comma}\n {encode(name)}: [")
        comma = ""
        for event in chain.from_iterable(events for _, events in parts):
            entry = f"{comma}\n{encode(dict(zip(fields, event)))}"
            file.write(entry.replace("\n", "\n  "))
            comma = ","
        file.write("\n ]" if comma else "]")
        comma = ","
    file.write("\n}\n" if comma else "}\n")


def _event(entry: Any) -> Event:
    entry = json_values.expect(entry, dict, "an event")
    times = (json_values.number(entry.get(k), k) for k in ("onset", "offset"))
    return Event(
        *json_values.checked_times(*times),
        json_values.class_name(entry.get("label")),
        json_values.number(entry.get("confidence", 1), "confidence"),
    )
