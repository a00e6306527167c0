"""The entries as Raven tables and Audacity tracks, one for each recording."""

import io
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from cmt_plugin.errors import InputError
from cmt_plugin.events import Event, clip_id
from cmt_plugin.field.archive.listing import ListedFile
from cmt_plugin.field.labels.formats import audacity, raven_output
from cmt_plugin.field.labels.label_set import Part
from cmt_plugin.field.review.entries import Entry
from cmt_plugin.messages import warn

_LONGEST_STEM = 200


def write_copies(
    folder: Path, entries: Sequence[Entry], rate: int, channel: int | None
) -> None:
    """Fills the subfolders raven and audacity.

    Arguments
    ---------
    folder : pathlib.Path
        The page's folder.
    entries : sequence of Entry
        The page's entries.
    rate : int
        The model's, which bounds the boxes in Raven.
    channel : int or None
        The one that was heard, counted from 1.
    """
    events: dict[ListedFile, list[Event]] = defaultdict(list)
    for entry in entries:
        events[entry.sound].append(entry.event)
    uses: Counter[str] = Counter()
    for sound, some in events.items():
        table, track = io.StringIO(), io.StringIO()
        path = str(sound.path)
        heard = raven_output.RavenSound.as_heard(path, rate, channel)
        boxes = {sound.path.name: heard}
        try:
            raven_output.write(
                table,
                [Part(sound.path.name, sorted(some))],
                boxes.__getitem__,
                unmarked=True,
            )
            audacity.write_unmarked(track, path, sorted(some))
        except InputError:
            warn(
                f"{sound.name!r} has no Raven or Audacity copy, because its "
                "path or a class holds a tab or a line break."
            )
            continue
        stem = _file_stem(sound.name)
        uses[stem.casefold()] += 1
        if (number := uses[stem.casefold()]) > 1:
            stem += f".{number}"
        for name, text in (
            (f"raven/{stem}{raven_output.FILE_ENDING}", table),
            (f"audacity/{stem}{audacity.FILE_ENDING}", track),
        ):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            content = text.getvalue().encode(errors="backslashreplace")
            (folder / name).write_bytes(content)


def _file_stem(name: str) -> str:
    """Leaves room for an ending within a file system's 255 bytes."""
    parent, slash, stem = clip_id(name).rpartition("/")
    return (
        parent + slash + stem.encode()[:_LONGEST_STEM].decode(errors="ignore")
    )
