"""The hidden folder in which a job's ledgers lie."""

import hashlib
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from cmt_plugin.archive.ledger import Basis, Ledger
from cmt_plugin.archive.messages import warn
from cmt_plugin.errors import InputError
from cmt_plugin.files import digest_of, flush_to_disk, keep_aside

_CHUNK_BYTES = 2**20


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
        return self.earlier.output(path)[1] == _content_digest(path)

    @contextmanager
    def writing(self, path: Path, basis: Basis) -> Iterator[Path]:
        """Yields a scratch path that takes a file's place once it is whole.

        A file that is not as an earlier run wrote it is kept by another name.
        """
        path.parent.mkdir(parents=True, exist_ok=True)
        # The name recurs, so the next run replaces what a kill leaves.
        unique = digest_of(str(self.folder), path.name)
        scratch = path.with_name(f".{unique}.partial")
        try:
            yield scratch
            digest = _content_digest(scratch)
            present = _content_digest(path) if path.exists() else None
            if present != digest:
                flush_to_disk(scratch)
                if present not in (None, self.earlier.output(path)[1]):
                    warn(
                        f"{path} is not a file that this job wrote, so it is "
                        f"kept as {keep_aside(path).name}"
                    )
                scratch.replace(path)
            self.own.add_output(path, basis, digest)
        except OSError as error:
            if error.errno is None:
                raise
            raise OSError(error.errno, error.strerror, str(path)) from error
        finally:
            scratch.unlink(missing_ok=True)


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


def _content_digest(path: Path) -> str:
    digest = hashlib.sha1()
    with open(path, "rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            digest.update(chunk)
    return digest.hexdigest()
