"""Finding audio files under a folder, and the one that a table's row means."""

import os
from collections import defaultdict
from pathlib import Path

from cmt_plugin.errors import InputError, first_few
from cmt_plugin.events import AUDIO_SUFFIXES, clip_id
from cmt_plugin.text import plain_name

MAX_FILES = 2_000_000


def list_files(
    folder: Path, suffixes: frozenset[str] = AUDIO_SUFFIXES
) -> list[str]:
    """Sorted relative paths at any depth, through links; none is hidden."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder.")
    found: list[str] = []
    visited = set()
    for parent, children, names in os.walk(folder, True, _raise, True):
        if (real := os.path.realpath(parent)) in visited:
            children.clear()
            continue
        visited.add(real)
        children[:] = sorted(c for c in children if not c.startswith("."))
        prefix = "".join(
            f"{p}/" for p in Path(parent).relative_to(folder).parts
        )
        found += (
            prefix + name
            for name in names
            if os.path.splitext(name)[1].lower() in suffixes and name[0] != "."
        )
        if len(found) > MAX_FILES:
            raise InputError(
                f"{folder}: over the limit of {MAX_FILES:,} files."
            )
    return sorted(found)


class AudioFolder:
    """Matches the names in a table to files.

    A name is a path under the folder, or an absolute one. Failing that, it may
    have another suffix or none; and a bare name may lie in any subfolder.

    Arguments
    ---------
    folder : pathlib.Path
        Where the audio is.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.files = list_files(folder)
        self.by_path = defaultdict(list)
        self.by_name = defaultdict(list)
        for file in self.files:
            key = plain_name(clip_id(file))
            self.by_path[key].append(file)
            self.by_name[key.rpartition("/")[2]].append(file)

    def find(self, name: str) -> str | None:
        """The real path of the named file, or None if it is missing."""
        path = os.path.join(self.folder, name)
        if not os.path.isfile(path):
            key = plain_name(clip_id(name))
            matches = self.by_path.get(key) or self.by_name.get(key)
            if not matches:
                return None
            if len(matches) > 1:
                raise InputError(
                    f"{self.folder}: {name} could be any of "
                    f"{first_few(matches)}. Give its whole path in the table."
                )
            path = os.path.join(self.folder, matches[0])
        return os.path.realpath(path)


def _raise(error: OSError) -> None:
    raise error
