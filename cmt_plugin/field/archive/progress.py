"""The hidden folder in which a job's ledgers lie."""

import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from cmt_plugin.errors import InputError
from cmt_plugin.field.archive.ledger import Basis, Ledger
from cmt_plugin.files import content_digest, output_file


class Progress:
    """What earlier runs of a command finished, and what this process adds.

    Arguments
    ---------
    folder : pathlib.Path
        Where the ledgers are.

    Attributes
    ----------
    earlier : Ledger
        Only read while processes work, so that all of them can.
    own : Ledger
        This process's new work.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.earlier = self.own = Ledger(folder / "finished.sqlite")

    def begin_part(self) -> None:
        """Sends new work to a ledger of this process's own."""
        self.own = Ledger(self.folder / f"part-{uuid.uuid4().hex}.sqlite")

    def end_part(self) -> None:
        """Closes that ledger, for ``gather`` to find."""
        part, self.own = self.own, self.earlier
        part.close()

    def gather(self) -> None:
        """Absorbs the parts of every process, a killed one's included."""
        for part in self.folder.glob("part-*.sqlite"):
            self.earlier.absorb(part)

    def is_current(self, path: Path, basis: Basis) -> bool:
        """Whether a file is there, and was written on this basis."""
        return self.earlier.output(path)[0] == basis and path.is_file()

    def is_untouched(self, path: Path) -> bool:
        """Whether a file is still as an earlier run wrote it."""
        return self.earlier.output(path)[1] == content_digest(path)

    @contextmanager
    def writing(self, path: Path, basis: Basis) -> Iterator[Path]:
        """Yields an ``output_file``'s scratch path, and records the result."""
        _, written = self.earlier.output(path)
        with output_file(path, written, str(self.folder)) as scratch:
            yield scratch
            digest = content_digest(scratch)
        self.own.add_output(path, basis, digest)


def lock_progress(folder: Path) -> BaseFileLock:
    """Makes the folder and takes it, or says that the job is running."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / "lock")
    try:
        lock.acquire(timeout=0)
    except Timeout as error:
        raise InputError(
            f"{folder} is in use: another job is writing this output. Wait "
            "for it, or choose another --output."
        ) from error
    return lock


@contextmanager
def explaining_ledger_errors(folder: Path) -> Iterator[None]:
    """Says what to do when SQLite cannot write, or cannot read."""
    try:
        yield
    except sqlite3.OperationalError as error:
        raise InputError(
            f"{folder}: {error}. If the disk is full, make room and give the "
            "same command again: it goes on from where it was."
        ) from error
    except sqlite3.DatabaseError as error:
        raise InputError(
            f"{folder}: {error}. Delete this folder to start afresh."
        ) from error
