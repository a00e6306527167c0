"""Labels as they were written, whatever the format that held them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from cmt_plugin.errors import first_few
from cmt_plugin.events import Event
from cmt_plugin.field.labels.intervals import Cover

# A soft label above this is scored as an event.
SOFT_THRESHOLD = 0.5
# The key of the one recording of a file that does not name it.
UNNAMED = ""
NO_CLASS = "a selection has no class, so every class is unknown during it"
DOUBTFUL_NAMES = "took the first column as the recordings' names"


class Timing(NamedTuple):
    """A recording's place on the clock.

    Arguments
    ---------
    start : datetime.datetime, optional
        The time of its first sample, if that is known.
    seconds : float
        Its length as it plays.
    expansion : float
        How many times slower than life it plays.
    """

    start: datetime | None = None
    seconds: float = 0.0
    expansion: float = 1.0


class Part(NamedTuple):
    """Events for a writer to take as they come. A recording may have several.

    Arguments
    ---------
    name : str
        The recording.
    events : sequence of Event
        Some of its events. They are empty only if it has none.
    channel : int, optional
        Where they were heard, if each channel was heard by itself.
    timing : Timing
        For the table with clock times.
    """

    name: str
    events: Sequence[Event]
    channel: int | None = None
    timing: Timing = Timing()


class Unit(Enum):
    """What is known of the unit of a file's times, once they are read."""

    SECONDS = auto()
    SAMPLES = auto()
    UNSTATED_WHOLE = auto()
    UNSTATED_FRACTIONS = auto()


@dataclass(slots=True)
class ClipLabels:
    """One recording's labels, before any merging or clipping.

    Arguments
    ---------
    events : list of Event
        Certain events. A selection without a class has the label "", and a
        detector's score is kept as the confidence.
    soft : list of Event
        Rows whose confidence is a soft label.
    unknown : list of Event
        Stretches in which a class is marked as unknown.
    tags : list of str
        Classes that are present, without times.
    covered : frozenset of str, optional
        The classes that were listened for, if not all of them.
    checked : list of Event
        Stretches in which a class that is not covered is known all the same.
        The label "" stands for every class.
    overruled : list of Event
        Stretches from which a mark removes other files' labels of a class.
    is_marks : bool
        Whether marks are all that there is.
    is_segments : bool
        Whether a row says that its class occurs in a fixed segment, so that
        rows which touch are one event.
    band : tuple of float, optional
        The lowest and the highest frequency of the boxes, if there are any.
    """

    events: list[Event] = field(default_factory=list)
    soft: list[Event] = field(default_factory=list)
    unknown: list[Event] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    covered: frozenset[str] | None = None
    checked: list[Event] = field(default_factory=list)
    overruled: list[Event] = field(default_factory=list)
    is_marks: bool = False
    is_segments: bool = False
    band: tuple[float, float] | None = None

    @classmethod
    def of_marks(cls) -> "ClipLabels":
        """Makes labels in which nothing is known until it is marked."""
        return cls(covered=frozenset(), is_marks=True)

    def selections(self) -> list[Event]:
        """Gives the events, and the soft rows that are scored as events."""
        likely = (row for row in self.soft if row.confidence > SOFT_THRESHOLD)
        return [*self.events, *likely]

    def unknown_in(
        self, duration: float, classes: Iterable[str]
    ) -> list[Event]:
        """Gives the unknown stretches, with those of classes not covered."""
        unknown = list(self.unknown)
        if self.covered is not None:
            checked = Cover(self.checked)
            for label in classes:
                if label not in self.covered:
                    unknown += checked.outside(Event(0.0, duration, label))
        return unknown

    def extend(self, other: "ClipLabels") -> None:
        """Adds what another file says of the same recording.

        Marks correct other labels, and later marks correct earlier ones.
        """
        if other.is_marks:
            self._yield_to(other)
        else:
            other._yield_to(self)
        self.is_marks &= other.is_marks
        self.is_segments |= other.is_segments
        self.checked += other.checked
        self.overruled += other.overruled
        self.events += other.events
        self.soft += other.soft
        self.unknown += other.unknown
        self.tags += other.tags
        if self.covered is None or other.covered is None:
            self.covered = None
        else:
            self.covered |= other.covered

    def _yield_to(self, marks: "ClipLabels") -> None:
        if marks.overruled:
            # An event that is cut and then filled in again would stay in parts.
            gone = Cover(Cover(marks.events).remains_of(marks.overruled))
            self.events = gone.remains_of(self.events)
            self.soft = gone.remains_of(self.soft)
            self.unknown = gone.remains_of(self.unknown)


@dataclass
class LabelSet:
    """What a label file, or a folder of them, holds.

    Arguments
    ---------
    clips : dict
        The labels of the recordings that are named inside the files.
    tracks : dict
        The labels of those that only a file's own name tells, by that file's
        relative path without its suffix.
    is_weak : bool
        Whether the labels are classes without times.
    notes : dict
        For each thing that the user should know of the reading, the files and
        lines that it concerns.
    used_columns : set of str
        The columns named in the options that were found and used.
    is_marks : bool
        Whether the one file that is being read holds marks.
    is_per_recording : bool
        Whether each of the files is for one recording, and is named after it.
    units : set of Unit
        Those of the files that have times.
    channels : set of int
        Those that the selections name, counted from 1, whether chosen or not.
    """

    clips: dict[str, ClipLabels] = field(default_factory=dict)
    tracks: dict[str, ClipLabels] = field(default_factory=dict)
    is_weak: bool = False
    notes: dict[str, list[str]] = field(default_factory=dict)
    used_columns: set[str] = field(default_factory=set)
    is_marks: bool = False
    is_per_recording: bool = False
    units: set[Unit] = field(default_factory=set)
    channels: set[int] = field(default_factory=set)

    def __iter__(self) -> Iterator[ClipLabels]:
        yield from self.clips.values()
        yield from self.tracks.values()

    def clip(self, name: str) -> ClipLabels:
        """Gives a recording's labels, listing it if it is new."""
        if name not in self.clips:
            make = ClipLabels.of_marks if self.is_marks else ClipLabels
            self.clips[name] = make()
        return self.clips[name]

    def join(
        self, clips: dict, name: str, clip: ClipLabels, place: str
    ) -> None:
        """Lists a recording's labels, or adds them to those that it has."""
        if clips.setdefault(name, clip) is not clip:
            clips[name].extend(clip)
            self.note("joined several label files of one recording", place)

    def classes(self) -> set[str]:
        """Gives every class that the labels speak of."""
        lists = map(attrgetter("events", "soft", "unknown", "checked"), self)
        timed = chain.from_iterable(chain.from_iterable(lists))
        labels = set(map(attrgetter("label"), timed))
        for clip in (clip for clip in self if clip.tags or clip.covered):
            labels.update(clip.tags, clip.covered or ())
        return labels - {""}

    def note(self, what: str, place: object) -> None:
        """Records something that the user should know, and where it is."""
        self.notes.setdefault(what, []).append(str(place))

    def sentences(self) -> list[str]:
        """Gives each note once, with the first few of its places."""
        return [
            f"{what[0].upper()}{what[1:]} ({first_few(places, 3)})."
            for what, places in self.notes.items()
        ]
