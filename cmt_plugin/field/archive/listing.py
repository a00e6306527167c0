"""Finding and naming the recordings that a command was given."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cmt_plugin.audio.reading import AudioError, AudioFile
from cmt_plugin.errors import first_few
from cmt_plugin.events import AUDIO_SUFFIXES, clip_id
from cmt_plugin.field.file_search import UnreadableFolder, list_files
from cmt_plugin.files import digest_of
from cmt_plugin.messages import Failures, warn


class ListedFile(NamedTuple):
    """A recording, in few bytes, since there may be millions.

    Arguments
    ---------
    folder : str
        An absolute path, which many recordings share.
    relative : str
        The recording's path under it.
    has_twin : bool
        Whether another's name differs only in its suffix.
    channel : int, optional
        The one that is meant, where each channel is a task of its own.
    """

    folder: str
    relative: str
    has_twin: bool = False
    channel: int | None = None

    @property
    def path(self) -> Path:
        """The file."""
        return Path(self.folder, self.relative)

    @property
    def name(self) -> str:
        """What tables call it."""
        return os.fsencode(self.relative).decode(errors="backslashreplace")

    @property
    def key(self) -> str:
        """What a ledger calls it."""
        return f"{self.name}/{self.channel}" if self.channel else self.name

    @property
    def stem(self) -> str:
        """What the files about it are named after."""
        stem = clip_id(self.name) + Path(self.name).suffix * self.has_twin
        return f"{stem}.channel{self.channel}" if self.channel else stem

    def by_channel(self) -> list["ListedFile"]:
        """Gives each channel. An unreadable file fails later, as one."""
        n_channels = 1
        with suppress(AudioError), AudioFile(self.path) as audio:
            n_channels = audio.channels
        return [self._replace(channel=n + 1) for n in range(n_channels)]

    def warn(self, phrases: Sequence[str]) -> None:
        """Says what was lost or is suspect in its audio, once."""
        for phrase in phrases if self.channel in (None, 1) else ():
            warn(f"{self.path}: {phrase}")

    def stamp(self) -> str:
        """Text that changes when the file does."""
        path = os.path.join(self.folder, self.relative)
        try:
            status = os.stat(path)
        except OSError:
            return ""
        # A recorder with no clock gives files of one size and one mtime.
        times = status.st_mtime_ns, status.st_ctime_ns
        return digest_of(path, status.st_size, times)


class Shard(NamedTuple):
    """One of several parts of an archive, counted from 1."""

    number: int = 1
    total: int = 1

    def __str__(self) -> str:
        return f"-{self.number}-of-{self.total}" if self.total > 1 else ""

    def holds(self, file: ListedFile) -> bool:
        """Decides by the name alone, so new files move no others."""
        return int(digest_of(file.name), 16) % self.total == self.number - 1


def find_recordings(
    inputs: Sequence[Path], failures: Failures
) -> list[ListedFile]:
    """Lists files, with names that are short unless two would be alike.

    Arguments
    ---------
    inputs : sequence of pathlib.Path
        Files, and folders to search at any depth.
    failures : Failures
        Is told of whatever may have been a recording and cannot be listed.

    Returns
    -------
    files : list of ListedFile
    """
    files: list[ListedFile] = []
    for given in inputs:
        whole = os.path.abspath(given)
        if os.path.isdir(given):
            files += (ListedFile(whole, n) for n in _search(given, failures))
        else:
            files.append(ListedFile(*os.path.split(whole)))
    if len(inputs) > 1:
        files = _told_apart(files)
    uses = Counter(clip_id(file.relative) for file in files)
    if len(uses) == len(files):
        return files
    return [f._replace(has_twin=uses[clip_id(f.relative)] > 1) for f in files]


def _told_apart(files: list[ListedFile]) -> list[ListedFile]:
    by_path: dict[str, ListedFile] = {}
    for file in files:
        by_path.setdefault(os.path.join(file.folder, file.relative), file)
    if len({file.relative for file in by_path.values()}) == len(by_path):
        return list(by_path.values())
    root = os.path.commonpath(list(by_path))
    return [
        ListedFile(root, Path(path).relative_to(root).as_posix())
        for path in by_path
    ]


def _search(folder: Path, failures: Failures) -> list[str]:
    ignored: dict[str, list[str]] = defaultdict(list)

    def passed_over(name: str, reason: str) -> None:
        """Counts what may have been a recording as a failure."""
        path = folder / name
        if path.suffix.lower() in AUDIO_SUFFIXES or os.path.isdir(path):
            failures.add(name, f"{path}: {reason}")
        else:
            ignored[reason].append(name)

    try:
        names = list_files(folder, passed_over=passed_over)
    except UnreadableFolder as error:
        failures.add(str(folder), error)
        return []
    for reason, some in ignored.items():
        warn(f"{folder}: left out {first_few(some, 20)}: {reason}")
    if not names:
        failures.add(str(folder), f"{folder}: holds no audio files")
    return names
