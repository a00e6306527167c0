"""Finding the recording that a name in a label file means."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Container, Iterable
from enum import IntEnum
from functools import cached_property
from itertools import takewhile
from operator import eq
from pathlib import Path
from typing import NamedTuple

from cmt_plugin.errors import InputError, first_few
from cmt_plugin.events import AUDIO_SUFFIXES, PREFERRED_SUFFIXES, clip_id
from cmt_plugin.field.file_search import list_files
from cmt_plugin.text import plain_name

# A path from a root, from a drive or from outside the folder.
_FROM_ELSEWHERE = re.compile(r"/|[A-Za-z]:/|\.\./")
_DEEPEST_MATCH = 32


class Fit(IntEnum):
    """How well a name fits a file, the best first. Suffixes never count."""

    WHOLE_PATH = 0
    BARE_NAME = 1
    END_OF_PATH = 2


class Match(NamedTuple):
    """The file that a name means."""

    fit: Fit
    file: str


class NameIndex:
    """Matches the names in labels to some recordings' paths.

    A name is a whole path, with any audio suffix or none. Failing that, a bare
    name may lie in any subfolder, and a path may have more or fewer leading
    folders. A file that is missing from its own folder matches nothing.

    Arguments
    ---------
    files : iterable of str
        The recordings' paths.
    place : pathlib.Path
        Where they are listed, for messages.

    Example
    -------
    >>> index = NameIndex(["north/pond.flac", "south/hall.wav"], Path("audio"))
    >>> index.match("D:/survey/north/pond.wav").file
    'north/pond.flac'
    >>> index.match("south/pond.wav") is None
    True
    """

    def __init__(self, files: Iterable[str], place: Path) -> None:
        self.place = place
        self.by_path = defaultdict(list)
        for file in files:
            self.by_path[_key(file)].append(file)

    def __contains__(self, name: object) -> bool:
        return _key(str(name)).rpartition("/")[2] in self._by_ending

    def match(self, name: str, may_move: bool = False) -> Match | None:
        """Finds a name's file. With ``may_move``, its folders may differ."""
        fit, files = self._candidates(name, may_move)
        if not files and _is_other_media(name):
            # Sound that was extracted from x.mp4 is often called x.mp4.wav.
            fit, files = self._candidates(f"{name}.wav", may_move)
        if len(files) > 1:
            files = _likeliest(name, files)
        if len(files) > 1:
            raise InputError(
                f"{self.place}: {name} could be any of {first_few(files)}. "
                "Give its whole path in the table."
            )
        return Match(fit, files[0]) if files else None

    def match_all(
        self, names: Iterable[str], source: object, fixed: Container[str]
    ) -> dict[str, Match]:
        """Gives each file to the name that fits it best.

        Arguments
        ---------
        names : iterable of str
            The names in one table.
        source : object
            That table, for messages.
        fixed : container of str
            The names whose folders were written as those of the audio. The
            rest have the folders of their label files.

        Returns
        -------
        matches : dict
            By name, for the names that have a file.
        """
        found = ((n, self.match(n, may_move=n not in fixed)) for n in names)
        matches = {name: match for name, match in found if match}
        owners: dict[str, str] = {}
        for name in sorted(matches, key=lambda name: matches[name].fit):
            fit, file = matches[name]
            owner = owners.setdefault(self.identity(file), name)
            if owner != name and matches[owner].fit == fit:
                raise InputError(
                    f"{source}: {owner} and {name} both mean "
                    f"{self.identity(file)}. Use one name for it."
                )
            if owner != name:
                del matches[name]
        if strays := self._strays(matches) + _moved_apart(matches):
            pairs = [f"{name} as {matches[name].file}" for name in strays]
            raise InputError(
                f"{source}: these names fit only a file that lies apart from "
                "the other recordings, and may be another of the same name: "
                f"{first_few(pairs, 20)}. If it is the right one, name it by "
                "that path, or put its own label file in a subfolder of that "
                "name. If the recording is missing, remove its labels."
            )
        return matches

    def identity(self, file: str) -> str:
        """Gives what is the same for two paths of one recording."""
        return file

    def _strays(self, matches: dict[str, Match]) -> list[str]:
        """Bare names that were found in an unlikely folder.

        A missing recording looks just so, if another folder has a namesake.
        """
        by_folder = defaultdict(list)
        for name, (_, file) in matches.items():
            if "/" not in name:
                by_folder[_folder(file)].append(name)
        if len(by_folder) < 2:
            return []
        home = max(by_folder, key=lambda f: (len(by_folder[f]), f == ""))
        n_home = len(by_folder.pop(home))
        n_files = Counter(map(_folder, self.by_path))
        is_main = n_home >= 2 * sum(map(len, by_folder.values()))

        def is_unlikely(n_names: int, n_there: int) -> bool:
            """Whether a folder of so many files gives too few of the names."""
            is_lone = n_names == 1 and (n_home > 1 or home == "")
            if n_names >= n_there:
                return is_lone and len(by_folder) == 1
            is_sparser = n_home == n_files[home] and 2 * n_names < n_there
            return is_lone or is_main or is_sparser

        return [
            name
            for folder, names in by_folder.items()
            if is_unlikely(len(names), n_files[folder])
            for name in names
            if matches[name].fit == Fit.BARE_NAME
        ]

    def _candidates(self, name: str, may_move: bool) -> tuple[Fit, list[str]]:
        key, is_foreign = _key(name), bool(_FROM_ELSEWHERE.match(name))
        if files := self.by_path.get(key):
            is_whole = not is_foreign or _FROM_ELSEWHERE.match(files[0])
            return Fit.WHOLE_PATH if is_whole else Fit.END_OF_PATH, files
        folder = key.rpartition("/")[0]
        if not folder:
            fit = Fit.END_OF_PATH if is_foreign else Fit.BARE_NAME
            return fit, self._by_ending.get(key, [])
        if self._has_folder(name):
            return Fit.WHOLE_PATH, []
        endings = _endings(key)
        if folder.rpartition("/")[2] in self._folder_names:
            endings.pop()
        for ending in endings:
            may_be_deeper = is_foreign or may_move or ending == key
            files = self.by_path.get(ending, [])
            if may_be_deeper and not files:
                files = self._by_ending.get(ending, [])
            if files:
                return Fit.END_OF_PATH, files
        return Fit.END_OF_PATH, []

    def _has_folder(self, name: str) -> bool:
        return _key(name).rpartition("/")[0] in self._folders

    @cached_property
    def _by_ending(self) -> dict[str, list[str]]:
        by_ending: dict[str, list[str]] = defaultdict(list)
        for key, files in self.by_path.items():
            for ending in _endings(key):
                by_ending[ending] += files
        return by_ending

    @cached_property
    def _folders(self) -> set[str]:
        return {key.rpartition("/")[0] for key in self.by_path}

    @cached_property
    def _folder_names(self) -> set[str]:
        return {folder.rpartition("/")[2] for folder in self._folders}


