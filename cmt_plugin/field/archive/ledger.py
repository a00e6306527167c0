"""A job's finished work, kept so that a kill or a full disk loses none."""

import json
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from cmt_plugin.events import Event

_SECONDS_BETWEEN_COMMITS = 1.0
_EVENTS_AT_ONCE = 10_000
_TABLES = """
CREATE TABLE IF NOT EXISTS recordings (
    name TEXT PRIMARY KEY, settings TEXT, stamp TEXT, warnings TEXT,
    next_row INTEGER
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS events (
    name TEXT, onset REAL, offset REAL, label TEXT, confidence REAL,
    PRIMARY KEY (name, onset, offset, label)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS outputs (
    path BLOB PRIMARY KEY, settings TEXT, stamp TEXT, digest TEXT
) WITHOUT ROWID;
"""
# A recording's events count only once it has a row of its own.
_ABSORB = """
BEGIN;
DELETE FROM main.events WHERE name IN (SELECT name FROM part.recordings);
INSERT INTO main.events SELECT * FROM part.events
    WHERE name IN (SELECT name FROM part.recordings);
REPLACE INTO main.recordings SELECT * FROM part.recordings;
REPLACE INTO main.outputs SELECT * FROM part.outputs;
COMMIT;
DETACH part;
"""


class Basis(NamedTuple):
    """What a result came from: hashes of the settings and of a file's state."""

    settings: str
    stamp: str = ""


class Finished(NamedTuple):
    """What is kept of a recording that is done, beside its events.

    Arguments
    ---------
    basis : Basis, optional
        What its result came from.
    warnings : sequence of str
        What was said of it.
    next_row : int, optional
        Where in a batch the next recording's windows began.
    """

    basis: Basis | None = None
    warnings: Sequence[str] = ()
    next_row: int | None = None


class Ledger:
    """An SQLite file of recordings' events, and of the files that were written.

    Only one process may write to it, since locks on a shared disk cannot be
    trusted. Each works in a ledger of its own, which the main one absorbs.

    Arguments
    ---------
    path : pathlib.Path
        The file, which is made if it is absent.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.committed_at = path, time.monotonic()
        self.database = sqlite3.connect(path)
        self.database.executescript(_TABLES)

    def close(self) -> None:
        """Commits, and releases the file."""
        try:
            self.database.commit()
        finally:
            self.database.close()

    def commit_if_due(self) -> None:
        """Commits now and then, since each time waits for the disk."""
        if time.monotonic() > self.committed_at + _SECONDS_BETWEEN_COMMITS:
            self.database.commit()
            self.committed_at = time.monotonic()

    def absorb(self, part: Path) -> None:
        """Takes over another ledger's finished work, and deletes that one."""
        # A kill may have come before it had its tables.
        Ledger(part).close()
        self.database.commit()
        self.database.execute("ATTACH ? AS part", [os.fsencode(part)])
        self.database.executescript(_ABSORB)
        part.unlink()

    def add_events(self, name: str, events: Iterable[Event]) -> None:
        """Stores events of a recording that ``finish`` must then confirm."""
        self.database.executemany(
            "INSERT INTO events VALUES (?, ?, ?, ?, ?)",
            ((name, *event) for event in events),
        )

    def finish(self, name: str, finished: Finished) -> None:
        """Records that all of a recording's events are here."""
        basis, warnings, next_row = finished
        assert basis is not None
        self.database.execute(
            "REPLACE INTO recordings VALUES (?, ?, ?, ?, ?)",
            (name, *basis, json.dumps(warnings), next_row),
        )

    def recording(self, name: str) -> Finished:
        """What ``finish`` recorded; with no basis, if nothing."""
        query = "SELECT * FROM recordings WHERE name = ?"
        if row := self.database.execute(query, [name]).fetchone():
            return Finished(Basis(*row[1:3]), json.loads(row[3]), row[4])
        return Finished()

    def events(self, name: str) -> Iterator[list[Event]]:
        """A recording's events by onset, in at least one list."""
        rows = self.database.execute(
            "SELECT onset, offset, label, confidence FROM events "
            "WHERE name = ? ORDER BY onset, offset, label",
            [name],
        )
        yield [Event(*row) for row in rows.fetchmany(_EVENTS_AT_ONCE)]
        while later := rows.fetchmany(_EVENTS_AT_ONCE):
            yield [Event(*row) for row in later]

    def add_output(self, path: Path, basis: Basis, digest: str) -> None:
        """Records that the job wrote a file, and a hash of its content."""
        self.database.execute(
            "REPLACE INTO outputs VALUES (?, ?, ?, ?)",
            (os.fsencode(path), *basis, digest),
        )

    def output(self, path: Path) -> tuple[Basis | None, str | None]:
        """What ``add_output`` recorded, if anything."""
        query = "SELECT settings, stamp, digest FROM outputs WHERE path = ?"
        row = self.database.execute(query, [os.fsencode(path)]).fetchone()
        return (Basis(*row[:2]), row[2]) if row else (None, None)

    def outputs_of_other_settings(self, *current: str) -> Iterator[Path]:
        """The files that were written under none of these settings."""
        rows = self.database.execute("SELECT path, settings FROM outputs")
        return (Path(os.fsdecode(p)) for p, made in rows if made not in current)
