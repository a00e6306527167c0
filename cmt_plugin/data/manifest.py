"""A prepared corpus, and the JSON manifests that hold it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from cmt_plugin.events import Event
from cmt_plugin.files import read_json, write_json, write_tsv

TRAINING_SPLITS = ("strong", "weak", "unlabeled")
VALIDATION_SPLITS = ("valid", "valid_weak")
SPLITS = (*TRAINING_SPLITS, *VALIDATION_SPLITS, "test")
# A run's record of its settings, and the keys that several modules read.
SETTINGS_FILE = "settings.json"
CLASSES_SETTING, INIT_SETTING = "the classes", "starting from a model"
# This one holds a hash of the training splits.
DIGEST_SETTING = "the training data"
# Entries under these are absent by default, so each marks its own record.
CODE_SETTING, OPTIONS_SETTING = "own code", "run options"


class Recording(NamedTuple):
    """An audio file, or a stretch of one, with its labels.

    Arguments
    ---------
    id : str
        Its name in its split.
    wav : str
        The file to read.
    duration : float
        Its length in seconds.
    events : list of Event, optional
        Its strong labels; None if it has none.
    labels : list of str, optional
        The classes that it holds; None if it is unlabelled.
    digest : str
        A hash of the file's samples.
    start : float
        Seconds into the file at which it begins. Other times count from there.
    soft : list of Event, optional
        Stretches whose ``confidence`` is their class's target in training.
    unknown : list of Event, optional
        Stretches in which a class, or with the label "" every class, is
        neither present nor absent.
    marked : list of Event, optional
        If marks are its only labels, the stretches that they are about. It is
        trained on only around them, and is never held out.
    """

    id: str
    wav: str
    duration: float
    events: list[Event] | None = None
    labels: list[str] | None = None
    digest: str = ""
    start: float = 0.0
    soft: list[Event] | None = None
    unknown: list[Event] | None = None
    marked: list[Event] | None = None


@dataclass
class Corpus:
    """Checked recordings by split, with what results must say about them.

    Arguments
    ---------
    classes : list of str
        Sorted names from the training labels.
    splits : dict
        The recordings of each of ``SPLITS``; some may have none.
    listed : dict
        How many clips each split would hold if none had been left out.
    notes : list of str
        What a reader of the results should know.
    warnings : list of str
        What preparation found suspect and could not repair.
    lowest_hertz : dict
        For some classes, the frequency that most of their sound lies above.
    """

    classes: list[str]
    splits: dict[str, list[Recording]]
    listed: dict[str, int]
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    lowest_hertz: dict[str, float] = field(default_factory=dict)

    @property
    def validation(self) -> list[Recording]:
        """The recordings on which the model is chosen."""
        return [r for split in VALIDATION_SPLITS for r in self.splits[split]]

    @property
    def scored_split(self) -> str:
        """The split that results are given for: the test set, if any."""
        return next(s for s in ("test", *VALIDATION_SPLITS) if self.splits[s])

    def save(
        self,
        folder: Path,
        repairs: Sequence[Sequence[str]] = (),
        splits: Sequence[str] = SPLITS,
    ) -> None:
        """Writes these splits' manifests, corpus.json and repairs.tsv."""
        write_tsv(folder / "repairs.tsv", [("split", "what", "file"), *repairs])
        for split in splits:
            entries = {r.id: _entry(r) for r in self.splits[split]}
            write_json(folder / f"{split}.json", entries)
        about = {k: v for k, v in vars(self).items() if k != "splits"}
        write_json(folder / "corpus.json", about)

    @classmethod
    def load(cls, folder: Path) -> "Corpus":
        """Reads what ``save`` wrote."""
        # SpeechBrain's loader would treat braces in users' text as fields.
        splits = {
            split: [
                _recording(*item)
                for item in read_json(folder / f"{split}.json").items()
            ]
            for split in SPLITS
        }
        return cls(splits=splits, **read_json(folder / "corpus.json"))


def _entry(recording: Recording) -> dict[str, Any]:
    entry = {k: v for k, v in recording._asdict().items() if v is not None}
    for name in entry.keys() & {"events", "unknown", "marked"}:
        entry[name] = [event[:3] for event in entry[name]]
    del entry["id"]
    return entry


def _recording(name: str, entry: dict[str, Any]) -> Recording:
    for key in entry.keys() & {"events", "soft", "unknown", "marked"}:
        entry[key] = [Event(*event) for event in entry[key]]
    return Recording(name, **entry)
