"""Writing files and folders whole or not at all, and destroying no others."""

import csv
import hashlib
import json
import os
import shutil
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path
from typing import Any, TextIO

from cmt_plugin.errors import InputError
from cmt_plugin.messages import warn
from cmt_plugin.text import inert_cell

_CHUNK_BYTES = 2**20


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yields a scratch path that replaces ``path`` once it is written.

    This is for names in our own folders. For others, see ``output_file``.
    """
    with _scratch_beside(path) as scratch:
        yield scratch
        flush_to_disk(scratch)
        scratch.replace(path)


@contextmanager
def output_file(
    path: Path,
    written: str | None = None,
    writer: str | None = None,
    record: Callable[[str], None] | None = None,
) -> Iterator[Path]:
    """Like ``atomic_file``, but another file of that name is kept aside.

    Arguments
    ---------
    path : pathlib.Path
        A name that the user chose.
    written : str, optional
        The ``content_digest`` of what the command wrote there before, which it
        may replace.
    writer : str, optional
        Names the scratch file, so that a later run clears what a kill leaves.
    record : callable, optional
        Gets the ``content_digest`` of the new file, once that has its name.

    Yields
    ------
    scratch : pathlib.Path
    """
    if is_stream(path):
        raise InputError(f"{path}: not a regular file. Give another name.")
    path = Path(os.path.realpath(path))
    with _scratch_beside(path, writer) as scratch:
        yield scratch
        present = content_digest(path) if path.exists() else None
        if present != (digest := content_digest(scratch)):
            flush_to_disk(scratch)
            if present not in (None, written):
                kept = keep_aside(path).name
                warn(f"{path} held something else, which is kept as {kept}")
            scratch.replace(path)
    if record:
        record(digest)


@contextmanager
def output_text(path: Path | None) -> Iterator[TextIO]:
    """Opens an ``output_file``, a stream, or by default standard output."""
    if path is None:
        yield sys.stdout
    elif is_stream(path):
        with open_text(path) as file:
            yield file
    else:
        with output_file(path) as scratch, open_text(scratch) as file:
            yield file


def is_stream(path: Path) -> bool:
    """Whether this is a pipe or a device, which cannot be replaced."""
    return (
        path.exists()
        and not path.is_dir()
        and (not path.is_file() or path.parts[1:2] in (("dev",), ("proc",)))
        and path.parts[1:3] != ("dev", "shm")
    )


@contextmanager
def _scratch_beside(path: Path, writer: str | None = None) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Unique, because several runs may share a cache.
    unique = digest_of(writer or uuid.uuid4(), path.name)
    scratch = path.with_name(f".{unique}.partial")
    try:
        yield scratch
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yields a scratch folder that replaces ``path`` once it is filled.

    Entries of ``path`` that the new folder lacks are carried over.
    """
    scratch = path.with_name(f".{path.name}.partial")
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(parents=True)
    try:
        yield scratch
        for entry in path.iterdir() if path.exists() else ():
            if not (scratch / entry.name).exists():
                _copy(entry, scratch / entry.name)
        with _removing(path):
            scratch.rename(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def remove_folder(path: Path) -> None:
    """Deletes a folder, if it exists, under a name that nothing reads."""
    with _removing(path):
        pass


@contextmanager
def _removing(path: Path) -> Iterator[None]:
    """Frees a folder's name at once, and deletes its files afterwards."""
    hidden = path.with_name(".removed.partial")
    shutil.rmtree(hidden, ignore_errors=True)
    if path.exists():
        path.rename(hidden)
    yield
    shutil.rmtree(hidden, ignore_errors=True)


def _copy(entry: Path, copy: Path) -> None:
    if entry.is_dir() and not entry.is_symlink():
        shutil.copytree(entry, copy, symlinks=True)
    else:
        shutil.copy2(entry, copy, follow_symlinks=False)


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
    note.write_text("cmt-sed has not finished this folder.\n", "utf-8")
    return note


def require_finished(folder: Path) -> None:
    """Refuses a folder that holds a note from ``mark_unfinished``."""
    for note in folder.glob("UNFINISHED*.log"):
        raise InputError(
            f"{folder}: cmt-sed has not finished writing here. Give the same "
            f"command again, or delete {note.name} to use what there is."
        )


def digest_of(*values: object) -> str:
    """A short hash of how some values print, to name or to compare them."""
    return hashlib.sha1(ascii(values).encode()).hexdigest()[:20]


def content_digest(path: Path) -> str:
    """A hash of a file's bytes."""
    digest = hashlib.sha1()
    with open(path, "rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            digest.update(chunk)
    return digest.hexdigest()


def flush_to_disk(path: Path) -> None:
    """Makes a file survive the loss of the machine, not only of the process."""
    # Windows flushes only a file that is open for writing.
    with open(path, "rb+") as file:
        os.fsync(file.fileno())


def write_json(path: Path, content: Any) -> None:
    """Writes strict, readable JSON atomically."""
    with atomic_file(path) as scratch, open_text(scratch) as file:
        json.dump(content, file, indent=1, ensure_ascii=False, allow_nan=False)
        file.write("\n")


def read_json(path: Path) -> Any:
    """Reads a UTF-8 JSON file."""
    return json.loads(path.read_text(encoding="utf-8"))


def write_rows(
    file: TextIO, rows: Iterable[Sequence[object]], delimiter: str = "\t"
) -> None:
    """Writes rows whose text stays text, quoting the cells that need it."""
    csv.writer(file, delimiter=delimiter, lineterminator="\n").writerows(
        [inert_cell(c) if isinstance(c, str) else c for c in row]
        for row in rows
    )


def write_tsv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    """Writes a tab-separated file atomically."""
    with atomic_file(path) as scratch, open_text(scratch) as file:
        write_rows(file, rows)


def open_text(path: Path) -> TextIO:
    """Opens a file to write UTF-8, with line ends left as they are."""
    # A file's name need not be UTF-8; JSON reads such escapes back exactly.
    return open(
        path, "w", encoding="utf-8", errors="backslashreplace", newline=""
    )
