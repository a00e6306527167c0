"""Whether a corpus's clips and labels are still those of an earlier one."""

from collections import defaultdict

from cmt_plugin.data.manifest import (
    TRAINING_SPLITS,
    VALIDATION_SPLITS,
    Corpus,
    Recording,
)
from cmt_plugin.events import merge_overlaps
from cmt_plugin.files import digest_of

_SPLITS = {"training": TRAINING_SPLITS, "validation": VALIDATION_SPLITS}


def data_digests(corpus: Corpus) -> dict[str, str]:
    """Hashes of the "training" and "validation" clips, less their paths."""
    return {
        kind: "sha1-"
        + digest_of(
            *(
                digest_of(split, _labels(r), r.digest)
                for split in splits
                for r in corpus.splits[split]
            )
        )
        for kind, splits in _SPLITS.items()
    }


def changed_clips(old: Corpus, new: Corpus, kind: str) -> dict[str, list[str]]:
    """The "training" or "validation" clips that differ, by how they do."""
    changes: dict[str, list[str]] = defaultdict(list)
    for split in _SPLITS[kind]:
        before = {r.id: r for r in old.splits[split]}
        for now in new.splits[split]:
            if (was := before.pop(now.id, None)) is None:
                changes[f"new {split} clips"].append(now.id)
            elif was.digest not in ("", now.digest):
                changes[f"other audio in {split} clips"].append(now.id)
            elif _labels(was) != _labels(now):
                changes[f"other labels of {split} clips"].append(now.id)
        if before:
            changes[f"{split} clips that are gone"] += before
    return changes


def _labels(recording: Recording) -> dict:
    """Fields that are not in use are left out, so new ones change no hash."""
    bare = recording._replace(wav="", digest="", original=None, excerpts=None)
    fields = bare._asdict()
    # Stored hashes are of labels in which events that touch were joined.
    fields["events"] = merge_overlaps(recording.events or ())
    return {name: value for name, value in fields.items() if value}
