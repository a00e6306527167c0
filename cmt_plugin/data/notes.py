"""What a user must know of a prepared corpus before trusting its results."""

from collections.abc import Sequence

from cmt_plugin.data.manifest import Corpus, Recording
from cmt_plugin.errors import first_few

UNCHECKED = (
    "These figures are unchecked: the model that the run started from does not "
    "record what it was trained on, so it may have heard the scored clips."
)


def scoring_notes(corpus: Corpus) -> list[str]:
    """Says which clips the results are for, if not a whole test set."""
    split = corpus.scored_split
    scored, listed = corpus.splits[split], corpus.listed[split]
    notes = []
    if split != "test":
        notes.append(
            "There are no test clips, so these are validation results. The "
            "model was chosen on the same clips, which flatters them."
        )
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
    warnings = []
    if fault := _unscorable(corpus.validation, corpus.classes):
        warnings.append(
            f"The validation clips have {fault}, so they cannot choose the "
            "best epoch. Check --valid_tsv."
        )
    if fault := _unscorable(corpus.splits["test"], corpus.classes):
        warnings.append(f"The test clips have {fault}. Check --test_tsv.")
    return warnings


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
