"""Keeping training, validation and test recordings apart."""

import random
from collections import Counter

from cmt_plugin.data.manifest import TRAINING_SPLITS, Corpus, Recording
from cmt_plugin.data.sources import Repair
from cmt_plugin.errors import InputError

# Beside a strong validation set, clip F1 on fewer clips only adds noise.
_MIN_WEAK_PER_CLASS = 5


def remove_leaks(corpus: Corpus, repairs: list[Repair]) -> None:
    """Leaves out training clips whose file is validated or tested on."""
    kept_apart = {r.wav for r in corpus.validation + corpus.splits["test"]}
    for split in TRAINING_SPLITS:
        leaks = [r for r in corpus.splits[split] if r.wav in kept_apart]
        repairs += (leak(split, recording) for recording in leaks)
        corpus.splits[split] = [
            r for r in corpus.splits[split] if r.wav not in kept_apart
        ]


def leak(split: str, recording: Recording) -> Repair:
    """The note for a clip that was in training by mistake."""
    return Repair(split, "left out: a validation or test clip", recording.id)


def hold_out_validation(corpus: Corpus, share: float, seed: int) -> None:
    """Moves a seeded share of recordings to the empty validation splits.

    Arguments
    ---------
    corpus : Corpus
        Changed in place.
    share : float
        The share of the strong, and of the weak, recordings to move.
    seed : int
        Decides which.
    """
    if not 0 <= share < 1:
        raise InputError(f"valid_share must be from 0 to below 1, not {share}.")
    if not corpus.validation:
        _move(corpus, "strong", "valid", share, seed)
    n_weak = share * len(corpus.splits["weak"])
    enough = n_weak >= _MIN_WEAK_PER_CLASS * len(corpus.classes)
    if not corpus.splits["valid_weak"] and (enough or not corpus.validation):
        _move(corpus, "weak", "valid_weak", share, seed)
    if not corpus.validation:
        raise InputError(
            "No labelled recording can be spared for validation. Give "
            "--valid_tsv, or split the labelled audio into more files."
        )


def _move(
    corpus: Corpus, source: str, to: str, share: float, seed: int
) -> None:
    recordings = corpus.splits[source]
    wanted = max(round(share * len(recordings)), share > 0)
    left = Counter(label for r in recordings for label in r.labels or ())
    held: set[str] = set()
    for recording in random.Random(seed).sample(recordings, len(recordings)):
        labels = recording.labels or []
        if len(held) == min(wanted, len(recordings) - 1):
            break
        # The first must have something to score, and each class must stay.
        if (held or labels) and all(left[label] > 1 for label in labels):
            held.add(recording.wav)
            left.subtract(labels)
    corpus.splits[to] = [r for r in recordings if r.wav in held]
    corpus.splits[source] = [r for r in recordings if r.wav not in held]
    corpus.listed[to] = len(held)
    corpus.listed[source] -= len(held)
