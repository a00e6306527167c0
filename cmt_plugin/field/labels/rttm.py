"""NIST's RTTM, in which each speaker is a class."""

from collections.abc import Sequence
from pathlib import Path

from cmt_plugin.data.numbers import NumberReader, as_number
from cmt_plugin.data.tables import MAX_TITLE_LINES
from cmt_plugin.errors import InputError
from cmt_plugin.events import Event, times_problem
from cmt_plugin.field.labels.cells import recording_in
from cmt_plugin.field.labels.label_set import NO_CLASS, LabelSet
from cmt_plugin.field.labels.rows import add_times
from cmt_plugin.text import plain_name

_EMPTY = "<NA>"
_NAME_FIELD = 7
_OTHER_TYPES = frozenset(
    "SPKR-INFO SEGMENT NO_RT_METADATA LEXEME NON-LEX NON-SPEECH FILLER EDIT IP "
    "SU CB A/P".split()
)


def is_rttm(lines: Sequence[str]) -> bool:
    """Whether a line near the top is a record of RTTM."""
    return any(
        line.lstrip().startswith(("SPEAKER", "SPKR-INFO"))
        and len(fields := line.split()) > _NAME_FIELD
        and (_EMPTY in fields or as_number(fields[3]) is not None)
        for line in lines[:MAX_TITLE_LINES]
    )


def read(path: Path, lines: Sequence[str], labels: LabelSet) -> None:
    """Reads SPEAKER records as events, and NOSCORE records as unknown."""
    numbers = NumberReader(path)
    for line, text in enumerate(lines, 1):
        fields = text.split()
        if not fields or fields[0].startswith((";;", "#", "```")):
            continue
        place = f"{path}, line {line}"
        if fields[0] in _OTHER_TYPES:
            if fields[0] != "SPKR-INFO":
                labels.note(f"passed over a {fields[0]} record", place)
            continue
        if not _is_whole(fields):
            raise InputError(
                f"{place}: an RTTM record is SPEAKER, the recording, channel, "
                "onset, duration, two unused fields, the class and two more. "
                "No field can hold a space."
            )
        onset = numbers.number(fields[3], line, "the onset")
        length = numbers.number(fields[4], line, "the duration")
        offset = add_times(onset, length)
        if problem := times_problem(onset, offset):
            raise InputError(f"{place}: {problem}")
        label = plain_name(fields[_NAME_FIELD])
        if label == _EMPTY or fields[0] == "NOSCORE":
            label = ""
            labels.note(NO_CLASS, place)
        clip = labels.clip(recording_in(fields[1]))
        clip.events.append(Event(onset, offset, label))
    numbers.finish()


def _is_whole(fields: list[str]) -> bool:
    """Whether only a confidence and a look-ahead time follow the class."""
    after = fields[_NAME_FIELD + 1 :]
    return (
        fields[0] in ("SPEAKER", "NOSCORE")
        and _NAME_FIELD < len(fields) <= _NAME_FIELD + 3
        and all(text == _EMPTY or as_number(text) is not None for text in after)
    )
