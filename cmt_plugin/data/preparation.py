"""From manifests, whoever wrote them, to a corpus that is safe to train on."""

import os
from collections import Counter
from pathlib import Path

from cmt_plugin.data.audio_cache import AudioCache
from cmt_plugin.data.history import ClipHistory
from cmt_plugin.data.manifest import (
    SPLITS,
    TRAINING_SPLITS,
    Corpus,
    Recording,
    Repair,
)
from cmt_plugin.data.report import add_notes
from cmt_plugin.data.splits import (
    hold_out_validation,
    remove_leaks,
    remove_trained,
)
from cmt_plugin.errors import InputError
from cmt_plugin.events import (
    AUDIO_SUFFIXES,
    MAX_CLASSES,
    Event,
    clip_id,
    clip_to,
    repair_events,
    require_mostly_within,
)


def load_corpus(
    folder: str | Path,
    cache: AudioCache,
    data_root: str | Path | None = None,
    afresh: bool = False,
) -> Corpus:
    """Reads manifests, leaves out unusable audio, and fits labels to the rest.

    Arguments
    ---------
    folder : str or pathlib.Path
        The manifests.
    cache : AudioCache
        Reads each file that its manifest does not vouch for.
    data_root : str or pathlib.Path, optional
        What their paths are relative to; by default, their folder.
    afresh : bool
        Whether to read every original file again, and no earlier copy of it.

    Returns
    -------
    corpus : Corpus
    """
    folder = Path(folder)
    corpus = Corpus.load(folder, Path(data_root or folder))
    for split in (split for split in SPLITS if corpus.splits[split]):
        path, listed = folder / f"{split}.json", corpus.splits[split]
        if afresh:
            corpus.splits[split] = list(map(_as_given, listed))
        place = f"{path}, whose first is {listed[0].wav}"
        _keep_usable(corpus, split, cache, place, path.stat().st_mtime_ns)
        recordings = corpus.splits[split]
        require_mostly_within(
            ((r.events or (), r.duration) for r in recordings), path
        )
        for number, recording in enumerate(recordings):
            recordings[number], changes = _fitted(recording)
            corpus.repairs += (
                Repair(split, what, recording.id) for what in changes
            )
    return corpus


def replace_test_set(corpus: Corpus, folder: Path, cache: AudioCache) -> None:
    """Tests on a folder's unlabelled clips, which get scores and no figures."""
    if not (names := audio_names(folder)):
        raise InputError(f"--eval_folder {folder}: no audio there.")
    corpus.listed["test"] = len(names)
    corpus.repairs = [r for r in corpus.repairs if r.split != "test"]
    corpus.splits["test"] = [
        Recording(clip_id(name), str(folder.resolve() / name)) for name in names
    ]
    _keep_usable(corpus, "test", cache, folder, written_ns=0)
    corpus.splits["test"] = [
        r._replace(events=[], labels=[], unknown=[Event(0, r.duration, "")])
        for r in corpus.splits["test"]
    ]


def audio_names(folder: Path) -> list[str]:
    """The paths, from a folder, of all the audio files within it."""
    paths = (
        p for p in folder.rglob("[!.]*") if p.suffix.lower() in AUDIO_SUFFIXES
    )
    return sorted(path.relative_to(folder).as_posix() for path in paths)


def split_corpus(
    corpus: Corpus,
    history: ClipHistory,
    valid_share: float,
    seed: int,
    window_seconds: float,
) -> None:
    """Finds the classes, and keeps training, validation and test clips apart.

    Arguments
    ---------
    corpus : Corpus
        Changed in place.
    history : ClipHistory
        What a continued run, or the model that it starts from, has heard.
    valid_share : float
        The share of recordings held out where there are no validation clips.
    seed : int
        Decides which those are.
    window_seconds : float
        A recording is cut only between whole windows of this length.
    """
    had_clips = [split for split in TRAINING_SPLITS if corpus.splits[split]]
    notes = keep_apart(corpus, history)
    hold_out_validation(corpus, valid_share, seed, history, window_seconds)
    notes += remove_trained(corpus, history)
    remove_leaks(corpus)
    for split in had_clips:
        if not corpus.splits[split]:
            raise no_clips_error(corpus, split, "Once the splits are apart")
    add_notes(corpus, notes, is_checked=history.is_whole)


