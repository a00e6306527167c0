"""Writing selection tables that Raven opens."""

from collections.abc import Callable, Iterable
from itertools import count, groupby
from operator import itemgetter
from typing import NamedTuple, TextIO

from cmt_plugin.events import Event
from cmt_plugin.field.labels import marks
from cmt_plugin.field.labels.label_set import Part
from cmt_plugin.field.labels.sounds import sample_rate_of
from cmt_plugin.text import bare_cell

FILE_ENDING = ".Table.1.selections.txt"
_COLUMNS = (
    *("Selection", "View", "Channel", "Begin Time (s)", "End Time (s)"),
    *("Low Freq (Hz)", "High Freq (Hz)", "Begin File", "File Offset (s)"),
    *("Annotation", "Begin Path"),
)


class RavenSound(NamedTuple):
    """What a table must know of a recording.

    Arguments
    ---------
    path : str
        Where Raven finds it.
    high_hertz : float
        The top of its boxes. Raven refuses more than half of the file's rate.
    channel : int
        The channel of its boxes, counted from 1.
    seconds : float
        Its length, by which the next recording's times run on.
    """

    path: str
    high_hertz: float
    channel: int = 1
    seconds: float = 0.0

    @classmethod
    def as_heard(
        cls,
        path: str,
        model_rate: int,
        channel: int | None,
        seconds: float = 0.0,
    ) -> "RavenSound":
        """A model's boxes reach as high as both it and the file do."""
        rate = min(model_rate, sample_rate_of(path))
        return cls(path, rate / 2, channel or 1, seconds)


def write(
    file: TextIO,
    parts: Iterable[Part],
    sound_of: Callable[[str], RavenSound],
    with_scores: bool = False,
    name_empty: bool = True,
    unmarked: bool = False,
) -> None:
    """Writes a table whose times run on from one recording to the next.

    Arguments
    ---------
    file : text file
        Where it goes.
    parts : iterable of Part
        Each recording's events. Neighbours of one name are joined.
    sound_of : callable
        Describes the recording of a name.
    with_scores : bool
        Whether to add each event's confidence, under Score.
    name_empty : bool
        Whether a recording without events gets a selection of no length or
        class. A table that is named after its recording needs none.
    unmarked : bool
        Whether the selections count only once they are marked.
    """
    extra = ["Score"] * with_scores + ["Review Mark"] * unmarked
    print(*_COLUMNS, *extra, sep="\t", file=file)
    numbers, start = count(1), 0.0
    for name, own in groupby(parts, key=itemgetter(0)):
        path, high, channel, seconds = sound_of(name)
        name, path = bare_cell(name), bare_cell(path)
        for _, events, heard_in, _ in own:
            for event in events or [Event(0.0, 0.0, "")] * name_empty:
                times = [round(start + t, 9) if start else t for t in event[:2]]
                print(
                    *(next(numbers), "Spectrogram 1", heard_in or channel),
                    *(*times, 0.0, high),
                    *(name, event.onset, bare_cell(event.label), path),
                    *[event.confidence] * with_scores,
                    *[marks.UNMARKED] * unmarked,
                    sep="\t",
                    file=file,
                )
        start += seconds
