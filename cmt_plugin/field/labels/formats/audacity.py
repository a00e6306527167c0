"""Writing Audacity's label tracks."""

import re
from collections.abc import Iterable, Sequence
from typing import TextIO

import numpy as np

from cmt_plugin.events import Event
from cmt_plugin.field.labels import marks
from cmt_plugin.field.labels.label_set import Part
from cmt_plugin.text import bare_cell

FILE_ENDING = ".txt"
# The first label of a track of marks, before the recording's path.
REVIEW_OF = "cmt-sed review of "
# How the writers below add to a label's text.
SCORED = re.compile(r"(.*) \(score (\d\.\d+)\)")
MARKED = re.compile(r"(.*)\[\s*mark\s*:([^\[\]]*)\]", re.I)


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
    write(file, [Part(path, [Event(0.0, 0.0, REVIEW_OF + path), *tagged])])


def _seconds(time: float) -> str:
    """Audacity's six decimals, or more where they would lose something."""
    return np.format_float_positional(float(time), min_digits=6)
