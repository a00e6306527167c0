"""What can be measured of a corpus's training audio and labels."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from statistics import median_low

import numpy as np

from cmt_plugin.audio.reading import AudioFile
from cmt_plugin.data.balance import evenly_spread
from cmt_plugin.data.manifest import TRAINING_SPLITS, Corpus, Recording
from cmt_plugin.events import Event, merge_overlaps
from cmt_plugin.field.auto.spectra import (
    Excerpt,
    added_power,
    contrast,
    find_bursts,
    hertz_below,
    measure_event,
)

_MOST_EXCERPTS, _EXCERPTS_PER_CLASS = 400, 40
_MOST_FILES_OPENED = 40
# Reaching a later sample of a compressed file means decoding all before it.
_EARLY_SECONDS = 120.0
_SHORT_QUANTILE = 0.1
# An event under this share of its class's median is a fragment of one.
_FRAGMENT_SHARE = 0.25
# The few events of a rarer class must not set the pace for all.
_FEWEST_EVENTS = 5
_ROUNDING = 1e-6


class Survey:
    """Measures the training splits when a figure is asked for.

    It opens no other audio, and knows nothing of the test set.

    Arguments
    ---------
    corpus : Corpus
        Its recordings must still be the original files.
    channel : int, optional
        The channel to read, counted from 1. By default, all are averaged.
    """

    def __init__(self, corpus: Corpus, channel: int | None = None) -> None:
        self.splits = {name: corpus.splits[name] for name in TRAINING_SPLITS}
        labelled = self.splits["strong"] + self.splits["weak"]
        # Marks are a few chosen boxes in long recordings that are else unknown.
        self.labelled = [r for r in labelled if not r.marked] or labelled
        self.validation = corpus.validation
        self.classes, self.channel = corpus.classes, channel
        self.has_times = any(r.events for r in self.splits["strong"])

    @cached_property
    def events(self) -> dict[str, list[tuple[Recording, Event]]]:
        """Each class's events, or else its marks, or its weak clips' bursts."""
        found: dict[str, list] = defaultdict(list)
        marks: dict[str, list] = defaultdict(list)
        for recording in self.splits["strong"]:
            for event in recording.events or ():
                place = marks if recording.marked else found
                place[event.label].append((recording, event))
        tagged = [r for r in self.splits["weak"] if r.labels]
        for label in () if self.has_times else evenly_spread(self.classes, 20):
            holding = [r for r in tagged if label in (r.labels or ())]
            for recording in evenly_spread(holding, 4):
                bursts = find_bursts(recording, self.channel)
                # The longest, since noise makes many that are brief.
                longest = max(bursts, key=lambda e: e.duration)
                found[label].append((recording, longest))
        return dict(marks | found)

    @cached_property
    def lengths(self) -> dict[str, np.ndarray]:
        """The seconds that each class's events last."""
        return {
            label: np.array([e.duration for _, e in some])
            for label, some in self.events.items()
        }

    @cached_property
    def short_events(self) -> list[float]:
        """For each class, the length that nine tenths of its events exceed."""
        common = [x for x in self.lengths.values() if len(x) >= _FEWEST_EVENTS]
        pools = common or [np.concatenate([[], *self.lengths.values()])]
        shorts = [
            max(np.quantile(x, _SHORT_QUANTILE), _FRAGMENT_SHARE * np.median(x))
            for x in pools
            if len(x)
        ]
        return list(map(float, shorts)) or [self.typical_recording]

    @cached_property
    def typical_event(self) -> float:
        """The median length of the middle class's events."""
        medians = [np.median(x) for x in self.lengths.values()]
        return float(median_low(medians or [self.typical_recording]))

    @cached_property
    def long_event(self) -> float:
        """The median length of the longest class's events."""
        medians = map(np.median, self.lengths.values())
        return float(max(medians, default=self.typical_recording))

    def short_gap(self, share: float = _SHORT_QUANTILE) -> float:
        """The pause within which a share of events have their class's next."""
        gaps = [
            later.onset - first.offset if ours is theirs else np.inf
            for some in self.events.values()
            for (ours, first), (theirs, later) in pairwise(some)
        ]
        if not (gaps and self.has_times):
            return np.inf
        return max(float(np.quantile(gaps, share, method="lower")), 0)

    @cached_property
    def typical_recording(self) -> float:
        """The seconds that nine in ten labelled recordings stay within."""
        return float(np.quantile([r.duration for r in self.labelled], 0.9))

    @cached_property
    def can_validate_on_whole_recordings(self) -> bool:
        """Whether some are given, or one has only classes that others have."""
        whole = [r for r in self.labelled if not r.marked]
        uses = Counter(c for r in whole for c in r.labels or ())
        return bool(self.validation) or any(
            r.labels and all(uses[c] > 1 for c in r.labels) for r in whole
        )

    @cached_property
    def sample_rate(self) -> int:
        """The highest of the labelled files' own rates."""
        rates = []
        for recording in evenly_spread(self.labelled, _MOST_FILES_OPENED):
            with AudioFile(Path(recording.wav), self.channel) as file:
                rates.append(file.samplerate)
        return max(rates)

    @cached_property
    def excerpts(self) -> dict[str, list[Excerpt]]:
        """The spectra of some of each class's events."""
        each = _MOST_EXCERPTS // max(len(self.events), 1)
        each = int(np.clip(each, 2, _EXCERPTS_PER_CLASS))
        measured = {}
        for label in evenly_spread(sorted(self.events), _MOST_EXCERPTS // 2):
            pairs = self.events[label]
            early = [p for p in pairs if p[1].onset < _EARLY_SECONDS]
            measured[label] = [
                measure_event(*pair, self.channel)
                for pair in evenly_spread(
                    early if len(early) >= each else pairs, each
                )
            ]
        return measured

    @cached_property
    def spectra(self) -> dict[str, np.ndarray]:
        """Where each class's own power lies."""
        return {c: added_power(some) for c, some in self.excerpts.items()}

    @cached_property
    def lowest_hertz(self) -> dict[str, float]:
        """The frequency above which four fifths of a class's sound lie."""
        found = {c: hertz_below(e, 0.2) for c, e in self.spectra.items()}
        return {c: round(hertz, 1) for c, hertz in found.items() if hertz}

    def band(self, share: float) -> tuple[float, float]:
        """The hertz that hold this share of every class's contrast."""
        tail, top = (1 - share) / 2, self.sample_rate / 2
        clear = list(filter(np.any, map(contrast, self.excerpts.values())))
        lows = [hertz_below(e, tail) or 0 for e in clear]
        highs = [hertz_below(e, 1 - tail) or top for e in clear]
        return min(lows, default=0), min(max(highs, default=top), top)

    def decibels_over_background(self) -> float:
        """How far the median event stands above all the sound around it."""
        ratios = [
            each.own.sum() / each.background.sum() - 1
            for some in self.excerpts.values()
            for each in some
            if each.background.any()
        ]
        ratio = np.median(ratios) if ratios else np.inf
        return float(10 * np.log10(max(ratio, 1e-3)))

    def event_share(self) -> float:
        """The share of the strongly labelled audio that events fill."""
        strong = [r for r in self.labelled if r.events is not None]
        filled = sum(_seconds_covered(r.events or ()) for r in strong)
        return filled / (sum(r.duration for r in strong) or 1)

    def count_chance_overlaps(self) -> float:
        """How many events would meet another class's, if placed at random.

        It is 0 if any do meet.
        """
        expected = 0.0
        for recording in self.labelled:
            events = recording.events or ()
            by_class: dict[str, float] = defaultdict(float)
            for event in events:
                by_class[event.label] += event.duration
            filled = sum(by_class.values())
            if filled - _seconds_covered(events) > _ROUNDING * len(events):
                return 0.0
            others = (filled - by_class[event.label] for event in events)
            expected += sum(others) / recording.duration
        return expected

    def seconds(self, split: str) -> float:
        """How much audio a split has; of a recording with marks, just those."""
        return sum(
            _seconds_covered(r.marked) if r.marked else r.duration
            for r in self.splits[split]
        )


def _seconds_covered(events: Iterable[Event]) -> float:
    stretches = merge_overlaps(Event(*event[:2], "") for event in events)
    return sum(stretch.duration for stretch in stretches)
