"""What a run has done with each clip, over all the times it was started."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cmt_plugin.data.manifest import (
    INIT_SETTING,
    SETTINGS_FILE,
    TRAINING_SPLITS,
    Corpus,
    Recording,
)
from cmt_plugin.files import digest_of, read_json, write_json

_FILE = "clips.json"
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
    validation_sets : list of str
        A fingerprint of each validation set, in the order of their first use.
    is_whole : bool
        Whether all is known of what a model to start from has heard.
    """

    trained: set[str] = field(default_factory=set)
    validated: set[str] = field(default_factory=set)
    tested: set[str] = field(default_factory=set)
    validation_sets: list[str] = field(default_factory=list)
    is_whole: bool = True

    @classmethod
    def of_run(cls, folder: Path) -> "ClipHistory":
        """Reads a run's history. Without one, its manifests stand in."""
        history = cls()
        if (folder / _FILE).exists():
            stored = read_json(folder / _FILE)
            for use in "trained", "validated", "tested":
                stored[use] = set(stored[use])
            return cls(**stored)
        if (folder / "manifests/corpus.json").exists():
            history.add(Corpus.load(folder / "manifests"))
        return history

    def save(self, folder: Path) -> None:
        """Writes the history into a run's folder."""
        content = {
            name: sorted(keys) if isinstance(keys, set) else keys
            for name, keys in vars(self).items()
        }
        write_json(folder / _FILE, content)

    def for_model(self) -> dict[str, Any]:
        """What a model folder remembers, for ``inherit`` to read."""
        return {
            "trained": sorted(set(map(_hashed, self.trained))),
            "validated": sorted(
                set(map(_hashed, self.validated - self.trained))
            ),
            "is_whole": self.is_whole,
        }

    def inherit(self, model: Path) -> None:
        """Adds what a model to start from was trained and chosen on."""
        run = model.resolve().parent
        if (model / HEARD_FILE).exists():
            heard = read_json(model / HEARD_FILE)
        elif model.resolve().name == "model" and (run / _FILE).exists():
            heard = ClipHistory.of_run(run).for_model()
            # Such a run knew nothing of a model that it had started from.
            settings = run / SETTINGS_FILE
            record = read_json(settings) if settings.exists() else {}
            heard["is_whole"] = not record.get(INIT_SETTING)
        else:
            heard = ClipHistory(is_whole=False).for_model()
        self.trained.update(heard["trained"])
        self.validated.update(heard["validated"])
        self.is_whole &= heard["is_whole"]

    def add(self, corpus: Corpus) -> None:
        """Records a corpus that the run is about to be trained with."""
        self.validated |= _keys(corpus.validation)
        self.tested |= _keys(corpus.splits["test"])
        for split in TRAINING_SPLITS:
            self.trained |= _keys(corpus.splits[split])
        if self.validation_number(corpus) == len(self.validation_sets):
            self.validation_sets.append(_fingerprint(corpus.validation))

    def has_met(self, recording: Recording) -> bool:
        """Whether the clip was trained, validated or tested on."""
        uses = self.trained, self.validated, self.tested
        return any(_aliases(recording) & keys for keys in uses)

    def has_trained_on(self, recording: Recording) -> bool:
        """Whether the clip, or a copy of it, was trained on."""
        return bool(_aliases(recording) & self.trained)

    def has_held_out(self, recording: Recording) -> bool:
        """Whether the clip has been a validation clip."""
        path, keys = _key(recording.wav, recording), _aliases(recording)
        if path in self.validated:
            return True
        return bool(keys & self.validated) and not keys & self.trained

    def cuts(self, recordings: Iterable[Recording]) -> dict[str, list[float]]:
        """The times at which some of these were cut for validation, by file."""
        starts = defaultdict(set)
        for key in self.trained | self.validated:
            if stretch := _STRETCH.fullmatch(key):
                starts[stretch[1]].add(float(stretch[2]))
        cuts = {}
        for recording in recordings:
            times = {t for key in _aliases(recording) for t in starts[key]}
            if inside := sorted(t for t in times if t < recording.duration):
                cuts[recording.wav] = inside
        return cuts

    def validation_number(self, corpus: Corpus) -> int:
        """Which of the run's validation sets this is; a new one comes next."""
        # Manifests without digests give fingerprints of the labels alone.
        labels_only = [r._replace(digest="") for r in corpus.validation]
        ours = _fingerprint(corpus.validation), _fingerprint(labels_only)
        known = (n for n, f in enumerate(self.validation_sets) if f in ours)
        return next(known, len(self.validation_sets))


def _key(identity: str, recording: Recording) -> str:
    return f"{identity} from {recording.start}" if recording.start else identity


def _keys(recordings: Iterable[Recording]) -> set[str]:
    return {
        _key(identity, recording)
        for recording in recordings
        for identity in (_path_or_digest(recording.wav), recording.digest)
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


def _path_or_digest(wav: str) -> str:
    """A cached copy is named by the digest of its source."""
    return Path(wav).name.partition("-")[0] if wav.endswith(".cached") else wav


def _fingerprint(recordings: Iterable[Recording]) -> str:
    # Fields that are not in use are left out, so that new ones change nothing.
    contents = sorted(
        ascii(
            [
                item
                for item in r._replace(id="", wav="")._asdict().items()
                if item[1]
            ]
        )
        for r in recordings
    )
    return hashlib.sha1("".join(contents).encode()).hexdigest()
