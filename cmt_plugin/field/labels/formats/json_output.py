"""The JSON that ``detect`` writes: each recording's name and its events."""

import json
from collections.abc import Iterable
from itertools import groupby
from operator import itemgetter
from typing import TextIO

from cmt_plugin.field.labels.label_set import Part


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
