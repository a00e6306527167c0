"""The JSON that ``detect`` writes: each recording's name and its events."""

import json
from collections.abc import Iterable
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, TextIO

from cmt_plugin.data.tables import Table
from cmt_plugin.field.labels.label_set import LabelSet, Part
from cmt_plugin.field.labels.label_table import LabelTable
from cmt_plugin.field.labels.options import LabelOptions
from cmt_plugin.field.labels.rows import add_events, choose_channel, read_times


def is_detections(content: Any) -> bool:
    """Whether parsed JSON has this form."""
    return isinstance(content, dict) and all(
        isinstance(events, list)
        and all(isinstance(e, dict) and "onset" in e for e in events[:1])
        for events in content.values()
    )


def read(
    path: Path, content: Any, options: LabelOptions, labels: LabelSet
) -> None:
    """Reads what ``write`` wrote."""
    nothing = [{"onset": "", "offset": "", "label": ""}]
    records = [
        (f"{n} of {name!r}", name, str(e["onset"]), str(e["offset"]))
        + (e["label"].strip(), str(e.get("confidence", 1)))
        + (str(e.get("channel", "")),)
        for name, events in content.items()
        for n, e in enumerate(events or nothing, 1)
    ]
    columns = "filename onset offset label confidence channel"
    table = Table.of_records(path, columns, records, "event")
    source = LabelTable(table, options, labels, "s")
    source.assign(filename=0, onset=1, offset=2, event_label=3, score=4)
    times = read_times(source)
    choose_channel(source, times, 5, first=1)
    add_events(source, times)


def write(file: TextIO, parts: Iterable[Part]) -> None:
    """Writes an object that maps each recording's name to its events.

    Arguments
    ---------
    file : text file
        Where it goes, an event at a time.
    parts : iterable of Part
        Each recording's events. Neighbours of one name are joined.
    """
    encode = json.JSONEncoder(indent=1, ensure_ascii=False).encode
    file.write("{")
    comma = ""
    for name, own in groupby(parts, key=itemgetter(0)):
        file.write(f"{comma}\n {encode(name)}: [")
        comma = ""
        for part in own:
            channel = {"channel": part.channel} if part.channel else {}
            for event in part.events:
                entry = f"{comma}\n{encode(event._asdict() | channel)}"
                file.write(entry.replace("\n", "\n  "))
                comma = ","
        file.write("\n ]" if comma else "]")
        comma = ","
    file.write("\n}\n" if comma else "}\n")
