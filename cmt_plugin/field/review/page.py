"""The page: one HTML file with its style, its script and the entries."""

import hashlib
import json
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from string import Template
from typing import Any

from cmt_plugin.field.labels import marks
from cmt_plugin.field.review.entries import Entry
from cmt_plugin.text import FORMULA

PAGE = "index.html"


def media_names(index: int) -> tuple[str, str]:
    """Names an entry's picture and sound, with nothing of the user's text."""
    return f"media/{index + 1:04}.jpg", f"media/{index + 1:04}.flac"


def write_page(
    folder: Path, entries: Mapping[int, Entry], about: Mapping[str, Any]
) -> None:
    """Writes index.html. Users' text is only ever data for its script.

    Arguments
    ---------
    folder : pathlib.Path
        It holds the media.
    entries : mapping
        The entries, by the index that names their media.
    about : mapping
        What the script needs to know of the model and of the search.
    """
    content = {
        **about,
        "columns": marks.COLUMNS,
        "formula": FORMULA.pattern,
        "entries": [_described(*item) for item in sorted(entries.items())],
    }
    # The browser keeps unsaved marks under this, apart from other pages'.
    content["id"] = hashlib.sha256(json.dumps(content).encode()).hexdigest()
    files = resources.files("cmt_plugin.field.review")
    template, style, script = (
        files.joinpath(f"page.{suffix}").read_text(encoding="utf-8")
        for suffix in ("html", "css", "js")
    )
    # Without a "<", no name can end the element that holds the data.
    data = json.dumps(content, allow_nan=False).replace("<", "\\u003c")
    page = Template(template).substitute(style=style, script=script, data=data)
    (folder / PAGE).write_text(page, encoding="utf-8")


def _described(index: int, entry: Entry) -> dict[str, Any]:
    picture, sound = media_names(index)
    return {
        "name": entry.sound.name,
        "path": str(entry.sound.path),
        "kind": entry.kind.value,
        "start": entry.start,
        "end": entry.end,
        "event": entry.event._asdict(),
        "detections": [event._asdict() for event in entry.detections],
        "reference": [event._asdict() for event in entry.reference],
        "confusedWith": entry.confused_with,
        "picture": picture,
        "sound": sound,
    }
