"""From users' label files and folders to the recordings of each split."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cmt_plugin.data.excerpts import Excerpts
from cmt_plugin.data.history import ClipHistory
from cmt_plugin.data.manifest import TRAINING_SPLITS, Corpus, Recording
from cmt_plugin.data.plain_audio import Probe
from cmt_plugin.data.preparation import load_corpus, no_clips_error
from cmt_plugin.data.splits import LEAK
from cmt_plugin.errors import InputError
from cmt_plugin.events import clip_id
from cmt_plugin.field.corpus.decoding_cache import DecodingCache
from cmt_plugin.field.corpus.listings import (
    Listing,
    Source,
    find_recordings,
    read_listings,
)
from cmt_plugin.field.labels.options import LABEL_FLAGS, LabelOptions
from cmt_plugin.field.labels.repair import present_classes
from cmt_plugin.field.settings import OWN_PATHS
from cmt_plugin.packaged import import_recipe


def read_corpus(
    settings: Mapping[str, Any], cache: DecodingCache, history: ClipHistory
) -> Corpus:
    """Reads the labels, checks the audio, and fits the one to the other.

    Arguments
    ---------
    settings : mapping
        Those of ``cmt-sed train``.
    cache : DecodingCache
        Keeps what is slow to find out.
    history : ClipHistory
        What a continued run has done with its clips so far.

    Returns
    -------
    corpus : Corpus
        With its original files, and its splits as they were given.
    """
    if manifests := settings["manifest_folder"]:
        for name in (n for n in (*OWN_PATHS, *LABEL_FLAGS) if settings[n]):
            raise InputError(f"--{name} is not for a --manifest_folder.")
        root = settings["data_folder"]
        return load_corpus(manifests, cache, root, afresh=True)
    flags = {name: settings[name] for name in (*LABEL_FLAGS, "channel")}
    options = LabelOptions.from_flags(**flags)
    sources = _sources(settings, cache.folder, history)
    return _with_audio(read_listings(sources, options), cache)


def with_plain_audio(
    corpus: Corpus,
    cache: DecodingCache,
    rate: int,
    excerpts: Mapping[str, Excerpts] = {},
) -> None:
    """Gives each file that the recipe cannot read a decoded copy.

    Arguments
    ---------
    corpus : Corpus
        Changed in place.
    cache : DecodingCache
        It has probed the files, and keeps the copies.
    rate : int
        The model's rate.
    excerpts : mapping
        For some of the files, the only parts to decode.
    """
    recordings = (r for some in corpus.splits.values() for r in some)
    copies = cache.copy_all(
        (r for r in recordings if r.wav in cache.not_plain), rate, excerpts
    )
    for some in corpus.splits.values():
        for n, recording in enumerate(some):
            if (path := recording.wav) in copies:
                some[n] = recording._replace(
                    wav=copies[path], original=path, excerpts=excerpts.get(path)
                )


def _sources(
    settings: Mapping[str, Any], cache_folder: Path, history: ClipHistory
) -> list[Source]:
    """Users' own files, and the parts of a data folder that they leave."""
    desed, sources, others = import_recipe("desed_prepare"), [], []
    for split in desed.SPLITS:
        given, folder = (
            settings.get(f"{split}_tsv"),
            settings[f"{split}_folder"],
        )
        tables = given if isinstance(given, list) else [given] if given else []
        if folder and not tables and split != "unlabeled":
            raise InputError(f"--{split}_folder needs a --{split}_tsv.")
        if folder or tables:
            paths = list(map(Path, tables))
            sources.append(Source(split, folder and Path(folder), paths))
        else:
            others.append(split)
    root = settings["data_folder"]
    if settings["demo"]:
        root = desed.demo_corpus(cache_folder, settings["demo_size"])
    if root:
        choices = settings["strong_real"], settings["test_set"]
        rate = None if settings["channel"] else settings["sample_rate"]
        parts = desed.find_parts(root, *choices, rate, history, others)
        for split, folder, table, is_real in parts:
            sources.append(
                Source(split, folder, [table] if table else [], is_real)
            )
    return sources


def _with_audio(listings: list[Listing], cache: DecodingCache) -> Corpus:
    corpus = Corpus()
    kept_apart = {
        clip_id(name)
        for listing in listings
        if listing.source.names_identify
        and listing.split not in TRAINING_SPLITS
        for name in listing.names
    }
    # A glob gives many listings, so nothing here may be done for each pair.
    by_split = defaultdict(list)
    for listing in listings:
        by_split[listing.split].append(listing)
    probes: dict[str, Probe] = {}
    present: dict[str, set[str]] = defaultdict(set)
    for split, some in by_split.items():
        paths = (path for each in some for path in each.files.values())
        probes |= cache.probe_all(
            paths, group=f"{split} {some[0].table} {some[0].folder}"
        )
        present[split] = present_classes(
            clip for each in some for clip in each.labels.values()
        )
    trained = set().union(*(present[split] for split in TRAINING_SPLITS))
    for listing in listings:
        split = listing.split
        classes = trained | present[split]
        found = find_recordings(listing, probes, corpus.repairs, classes)
        corpus.splits[split] += found
        corpus.listed[split] += len(listing.names)
        # All of a table's recordings may have joined an earlier table's.
        if not found and (listing.names or not corpus.splits[split]):
            place = f"{listing.table or listing.folder}, for {listing.folder}"
            raise no_clips_error(corpus, split, place)
        if listing.source.names_identify and split in TRAINING_SPLITS:
            leaks = [r for r in found if r.id in kept_apart]
            corpus.leave_out(split, leaks, LEAK)
    for split in corpus.splits.keys() - {"test"}:
        corpus.splits[split] = _with_unique_ids(corpus.splits[split])
    return corpus


def _with_unique_ids(recordings: list[Recording]) -> list[Recording]:
    uses = Counter(recording.id for recording in recordings)
    return [
        r._replace(id=r.wav[1:]) if uses[r.id] > 1 else r for r in recordings
    ]