def keep_apart(corpus: Corpus, history: ClipHistory) -> list[str]:
    """Removes what leaks, finds the classes of the rest, and gives notes."""
    notes = remove_trained(corpus, history)
    remove_leaks(corpus)
    corpus.classes = _training_classes(corpus)
    return notes


def _training_classes(corpus: Corpus) -> list[str]:
    labelled = corpus.splits["strong"] + corpus.splits["weak"]
    classes = {label for r in labelled for label in r.labels or ()}
    classes |= {e.label for r in labelled for e in r.soft or () if e.confidence}
    if not classes:
        raise InputError(
            "There are no labels to train on. Give strong or weak labels with "
            "at least one event in usable audio"
            f"{_reasons(corpus, 'strong', 'weak')}."
        )
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"The training labels have {len(classes):,} classes; the limit is "
            f"{MAX_CLASSES:,}. Choose some with cmt-sed train --classes."
        )
    return sorted(classes)


def no_clips_error(corpus: Corpus, split: str, place: object) -> InputError:
    """The error for a split that was given and has come out empty."""
    return InputError(
        f"{place}: no usable {split} clips among the {corpus.listed[split]} "
        f"listed{_reasons(corpus, split)}."
    )


def _reasons(corpus: Corpus, *splits: str) -> str:
    reasons = Counter(r.what for r in corpus.repairs if r.split in splits)
    return "".join(f"; {count} {what}" for what, count in reasons.items())


def _as_given(recording: Recording) -> Recording:
    """With its original file, not yet read."""
    wav = recording.original or recording.wav
    return recording._replace(wav=wav, original=None, excerpts=None, digest="")


def _keep_usable(
    corpus: Corpus,
    split: str,
    cache: AudioCache,
    place: object,
    written_ns: int,
) -> None:
    """Measures a split's audio, and leaves out what cannot be used."""
    recordings, corpus.splits[split] = corpus.splits[split], []
    unchecked = (r.wav for r in recordings if not _is_vouched(r, written_ns))
    probes = cache.probe_all(unchecked, f"{split} {recordings[0].wav}")
    for r in recordings:
        if probed := probes.get(r.wav):
            seconds = min(r.duration, probed.duration - r.start)
            if problem := probed.problem or "no samples" * (seconds <= 0):
                corpus.repairs.append(
                    Repair(split, f"left out: {problem}", r.id)
                )
                continue
            r = r._replace(duration=seconds, digest=probed.digest)
        corpus.splits[split].append(r)
    if not corpus.splits[split]:
        raise no_clips_error(corpus, split, place)


def _is_vouched(recording: Recording, written_ns: int) -> bool:
    """An entry's digest holds unless its file has changed since."""
    if not (recording.digest and os.path.isfile(recording.wav)):
        return False
    status = os.stat(recording.wav)
    is_older = max(status.st_mtime_ns, status.st_ctime_ns) < written_ns
    is_measured = recording.duration < float("inf")
    return is_measured and (is_older or recording.original is not None)


def _fitted(recording: Recording) -> tuple[Recording, list[str]]:
    """The recording with labels that the scorer accepts, and what that took."""
    if unknown := recording.unknown:
        unknown = clip_to(unknown, recording.duration)
        recording = recording._replace(unknown=unknown)
    if recording.events is None:
        return recording, []
    events, changes = repair_events(recording.events, recording.duration)
    labels = sorted({*(recording.labels or ()), *(e.label for e in events)})
    return recording._replace(
        events=events,
        labels=labels,
        soft=recording.soft and clip_to(recording.soft, recording.duration),
    ), changes
