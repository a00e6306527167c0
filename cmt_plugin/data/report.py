"""What preparation found and what it changed, for the user to read."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from cmt_plugin.data.manifest import Corpus
from cmt_plugin.errors import first_few
from cmt_plugin.field.corpus.listings import Remark, Repair
from cmt_plugin.text import format_table


def preparation_report(corpus: Corpus, repairs: Sequence[Repair]) -> str:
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
    for repair in repairs:
        things = "places" if isinstance(repair, Remark) else "clips"
        files[repair.split, things, repair.what].append(repair.file)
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
