"""A corpus, and the JSON manifests that hold it."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from cmt_plugin.data.excerpts import Excerpts
from cmt_plugin.errors import InputError, first_few
from cmt_plugin.events import Event
from cmt_plugin.files import write_json, write_tsv

TRAINING_SPLITS = ("strong", "weak", "unlabeled")
VALIDATION_SPLITS = ("valid", "valid_weak")
SPLITS = (*TRAINING_SPLITS, *VALIDATION_SPLITS, "test")
_TIMED = ("events", "soft", "unknown", "marked")
_DATA_ROOT = "{data_root}"


class Recording(NamedTuple):
    """An audio file, or a stretch of one, with its labels.

    Arguments
    ---------
    id : str
        Its name in its split.
    wav : str
        The file to read, in which libsndfile can seek.
    duration : float
        Its length in seconds; infinite for all of a file not yet measured.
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
    original : str, optional
        The file of which ``wav`` is a decoded copy.
    excerpts : list of list, optional
        If that copy holds only parts, the seconds at which each begins and ends
        in the original, and begins in the copy.
    """

    id: str
    wav: str
    duration: float = math.inf
    events: list[Event] | None = None
    labels: list[str] | None = None
    digest: str = ""
    start: float = 0.0
    soft: list[Event] | None = None
    unknown: list[Event] | None = None
    marked: list[Event] | None = None
    original: str | None = None
    excerpts: Excerpts | None = None

    @property
    def span(self) -> tuple[float, float]:
        """The seconds into its file at which it begins and ends."""
        return self.start, self.start + self.duration

    def overlaps(self, spans: Iterable[tuple[float, float]]) -> bool:
        """Whether it shares any time with some spans of its file."""
        start, end = self.span
        return any(round(min(end, b) - max(start, a), 6) > 0 for a, b in spans)


class Repair(NamedTuple):
    """Something that preparation changed or left out, in a clip or a place."""

    split: str
    what: str
    file: str
    things: str = "clips"


@dataclass
class Corpus:
    """Recordings by split, with what results must say about them.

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
    repairs : list of Repair
        Everything that was changed or left out.
    """

    classes: list[str] = field(default_factory=list)
    splits: dict[str, list[Recording]] = field(
        default_factory=lambda: {split: [] for split in SPLITS}
    )
    listed: dict[str, int] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    lowest_hertz: dict[str, float] = field(default_factory=dict)
    repairs: list[Repair] = field(default_factory=list)

    @property
    def validation(self) -> list[Recording]:
        """The recordings on which the model is chosen."""
        return [r for split in VALIDATION_SPLITS for r in self.splits[split]]

    @property
    def scored_split(self) -> str:
        """The split that results are given for: the test set, if any."""
        return next(s for s in ("test", *VALIDATION_SPLITS) if self.splits[s])

    def leave_out(self, split: str, some: list[Recording], why: str) -> None:
        """Removes recordings from a split, and notes that as a repair."""
        gone = set(map(id, some))
        kept = [r for r in self.splits[split] if id(r) not in gone]
        self.splits[split] = kept
        self.repairs += (Repair(split, f"left out: {why}", r.id) for r in some)

    def save(self, folder: Path, splits: Sequence[str] = SPLITS) -> None:
        """Writes these splits' manifests, corpus.json and repairs.tsv."""
        rows = (repair[:3] for repair in self.repairs)
        write_tsv(folder / "repairs.tsv", [Repair._fields[:3], *rows])
        for split in splits:
            entries = {r.id: _entry(r) for r in self.splits[split]}
            if len(entries) < len(self.splits[split]):
                uses = Counter(r.id for r in self.splits[split])
                clashes = [r.wav for r in self.splits[split] if uses[r.id] > 1]
                raise InputError(
                    f"The {split} clips are named without their suffix, so "
                    f"rename one of: {first_few(clashes)}"
                )
            write_json(folder / f"{split}.json", entries)
        about = {k: v for k, v in vars(self).items() if k != "splits"}
        write_json(folder / "corpus.json", about)

    @classmethod
    def load(cls, folder: Path, data_root: Path | None = None) -> "Corpus":
        """Reads a folder of manifests, and refuses what they cannot mean.

        Arguments
        ---------
        folder : pathlib.Path
            It holds a file for some of ``SPLITS``, and perhaps corpus.json.
        data_root : pathlib.Path, optional
            What paths are relative to; by default, that folder.

        Returns
        -------
        corpus : Corpus
        """
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder of manifests.")
        files = {path.stem: path for path in folder.glob("[!.]*.json")}
        about = _read(files.pop("corpus")) if "corpus" in files else {}
        strange = [files[name].name for name in sorted(files.keys() - SPLITS)]
        if strange or not files:
            raise InputError(
                f"{folder}: expected manifests named after {', '.join(SPLITS)}"
                ", such as strong.json, but found "
                f"{first_few(strange) or 'none'}."
            )
        try:
            corpus = cls(**about)
        except TypeError as error:
            raise InputError(f"{folder / 'corpus.json'}: {error}") from error
        corpus.repairs = [Repair(*repair) for repair in corpus.repairs]
        corpus.listed = Counter(corpus.listed)
        sought: dict[tuple[str, str], set] = {}
        for split, path in files.items():
            entries = _read(path)
            corpus.splits[split] = _recordings(
                path, entries, data_root or folder
            )
            corpus.listed |= Counter({split: len(entries)})
            sought |= {
                (split, name): set(entry["classes"])
                for name, entry in entries.items()
                if "classes" in entry and split != "unlabeled"
            }
        if sought:
            _add_unsought(corpus, sought)
        return corpus


