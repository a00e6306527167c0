"""From a model and recordings to the entries of a page."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import attrgetter
from pathlib import Path

import numpy as np
from tqdm import tqdm

from cmt_plugin.audio.reading import AudioError, AudioReader
from cmt_plugin.events import Event
from cmt_plugin.field.archive.listing import ListedFile
from cmt_plugin.field.labels.intervals import Cover
from cmt_plugin.field.labels.options import LabelOptions
from cmt_plugin.field.labels.reading import LabelReader
from cmt_plugin.field.labels.repair import fit_labels, present_classes
from cmt_plugin.field.review.entries import Entry
from cmt_plugin.field.review.existing_labels import read_known
from cmt_plugin.field.review.fingerprints import FINGERPRINT_SHAPE, fingerprint
from cmt_plugin.field.review.mistakes import MistakeFinder
from cmt_plugin.field.review.score_pieces import Piece, View, pieces
from cmt_plugin.field.review.selection import Shortlist
from cmt_plugin.field.review.uncertain_events import doubtful_entries
from cmt_plugin.inference.detector import Detector
from cmt_plugin.messages import Failures
from cmt_plugin.scores import THRESHOLD

_LONGEST_STRETCH = 30.0
Finder = Callable[[Piece, Callable[[Event], bool]], Iterable[Entry]]


class Search:
    """Scores recordings once, and keeps the entries most worth hearing.

    Arguments
    ---------
    detector : Detector
        The model.
    sounds : sequence of ListedFile
        The recordings.
    reference : sequence of pathlib.Path
        Their true labels. Without any, doubts are sought instead of mistakes.
    skip : sequence of pathlib.Path
        Labels or marks. What they already settle is not asked again.
    options : LabelOptions, optional
        How to read those. Only the classes that it chooses get entries.
    threshold : float
        The score above which a class is active.
    channel : int, optional
        The channel to read, counted from 1. By default, all are averaged.
    failures : Failures, optional
        Is told of each recording that cannot be read.

    Attributes
    ----------
    classes : list of str
        Those of the model and of the reference.
    n_recordings, seconds : int, float
        How much has been scored.
    """

    def __init__(
        self,
        detector: Detector,
        sounds: Sequence[ListedFile],
        reference: Sequence[Path] = (),
        skip: Sequence[Path] = (),
        options: LabelOptions | None = None,
        threshold: float = THRESHOLD,
        channel: int | None = None,
        failures: Failures | None = None,
    ) -> None:
        self.detector, self.sounds, self.channel = detector, sounds, channel
        window = detector.grid.window_seconds
        seconds = min(window, _LONGEST_STRETCH)
        self.view = View(detector.classes, threshold, seconds)
        reader = LabelReader(options)
        self.settled = read_known(skip, reader, sounds, as_reference=False)
        self.reference = read_known(
            reference, reader, sounds, as_reference=True
        )
        reader.found_classes.update(detector.classes)
        reader.check_flags()
        if reference:
            reader.check_spelling()
        labelled = present_classes(self.reference.values())
        self.classes = sorted(labelled.union(detector.classes))
        self.wanted = set(reader.options.classes or self.classes)
        self.n_recordings, self.seconds = 0, 0.0
        self.failures = failures or Failures()

    def entries(self, n_entries: int) -> list[Entry]:
        """Gives up to so many entries, the most useful first."""
        if self.reference:
            shortlist = Shortlist(
                n_entries,
                [attrgetter("kind", "event.label"), attrgetter("kind")],
            )
            shortlist.add(self._candidates())
            return shortlist.choose(attrgetter("sound", "kind", "event.label"))
        recording = attrgetter("sound")
        shortlist = Shortlist(n_entries, [recording, attrgetter("event.label")])
        shortlist.add(self._candidates())
        shortlist.thin()
        shape = len(shortlist.entries), *FINGERPRINT_SHAPE
        fingerprints = np.zeros(shape, np.float32)
        for index, samples in self.stretches(shortlist.entries, "Comparing"):
            fingerprints[index] = fingerprint(shortlist.entries[index], samples)
        return shortlist.choose(recording, fingerprints)

    def stretches(
        self, entries: Sequence[Entry], title: str
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Gives each entry's position, and its audio as the model heard it."""
        rate = self.detector.sample_rate
        by_sound = defaultdict(list)
        for index, entry in enumerate(entries):
            by_sound[entry.sound].append((entry.start, entry.end, index))
        for sound, spans in tqdm(by_sound.items(), title, delay=2):
            try:
                with AudioReader(sound.path, rate, self.channel) as reader:
                    for start, end, index in sorted(spans):
                        first = round(start * rate)
                        length = max(round(end * rate) - first, 1)
                        audio = reader.read(first, first + length)
                        yield index, np.pad(audio, (0, length - len(audio)))
            except AudioError as error:
                self._fail(sound, error)

    def _candidates(self) -> Iterator[Entry]:
        sounds = [sound for sound in self.sounds if self._is_needed(sound)]
        scan = self.detector.scan(
            (s.path for s in sounds), self.channel, classes=self.wanted
        )
        for scanned, sound in zip(scan, tqdm(sounds, "Listening", unit="file")):
            find, is_wanted = self._finder(sound), self._filter(sound)
            seconds = 0.0
            try:
                for piece in pieces(sound, self.view, scanned):
                    yield from find(piece, is_wanted)
                    _, seconds = piece.span
            except AudioError as error:
                self._fail(sound, error)
                continue
            self.n_recordings += 1
            self.seconds += seconds
            sound.warn(scanned.warnings)

    def _is_needed(self, sound: ListedFile) -> bool:
        if self.reference and sound.name not in self.reference:
            return False
        settled = self.settled.get(sound.name)
        return settled is None or settled.covered is not None

    def _finder(self, sound: ListedFile) -> Finder:
        if not self.reference:
            return doubtful_entries
        fitted = fit_labels(self.reference[sound.name], math.inf, self.classes)
        return MistakeFinder(fitted.events, fitted.unknown or [])

    def _filter(self, sound: ListedFile) -> Callable[[Event], bool]:
        """Passes events of the wanted classes, of which no label speaks."""
        unsettled, checked = self.wanted, Cover([])
        if (clip := self.settled.get(sound.name)) is not None:
            unsettled = unsettled.difference(clip.covered or ())
            checked = Cover(clip.checked)
        return lambda e: e.label in unsettled and checked.outside(e) == [e]

    def _fail(self, sound: ListedFile, error: AudioError) -> None:
        if sound.name not in self.failures.names:
            self.failures.add(sound.name, error)
