"""Finds the audio and labels of DESED, or of a corpus given in its place."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from cmt_plugin.data.cache import AudioCache
from cmt_plugin.data.demo import make_demo_corpus
from cmt_plugin.data.folders import list_files
from cmt_plugin.data.layout import DESED_LAYOUT, SYNTHETIC_PREFIX
from cmt_plugin.data.manifest import Corpus
from cmt_plugin.data.prepare import prepare_corpus
from cmt_plugin.data.sources import Repair, Source
from cmt_plugin.errors import InputError
from cmt_plugin.grid import FrameGrid
from cmt_plugin.settings import choose

SPLITS = ("strong", "weak", "unlabeled", "valid", "test")
DEMO_NOTE = (
    "This is a demo on synthesised sounds; its figures say nothing about "
    "DESED. To train on DESED, add --data_folder /path/to/dcase/dataset."
)


def prepare_desed(
    paths: Mapping[str, Path | None],
    cache_folder: Path,
    grid: FrameGrid,
    strong_real: bool = False,
    test_set: str = "dev",
    demo_size: float = 1.0,
    **options: Any,
) -> tuple[Corpus, list[Repair]]:
    """Reads, checks and repairs a corpus, writing nothing into its folder.

    Arguments
    ---------
    paths : mapping
        "data_folder", and any of "strong_tsv", "strong_folder" and the like,
        which replace that part of it. With none, the demo corpus is made.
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
    sources = find_sources(paths, strong_real, test_set)
    cache = AudioCache(cache_folder)
    corpus, repairs = prepare_corpus(sources, grid, cache, **options)
    if is_demo:
        corpus.notes.append(DEMO_NOTE)
    return corpus, repairs


def find_sources(
    paths: Mapping[str, Path | None], strong_real: bool, test_set: str
) -> list[Source]:
    """Each part's table and audio folder; see ``prepare_desed``."""
    root = paths.get("data_folder")
    if root:
        _require_desed(root)
    elif strong_real or test_set != "dev":
        raise InputError("--strong_real and --test_set need a --data_folder.")
    parts = {split: split for split in SPLITS}
    parts["test"] = choose(test_set, {"dev": "test", "public": "public"})
    sources = []
    for split, part in parts.items():
        table, folder = paths.get(f"{split}_tsv"), paths.get(f"{split}_folder")
        if table:
            sources.append(Source(split, folder or table.parent, table))
        elif folder and split == "unlabeled":
            sources.append(Source(split, folder))
        elif folder:
            raise InputError(f"--{split}_folder needs a --{split}_tsv.")
        elif root:
            sources += _desed_part(root, part, split, required=part != split)
    if root and strong_real:
        sources += _desed_part(root, "strong_real", "strong", required=True)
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
    root: Path, part: str, split: str, required: bool
) -> list[Source]:
    """The part as a source, or nothing if there is no trace of it."""
    place = DESED_LAYOUT[part]
    tables = [
        path for path in _spellings(root, [place.table]) if path.is_file()
    ]
    # The baselines leave resampled copies, and some users keep only those.
    folders = _spellings(root, [place.audio, f"{place.audio}_16k"])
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
    fullest = max(folders, key=lambda folder: len(list_files(folder)))
    table = tables[0] if tables else None
    return [Source(split, fullest, table, not place.is_synthetic)]


def _spellings(root: Path, relative_paths: Iterable[str]) -> list[Path]:
    """Each path as it is today, and as it was in the 2021 layout."""
    return [
        root / spelling
        for path in relative_paths
        for spelling in (path, path.removeprefix(SYNTHETIC_PREFIX))
    ]
