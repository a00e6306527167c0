"""Whether a run's clips and labels are still those that it was trained on."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from speechbrain.utils.checkpoints import Checkpoint

from cmt_plugin.data.manifest import (
    DIGEST_SETTING,
    TRAINING_SPLITS,
    VALIDATION_SPLITS,
    Corpus,
    Recording,
)
from cmt_plugin.errors import InputError, first_few
from cmt_plugin.files import digest_of
from cmt_plugin.training.checkpoints import TRAINING_SET, VALIDATION_SET
from cmt_plugin.training.run_folder import recorded_settings

# In a checkpoint's metadata, a hash of what its last steps trained on.
_TRAINING_DATA = "training_data"
CHANGE_NOTES = {
    VALIDATION_SET: "The validation set has changed since this run began. "
    "Epochs scored on different sets are not compared: the best is chosen "
    "among those scored on the same set as the last.",
    TRAINING_SET: "The training clips or labels have changed since this run "
    "began, and the best epoch is chosen among those that trained on the same "
    "ones as the last. To train on the present ones alone, choose a new "
    "--output_folder.",
}


def labels_digest(corpus: Corpus) -> str:
    """A hash of the training clips' names, lengths and labels."""
    digest = hashlib.sha1()
    for split in TRAINING_SPLITS:
        for recording in corpus.splits[split]:
            digest.update(_labels_as_text(recording).encode())
    return digest.hexdigest()


def data_marks(
    folder: Path, corpus: Corpus, validation_set: int, newest: Checkpoint | None
) -> dict[str, Any]:
    """The metadata that ties a run's next checkpoints to this corpus.

    Arguments
    ---------
    folder : pathlib.Path
        The run's folder.
    corpus : Corpus
        The present data.
    validation_set : int
        Which of the run's validation sets it has.
    newest : Checkpoint or None
        The run's last checkpoint.

    Returns
    -------
    marks : dict
    """
    clips = (r for split in TRAINING_SPLITS for r in corpus.splits[split])
    labels, last = labels_digest(corpus), newest.meta if newest else {}
    digest = "sha1-" + digest_of(labels, [r.digest for r in clips])
    is_other = last.get(_TRAINING_DATA, digest) != digest
    if last and _TRAINING_DATA not in last:
        # Without that entry, the run's other records stand in.
        is_other = recorded_settings(folder).get(DIGEST_SETTING) != labels
        is_other |= bool(_changes(folder, corpus, TRAINING_SPLITS))
    return {
        VALIDATION_SET: validation_set,
        TRAINING_SET: last.get(TRAINING_SET, 0) + is_other,
        _TRAINING_DATA: digest,
    }


def require_same_data(
    folder: Path, corpus: Corpus, marks: Mapping[str, Any], last: Checkpoint
) -> None:
    """Refuses data whose ``data_marks`` are not those of a finished run."""
    if all(marks[key] == last.meta.get(key, 0) for key in CHANGE_NOTES):
        return
    changes = _changes(folder, corpus, TRAINING_SPLITS + VALIDATION_SPLITS)
    raise InputError(
        f"{folder} holds a finished run, whose training or validation data has "
        "changed since. Train afresh with a new --output_folder, or score the "
        "old model with --test_only."
        + "".join(f"\n  {what}: {first_few(n)}" for what, n in changes.items())
    )


def _changes(
    folder: Path, corpus: Corpus, splits: tuple[str, ...]
) -> dict[str, list[str]]:
    changes: dict[str, list[str]] = defaultdict(list)
    if not (folder / "manifests/corpus.json").exists():
        return changes
    recorded = Corpus.load(folder / "manifests")
    for split in splits:
        before = {r.id: r for r in recorded.splits[split]}
        for now in corpus.splits[split]:
            if (was := before.pop(now.id, None)) is None:
                changes[f"new {split} clips"].append(now.id)
            elif was.digest not in ("", now.digest):
                changes[f"other audio in {split} clips"].append(now.id)
            elif _labels(was) != _labels(now):
                changes[f"other labels of {split} clips"].append(now.id)
        if before:
            changes[f"{split} clips that are gone"] += before
    return changes


def _labels(recording: Recording) -> Recording:
    return recording._replace(wav="", digest="")


def _labels_as_text(recording: Recording) -> str:
    """Stored digests are of this very text, so its form must not change."""
    name, _, duration, events, labels = recording[:5]
    extras = recording.start, recording.soft, recording.unknown
    return (
        f"Recording(id={name!a}, wav='', duration={duration!a}, "
        f"events={events!a}, labels={labels!a})"
    ) + ascii(extras) * any(extras)
