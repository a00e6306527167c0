"""What a run has done with each clip, over all the times it was started."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cmt_plugin.data.manifest import TRAINING_SPLITS, Corpus, Recording
from cmt_plugin.files import digest_of, write_json

HISTORY_FILE = "clips.json"
# A model folder's copy, which holds hashes and no path.
HEARD_FILE = "heard.json"
_HASH = re.compile(r"[0-9a-f]{20,40}")
_STRETCH = re.compile(r"(.*) from (\d+\.\d+)", re.S)


@dataclass
class ClipHistory:
    """The clips that a run has trained on, validated on and tested on.

    A clip is known by its path and by its samples, so it is still recognised
    when it has been moved, copied or edited.

    Arguments
    ---------
    trained, validated, tested : set of str
        The keys of those clips.
    is_whole : bool
        Whether all is known of what a model to start from has heard.
    """

    trained: set[str] = field(default_factory=set)
    validated: set[str] = field(default_factory=set)
    tested: set[str] = field(default_factory=set)
    is_whole: bool = True

    def save(self, folder: Path) -> None:
        """Writes the history into a run's folder."""
        content = {
            name: sorted(keys) if isinstance(keys, set) else keys
            for name, keys in vars(self).items()
        }
        write_json(folder / HISTORY_FILE, content)

    def for_model(self) -> dict[str, Any]:
        """What a model folder remembers, for ``inherit`` to read."""
        return {
            "trained": sorted(set(map(_hashed, self.trained))),
            "validated": sorted(
                set(map(_hashed, self.validated - self.trained))
            ),
            "is_whole": self.is_whole,
        }

    def inherit(self, heard: Mapping[str, Any]) -> None:
        """Adds what ``for_model`` or ``save`` recorded."""
        self.trained.update(heard["trained"])
        self.validated.update(heard["validated"])
        self.tested.update(heard.get("tested", ()))
        self.is_whole &= heard["is_whole"]

    def add(self, corpus: Corpus) -> None:
        """Records a corpus that the run is about to be trained with."""
        self.validated |= _keys(corpus.validation)
        self.tested |= _keys(corpus.splits["test"])
        for split in TRAINING_SPLITS:
            self.trained |= _keys(corpus.splits[split])

    def has_met(self, recording: Recording) -> bool:
        """Whether the clip was trained, validated or tested on."""
        uses = self.trained, self.validated, self.tested
        return any(_aliases(recording) & keys for keys in uses)

    def has_trained_on(self, recording: Recording) -> bool:
        """Whether the clip, or a copy of it, was trained on."""
        return bool(_aliases(recording) & self.trained)

    def has_held_out(self, recording: Recording) -> bool:
        """Whether the clip has been a validation clip."""
        keys = _aliases(recording)
        if (
            _key(recording.original or recording.wav, recording)
            in self.validated
        ):
            return True
        return bool(keys & self.validated) and not keys & self.trained

    def cuts(self, recordings: Iterable[Recording]) -> dict[str, list[float]]:
        """The times at which some of these were cut for validation, by id."""
        starts = defaultdict(set)
        for key in self.trained | self.validated:
            if stretch := _STRETCH.fullmatch(key):
                starts[stretch[1]].add(float(stretch[2]))
        cuts = {}
        for recording in recordings:
            times = {t for key in _aliases(recording) for t in starts[key]}
            if inside := sorted(t for t in times if t < recording.duration):
                cuts[recording.id] = inside
        return cuts


def _key(identity: str, recording: Recording) -> str:
    return f"{identity} from {recording.start}" if recording.start else identity


def _keys(recordings: Iterable[Recording]) -> set[str]:
    return {
        _key(identity, recording)
        for recording in recordings
        for identity in (recording.original or recording.wav, recording.digest)
        if identity
    }


def _aliases(recording: Recording) -> set[str]:
    """Its keys in a run's history, and in a model's."""
    keys = _keys([recording])
    return keys | set(map(_hashed, keys))


def _hashed(key: str) -> str:
    stretch = _STRETCH.fullmatch(key)
    identity = stretch[1] if stretch else key
    if _HASH.fullmatch(identity):
        return key
    return digest_of(identity) + key[len(identity) :]
