"""One clip's scores as a table, in sed_scores_eval's format."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from cmt_plugin.errors import InputError
from cmt_plugin.files import open_text, write_rows
from cmt_plugin.scores import Scores
from cmt_plugin.text import plain_name

if TYPE_CHECKING:
    from cmt_plugin.data.tables import Table

_INDEX_COLUMN = re.compile(r"(Unnamed: \d+)?")
_SCORE_LIKE = re.compile(r"^([-+.,]*\d|-?inf$|nan$)", re.I | re.M)
_ROUNDING_SECONDS = 1e-4
# As text, a score takes fifty times the memory.
_SCORES_AT_ONCE = 2**15


def write_score_table(
    path: Path, scores: Scores, classes: Sequence[str]
) -> None:
    """Writes onset, offset and a column for each class, losing no digit.

    Arguments
    ---------
    path : pathlib.Path
        The table to write.
    scores : Scores
        One recording's frames.
    classes : sequence of str
        The names of their columns.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with score_table_writer(path, classes) as write:
        write(scores)


@contextmanager
def score_table_writer(
    path: Path, classes: Sequence[str]
) -> Iterator[Callable[[Scores], None]]:
    """Yields a function that adds a recording's next block to its table."""

    def write(scores: Scores) -> None:
        """Appends the block's rows."""
        for block in scores.blocks(_SCORES_AT_ONCE // len(classes) + 1):
            edges = block.timestamps.tolist()
            rows = zip(edges, edges[1:], block.values.astype(str).tolist())
            file.writelines(
                "\t".join([str(start), str(end), *row]) + "\n"
                for start, end, row in rows
            )

    with open_text(path) as file:
        write_rows(file, [["onset", "offset", *classes]])
        yield write


def own_score_blocks(path: Path, n_frames: int) -> Iterator[Scores]:
    """Reads a table that is just as we wrote it, quickly and in blocks."""
    with open(path, encoding="utf-8", newline="") as file:
        next(csv.reader(file, delimiter="\t"))
        while lines := list(islice(file, n_frames)):
            numbers = np.loadtxt(lines, ndmin=2)
            edges = np.r_[numbers[:, 0], numbers[-1, 1]]
            yield Scores(edges, numbers[:, 2:].astype(np.float32))


def read_score_table(path: Path) -> tuple[list[str], Scores]:
    """Reads the sorted classes and their scores. Frames must adjoin."""
    # Parsing needs pandas, which is slow to import, and writing does not.
    from cmt_plugin.data.numbers import read_numbers

    blocks = _text_blocks(path)
    table = next(blocks)
    if "offset" not in table.columns:
        raise table.error("there is no offset column.")
    # The first of each, since a class may be called "onset" too.
    columns = [table.columns.index("onset"), table.columns.index("offset")]
    named = sorted(
        (plain_name(name), column)
        for column, name in enumerate(table.header.cells)
        if column not in columns and _holds_scores(table, column)
    )
    classes = [name for name, _ in named]
    if not (classes and len(table)):
        raise InputError(f"{path}: the table holds no scores.")
    [(name, count)] = Counter(classes).most_common(1)
    if count > 1:
        raise table.error(f"two columns are named {name}.")

    columns += [column for _, column in named]
    read = [
        (block.lines, read_numbers(block, columns).T)
        for block in chain([table], blocks)
    ]
    lines, numbers = map(np.concatenate, zip(*read))
    order = numbers[:, 0].argsort(kind="stable")
    # Some tables end with a frame of no length, which holds no audio.
    length = numbers[order[-1], 1] - numbers[order[-1], 0]
    if len(order) > 1 and -_ROUNDING_SECONDS < length <= 0:
        order = order[:-1]
    onsets, offsets = numbers[order, :2].T
    edges = np.r_[onsets, offsets[-1]]
    broken = np.abs(edges[1:] - offsets) > _ROUNDING_SECONDS
    broken |= (np.diff(edges) <= 0) | (onsets < 0)
    if broken.any():
        raise InputError(
            f"{path}, line {lines[order[broken.argmax()]]}: a frame must start "
            "at 0 or later, have a length, and end where the next begins."
        )
    return classes, Scores(edges, numbers[order, 2:])


def _text_blocks(path: Path) -> Iterator["Table"]:
    """Gives the rows in at least one block, with no limit on their number."""
    from cmt_plugin.data import tables

    try:
        with open(path, encoding="utf-8-sig") as file:
            top = list(islice(file, tables.MAX_TITLE_LINES))
            header = tables.find_header(path, top, "onset")
            lines = chain(top[header.line :], file)
            n_lines = _SCORES_AT_ONCE // len(header.cells) + 1
            while True:
                body = "".join(islice(lines, n_lines))
                table = tables.parse_table(path, body, header)
                table.refuse_extra_cells()
                yield table
                if body.count("\n") < n_lines:
                    return
                header = header._replace(line=header.line + n_lines)
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: {tables.NOT_TEXT}") from error


def _holds_scores(table: "Table", column: int) -> bool:
    """False for an index and for remarks; true for scores, even broken ones."""
    cells = "\n".join(table[column])
    is_index = _INDEX_COLUMN.fullmatch(table.header.cells[column])
    return not is_index and bool(_SCORE_LIKE.search(cells) or not cells.strip())
