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
_USES = ("trained", "validated", "tested")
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
    spans : dict
        For a use and a digest, the start and end of each stretch of that file.
    is_whole : bool
        Whether all is known of what a model to start from has heard.
    """

    trained: set[str] = field(default_factory=set)
    validated: set[str] = field(default_factory=set)
    tested: set[str] = field(default_factory=set)
    spans: dict[str, set[tuple[float, float]]] = field(default_factory=dict)
    is_whole: bool = True

    def save(self, folder: Path) -> None:
        """Writes the history into a run's folder."""
        keys = {use: sorted(getattr(self, use)) for use in _USES}
        write_json(folder / HISTORY_FILE, self.for_model() | keys)

    def for_model(self) -> dict[str, Any]:
        """What a model folder remembers, for ``inherit`` to read."""
        return {
            "trained": sorted(set(map(_hashed, self.trained))),
            "validated": sorted(
                set(map(_hashed, self.validated - self.trained))
            ),
            "spans": sorted(
                f"{name} {start} {end}"
                for name, spans in self.spans.items()
                for start, end in spans
            ),
            "is_whole": self.is_whole,
        }

    def inherit(self, heard: Mapping[str, Any]) -> None:
        """Adds what ``for_model`` or ``save`` recorded."""
        for use in _USES:
            getattr(self, use).update(heard.get(use, ()))
        for name, start, end in (
            s.rsplit(" ", 2) for s in heard.get("spans", ())
        ):
            self.spans.setdefault(name, set()).add((float(start), float(end)))
        self.is_whole &= heard["is_whole"]

    def add(self, corpus: Corpus) -> None:
        """Records a corpus that the run is about to be trained with."""
        training = [r for s in TRAINING_SPLITS for r in corpus.splits[s]]
        self.tested |= _keys(corpus.splits["test"])
        for use, recordings in (
            ("trained", training),
            ("validated", corpus.validation),
        ):
            getattr(self, use).update(_keys(recordings))
            for r in (r for r in recordings if r.digest):
                self.spans.setdefault(f"{use} {r.digest}", set()).add(r.span)

    def has_met(self, recording: Recording) -> bool:
        """Whether this very clip was trained, validated or tested on."""
        return any(_aliases(recording) & getattr(self, use) for use in _USES)

    def has_trained_on(self, recording: Recording) -> bool:
        """Whether any of the clip, or of a copy of it, was trained on."""
        return self._has_heard("trained", recording)

    def has_held_out(self, recording: Recording) -> bool:
        """Whether some of the clip was validated on, and none trained on."""
        if (
            _key(recording.original or recording.wav, recording)
            in self.validated
        ):
            return True
        is_trained = self.has_trained_on(recording)
        return self._has_heard("validated", recording) and not is_trained

    def cuts(self, corpus: Corpus) -> dict[str, list[float]]:
        """The times at which strong clips were cut for validation, by id."""
        listed = _keys(r for some in corpus.splits.values() for r in some)
        listed |= set(map(_hashed, listed))
        trained = _starts(self.trained - listed)
        validated = _starts(self.validated - listed)
        cuts = {}
        for recording in corpus.splits["strong"]:
            keys = _aliases(recording)
            # Other stretches, such as a student's, were no cut for validation.
            if held := {t for key in keys for t in validated[key]}:
                times = held.union(*(trained[key] for key in keys))
                inside = (
                    t for t in times if min(held) <= t < recording.duration
                )
                cuts[recording.id] = sorted(inside)[:2]
        return cuts

    def _has_heard(self, use: str, recording: Recording) -> bool:
        if _aliases(recording) & getattr(self, use):
            return True
        if spans := self.spans.get(f"{use} {recording.digest}"):
            return recording.overlaps(spans)
        # With no record of its stretches, all of the file may have been heard.
        is_known_file = recording.digest in getattr(self, use)
        return is_known_file and not self.has_met(recording)


def _starts(keys: Iterable[str]) -> dict[str, set[float]]:
    """For each file's key, where those of its stretches begin."""
    starts = defaultdict(set)
    for stretch in filter(None, map(_STRETCH.fullmatch, keys)):
        starts[stretch[1]].add(float(stretch[2]))
    return starts


def _key(identity: str, recording: Recording) -> str:
    return (
        f"{identity} from {start}"
        if (start := float(recording.start))
        else identity
    )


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
