"""What the page shows: one event to judge, in the stretch around it."""

from enum import Enum
from typing import NamedTuple

from cmt_plugin.events import Event
from cmt_plugin.field.archive.listing import ListedFile


class Kind(str, Enum):
    """Why an entry is shown, in the page's words."""

    FALSE_ALARM = "false alarm"
    MISS = "miss"
    CONFUSION = "confusion"
    MERGE = "merge"
    SPLIT = "split"
    DETECTION = "doubtful detection"
    NEAR_MISS = "possible miss"


class Entry(NamedTuple):
    """One question for the user: is this class there at this time?

    Arguments
    ---------
    sound : ListedFile
        The recording.
    kind : Kind
        Why it is asked.
    event : Event
        The class and the time, with the model's mean score there.
    worth : float
        How much it deserves a place among the entries of its kind.
    start, end : float
        The stretch that is shown and played, in seconds. It holds the event.
    detections, reference : list of Event
        The events in that stretch.
    confused_with : str
        For a confusion, the class that the reference has there.
    """

    sound: ListedFile
    kind: Kind
    event: Event
    worth: float
    start: float
    end: float
    detections: list[Event]
    reference: list[Event]
    confused_with: str = ""
