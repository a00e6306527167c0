"""Writing DCASE's table of events, and the same with clock times."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from typing import TextIO

from cmt_plugin.field.labels.label_set import Part
from cmt_plugin.files import write_rows

DELIMITERS = {"tsv": "\t", "csv": ","}
CLOCK_COLUMNS = (
    *("start_time", "duration", "score"),
    *("recording_start", "recording_seconds"),
)


def write(
    file: TextIO,
    parts: Iterable[Part],
    more_columns: Sequence[str] = (),
    delimiter: str = "\t",
) -> None:
    """Writes a row for each event, and one for each recording without any.

    Arguments
    ---------
    file : text file
        Where the table goes.
    parts : iterable of Part
        Each recording's events.
    more_columns : sequence of str
        Which of ``CLOCK_COLUMNS`` and ``channel`` follow DCASE's four.
    delimiter : str
        What lies between the columns.
    """
    columns = ["filename", "onset", "offset", "event_label", *more_columns]
    write_rows(file, [columns], delimiter)
    for part in parts:
        rows = ([row.get(column) for column in columns] for row in _rows(part))
        write_rows(file, rows, delimiter)


def _rows(part: Part) -> Iterator[dict[str, object]]:
    """Onsets and offsets are in the file's time, and all else in real time."""
    start, seconds, expansion = part.timing
    shared: dict[str, object] = {
        "filename": part.name,
        "channel": part.channel,
        "recording_start": start and start.isoformat(),
        "recording_seconds": round(seconds / expansion, 6),
    }
    if not part.events:
        yield shared
    for onset, offset, label, score in part.events:
        time = start and start + timedelta(seconds=onset / expansion)
        yield shared | {
            "onset": onset,
            "offset": offset,
            "event_label": label,
            # With a space for the T, Excel would show and save only mm:ss.
            "start_time": time and time.isoformat("T", "milliseconds"),
            "duration": round((offset - onset) / expansion, 6),
            "score": score,
        }
