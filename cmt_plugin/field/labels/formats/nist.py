"""NIST's RTTM and CTM, whose columns are words."""

import re

import numpy as np

from cmt_plugin.data.numbers import as_number
from cmt_plugin.data.tables import Header, Table, parse_table
from cmt_plugin.field.labels.label_file import LabelFile
from cmt_plugin.field.labels.rows import add_events, choose_channel, read_times

_TOP_CHARACTERS = 10_000
_RTTM_RECORD = re.compile(
    r"^\s*(SPEAKER|SPKR-INFO)([ \t]+\S+){2}[ \t]+(<NA>|[\d.]+)([ \t]+\S+){4}",
    re.M,
)
_CTM_RECORD = re.compile(r"^ *\S+ +[012AB] +([\d.]+) +([\d.]+) +\S", re.M)
_SIDES = {"A": "1", "B": "2"}
_EMPTY = "<NA>"
_OTHER_RECORDS = frozenset(
    "SEGMENT NO_RT_METADATA LEXEME NON-LEX NON-SPEECH FILLER EDIT IP SU CB "
    "A/P".split()
)


def is_rttm(text: str) -> bool:
    """Whether a line near the top is a record of RTTM."""
    return bool(_RTTM_RECORD.search(text, 0, _TOP_CHARACTERS))


def is_ctm(text: str) -> bool:
    """Without its suffix, CTM shows in a duration that cannot be an offset."""
    records = _CTM_RECORD.findall(text, 0, _TOP_CHARACTERS)
    return any(
        (as_number(length) or 0) < (as_number(onset) or 0)
        for onset, length in records
    )


def read_rttm(source: LabelFile, text: str) -> None:
    """Reads SPEAKER records as events, and NOSCORE records as unknown."""
    _load_words(source, text)
    is_other = source.table.matches(0, _OTHER_RECORDS.__contains__)
    source.note("passed over a record that is not a SPEAKER's", is_other)
    table = source.table.where(~is_other & (source.table[0] != "SPKR-INFO"))
    is_whole = np.isin(table[0], ["SPEAKER", "NOSCORE"]) & (table[7] != "")
    is_whole &= _is_number(table, 8, _EMPTY) & _is_number(table, 9, _EMPTY)
    table.refuse(
        ~is_whole | (table[10] != ""),
        "an RTTM record is SPEAKER, the recording, channel, onset, duration, "
        "two unused fields, the class and two more. No field can hold a space.",
    )
    table[7][(table[7] == _EMPTY) | (table[0] == "NOSCORE")] = ""
    source.table = table
    source.assign(filename=1, onset=3, duration=4, event_label=7)
    _add_channels_events(source, 2)


def read_ctm(source: LabelFile, text: str) -> None:
    """Reads the recording, channel, onset, duration, class and any score."""
    _load_words(source, text)
    # These lines only bracket a word's alternatives.
    source.table = source.table.where(source.table[2] != "*")
    source.table.refuse(
        (source.table[4] == "") | ~_is_number(source.table, 5, "NA"),
        "a CTM record is the recording, channel, onset, duration, class and "
        "perhaps a confidence. No field can hold a space.",
    )
    source.apply_flags()
    source.assign(filename=0, onset=2, duration=3, event_label=4, score=5)
    _add_channels_events(source, 1)


def _add_channels_events(source: LabelFile, column: int) -> None:
    """The field is required, so it means something only where it varies."""
    times, cells = read_times(source), source.table[column]
    if len(names := set(cells)) > 1:
        cells[:] = [_SIDES.get(name, name) for name in cells]
        choose_channel(source, times, column, first=int("0" not in names))
    add_events(source, times)


def _is_number(table: Table, column: int, none: str) -> np.ndarray:
    """Marks the rows whose field is a number, or says that there is none."""
    is_empty = np.isin(table[column], ["", none])
    return is_empty | table.matches(column, lambda t: as_number(t) is not None)


def _load_words(source: LabelFile, text: str) -> None:
    lines = (line.split() for line in text.split("\n"))
    body = "\n".join(
        "" if words and words[0].startswith((";;", "#")) else "\t".join(words)
        for words in lines
    )
    header, source.unit = Header(0, "\t", []), "s"
    source.load(parse_table(source.path, body, header, has_bare_quotes=True))
