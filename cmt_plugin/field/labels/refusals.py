"""Refusing a file that is in no known format, with the way to read it."""

import re
import shlex
from collections.abc import Iterable

from cmt_plugin.data.numbers import as_time
from cmt_plugin.data.tables import Table
from cmt_plugin.errors import InputError
from cmt_plugin.field.labels.label_file import (
    CLASS_COLUMNS,
    FILE_COLUMNS,
    ROWS_SAMPLED,
    TIME_WORDS,
    LabelFile,
)
from cmt_plugin.field.labels.track_names import is_audio_name

_ROWS_SHOWN = 3
_DATE = re.compile(r"\d{4}-\d\d-\d\d[T ]\d|\d\d?[/.]\d\d?[/.]\d{2,4} +\d")
_RECORDING_WORDS = re.compile("file|audio|video|record|clip|wav")
A_TABLE = "a table of filename, onset, offset and event_label"


def not_read(source: LabelFile, what: str, remedy: str) -> InputError:
    """An error that names a format, and the export that is read."""
    return source.error(f"this is {what}, which is not read. {remedy}.")


def refusal(source: LabelFile, advice: str) -> InputError:
    """An error that says what to do, and shows the columns and first rows."""
    table = source.table
    rows = (" | ".join(row).rstrip(" |") for row in table.cells[:_ROWS_SHOWN])
    shown = "".join(f"\n    {repr(row[:120])[1:-1]}" for row in rows)
    advice += f" The first rows are:{shown}" * bool(shown)
    if source.has_header:
        named = source.listed(c for c, key in enumerate(source.keys) if key)
        return table.error(f"the columns are {named}. {advice}")
    return table.error(f"found no header. {advice}", 0)


def unknown_format(source: LabelFile, advice: str = "") -> InputError:
    """A refusal that proposes ``--columns``, for the user to check."""
    timed = (c for c, key in enumerate(source.keys) if TIME_WORDS.search(key))
    refuse_dates(source.table, timed)
    roles = _likely_roles(source)
    if "onset" not in roles:
        roles = {"filename": 0, "onset": 1, "offset": 2, "event_label": 3}
    pairs = []
    for role, column in roles.items():
        name = "".join(source.names[column:][:1])
        is_named = source.has_header and name and not set(name) & set(',="')
        pairs.append(f"{role}={name if is_named else column + 1}")
    return refusal(
        source,
        "This is not a known format beyond doubt. Say what the columns hold, "
        "by name or by number from 1, as in --columns "
        f"{shlex.quote(','.join(pairs))}"
        f", if that is right. {advice}".strip(),
    )


def refuse_dates(table: Table, columns: Iterable[int]) -> None:
    """Stops at times that are on the calendar, and not in the recording."""
    for cell in (cell for column in columns for cell in table[column][:1]):
        if _DATE.match(cell):
            raise table.error(
                f"{cell!r} is a date and a clock time, which are not read. "
                "Subtract each recording's start, so that times are seconds "
                "from there.",
                0,
            )


def _likely_roles(source: LabelFile) -> dict[str, int]:
    """A guess, which is only ever shown."""
    kinds, keys, roles = source.kinds, source.keys, dict(source.roles)
    sample = source.table.cells[:ROWS_SAMPLED]
    columns = list(range(len(kinds)))

    def propose(role: str, *choices: list[int]) -> None:
        free = [c for some in choices for c in some if c not in roles.values()]
        if free:
            roles.setdefault(role, free[0])

    numbers = [c for c in columns if kinds[c] == "n"]
    fractions = [c for c in numbers if not "".join(sample[:, c]).isdecimal()]
    timed = [c for c in numbers if TIME_WORDS.search(keys[c])]
    texts = [c for c in columns if kinds[c] == "t"]
    propose(
        "filename",
        [c for c in columns if keys[c] in FILE_COLUMNS],
        [c for c in texts if any(map(is_audio_name, sample[:, c]))],
        [c for c in texts if _RECORDING_WORDS.search(keys[c])],
        [c for c in texts[:-1] if c == 0 and not source.has_header],
    )
    propose("onset", timed, fractions, numbers)
    if "duration" not in roles:
        propose("offset", timed, fractions, numbers)
    if {"onset", "offset"} <= roles.keys():
        pairs = sample[:, [roles["onset"], roles["offset"]]]
        if any((as_time(a) or 0) > (as_time(b) or 0) for a, b in pairs):
            roles["duration"] = roles.pop("offset")
    usual = [c for c in columns if keys[c] in CLASS_COLUMNS]
    propose("event_label", usual, texts[::-1])
    return roles
