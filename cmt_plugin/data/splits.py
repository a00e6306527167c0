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

# Beside a strong validation set, clip F1 on fewer clips only adds noise.
_MIN_WEAK_PER_CLASS = 5
LEAK = "a validation or test clip"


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
            self.spans[r.digest].add(r.span)

    def __contains__(self, r: Recording) -> bool:
        return r.overlaps(self.spans.get(r.digest, ()))


def remove_leaks(corpus: Corpus) -> None:
    """Leaves out training clips whose audio is validated or tested on."""
    kept_apart = Overlaps(corpus.validation + corpus.splits["test"])
    for split in TRAINING_SPLITS:
        leaks = [r for r in corpus.splits[split] if r in kept_apart]
        corpus.leave_out(split, leaks, LEAK)


def remove_trained(corpus: Corpus, history: ClipHistory) -> list[str]:
    """Leaves out validation and test clips that the run has trained on.

    So are test clips on which the model is chosen, or an earlier one was.

    Arguments
    ---------
    corpus : Corpus
        Changed in place.
    history : ClipHistory
        What the run, and any model that it started from, has heard.

    Returns
    -------
    notes : list of str
        They name those clips.
    """
    notes = []
    for split in (*VALIDATION_SPLITS, "test"):
        if seen := list(filter(history.has_trained_on, corpus.splits[split])):
            names = first_few([r.id for r in seen])
            if len(seen) == len(corpus.splits[split]):
                raise InputError(
                    "This run, or the model that it started from, has trained "
                    f"on every {split} clip, so none can be scored as unseen: "
                    f"{names}. Give other recordings."
                )
            corpus.leave_out(split, seen, "this run has trained on it")
            notes.append(
                f"Left out {len(seen)} {split} clips that this run has trained "
                f"on: {names}."
            )
    chosen_on, test = Overlaps(corpus.validation), corpus.splits["test"]
    if seen := [r for r in test if r in chosen_on or history.has_held_out(r)]:
        corpus.leave_out("test", seen, "a validation clip")
        notes.append(
            f"Left out {len(seen)} test clips that are validation clips too: "
            f"{first_few([r.id for r in seen])}."
        )
    return notes


def hold_out_validation(
    corpus: Corpus,
    share: float,
    seed: int,
    history: ClipHistory,
    window_seconds: float,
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
    history : ClipHistory
        A continued run holds out the audio that it held out before.
    window_seconds : float
        A recording is cut only between whole windows of this length.
    """
    if not 0 <= share < 1:
        raise InputError(f"valid_share must be from 0 to below 1, not {share}.")
    if not corpus.splits["valid"]:
        _hold_out_stretches(corpus, history.cuts(corpus))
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
            r.id: choose_cuts(r, share, window_seconds)
            for r in corpus.splits["strong"]
            if not (r.marked or r.start or history.has_trained_on(r))
        }
        _hold_out_stretches(corpus, cuts)
    if not corpus.validation:
        raise InputError(
            "No labelled recording can be spared for validation, and none has "
            "two windows or more with events of the same classes. Give "
            "validation labels, as --valid_tsv or valid.json, or label more "
            "audio."
            + " The model has trained on the present ones."
            * bool(history.trained)
            + "".join(f"\n{warning}" for warning in corpus.warnings)
        )


def _spare(corpus: Corpus, split: str) -> list[Recording]:
    """One of each set of copies in a split, unless it is held out already."""
    taken = {r.digest for r in corpus.validation}
    firsts: dict[tuple, Recording] = {}
    for r in corpus.splits[split]:
        if r.digest not in taken:
            firsts.setdefault((r.digest, r.start), r)
    return list(firsts.values())


def _draw(
    recordings: list[Recording], share: float, seed: int, history: ClipHistory
) -> set[str]:
    """The digests of a seeded share of the files not yet trained on."""
    classes: dict[str, set[str]] = defaultdict(set)
    # Marks are no fair sample, and adding some must not change the draw.
    for r in (r for r in recordings if not r.marked):
        classes[r.digest].update(r.labels or ())
    trained = {r.digest for r in recordings if history.has_trained_on(r)}
    wanted = min(max(round(share * len(classes)), share > 0), len(classes) - 1)
    left = Counter(label for labels in classes.values() for label in labels)
    held: set[str] = set()
    for digest in random.Random(seed).sample(list(classes), len(classes)):
        labels = classes[digest]
        if len(held) == wanted or digest in trained:
            continue
        # The first must have something to score, and each class must stay.
        if (held or labels) and all(left[label] > 1 for label in labels):
            held.add(digest)
            left.subtract(labels)
    return held


def _hold_out_stretches(
    corpus: Corpus, cuts: Mapping[str, list[float]]
) -> None:
    """Validates on the stretch that follows each recording's first cut."""
    training: list[Recording] = []
    held = []
    for recording in corpus.splits["strong"]:
        if times := cuts.get(recording.id):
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
    corpus.splits[to], names = moved, {r.id for r in moved}
    rest = [r for r in corpus.splits[source] if r.id not in names]
    corpus.splits[source] = rest
    corpus.listed[to] = len(moved)
    corpus.listed[source] -= len(moved)
