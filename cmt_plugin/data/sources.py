"""From one table and one folder to checked, repaired recordings."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from cmt_plugin.data import labels
from cmt_plugin.data.cache import AudioCache, Probe
from cmt_plugin.data.folders import MAX_FILES, AudioFolder
from cmt_plugin.data.manifest import Recording
from cmt_plugin.errors import InputError
from cmt_plugin.events import Event, clip_id, clip_to, merge_overlaps

MAX_CLASSES = 2_000


class Source(NamedTuple):
    """Where some of a split's clips come from.

    Arguments
    ---------
    split : str
        "strong", "weak", "unlabeled", "valid" or "test".
    folder : pathlib.Path
        The audio.
    table : pathlib.Path, optional
        Without one, every audio file in the folder is an unlabelled clip.
    names_identify : bool
        Whether a name means the same clip in every such source.
    """

    split: str
    folder: Path
    table: Path | None = None
    names_identify: bool = False


class Repair(NamedTuple):
    """Something that preparation changed or left out."""

    split: str
    what: str
    file: str


@dataclass
class Listing:
    """A source's table, read before any audio so that mistakes show at once."""

    source: Source
    names: list[str]
    events: dict[str, list[Event]] = field(default_factory=dict)
    classes: dict[str, list[str]] = field(default_factory=dict)

    @property
    def split(self) -> str:
        """The source's split; weak validation labels have their own."""
        weak = self.source.split == "valid" and self.classes
        return "valid_weak" if weak else self.source.split


def read_listing(source: Source) -> Listing:
    """Reads a source's names and labels."""
    if source.table is None:
        return Listing(source, AudioFolder(source.folder).files)
    if source.split == "unlabeled":
        return Listing(source, labels.read_filenames(source.table))
    table = labels.open_labels(source.table)
    either = source.split in ("valid", "test")
    if source.split == "weak" or (either and labels.is_weak(table)):
        classes = labels.weak_labels(table)
        listing = Listing(source, sorted(classes), classes=classes)
        distinct = {name for names in classes.values() for name in names}
    else:
        events = labels.strong_labels(table)
        listing = Listing(source, sorted(events), events=events)
        distinct = {e.label for clip in events.values() for e in clip}
    for count, limit, things in (
        (len(distinct), MAX_CLASSES, "classes"),
        (len(listing.names), MAX_FILES, "clips"),
    ):
        if count > limit:
            raise InputError(
                f"{source.table}: {count:,} {things}; the limit is {limit:,}."
            )
    return listing


def find_recordings(
    listing: Listing, cache: AudioCache, repairs: list[Repair]
) -> tuple[list[Recording], dict[str, Probe]]:
    """Joins labels to usable audio, adding to ``repairs``; gives probes too."""
    source = listing.source
    folder = AudioFolder(source.folder)
    names: dict[str, str] = {}
    for name in listing.names:
        path = folder.find(name)
        if path is None:
            repairs.append(Repair(listing.split, "left out: no audio", name))
        elif names.setdefault(path, name) != name and source.table:
            raise InputError(
                f"{source.table}: {names[path]} and {name} both mean {path}. "
                "Use one name for it."
            )

    probes = cache.probe_all(list(names), group=f"{source}")
    recordings = []
    for path, name in names.items():
        duration, problem = probes[path].duration, probes[path].problem
        events, classes = listing.events.get(name), listing.classes.get(name)
        changes = [f"left out: {problem}"] if problem else []
        if not problem:
            if events is not None:
                events, changes = repair_events(events, duration)
                classes = sorted({event.label for event in events})
            recordings.append(
                Recording(clip_id(name), path, duration, events, classes)
            )
        repairs += (Repair(listing.split, what, name) for what in changes)
    return recordings, probes


def repair_events(
    events: list[Event], duration: float
) -> tuple[list[Event], list[str]]:
    """Fits events to their audio and to the scorer; says what that took."""
    lasting = [event for event in events if event.onset < event.offset]
    inside = clip_to(lasting, duration)
    merged = merge_overlaps(inside)
    changes = {
        "dropped an event of no length": len(lasting) < len(events),
        "dropped an event after the audio's end": len(inside) < len(lasting),
        "clipped an offset to the audio": any(
            event.onset < duration < event.offset for event in lasting
        ),
        "merged overlapping events": len(merged) < len(inside),
    }
    return merged, [what for what, happened in changes.items() if happened]
