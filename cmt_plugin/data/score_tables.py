"""One clip's scores as a table, in sed_scores_eval's format."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cmt_plugin.data.tables import Table
from cmt_plugin.errors import InputError
from cmt_plugin.files import write_tsv
from cmt_plugin.scores import Scores
from cmt_plugin.text import plain_name

_INDEX_COLUMN = re.compile(r"(Unnamed: \d+)?")
_SCORE_LIKE = re.compile(r"^([-+.,]*\d|-?inf$|nan$)", re.I | re.M)
_ROUNDING_SECONDS = 1e-4


def write_score_table(
    path: Path, scores: Scores, classes: Sequence[str]
) -> None:
    """Writes onset, offset and a column for each class, losing no digit."""
    edges = scores.timestamps.tolist()
    values = scores.values.astype(str).tolist()
    rows = ([*span, *row] for *span, row in zip(edges, edges[1:], values))
    write_tsv(path, [["onset", "offset", *classes], *rows])


def read_score_table(path: Path) -> tuple[list[str], Scores]:
    """Reads the sorted classes and their scores. Frames must adjoin."""
    table = Table(path, "onset")
    table.refuse_extra_cells()
    if "offset" not in table.columns:
        raise table.error(table.header_line, "there is no offset column.")
    # The first of each, since a class may be called "onset" too.
    times = [table.columns.index("onset"), table.columns.index("offset")]
    named = sorted(
        (plain_name(name), column)
        for column, name in enumerate(table.header)
        if column not in times and _holds_scores(table, column)
    )
    classes = [name for name, _ in named]
    if not (classes and table.rows):
        raise InputError(f"{path}: the table holds no scores.")
    [(name, count)] = Counter(classes).most_common(1)
    if count > 1:
        raise table.error(table.header_line, f"two columns are named {name}.")

    numbers = np.array(table.numbers(table.rows, times + [c for _, c in named]))
    order = numbers[:, 0].argsort(kind="stable")
    onsets, offsets = numbers[order, :2].T
    edges = np.r_[onsets, offsets[-1]]
    broken = np.abs(edges[1:] - offsets) > _ROUNDING_SECONDS
    broken |= (np.diff(edges) <= 0) | (onsets < 0)
    if broken.any():
        raise table.error(
            table.rows[order[broken.argmax()]].line,
            "a frame must start at 0 or later, have a length, and end where "
            "the next begins.",
        )
    return classes, Scores(edges, numbers[order, 2:])


def _holds_scores(table: Table, column: int) -> bool:
    """False for an index and for remarks; true for scores, even broken ones."""
    cells = "\n".join(row.cells[column] for row in table.rows)
    is_index = _INDEX_COLUMN.fullmatch(table.header[column])
    return not is_index and bool(_SCORE_LIKE.search(cells) or not cells.strip())
