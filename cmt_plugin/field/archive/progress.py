"""The hidden folder in which a job's ledgers lie."""

import sqlite3
import uuid
from collections.abc import Container, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from cmt_plugin.errors import InputError
from cmt_plugin.events import Event
from cmt_plugin.field.archive.ledger import Basis, Ledger, Limits
from cmt_plugin.field.archive.listing import ListedFile
from cmt_plugin.files import content_digest, output_file


class Progress:
    """What earlier runs of a command finished, and what this process adds.

    Arguments
    ---------
    folder : pathlib.Path
        Where the ledgers are.
    limits : Limits
        They apply as events are read, so other limits need no new detection.

    Attributes
    ----------
    earlier : Ledger
        Only read while processes work, so that all of them can.
    own : Ledger
        This process's new work.
    """

    def __init__(self, folder: Path, limits: Limits) -> None:
        self.folder, self.limits = folder, limits
        self.earlier = self.own = Ledger(folder / "finished.sqlite")

    @contextmanager
    def own_part(self) -> Iterator[None]:
        """Sends new work to this process's own ledger, for ``gather``."""
        part = self.folder / f"part-{uuid.uuid4().hex}.sqlite"
        with closing(Ledger(part)) as self.own:
            yield
        self.own = self.earlier

    def gather(self) -> None:
        """Absorbs the parts of every process, a killed one's included."""
        for part in self.folder.glob("part-*.sqlite"):
            self.earlier.absorb(part)

    def events(self, file: ListedFile) -> Iterator[list[Event]]:
        """A finished file's events, to the six decimals that are written."""
        return self._ledger_of(file).events(file.key, self.limits)

    def seconds(self, file: ListedFile) -> float:
        """A finished file's length."""
        return self._ledger_of(file).recording(file.key).seconds

    def is_current(self, path: Path, basis: Basis) -> bool:
        """Whether a file is there, and was written on this basis."""
        return self.earlier.output(path)[0] == basis and path.is_file()

    def is_untouched(self, path: Path) -> bool:
        """Whether a file is still as an earlier run wrote it."""
        _, written = self.earlier.output(path)
        return path.exists() and written == content_digest(path)

    def writing(self, path: Path, basis: Basis) -> AbstractContextManager[Path]:
        """An ``output_file`` whose result is recorded."""
        _, written = self.earlier.output(path)
        record = partial(self.own.add_output, path, basis)
        return output_file(path, written, str(self.folder), record)

    def remove_outputs(self, owner: str, but: Container[Path]) -> None:
        """Deletes what the job once wrote of a recording, unless edited."""
        for path in self.earlier.outputs_of(owner):
            if path not in but and self.is_untouched(path):
                path.unlink()

    def _ledger_of(self, file: ListedFile) -> Ledger:
        for ledger in self.own, self.earlier:
            if ledger.recording(file.key).basis:
                return ledger
        raise InputError(
            f"{self.folder} lacks the work on {file.name}. Is it on a disk "
            "that all of the machines share?"
        )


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
def open_progress(folder: Path, limits: Limits) -> Iterator[Progress]:
    """Opens the ledgers, and says what to do if SQLite cannot write or read."""
    if not folder.is_dir():
        raise InputError(
            f"{folder} is not on this machine. Give an --output on a disk that "
            "all of the machines share."
        )
    try:
        progress = Progress(folder, limits)
        with closing(progress.earlier):
            yield progress
    except sqlite3.OperationalError as error:
        raise InputError(
            f"{folder}: {error}. If the disk is full, make room and give the "
            "same command again: it goes on from where it was."
        ) from error
    except sqlite3.DatabaseError as error:
        raise InputError(
            f"{folder}: {error}. Delete this folder to start afresh."
        ) from error
