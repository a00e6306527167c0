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
CREATE TABLE IF NOT EXISTS finished (
    name TEXT PRIMARY KEY, settings TEXT, stamp TEXT, warnings TEXT,
    next_row INTEGER, seconds REAL
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS events (
    name TEXT, onset REAL, offset REAL, label TEXT, confidence REAL,
    PRIMARY KEY (name, onset, offset, label)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS outputs (
    path BLOB PRIMARY KEY, settings TEXT, stamp TEXT, digest TEXT
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS outputs_by_stamp ON outputs (stamp);
"""
# A recording's events count only once it has a row of its own.
_ABSORB = """
BEGIN;
DELETE FROM main.events WHERE name IN (SELECT name FROM part.finished);
INSERT INTO main.events SELECT * FROM part.events
    WHERE name IN (SELECT name FROM part.finished);
REPLACE INTO main.finished SELECT * FROM part.finished;
REPLACE INTO main.outputs SELECT * FROM part.outputs;
COMMIT;
DETACH part;
"""
# A run is a class's detections with no long gap between them. Its score is the
# mean over their frames. Times are equal if they are within a microsecond.
_EVENTS = """
WITH marked AS (
    SELECT *, onset - lag(offset) OVER (PARTITION BY label ORDER BY onset)
        > :gap + 1e-6 AS follows_gap
    FROM events WHERE name = :name
), runs AS (
    SELECT *, total(follows_gap) OVER (PARTITION BY label ORDER BY onset) AS run
    FROM marked
)
SELECT round(min(onset), 6), round(max(offset), 6), label,
    round(total(confidence * (offset - onset)) / total(offset - onset), 6)
FROM runs GROUP BY label, run
HAVING max(offset) - min(onset) > :duration - 1e-6 ORDER BY 1, 2, 3
"""


class Basis(NamedTuple):
    """What a result came from: hashes of the settings and of a file's state."""

    settings: str
    stamp: str = ""


class Limits(NamedTuple):
    """The longest gap to join across, and then the least length to keep."""

    gap: float = 0.0
    duration: float = 0.0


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
    seconds : float
        Its length.
    """

    basis: Basis | None = None
    warnings: Sequence[str] = ()
    next_row: int | None = None
    seconds: float = 0.0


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
        basis, warnings, *numbers = finished
        assert basis is not None
        self.database.execute(
            "REPLACE INTO finished VALUES (?, ?, ?, ?, ?, ?)",
            (name, *basis, json.dumps(warnings), *numbers),
        )

    def recording(self, name: str) -> Finished:
        """What ``finish`` recorded; with no basis, if nothing."""
        query = "SELECT * FROM finished WHERE name = ?"
        if row := self.database.execute(query, [name]).fetchone():
            return Finished(Basis(*row[1:3]), json.loads(row[3]), *row[4:])
        return Finished()

    def events(self, name: str, limits: Limits) -> Iterator[list[Event]]:
        """A recording's events by onset, in at least one list."""
        rows = self.database.execute(_EVENTS, limits._asdict() | {"name": name})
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

    def outputs_of(self, owner: str) -> list[Path]:
        """The files whose stamp begins with this hash."""
        query = "SELECT path FROM outputs WHERE stamp BETWEEN ? AND ?"
        rows = self.database.execute(query, [owner, f"{owner}~"])
        return [Path(os.fsdecode(path)) for [path] in rows]

    def outputs_of_other_settings(self, *current: str) -> Iterator[Path]:
        """The files that were written under none of these settings."""
        rows = self.database.execute("SELECT path, settings FROM outputs")
        return (Path(os.fsdecode(p)) for p, made in rows if made not in current)