def _entry(recording: Recording) -> dict[str, Any]:
    fields = recording._asdict().items()
    entry = {k: v for k, v in fields if v not in (None, "", math.inf)}
    for name in entry.keys() & {"events", "unknown", "marked"}:
        entry[name] = [event[:3] for event in entry[name]]
    del entry["id"]
    return entry


def _read(path: Path) -> dict[str, Any]:
    """SpeechBrain's loader would treat braces in users' text as fields."""

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        """JSON would keep only the last entry of a name."""
        if len(content := dict(pairs)) < len(pairs):
            [(name, _)] = Counter(key for key, _ in pairs).most_common(1)
            raise ValueError(f"{name} is given twice")
        return content

    try:
        content = json.loads(
            path.read_bytes(), object_pairs_hook=without_repeats
        )
    except ValueError as error:
        raise InputError(f"{path}: not valid JSON: {error}.") from error
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected entries by name, in braces.")
    return content


def _recordings(path: Path, entries: dict, data_root: Path) -> list[Recording]:
    split, recordings = path.stem, []
    needed = {"strong": "events", "valid": "events"}.get(split, "labels")
    if split == "test" and any(
        isinstance(e, dict) and "events" in e for e in entries.values()
    ):
        needed = "events"
    for name, entry in entries.items():
        try:
            recording = _recording(name, entry, data_root)
            if split == "unlabeled":
                recording = recording._replace(events=None, labels=None)
            elif needed not in entry:
                raise ValueError(f"it has no {needed}. For none, write []")
            elif needed == "labels":
                recording = recording._replace(events=None)
        except (TypeError, ValueError) as error:
            raise InputError(f"{path}: the entry {name}: {error}.") from error
        recordings.append(recording)
    return recordings


def _add_unsought(corpus: Corpus, sought: dict[tuple[str, str], set]) -> None:
    """Where an entry names its classes, every other one is unknown in it."""
    every = {c for rs in corpus.splits.values() for r in rs for c in _named(r)}
    for split, recordings in corpus.splits.items():
        for number, r in enumerate(recordings):
            if (classes := sought.get((split, r.id))) is not None:
                others = sorted(every - classes) if classes else [""]
                unknown = [Event(0, r.duration, name) for name in others]
                recordings[number] = r._replace(
                    unknown=[*(r.unknown or ()), *unknown] or None
                )


def _named(recording: Recording) -> set[str]:
    timed = *(recording.events or ()), *(recording.soft or ())
    return {*(recording.labels or ()), *(event.label for event in timed)}


def _recording(name: str, entry: Any, data_root: Path) -> Recording:
    if not isinstance(entry, dict) or not isinstance(entry.get("wav"), str):
        raise ValueError('it needs a path, as in {"wav": "a.wav"}')
    known = *Recording._fields[1:], "classes"
    if strange := sorted(entry.keys() - known):
        raise ValueError(f"{strange[0]} is not one of: {', '.join(known)}")
    # A test clip's name becomes the path of its scores.
    if {"", ".."} & set(name.replace("\\", "/").split("/")):
        raise ValueError("a name must be like a path within a folder")
    timed = {
        key: [_event(key, row) for row in entry[key]]
        for key in entry.keys() & _TIMED
    }
    if not all(_is_time(entry.get(key, 0)) for key in ("start", "duration")):
        raise ValueError("start and duration take seconds, from 0 up")
    for key in "labels", "classes":
        names = entry.get(key, [])
        if not isinstance(names, list) or not all(map(_is_name, names)):
            raise ValueError(f'{key} takes a list of names, such as ["dog"]')
    if not all(
        len(row) == 3 and all(map(_is_time, row))
        for row in entry.get("excerpts", [])
    ):
        raise ValueError("excerpts takes rows of three times in seconds")
    wav = data_root / entry["wav"].removeprefix(f"{_DATA_ROOT}/")
    fields: dict[str, Any] = entry | timed | {"wav": str(wav.absolute())}
    classes = fields.pop("classes", None)
    recording = Recording(name, **fields)
    if classes is not None and (others := _named(recording) - {*classes}):
        raise ValueError(f"it has {min(others)}, which is not in its classes")
    return recording


def _event(key: str, row: Any) -> Event:
    width = 3 + (key == "soft")
    if isinstance(row, list) and len(row) == width:
        onset, offset, label, target = event = Event(*row)
        is_named = _is_name(label) or label == "" and key in _TIMED[2:]
        numbers = onset, offset, target
        if is_named and all(map(_is_time, numbers)):
            if onset <= offset and target <= 1:
                return event
    example = json.dumps([1.5, 2.0, "dog", 0.8][:width])
    raise ValueError(
        f"{key} takes rows such as {example}, which begin with an onset and an "
        f"offset in seconds, and has {json.dumps(row, ensure_ascii=False)}"
    )


def _is_time(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < math.inf


def _is_name(value: Any) -> bool:
    return isinstance(value, str) and value != ""
