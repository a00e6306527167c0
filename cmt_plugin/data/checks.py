"""What a user must know of a prepared corpus before trusting its results."""

from collections.abc import Sequence

from cmt_plugin.data.manifest import (
    TRAINING_SPLITS,
    VALIDATION_SPLITS,
    Corpus,
    Recording,
)
from cmt_plugin.data.splits import Overlaps
from cmt_plugin.errors import first_few
from cmt_plugin.labels.classes import spelling_warnings


def scoring_notes(corpus: Corpus) -> list[str]:
    """Says which clips the results are for, if not a whole test set."""
    split = corpus.scored_split
    scored, listed = corpus.splits[split], corpus.listed[split]
    notes = []
    if split != "test":
        notes.append(
            "There is no test table, so these are validation results. The "
            "model was chosen on the same clips, which flatters them."
        )
    elif {r.wav for r in scored} & {r.wav for r in corpus.validation}:
        notes.append("Some test clips are validation clips too.")
    if stretches := [r.id for r in corpus.validation if r.start]:
        notes.append(
            "No whole recording could be spared, so validation uses stretches "
            f"of those that are trained on: {first_few(stretches)}."
        )
    if len(scored) < listed:
        notes.append(
            f"Only {len(scored)} of the {listed} listed clips are scored, so "
            "the figures do not compare with published ones."
        )
    return notes


def result_warnings(corpus: Corpus) -> list[str]:
    """Names the faults that make the choice of model or its figures unsound."""
    training = (r for split in TRAINING_SPLITS for r in corpus.splits[split])
    trained_on = Overlaps(training, "digest")
    others = (s for s in VALIDATION_SPLITS if s != corpus.scored_split)
    sets = {
        "scored": corpus.splits[corpus.scored_split],
        "validation": [r for split in others for r in corpus.splits[split]],
    }
    warnings = [
        f"These {name} clips have the same samples as a training clip in "
        f"another file: {first_few(copies)}."
        for name, recordings in sets.items()
        if (copies := [r.id for r in recordings if r in trained_on])
    ]
    if fault := _unscorable(corpus.validation, corpus.classes):
        warnings.append(
            f"The validation clips have {fault}, so they cannot choose the "
            "best epoch. Check --valid_tsv."
        )
    if fault := _unscorable(corpus.splits["test"], corpus.classes):
        warnings.append(f"The test clips have {fault}. Check --test_tsv.")
    return warnings + spelling_warnings(corpus.classes)


def untrained_classes(corpus: Corpus) -> list[str]:
    """Warns of the classes that are scored and never trained."""
    scored = corpus.validation + corpus.splits["test"]
    names = sorted(_classes(scored) - set(corpus.classes))
    warning = (
        "These validation or test classes have no training labels, and will "
        f"count as missed: {first_few(names)}."
    )
    return [warning] if names else []


def _unscorable(recordings: list[Recording], classes: Sequence[str]) -> str:
    present = _classes(recordings)
    if not recordings or not present.isdisjoint(classes):
        return ""
    return "none of the training classes" if present else "no events"


def _classes(recordings: list[Recording]) -> set[str]:
    return {label for r in recordings for label in r.labels or ()}
