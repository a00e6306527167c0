"""What preparation found and what it changed, for the user to read."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from cmt_plugin.data.manifest import Corpus, Recording
from cmt_plugin.errors import first_few
from cmt_plugin.text import format_table

UNCHECKED = (
    "These figures are unchecked: the model that the run started from does not "
    "record what it was trained on, so it may have heard the scored clips."
)


def add_notes(corpus: Corpus, more: Sequence[str], is_checked: bool) -> None:
    """Writes into a split corpus what must be known to trust its results.

    Arguments
    ---------
    corpus : Corpus
        Its notes are replaced, and its warnings extended.
    more : sequence of str
        Further notes.
    is_checked : bool
        Whether all is known of what a model to start from has heard.
    """
    warnings = corpus.warnings + [UNCHECKED] * (not is_checked)
    if fault := _unscorable(corpus.validation, corpus.classes):
        warnings.append(
            f"The validation clips have {fault}, so they cannot choose the "
            "best epoch. Check their labels."
        )
    if fault := _unscorable(corpus.splits["test"], corpus.classes):
        warnings.append(f"The test clips have {fault}. Check their labels.")
    corpus.warnings = list(dict.fromkeys(warnings))
    corpus.notes = [*_scoring_notes(corpus), *corpus.warnings, *more]
    spellings = Counter(label.casefold() for label in corpus.classes)
    if alike := [c for c in corpus.classes if spellings[c.casefold()] > 1]:
        corpus.warnings.append(
            f"These classes differ only in case: {first_few(alike)}."
        )
    scored = _classes(corpus.validation + corpus.splits["test"])
    if untrained := sorted(scored - set(corpus.classes)):
        corpus.warnings.append(
            "These validation or test classes have no training labels, and "
            f"will count as missed: {first_few(untrained)}."
        )


def preparation_report(corpus: Corpus) -> str:
    """Clips and hours by split, events by class, then repairs and notes."""
    splits = {name: clips for name, clips in corpus.splits.items() if clips}
    sizes = [
        [
            split,
            corpus.listed[split],
            len(recordings),
            f"{sum(r.duration for r in recordings) / 3600:.2f}",
        ]
        for split, recordings in splits.items()
    ]
    counts = {
        split: Counter(
            label
            for r in recordings
            for label in [e.label for e in r.events or ()] or r.labels or ()
        )
        for split, recordings in splits.items()
        if split != "unlabeled"
    }
    by_class = [
        [label, *(count[label] for count in counts.values())]
        for label in sorted(set(corpus.classes).union(*counts.values()))
    ]
    files = defaultdict(list)
    for split, what, file, things in corpus.repairs:
        files[split, things, what].append(file)
    changes = [
        f"{split}, {len(names)} {things}: {what} ({first_few(names, 3)})"
        for (split, things, what), names in files.items()
    ]
    return "\n\n".join(
        [
            format_table([["split", "listed", "found", "hours"], *sizes]),
            format_table([["events (weak: clips)", *counts], *by_class]),
            "\n".join(changes + corpus.warnings) or "Nothing needed repair.",
            *(note for note in corpus.notes if note not in corpus.warnings),
        ]
    )


def _scoring_notes(corpus: Corpus) -> Iterator[str]:
    """Says which clips the results are for, if not a whole test set."""
    split = corpus.scored_split
    scored, listed = corpus.splits[split], corpus.listed[split]
    if split != "test":
        yield (
            "There are no test clips, so these are validation results. The "
            "model was chosen on the same clips, which flatters them."
        )
    trained = {r.digest for r in corpus.splits["strong"]}
    if stretches := [r.id for r in corpus.validation if r.digest in trained]:
        yield (
            "No whole recording was spared, so validation uses stretches of "
            f"those that are trained on: {first_few(stretches)}."
        )
    if len(scored) < listed:
        yield (
            f"Only {len(scored)} of the {listed} listed clips are scored, so "
            "the figures do not compare with published ones."
        )


def _unscorable(recordings: list[Recording], classes: Sequence[str]) -> str:
    present = _classes(recordings)
    if not recordings or not present.isdisjoint(classes):
        return ""
    return "none of the training classes" if present else "no events"


def _classes(recordings: list[Recording]) -> set[str]:
    return {label for r in recordings for label in r.labels or ()}
