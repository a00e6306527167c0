"""Whether a run's clips and labels are still those that it was trained on."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cmt_plugin.data.manifest import (
    DIGEST_SETTING,
    TRAINING_SPLITS,
    VALIDATION_SPLITS,
    Corpus,
    Recording,
)
from cmt_plugin.errors import first_few
from cmt_plugin.files import digest_of
from cmt_plugin.training.run_folder import recorded_settings

# In a checkpoint's metadata, the ``training_digest`` of its last steps.
TRAINING_DATA = "training_data"


def labels_digest(corpus: Corpus) -> str:
    """A hash of the training clips' names, lengths and labels."""
    digest = hashlib.sha1()
    for split in TRAINING_SPLITS:
        for recording in corpus.splits[split]:
            digest.update(_labels_as_text(recording).encode())
    return digest.hexdigest()


def training_digest(corpus: Corpus) -> str:
    """A hash of the training clips' labels and of their samples."""
    clips = (r for split in TRAINING_SPLITS for r in corpus.splits[split])
    return "sha1-" + digest_of(labels_digest(corpus), [r.digest for r in clips])


def has_other_training_data(
    folder: Path, corpus: Corpus, checkpoint: Mapping[str, Any]
) -> bool:
    """Whether a checkpoint, given by its metadata, trained on other data."""
    if TRAINING_DATA in checkpoint:
        return checkpoint[TRAINING_DATA] != training_digest(corpus)
    # Without that entry, the run's other records stand in.
    labels = recorded_settings(folder).get(DIGEST_SETTING)
    changes = _changes(folder, corpus, TRAINING_SPLITS)
    return labels != labels_digest(corpus) or bool(changes)


def listed_changes(folder: Path, corpus: Corpus) -> str:
    """A line for each way in which clips differ from the run's manifests."""
    changes = _changes(folder, corpus, TRAINING_SPLITS + VALIDATION_SPLITS)
    return "".join(
        f"\n  {what}: {first_few(names)}" for what, names in changes.items()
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
