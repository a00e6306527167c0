"""Finds the audio and labels of DESED, or of a corpus given in its place."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from cmt_plugin.data.cache import AudioCache, probe
from cmt_plugin.data.demo import make_demo_corpus
from cmt_plugin.data.history import ClipHistory
from cmt_plugin.data.layout import DESED_LAYOUT, SYNTHETIC_PREFIX
from cmt_plugin.data.manifest import Corpus, Recording
from cmt_plugin.errors import InputError
from cmt_plugin.field.corpus.listings import Repair, Source
from cmt_plugin.field.corpus.reading import prepare_corpus
from cmt_plugin.field.file_search import list_files
from cmt_plugin.grid import FrameGrid
from cmt_plugin.settings import choose

SPLITS = ("strong", "weak", "unlabeled", "valid", "test")
# The DCASE baselines leave resampled copies beside DESED's folders.
RESAMPLED_SUFFIX, RESAMPLED_RATE = "_16k", 16000
# So many of a folder's clips tell whether a run has been using it.
_TELLING_CLIPS = 10
DEMO_NOTE = (
    "This is a demo on synthesised sounds; its figures say nothing about "
    "DESED. To train on DESED, add --data_folder /path/to/dcase/dataset."
)


def prepare_desed(
    paths: Mapping[str, Any],
    cache_folder: Path,
    grid: FrameGrid,
    strong_real: bool = False,
    test_set: str = "dev",
    demo_size: float = 1.0,
    channel: int | None = None,
    **options: Any,
) -> tuple[Corpus, list[Repair]]:
    """Reads, checks and repairs a corpus, writing nothing into its folder.

    Arguments
    ---------
    paths : mapping
        "data_folder", and any of "strong_tsv", "strong_folder" and the like,
        which replace that part of it. A table may be a folder of label files,
        or a list of tables. With none, the demo corpus is made.
    cache_folder : pathlib.Path
        Where derived files go.
    grid : FrameGrid
        The sample rate and the window's length.
    strong_real : bool
        Whether to add DESED's strongly labelled real clips.
    test_set : str
        "dev" for DESED's dev-test set, or "public" for its evaluation set.
    demo_size : float
        Scales the demo's number of clips.
    channel : int, optional
        The channel to use, counted from 1. By default, all are averaged.
    **options
        For ``prepare_corpus``.

    Returns
    -------
    corpus : Corpus
    repairs : list of Repair
        Everything that was changed or left out.

    Example
    -------
    >>> grid = FrameGrid(16000, 256, 4, 10.0)
    >>> cache = getfixture("tmp_path")
    >>> corpus, _ = prepare_desed({}, cache, grid, demo_size=0.05)
    >>> corpus.classes
    ['beep', 'hiss', 'hum', 'rattle', 'siren']
    """
    is_demo = not any(paths.values())
    if is_demo:
        demo_folder = cache_folder / f"demo-{demo_size:g}"
        if not demo_folder.exists():
            make_demo_corpus(demo_folder, demo_size)
        paths = {"data_folder": demo_folder}
    rank_folder = partial(
        _rank_folder,
        wants_resampled=grid.sample_rate == RESAMPLED_RATE and not channel,
        history=options.get("history") or ClipHistory(),
        channel=channel,
    )
    sources = find_sources(paths, strong_real, test_set, rank_folder)
    cache = AudioCache(cache_folder, channel)
    corpus, repairs = prepare_corpus(sources, grid, cache, **options)
    if is_demo:
        corpus.notes.append(DEMO_NOTE)
    return corpus, repairs


def find_sources(
    paths: Mapping[str, Any],
    strong_real: bool,
    test_set: str,
    rank_folder: Callable[[Path], Any] = lambda folder: len(list_files(folder)),
) -> list[Source]:
    """Finds each part's table and audio folder.

    Arguments
    ---------
    paths : mapping
        As for ``prepare_desed``.
    strong_real : bool
        Whether to add DESED's strongly labelled real clips.
    test_set : str
        "dev" or "public".
    rank_folder : callable
        Of several folders with a part's audio, the highest by this is used.

    Returns
    -------
    sources : list of Source
    """
    root = paths.get("data_folder")
    if root:
        _require_desed(root)
    elif strong_real or test_set != "dev":
        raise InputError("--strong_real and --test_set need a --data_folder.")
    parts = {split: split for split in SPLITS}
    parts["test"] = choose(test_set, {"dev": "test", "public": "public"})
    sources: list[Source] = []
    for split, part in parts.items():
        table, folder = paths.get(f"{split}_tsv"), paths.get(f"{split}_folder")
        if table:
            first, *more = table if isinstance(table, list) else [table]
            sources.append(Source(split, folder, first, False, tuple(more)))
        elif folder and split == "unlabeled":
            sources.append(Source(split, folder))
        elif folder:
            raise InputError(f"--{split}_folder needs a --{split}_tsv.")
        elif root:
            required = part != split
            sources += _desed_part(root, part, split, required, rank_folder)
    if root and strong_real:
        sources += _desed_part(root, "strong_real", "strong", True, rank_folder)
    return sources


def _require_desed(root: Path) -> None:
    if not root.is_dir():
        raise InputError(f"--data_folder {root}: no such folder.")
    tables = [place.table for place in DESED_LAYOUT.values()]
    if not any(path.is_file() for path in _spellings(root, tables)):
        raise InputError(
            f"--data_folder {root}: not in DESED's layout, which has tables "
            f"such as {DESED_LAYOUT['weak'].table}. For another corpus, give "
            "--strong_tsv or --weak_tsv instead."
        )


def _desed_part(
    root: Path,
    part: str,
    split: str,
    required: bool,
    rank_folder: Callable[[Path], Any],
) -> list[Source]:
    """The part as a source, or nothing if there is no trace of it."""
    place = DESED_LAYOUT[part]
    tables = [
        path for path in _spellings(root, [place.table]) if path.is_file()
    ]
    folders = _spellings(root, [place.audio, place.audio + RESAMPLED_SUFFIX])
    folders = [folder for folder in folders if folder.is_dir()]
    if not (tables or folders or required):
        return []
    if not folders:
        raise InputError(
            f"{root / place.audio}: no such folder. Download that part"
            + ("." if required else f", or remove {tables[0]} to go without.")
        )
    if not tables and split != "unlabeled":
        raise InputError(f"{root / place.table}: no such table.")
    best = max(folders, key=rank_folder) if len(folders) > 1 else folders[0]
    table = tables[0] if tables else None
    return [Source(split, best, table, not place.is_synthetic)]


def _rank_folder(
    folder: Path,
    wants_resampled: bool,
    history: ClipHistory,
    channel: int | None,
) -> tuple[int, bool, bool]:
    """The fullest is best; then the run's own; then the quickest to read."""
    names = list_files(folder)
    # To a continued run, the other folder's clips would all be new ones.
    some = names[:_TELLING_CLIPS] if history.trained else []
    paths = (str((folder / name).resolve()) for name in some)
    is_in_use = any(
        history.has_met(Recording("", p, 0, digest=probe(p, channel).digest))
        for p in paths
    )
    is_resampled = folder.name.endswith(RESAMPLED_SUFFIX)
    return len(names), is_in_use, is_resampled == wants_resampled


def _spellings(root: Path, relative_paths: Iterable[str]) -> list[Path]:
    """Each path as it is today, and as it was in the 2021 layout."""
    spellings = (
        spelling
        for path in relative_paths
        for spelling in (path, path.removeprefix(SYNTHETIC_PREFIX))
    )
    return [root / spelling for spelling in dict.fromkeys(spellings)]
