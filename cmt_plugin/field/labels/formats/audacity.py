"""Audacity's label tracks, which are also Scaper's and DCASE 2016's form."""

import re
from collections.abc import Iterable, Sequence
from typing import TextIO

import numpy as np

from cmt_plugin.events import Event
from cmt_plugin.field.labels import marks
from cmt_plugin.field.labels.label_set import Part
from cmt_plugin.field.labels.label_table import LabelTable
from cmt_plugin.text import bare_cell, plain_name

FILE_ENDING = ".txt"
# It begins the row of frequencies under a spectral label.
FREQUENCY_MARK = "\\"
_SCORED = re.compile(r"(.*) \(score (\d\.\d+)\)")
# The first label of a track of marks, before the recording's path.
_REVIEW_OF = "cmt-sed review of "
_SIX_DECIMALS = re.compile(r"\d+[.,]\d{6,}")
_MARKED = re.compile(r"(.*)\[\s*mark\s*:([^\[\]]*)\]", re.I)


def wrote(source: LabelTable) -> bool:
    """Whether a table's times have Audacity's six decimals."""
    times = source.table.cells[:, :2].flat
    return len(source.keys) == 3 and all(map(_SIX_DECIMALS.fullmatch, times))


def split_labels(source: LabelTable, times: np.ndarray) -> None:
    """Takes out of a track's texts the scores and marks that we put in."""
    texts = set(source["event_label"])
    titles = sorted(text for text in texts if text.startswith(_REVIEW_OF))
    if len(titles) > 1:
        raise source.table.error(
            "the track has the marks of two recordings. Export each "
            "recording's labels by themselves."
        )
    for title in titles:
        source.recording = plain_name(title.removeprefix(_REVIEW_OF))
        times[:, source["event_label"] == title] = np.nan
    marked = {
        t: m for t in texts if t[-1:] == "]" and (m := _MARKED.fullmatch(t))
    }
    scored = {t: m for t in texts if (m := _SCORED.fullmatch(t))}
    source.labels.is_marks = bool(titles or marked)
    role, parts = (
        ("mark", marked) if source.labels.is_marks else ("score", scored)
    )
    if source.labels.is_marks or scored:
        whole = source["event_label"]
        for name, n in (role, 2), ("event_label", 1):
            source.add_column(
                name,
                (
                    parts[t][n].strip() if t in parts else t * (n == 1)
                    for t in whole
                ),
            )


def write(
    file: TextIO, parts: Iterable[Part], with_scores: bool = False
) -> None:
    """Writes a label track, which has no place for a recording's name.

    Arguments
    ---------
    file : text file
        Where it goes.
    parts : iterable of Part
        One recording's events.
    with_scores : bool
        Whether to add each event's confidence to its text.

    Example
    -------
    >>> import io
    >>> file = io.StringIO()
    >>> write(file, [Part("a.wav", [Event(1, 2, "dog", 0.8)])], True)
    >>> file.getvalue()
    '1.000000\\t2.000000\\tdog (score 0.800)\\n'
    """
    for part in parts:
        for onset, offset, label, score in part.events:
            if with_scores and label:
                label = f"{label} (score {score:.3f})"
            times = _seconds(onset), _seconds(offset)
            print(*times, bare_cell(label), sep="\t", file=file)


def write_unmarked(file: TextIO, path: str, events: Sequence[Event]) -> None:
    """Writes a track of labels that count only once they are marked.

    Arguments
    ---------
    file : text file
        Where it goes.
    path : str
        The recording's whole path, which a label at the start holds.
    events : sequence of Event
        The labels.
    """
    tag = f" [mark: {marks.UNMARKED}]"
    tagged = (event._replace(label=event.label + tag) for event in events)
    write(file, [Part(path, [Event(0.0, 0.0, _REVIEW_OF + path), *tagged])])


def _seconds(time: float) -> str:
    """Audacity's six decimals, or more where they would lose something."""
    return np.format_float_positional(float(time), min_digits=6)