class AudioFolder(NameIndex):
    """Matches names to the audio under a folder, or to absolute paths.

    Arguments
    ---------
    folder : pathlib.Path
        Where the audio is.
    files : list of str, optional
        What ``list_files`` gives for it, which is called by default.
    """

    def __init__(self, folder: Path, files: list[str] | None = None) -> None:
        self.folder = folder
        self.files = list_files(folder) if files is None else files
        super().__init__(self.files, folder)

    def identity(self, file: str) -> str:
        """Gives a file's real path."""
        return os.path.realpath(os.path.join(self.folder, file))

    def _candidates(self, name: str, may_move: bool) -> tuple[Fit, list[str]]:
        # A path from outside the folder is in no index that ignores accents.
        for spelling in name, unicodedata.normalize("NFD", name):
            if os.path.isfile(os.path.join(self.folder, spelling)):
                return Fit.WHOLE_PATH, [spelling]
        return super()._candidates(name, may_move)

    def _has_folder(self, name: str) -> bool:
        return os.path.isdir(os.path.dirname(os.path.join(self.folder, name)))


def _moved_apart(matches: dict[str, Match]) -> list[str]:
    """Paths found in a folder of another name, where the rest keep theirs."""
    moves, kept = {}, set()
    for name, (fit, file) in matches.items():
        ours, theirs = _folder(name).split("/"), _folder(file).split("/")
        n_shared = sum(takewhile(bool, map(eq, ours[::-1], theirs[::-1])))
        move = tuple("/".join(p[: len(p) - n_shared]) for p in (ours, theirs))
        if not n_shared and fit == Fit.END_OF_PATH:
            moves[name] = move
        elif n_shared and not os.path.isabs(file):
            kept.add(move)
    return [name for name, move in moves.items() if kept and move not in kept]


def _folder(name: str) -> str:
    return _key(name).rpartition("/")[0]


def _key(name: str) -> str:
    return plain_name(clip_id(name))


def _suffix(name: str) -> str:
    return os.path.splitext(name)[1].lower()


def _is_other_media(name: str) -> bool:
    return _suffix(name) in AUDIO_SUFFIXES - PREFERRED_SUFFIXES


def _likeliest(name: str, files: list[str]) -> list[str]:
    """Of a video and its extracted sound, the one that a name means."""
    if _is_other_media(name):
        if same_kind := [f for f in files if _suffix(f) == _suffix(name)]:
            return same_kind
    return [file for file in files if not _is_other_media(file)] or files


def _endings(key: str) -> list[str]:
    """A path without none, one and more of its leading folders."""
    parts = key.split("/")[-_DEEPEST_MATCH:]
    return ["/".join(parts[first:]) for first in range(len(parts))]
