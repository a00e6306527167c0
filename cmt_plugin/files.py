"""Writing files and folders so that a kill leaves no half of one."""

import csv
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path
from typing import Any, TextIO

from cmt_plugin.errors import InputError


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yields a scratch path that replaces ``path`` once it is written."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Unique, because several runs may share a cache.
    scratch = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield scratch
        flush_to_disk(scratch)
        scratch.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yields a scratch folder that replaces ``path`` once it is filled."""
    scratch = path.with_name(f".{path.name}.partial")
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(parents=True)
    try:
        yield scratch
        remove_folder(path)
        scratch.rename(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def remove_folder(path: Path) -> None:
    """Deletes a folder, if it exists, under a name that nothing reads."""
    hidden = path.with_name(".removed")
    shutil.rmtree(hidden, ignore_errors=True)
    if path.exists():
        shutil.rmtree(path.rename(hidden))


def keep_aside(path: Path) -> Path:
    """Gives a file a name that is free and that nothing reads, and returns it.

    Example
    -------
    >>> path = getfixture("tmp_path") / "events.tsv"
    >>> for _ in range(2):
    ...     path.touch()
    ...     print(keep_aside(path).name)
    events.tsv.kept
    events.tsv.kept-2
    """
    endings = chain([".kept"], (f".kept-{number}" for number in count(2)))
    names = (path.with_name(path.name + ending) for ending in endings)
    return path.rename(next(n for n in names if not os.path.lexists(n)))


def mark_unfinished(folder: Path, part: str = "") -> Path:
    """Leaves a note in a folder that is being filled, and gives its path."""
    folder.mkdir(parents=True, exist_ok=True)
    note = folder / f"UNFINISHED{part}.log"
    note.write_text("cmt-sed detect has not finished this folder.\n", "utf-8")
    return note


def require_finished(folder: Path) -> None:
    """Refuses a folder that holds a note from ``mark_unfinished``."""
    for note in folder.glob("UNFINISHED*.log"):
        raise InputError(
            f"{folder}: detect has not finished writing here. Give its command "
            f"again, or delete {note.name} to use what there is."
        )


def digest_of(*values: object) -> str:
    """A short hash of how some values print, to name or to compare them."""
    return hashlib.sha1(ascii(values).encode()).hexdigest()[:20]


def flush_to_disk(path: Path) -> None:
    """Makes a file survive the loss of the machine, not only of the process."""
    # Windows flushes only a file that is open for writing.
    with open(path, "rb+") as file:
        os.fsync(file.fileno())


def write_json(path: Path, content: Any) -> None:
    """Writes strict, readable JSON atomically."""
    with (
        atomic_file(path) as scratch,
        open_text(scratch) as file,
    ):
        json.dump(content, file, indent=1, ensure_ascii=False, allow_nan=False)
        file.write("\n")


def read_json(path: Path) -> Any:
    """Reads a UTF-8 JSON file."""
    return json.loads(path.read_text(encoding="utf-8"))


def write_rows(file: TextIO, rows: Iterable[Sequence[object]]) -> None:
    """Writes tab-separated rows, quoting the cells that need it."""
    csv.writer(file, delimiter="\t", lineterminator="\n").writerows(rows)


def write_tsv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    """Writes a tab-separated file, making its folder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open_text(path) as file:
        write_rows(file, rows)


def open_text(path: Path) -> TextIO:
    """Opens a file to write UTF-8, with line ends left as they are."""
    # A file's name need not be UTF-8; JSON reads such escapes back exactly.
    return open(
        path, "w", encoding="utf-8", errors="backslashreplace", newline=""
    )
