"""Keeping training, validation and test recordings apart."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from cmt_plugin.data.cutting import choose_cuts, cut
from cmt_plugin.data.history import ClipHistory
from cmt_plugin.data.manifest import (
    TRAINING_SPLITS,
    VALIDATION_SPLITS,
    Corpus,
    Recording,
)
from cmt_plugin.errors import InputError, first_few
from cmt_plugin.field.corpus.listings import Repair

# Beside a strong validation set, clip F1 on fewer clips only adds noise.
_MIN_WEAK_PER_CLASS = 5


class Overlaps:
    """Tells whether a recording shares any audio with some others.

    Arguments
    ---------
    recordings : iterable of Recording
        The others. Files are known by their samples, so copies count too.
    """

    def __init__(self, recordings: Iterable[Recording]) -> None:
        self.spans = defaultdict(set)
        for r in recordings:
            self.spans[r.digest].add((r.start, r.start + r.duration))

    def __contains__(self, r: Recording) -> bool:
        return any(
            round(min(end, r.start + r.duration) - max(start, r.start), 6) > 0
            for start, end in self.spans.get(r.digest, ())
        )


def remove_leaks(corpus: Corpus, repairs: list[Repair]) -> None:
    """Leaves out training clips whose audio is validated or tested on."""
    kept_apart = Overlaps(corpus.validation + corpus.splits["test"])
    for split in TRAINING_SPLITS:
        recordings = corpus.splits[split]
        repairs += (leak(split, r) for r in recordings if r in kept_apart)
        corpus.splits[split] = [r for r in recordings if r not in kept_apart]


def remove_trained(
    corpus: Corpus, history: ClipHistory, repairs: list[Repair]
) -> list[str]:
    """Leaves out validation and test clips that the run has trained on.

    So are test clips on which the model is chosen, or an earlier one was.

    Arguments
    ---------
    corpus : Corpus
        Its splits are changed in place.
    history : ClipHistory
        What the run, and any model that it started from, has heard.
    repairs : list of Repair
        One is added for each clip that is left out.

    Returns
    -------
    notes : list of str
        They name those clips.
    """
    notes = []
    for split in *VALIDATION_SPLITS, "test":
        recordings = corpus.splits[split]
        seen = [r.id for r in recordings if history.has_trained_on(r)]
        if not seen:
            continue
        if len(seen) == len(recordings):
            raise InputError(
                "This run, or the model that it started from, has trained on "
                f"every {split} clip, so none can be scored as unseen: "
                f"{first_few(seen)}. Give other recordings."
            )
        corpus.splits[split] = [
            r for r in recordings if not history.has_trained_on(r)
        ]
        why = "left out: this run has trained on it"
        repairs += (Repair(split, why, name) for name in seen)
        notes.append(
            f"Left out {len(seen)} {split} clips that this run has trained "
            f"on: {first_few(seen)}."
        )
    chosen_on, unseen, seen = Overlaps(corpus.validation), [], []
    for r in corpus.splits["test"]:
        if r in chosen_on or history.has_held_out(r):
            seen.append(r.id)
        else:
            unseen.append(r)
    corpus.splits["test"] = unseen
    repairs += (Repair("test", "left out: a validation clip", n) for n in seen)
    if seen:
        notes.append(
            f"Left out {len(seen)} test clips that are validation clips too: "
            f"{first_few(seen)}."
        )
    return notes


def leak(split: str, recording: Recording) -> Repair:
    """The note for a clip that was in training by mistake."""
    return Repair(split, "left out: a validation or test clip", recording.id)


def hold_out_validation(
    corpus: Corpus,
    share: float,
    seed: int,
    history: ClipHistory | None = None,
    window_seconds: float = 10.0,
) -> None:
    """Moves a seeded share of recordings to the empty validation splits.

    If no whole recording can be spared, long strong ones are cut in time.

    Arguments
    ---------
    corpus : Corpus
        Changed in place.
    share : float
        The share of the strong, and of the weak, recordings to move.
    seed : int
        Decides which.
    history : ClipHistory, optional
        A continued run holds out the audio that it held out before.
    window_seconds : float
        A recording is cut only between whole windows of this length.
    """
    history = history or ClipHistory()
    if not 0 <= share < 1:
        raise InputError(f"valid_share must be from 0 to below 1, not {share}.")
    if not corpus.splits["valid"]:
        _hold_out_stretches(corpus, history.cuts(corpus.splits["strong"]))
    for source, to in ("strong", "valid"), ("weak", "valid_weak"):
        spare = _spare(corpus, source)
        held = {r.digest for r in spare if history.has_held_out(r)}
        if held and not corpus.splits[to]:
            _move(corpus, source, to, held)
    if history.trained and corpus.validation:
        return

    if not corpus.validation:
        held = _draw(_spare(corpus, "strong"), share, seed, history)
        _move(corpus, "strong", "valid", held)
    n_weak = share * len(corpus.splits["weak"])
    enough = n_weak >= _MIN_WEAK_PER_CLASS * len(corpus.classes)
    if not corpus.splits["valid_weak"] and (enough or not corpus.validation):
        held = _draw(_spare(corpus, "weak"), share, seed, history)
        _move(corpus, "weak", "valid_weak", held)
    if not corpus.validation:
        cuts = {
            r.wav: choose_cuts(r, share, window_seconds)
            for r in corpus.splits["strong"]
            if not (r.marked or history.has_trained_on(r))
        }
        _hold_out_stretches(corpus, cuts)
    if not corpus.validation:
        raise InputError(
            "No labelled recording can be spared for validation, and none has "
            "two windows or more with events of the same classes. Give "
            "--valid_tsv, or label more audio."
            + " The model has trained on the present ones."
            * bool(history.trained)
            + "".join(f"\n{warning}" for warning in corpus.warnings)
        )


def _spare(corpus: Corpus, split: str) -> list[Recording]:
    """One of each set of copies in a split, unless it is held out already."""
    taken = {r.digest for r in corpus.validation}
    firsts: dict[str, Recording] = {}
    for recording in corpus.splits[split]:
        if recording.digest not in taken:
            firsts.setdefault(recording.digest, recording)
    return list(firsts.values())


def _draw(
    recordings: list[Recording], share: float, seed: int, history: ClipHistory
) -> set[str]:
    """The digests of a seeded share of the recordings not yet trained on."""
    # Marks are no fair sample, and adding some must not change the draw.
    recordings = [r for r in recordings if not r.marked]
    wanted = max(round(share * len(recordings)), share > 0)
    left = Counter(label for r in recordings for label in r.labels or ())
    held: set[str] = set()
    for recording in random.Random(seed).sample(recordings, len(recordings)):
        labels = recording.labels or []
        if len(held) == min(wanted, len(recordings) - 1):
            break
        if history.has_trained_on(recording):
            continue
        # The first must have something to score, and each class must stay.
        if (held or labels) and all(left[label] > 1 for label in labels):
            held.add(recording.digest)
            left.subtract(labels)
    return held


def _hold_out_stretches(
    corpus: Corpus, cuts: Mapping[str, list[float]]
) -> None:
    """Validates on the stretch that follows each recording's first cut."""
    training: list[Recording] = []
    held = []
    for recording in corpus.splits["strong"]:
        if times := cuts.get(recording.wav):
            first, second, *rest = cut(recording, times)
            training += first, *rest
            held.append(second)
        else:
            training.append(recording)
    if held:
        corpus.listed["strong"] += len(training) - len(corpus.splits["strong"])
        corpus.listed["valid"] = len(held)
        corpus.splits["strong"], corpus.splits["valid"] = training, held


def _move(corpus: Corpus, source: str, to: str, held: set[str]) -> None:
    """Copies of what moves stay behind, for ``remove_leaks`` to name."""
    moved = [r for r in _spare(corpus, source) if r.digest in held]
    corpus.splits[to], files = moved, {r.wav for r in moved}
    rest = [r for r in corpus.splits[source] if r.wav not in files]
    corpus.splits[source] = rest
    corpus.listed[to] = len(moved)
    corpus.listed[source] -= len(moved)
