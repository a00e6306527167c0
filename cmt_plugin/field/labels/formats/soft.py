"""Telling soft labels from a detector's scores, which look the same."""

import re

from cmt_plugin.data.numbers import as_number
from cmt_plugin.field.labels.label_file import LabelFile
from cmt_plugin.field.labels.label_set import SOFT_THRESHOLD

_BIRDNET_SECONDS = 3
# A scientific name, and then a common one.
_BIRDNET_CLASS = re.compile(r"[A-Z][^,_]*(, |_)\w")


def assign_named(source: LabelFile) -> None:
    """Gives a role to a header's confidence or score, unless the user has."""
    column = source.find("confidence", "soft_label")
    if column is not None and not source.roles.keys() & {"soft", "score"}:
        if not source.has("onset", "offset", "event_label"):
            assign_unnamed(source, column)
        elif source.options.expects_detections:
            source.assign(score=column)
        elif _shares(source, column) - {1.0}:
            _take_as_soft(source, column)
    if "soft" not in source.roles:
        source.assign(score="score")


def assign_unnamed(source: LabelFile, column: int) -> None:
    """Decides what a column of confidences is, if its format does not say."""
    values, name = _shares(source, column), source.names[column]
    if source.options.expects_detections or values <= {1.0}:
        source.assign(score=column)
    elif not source.has_header and _is_birdnets(source):
        source.assign(score=column)
    elif 0 in values or _has_a_row_a_second(source):
        _take_as_soft(source, column)
    elif min(values) > SOFT_THRESHOLD:
        source.assign(score=column)
        source.note(f"read every row as an event, whatever its {name}")
    else:
        flag = name.removeprefix("column ")
        raise source.table.error(
            f"{name} holds numbers from 0 to 1. Give --columns soft={flag} if "
            f"they are soft labels, or score={flag} if each row is a "
            "detection.",
            0,
        )


def _shares(source: LabelFile, column: int) -> set[float]:
    """Gives a column's values, or none if its numbers are not from 0 to 1."""
    numbers = map(as_number, set(source.table[column]))
    values = {number for number in numbers if number is not None}
    return values if all(0 <= value <= 1 for value in values) else set()


def _take_as_soft(source: LabelFile, column: int) -> None:
    source.assign(soft=column)
    name = source.names[column]
    source.note(
        f"read {name} as soft labels, which are events above {SOFT_THRESHOLD}; "
        f"for a detector's scores, give --columns "
        f"score={name.removeprefix('column ')}"
    )


def _is_birdnets(source: LabelFile) -> bool:
    """Whether a track has BirdNET's name, or its window and its two names."""
    onset, offset = (as_number(source[r][0]) or 0 for r in ("onset", "offset"))
    return "birdnet" in source.table.path.name.casefold() or (
        round(offset - onset, 3) == _BIRDNET_SECONDS
        and all(map(_BIRDNET_CLASS.match, set(source["event_label"])))
    )


def _has_a_row_a_second(source: LabelFile) -> bool:
    """MAESTRO's rows each cover one whole second."""
    onsets, offsets = (map(as_number, source[r]) for r in ("onset", "offset"))
    return all(
        onset is None or (onset.is_integer() and offset == onset + 1)
        for onset, offset in zip(onsets, offsets)
    )
