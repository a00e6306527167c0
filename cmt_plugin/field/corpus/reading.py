"""From sources to a corpus that is safe to train on."""

from collections import Counter
from collections.abc import Callable, Sequence

from tqdm import tqdm

from cmt_plugin.data import notes
from cmt_plugin.data.cache import AudioCache, Probe
from cmt_plugin.data.history import ClipHistory
from cmt_plugin.data.manifest import SPLITS, TRAINING_SPLITS, Corpus, Recording
from cmt_plugin.data.splits import (
    hold_out_validation,
    leak,
    remove_leaks,
    remove_trained,
)
from cmt_plugin.errors import InputError, first_few
from cmt_plugin.events import clip_id
from cmt_plugin.field.corpus.listings import (
    Listing,
    Repair,
    Source,
    find_recordings,
    read_listings,
)
from cmt_plugin.field.labels.classes import MAX_CLASSES
from cmt_plugin.field.labels.options import LabelOptions
from cmt_plugin.field.labels.reading import NEEDS_A_NAME
from cmt_plugin.field.labels.repair import present_classes
from cmt_plugin.grid import FrameGrid


def prepare_corpus(
    sources: Sequence[Source],
    grid: FrameGrid,
    cache: AudioCache,
    cache_audio: bool = False,
    valid_share: float = 0.1,
    seed: int = 0,
    history: ClipHistory | None = None,
    label_options: LabelOptions | None = None,
    fit_grid: Callable[[Corpus], FrameGrid] | None = None,
) -> tuple[Corpus, list[Repair]]:
    """Reads, checks, repairs and splits a corpus.

    Arguments
    ---------
    sources : sequence of Source
        The tables and folders.
    grid : FrameGrid
        The sample rate, and the window that long recordings are cut by.
    cache : AudioCache
        Keeps what is slow to find out.
    cache_audio : bool
        Whether to resample every file now, instead of at each use.
    valid_share : float
        The share of recordings held out where there is no validation table.
    seed : int
        Decides which those are.
    history : ClipHistory, optional
        What a continued run has done with its clips so far.
    label_options : LabelOptions, optional
        How to read the labels, and which classes to keep.
    fit_grid : callable, optional
        Sees the corpus, with its original files and nothing held out yet, and
        gives the grid to go on with. It may add to the corpus's warnings.

    Returns
    -------
    corpus : Corpus
    repairs : list of Repair
        Everything that was changed or left out.
    """
    listings = read_listings(sources, label_options)
    corpus = Corpus([], {s: [] for s in SPLITS}, dict.fromkeys(SPLITS, 0))
    repairs: list[Repair] = []
    probes: dict[str, Probe] = {}
    for listing in listings:
        classes = _classes_beside(listing, listings)
        recordings, probed = find_recordings(listing, cache, repairs, classes)
        recordings = _without_namesakes(recordings, listing, listings, repairs)
        # All of a table's recordings may have joined an earlier table's.
        if listing.names or not corpus.splits[listing.split]:
            _require_clips(recordings, listing, repairs)
        probes |= probed
        corpus.splits[listing.split] += recordings
        corpus.listed[listing.split] += len(listing.names)

    history = history or ClipHistory()
    history_notes = remove_trained(corpus, history, repairs)
    remove_leaks(corpus, repairs)
    corpus.classes = _training_classes(corpus, listings, repairs)
    grid = fit_grid(corpus) if fit_grid else grid
    hold_out_validation(corpus, valid_share, seed, history, grid.window_seconds)
    history_notes += remove_trained(corpus, history, repairs)
    remove_leaks(corpus, repairs)
    for listing in (each for each in listings if each.split in TRAINING_SPLITS):
        _require_clips(corpus.splits[listing.split], listing, repairs)
    corpus.warnings += notes.result_warnings(corpus)
    corpus.warnings += [notes.UNCHECKED] * (not history.is_whole)
    corpus.notes = notes.scoring_notes(corpus) + corpus.warnings + history_notes
    corpus.warnings += notes.untrained_classes(corpus)

    for split, recordings in corpus.splits.items():
        recordings = _with_unique_ids(recordings, split)
        corpus.splits[split] = [
            _cached(recording, probes[recording.wav], grid, cache, cache_audio)
            for recording in tqdm(recordings, "Caching audio", delay=2)
        ]
    return corpus, repairs


def _without_namesakes(
    recordings: list[Recording],
    listing: Listing,
    listings: list[Listing],
    repairs: list[Repair],
) -> list[Recording]:
    if not (listing.source.names_identify and listing.split in TRAINING_SPLITS):
        return recordings
    kept_apart = {
        clip_id(name)
        for other in listings
        if other.source.names_identify and other.split not in TRAINING_SPLITS
        for name in other.names
    }
    repairs += (
        leak(listing.split, r) for r in recordings if r.id in kept_apart
    )
    return [r for r in recordings if r.id not in kept_apart]


def _classes_beside(listing: Listing, listings: list[Listing]) -> set[str]:
    """The classes that are trained on, or scored in the listing's split."""
    return present_classes(
        labels
        for other in listings
        if other.split in (*TRAINING_SPLITS, listing.split)
        for labels in other.labels.values()
    )


def _require_clips(
    recordings: list[Recording], listing: Listing, repairs: list[Repair]
) -> None:
    if recordings:
        return
    source = listing.source
    reasons = Counter(r.what for r in repairs if r.split == listing.split)
    raise InputError(
        f"{source.table or source.folder}: no usable {source.split} clips "
        f"among the {len(listing.names)} listed for {source.folder}"
        + "".join(f"; {count} {what}" for what, count in reasons.items())
    )


def _training_classes(
    corpus: Corpus, listings: list[Listing], repairs: list[Repair]
) -> list[str]:
    labelled = corpus.splits["strong"] + corpus.splits["weak"]
    classes = {label for r in labelled for label in r.labels or ()}
    classes |= {e.label for r in labelled for e in r.soft or () if e.confidence}
    if not classes:
        for listing in (x for x in listings if x.split in TRAINING_SPLITS):
            _require_clips(corpus.splits[listing.split], listing, repairs)
        needs_a_name = any(repair.what == NEEDS_A_NAME for repair in repairs)
        raise InputError(
            "There are no labels to train on. Give --strong_tsv or --weak_tsv "
            "with at least one event in usable audio."
            + " No selection has a class: name one with --class_name."
            * needs_a_name
        )
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"The training tables have {len(classes):,} classes; the limit is "
            f"{MAX_CLASSES:,}. Choose some with --classes."
        )
    return sorted(classes)


def _with_unique_ids(
    recordings: list[Recording], split: str
) -> list[Recording]:
    uses = Counter(recording.id for recording in recordings)
    clashes = [r.wav for r in recordings if uses[r.id] > 1]
    if clashes and split == "test":
        raise InputError(
            "Test clips are named without their suffix, so rename one of: "
            + first_few(clashes)
        )
    return [
        r._replace(id=r.wav[1:] + f"@{r.start:g}s" * bool(r.start))
        if uses[r.id] > 1
        else r
        for r in recordings
    ]


def _cached(
    recording: Recording,
    probed: Probe,
    grid: FrameGrid,
    cache: AudioCache,
    always: bool,
) -> Recording:
    # A lossy file is decoded from its start for every window.
    slow = probed.is_lossy and probed.duration > 2 * grid.window_seconds
    # Training reads the average of a file's channels, so one needs a copy.
    if not (always or slow or cache.channel):
        return recording
    copy = cache.resampled(recording.wav, probed, grid.sample_rate)
    return recording._replace(wav=copy)
