"""Writes the manifests of DESED, or of a corpus in its layout."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from cmt_plugin import InputError, choose
from cmt_plugin.data import dcase_tables
from cmt_plugin.data.demo import make_demo_corpus
from cmt_plugin.data.desed_layout import DESED_LAYOUT, SYNTHETIC_PREFIX
from cmt_plugin.data.history import ClipHistory
from cmt_plugin.data.manifest import TRAINING_SPLITS, Corpus, Recording
from cmt_plugin.data.plain_audio import probe
from cmt_plugin.data.preparation import audio_names
from cmt_plugin.data.splits import LEAK
from cmt_plugin.events import clip_id
from cmt_plugin.messages import say

SPLITS = ("strong", "weak", "unlabeled", "valid", "test")
# The DCASE baselines leave resampled copies beside DESED's folders.
RESAMPLED_SUFFIX, RESAMPLED_RATE = "_16k", 16000
# So many of a folder's clips tell whether a run has been using it.
_TELLING_CLIPS = 10
DEMO_NOTE = (
    "This is a demo on synthesised sounds; its figures say nothing about "
    "DESED. To train on DESED, add --data_folder /path/to/dcase/dataset."
)


class Part(NamedTuple):
    """A split's audio and table. Real clips are known by their names."""

    split: str
    folder: Path
    table: Path | None
    is_real: bool


def prepare_desed(
    data_folder: str | Path,
    save_folder: Path,
    strong_real: bool = False,
    test_set: str = "dev",
    sample_rate: int = RESAMPLED_RATE,
    history: ClipHistory | None = None,
) -> None:
    """Writes a manifest for each split, and nothing into the corpus's folder.

    Arguments
    ---------
    data_folder : str or pathlib.Path
        The corpus.
    save_folder : pathlib.Path
        Where the manifests go.
    strong_real : bool
        Whether to add DESED's strongly labelled real clips.
    test_set : str
        "dev" for DESED's dev-test set, or "public" for its evaluation set.
    sample_rate : int
        At 16 kHz, ready copies of the audio are used where they are complete.
    history : ClipHistory, optional
        A continued run keeps to the audio folders that it has been using.

    Example
    -------
    >>> folder = getfixture("tmp_path")
    >>> prepare_desed(demo_corpus(folder, 0.05), folder / "manifests")
    >>> len(Corpus.load(folder / "manifests").splits["strong"])
    10
    """
    parts = find_parts(data_folder, strong_real, test_set, sample_rate, history)
    clips = [(part, _recordings(part)) for part in parts]
    kept_apart = {
        recording.id
        for part, recordings in clips
        if part.is_real and part.split not in TRAINING_SPLITS
        for recording in recordings
    }
    corpus = Corpus()
    for (split, _, _, is_real), recordings in clips:
        corpus.splits[split] += recordings
        corpus.listed[split] += len(recordings)
        if is_real and split in TRAINING_SPLITS:
            leaks = [r for r in recordings if r.id in kept_apart]
            corpus.leave_out(split, leaks, LEAK)
    corpus.save(save_folder)


def demo_corpus(cache_folder: str | Path, size: float) -> Path:
    """Synthesises a corpus in DESED's layout, unless it is there already.

    Arguments
    ---------
    cache_folder : str or pathlib.Path
        Where to keep it.
    size : float
        Scales its number of clips.

    Returns
    -------
    folder : pathlib.Path
    """
    say("No data was given: running the demo.")
    if not (folder := Path(cache_folder, f"demo-{size:g}")).exists():
        make_demo_corpus(folder, size)
    return folder


def find_parts(
    data_folder: str | Path,
    strong_real: bool,
    test_set: str,
    sample_rate: int | None,
    history: ClipHistory | None,
    splits: Iterable[str] = SPLITS,
) -> list[Part]:
    """Finds the parts of the corpus that are there.

    Arguments
    ---------
    data_folder, strong_real, test_set, sample_rate, history
        As for ``prepare_desed``.
    splits : iterable of str
        The splits to look for.

    Returns
    -------
    parts : list of Part
    """
    root = Path(data_folder)
    if not root.is_dir():
        raise InputError(f"--data_folder {root}: no such folder.")
    tables = (place.table for place in DESED_LAYOUT.values())
    if not any(path.is_file() for path in _spellings(root, tables)):
        raise InputError(
            f"--data_folder {root}: not in DESED's layout, which has tables "
            f"such as {DESED_LAYOUT['weak'].table}. For another corpus, give "
            "a --manifest_folder, or use cmt-sed train."
        )
    test = choose(test_set, {"dev": "test", "public": "public"})
    wanted = [(split, test if split == "test" else split) for split in splits]
    parts = []
    for split, name in wanted + [("strong", "strong_real")] * strong_real:
        audio, table, is_synthetic = DESED_LAYOUT[name]
        found = [path for path in _spellings(root, [table]) if path.is_file()]
        folders = _spellings(root, [audio, audio + RESAMPLED_SUFFIX])
        folders = [folder for folder in folders if folder.is_dir()]
        if not (found or folders) and name == split:
            continue
        if not folders:
            remedy = (
                f", or remove {found[0]} to go without" if name == split else ""
            )
            raise InputError(
                f"{root / audio}: no such folder. Download that part{remedy}."
            )
        if not found and split != "unlabeled":
            raise InputError(f"{root / table}: no such table.")
        if len(folders) > 1:
            folders = [
                max(folders, key=lambda f: _rank(f, sample_rate, history))
            ]
        parts.append(
            Part(split, folders[0], next(iter(found), None), not is_synthetic)
        )
    return parts


def _recordings(part: Part) -> list[Recording]:
    """Every listed clip, whether or not its audio could be downloaded."""
    labels: dict[str, dict]
    if part.table is None:
        labels = dict.fromkeys(audio_names(part.folder), {})
    elif part.split == "unlabeled":
        labels = dict.fromkeys(dcase_tables.read_filenames(part.table), {})
    elif part.split == "weak":
        tags = dcase_tables.read_tags(part.table)
        labels = {name: {"labels": tags[name]} for name in tags}
    else:
        events = dcase_tables.read_events(part.table)
        labels = {name: {"events": events[name]} for name in events}
    if not labels:
        raise InputError(f"{part.table or part.folder}: lists no clips.")
    folder = part.folder.resolve()
    return [
        Recording(clip_id(name), str(folder / name), **labels[name])
        for name in sorted(labels)
    ]


def _rank(
    folder: Path, sample_rate: int | None, history: ClipHistory | None
) -> tuple[int, bool, bool]:
    """The fullest is best; then the run's own; then the quickest to read."""
    names, is_in_use = audio_names(folder), False
    if history and history.trained:
        # To a continued run, the other folder's clips would all be new ones.
        paths = (
            str(folder.resolve() / name) for name in names[:_TELLING_CLIPS]
        )
        clips = (Recording("", p, digest=probe(p).digest) for p in paths)
        is_in_use = any(map(history.has_met, clips))
    is_resampled = folder.name.endswith(RESAMPLED_SUFFIX)
    return (
        len(names),
        is_in_use,
        is_resampled == (sample_rate == RESAMPLED_RATE),
    )


def _spellings(root: Path, relative_paths: Iterable[str]) -> list[Path]:
    """Each path as it is today, and as it was in the 2021 layout."""
    spellings = (
        spelling
        for path in relative_paths
        for spelling in (path, path.removeprefix(SYNTHETIC_PREFIX))
    )
    return [root / spelling for spelling in dict.fromkeys(spellings)]
