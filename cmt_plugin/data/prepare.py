"""From sources to a corpus that is safe to train on."""

from collections import Counter
from collections.abc import Sequence

from tqdm import tqdm

from cmt_plugin.data.cache import AudioCache, Probe
from cmt_plugin.data.manifest import SPLITS, TRAINING_SPLITS, Corpus, Recording
from cmt_plugin.data.sources import (
    Listing,
    Repair,
    Source,
    find_recordings,
    read_listing,
)
from cmt_plugin.data.splits import hold_out_validation, leak, remove_leaks
from cmt_plugin.errors import InputError, first_few
from cmt_plugin.events import clip_id
from cmt_plugin.grid import FrameGrid


def prepare_corpus(
    sources: Sequence[Source],
    grid: FrameGrid,
    cache: AudioCache,
    cache_audio: bool = False,
    valid_share: float = 0.1,
    seed: int = 0,
) -> tuple[Corpus, list[Repair]]:
    """Reads, checks, repairs and splits a corpus.

    Arguments
    ---------
    sources : sequence of Source
        The tables and folders.
    grid : FrameGrid
        The sample rate, and the window that a weak clip must fit.
    cache : AudioCache
        Keeps what is slow to find out.
    cache_audio : bool
        Whether to resample every file now, instead of at each use.
    valid_share : float
        The share of recordings held out where there is no validation table.
    seed : int
        Decides which those are.

    Returns
    -------
    corpus : Corpus
    repairs : list of Repair
        Everything that was changed or left out.
    """
    listings = [read_listing(source) for source in sources]
    corpus = Corpus([], {s: [] for s in SPLITS}, dict.fromkeys(SPLITS, 0))
    repairs: list[Repair] = []
    probes: dict[str, Probe] = {}
    for listing in listings:
        recordings, probed = find_recordings(listing, cache, repairs)
        recordings = _without_namesakes(recordings, listing, listings, repairs)
        if listing.split == "weak":
            recordings = _within_one_window(recordings, grid, repairs)
        _require_clips(recordings, listing, repairs)
        probes |= probed
        corpus.splits[listing.split] += recordings
        corpus.listed[listing.split] += len(listing.names)

    remove_leaks(corpus, repairs)
    corpus.classes = _training_classes(corpus, listings, repairs)
    hold_out_validation(corpus, valid_share, seed)
    remove_leaks(corpus, repairs)
    for listing in listings:
        _require_clips(corpus.splits[listing.split], listing, repairs)
    corpus.notes = _notes(corpus, probes)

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


def _within_one_window(
    recordings: list[Recording], grid: FrameGrid, repairs: list[Repair]
) -> list[Recording]:
    longest = grid.window_seconds + grid.negligible_seconds
    why = (
        f"left out: longer than --window_seconds {grid.window_seconds}, and a "
        "weak label need not hold for each window"
    )
    repairs += (
        Repair("weak", why, r.id) for r in recordings if r.duration > longest
    )
    return [r for r in recordings if r.duration <= longest]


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
    classes = sorted({label for r in labelled for label in r.labels or ()})
    if not classes:
        for listing in listings:
            _require_clips(corpus.splits[listing.split], listing, repairs)
        raise InputError(
            "There are no labels to train on. Give --strong_tsv or --weak_tsv "
            "with at least one event in usable audio."
        )
    return classes


def _notes(corpus: Corpus, probes: dict[str, Probe]) -> list[str]:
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
    if len(scored) < listed:
        notes.append(
            f"Only {len(scored)} of the {listed} listed clips are scored, so "
            "the figures do not compare with published ones."
        )
    trained_on = {
        probes[r.wav].digest for s in TRAINING_SPLITS for r in corpus.splits[s]
    }
    if copies := [r.id for r in scored if probes[r.wav].digest in trained_on]:
        notes.append(
            "These scored clips have the same samples as a training clip in "
            f"another file: {first_few(copies)}."
        )
    spellings = Counter(name.casefold() for name in corpus.classes)
    if alike := [c for c in corpus.classes if spellings[c.casefold()] > 1]:
        notes.append(f"These classes differ only in case: {first_few(alike)}.")
    return notes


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
        r._replace(id=r.wav[1:]) if uses[r.id] > 1 else r for r in recordings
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
    if not (always or slow):
        return recording
    copy = cache.resampled(recording.wav, probed, grid.sample_rate)
    return recording._replace(wav=copy)
