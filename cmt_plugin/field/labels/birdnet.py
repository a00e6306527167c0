"""BirdNET's results, whose rows are events whatever their confidence."""

import re

from cmt_plugin.data.numbers import as_number
from cmt_plugin.data.tables import TextTable
from cmt_plugin.field.labels.columns import Layout, find_column
from cmt_plugin.field.labels.rows import cell

# The class of the row that stands for a recording without detections.
NOTHING_HEARD = "nocall"
_WINDOW_SECONDS = 3
# A scientific name, and then a common one.
_TWO_NAMES = re.compile(r"[A-Z][^,_]*(, |_)\w")


def is_birdnet(table: TextTable) -> bool:
    """Whether a table with a header is one of BirdNET's."""
    names = "common_name", "confidence"
    return all(find_column(table, name) is not None for name in names)


def is_birdnet_track(table: TextTable, layout: Layout) -> bool:
    """Whether a track has BirdNET's name, or its windows and its two names."""
    if "birdnet" in table.path.name.casefold():
        return True
    first = next(iter(table))
    onset, offset = (as_number(text) or 0 for text in first.cells[:2])
    return round(offset - onset, 3) == _WINDOW_SECONDS and all(
        _TWO_NAMES.match(cell(row, layout.event_label)) for row in table
    )


def fill_layout(table: TextTable, layout: Layout) -> None:
    """Adds the columns of BirdNET's tables for Raven, R and Kaleidoscope."""
    layout.fill(event_label=find_column(table, "common_name"))
    layout.fill(score=find_column(table, "confidence"))
    if find_column(table, "in_file") is None:
        layout.fill(onset=find_column(table, "start", "start_time"))
        layout.fill(offset=find_column(table, "end", "end_time"))
    else:
        layout.fill(onset=find_column(table, "offset"))
        layout.fill(duration=find_column(table, "duration"))
