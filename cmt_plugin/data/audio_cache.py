"""What is slow to learn from an audio file, kept between runs."""

import logging
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from tqdm import tqdm

from cmt_plugin.data import plain_audio
from cmt_plugin.data.excerpts import Excerpts, choose_excerpts
from cmt_plugin.data.manifest import Recording
from cmt_plugin.data.plain_audio import ForwardFile, Probe
from cmt_plugin.data.windows import Window
from cmt_plugin.events import MAX_SECONDS
from cmt_plugin.files import atomic_file, digest_of, read_json, write_json
from cmt_plugin.grid import FrameGrid

logger = logging.getLogger(__name__)

# From a first sample and an end to those samples, or as many as there are.
ReadSpan = Callable[[int, int], np.ndarray]

# A minute, and not some samples, since the file's rate may be far higher.
_BLOCK_SECONDS = 60
_FILES_IN_FLIGHT = 256
_BYTES_PER_SAMPLE = 4
# The rest is left for checkpoints, and for whoever shares the disk.
_MOST_OF_FREE_SPACE = 0.8


class AudioCache:
    """Probes and resampled copies. Several runs may share the folder.

    Arguments
    ---------
    folder : pathlib.Path
        Where they are kept.
    """

    # Change this when files are read differently, so that all are probed again.
    # Copies are named by their samples, so those that are still right are kept.
    reader = "plain-2"

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def probe(self, path: str) -> Probe:
        """Reads a whole file."""
        return plain_audio.probe(path)

    @contextmanager
    def open(self, path: str, sample_rate: int) -> Iterator[ReadSpan]:
        """Gives what reads a file's spans in order, as mono at a rate."""
        yield partial(plain_audio.read_span, path, sample_rate)

    def probe_all(self, paths: Iterable[str], group: str) -> dict[str, Probe]:
        """Probes files, reading only those that are new, changed or faulty.

        Arguments
        ---------
        paths : iterable of str
            The files.
        group : str
            A name under which to remember them, in place of its earlier ones.

        Returns
        -------
        probes : dict
            Each path's ``Probe``.
        """
        store = self.folder / "probes" / f"{digest_of(group, self.reader)}.json"
        known = read_json(store) if store.exists() else {}
        keys = {path: _version(path) for path in paths}
        probes = {p: Probe(*known[k]) for p, k in keys.items() if k in known}
        if fresh := [path for path in keys if path not in probes]:
            probes |= _in_threads(self.probe, fresh, "Checking audio")
            # A fault may have been the disk's, so such a file is read again.
            sound = {
                keys[path]: probed[:3]
                for path, probed in probes.items()
                if not (probed.problem or probed.warnings)
            }
            write_json(store, sound)
        return {path: probes[path] for path in keys}

    def copy_all(
        self,
        recordings: Iterable[Recording],
        sample_rate: int,
        excerpts: Mapping[str, Excerpts] = {},
    ) -> dict[str, str]:
        """Makes a mono copy of each file at a rate, unless there is one.

        Arguments
        ---------
        recordings : iterable of Recording
            Their digests name the copies.
        sample_rate : int
            The copies' rate.
        excerpts : mapping
            For some of the files, the only parts to copy.

        Returns
        -------
        copies : dict
            For each file, the absolute path of its copy.
        """
        places = {
            r.wav: self._place(r, sample_rate, excerpts.get(r.wav))
            for r in recordings
        }

        def copy(wav: str) -> None:
            """Writes the copy."""
            with self.open(wav, sample_rate) as read:
                blocks = _blocks(read, excerpts.get(wav), sample_rate)
                _write_copy(places[wav], blocks, sample_rate)

        missing = {path: w for w, path in places.items() if not path.exists()}
        _in_threads(copy, list(missing.values()), "Caching audio")
        return {wav: str(path.resolve()) for wav, path in places.items()}

    def copy_for_speed(
        self, windows: Sequence[Window], grid: FrameGrid, every: bool
    ) -> tuple[dict[str, str], dict[str, Excerpts]]:
        """Copies what windows cover. Without room, it warns and adds no copy.

        Arguments
        ---------
        windows : sequence of Window
            Those that will be read again and again. They may repeat.
        grid : FrameGrid
            The rate and the windows' length.
        every : bool
            Whether to copy even the files that are quick to read as they are.

        Returns
        -------
        copies, excerpts : dict
            For each file that has a copy, its path, and its parts if not all.
        """
        recordings, rate = [w.recording for w in windows], grid.sample_rate
        ends = dict(sorted((r.wav, r.span[1]) for r in recordings))
        spans = (window.file_span(grid) for window in windows)
        excerpts = choose_excerpts(spans, ends, rate)
        ready, wanted, seconds = [], [], 0.0
        for wav, r in {r.wav: r for r in recordings}.items():
            if not r.digest or r.excerpts is not None:
                continue  # Nothing could name its copy.
            if self._place(r, rate, excerpts.get(wav)).exists():
                ready.append(r)
            elif every or _is_slow(wav, rate):
                wanted.append(r)
                parts = excerpts.get(wav, [(0, ends[wav], 0)])
                seconds += sum(end - start for start, end, _ in parts)
        if wanted and self._has_room(seconds * rate * _BYTES_PER_SAMPLE):
            ready += wanted
        return self.copy_all(ready, rate, excerpts), excerpts

    def _place(
        self, recording: Recording, sample_rate: int, excerpts: Excerpts | None
    ) -> Path:
        name = f"{recording.digest}-{sample_rate}"
        if excerpts is not None:
            name = f"{name}-{digest_of(excerpts)}" if excerpts else "nothing"
        # With an audio suffix, it could later be found as an unlabelled clip.
        return self.folder / f"audio/{name}.cached"

    def _has_room(self, n_bytes: float) -> bool:
        self.folder.mkdir(parents=True, exist_ok=True)
        free = shutil.disk_usage(self.folder).free
        size = f"{n_bytes / 1e9:.2f} GB"
        if n_bytes > _MOST_OF_FREE_SPACE * free:
            logger.warning(
                f"Warning: resampled copies of the audio need {size}, and "
                f"{self.folder} has {free / 1e9:.2f} GB free. Without them "
                "training may wait for data. Give a --cache_folder on another "
                "disk."
            )
            return False
        logger.info(
            f"Caching resampled audio: {size}, in {self.folder}. To go without "
            "on a GPU, give --cache_audio_on_gpu False."
        )
        return True


def _in_threads(
    function: Callable[[str], Any], paths: Sequence[str], title: str
) -> dict[str, Any]:
    results: dict[str, Any] = {}
    progress = tqdm(total=len(paths), desc=title, delay=2)
    with progress, ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        for first in range(0, len(paths), _FILES_IN_FLIGHT):
            some = paths[first : first + _FILES_IN_FLIGHT]
            results.update(zip(some, pool.map(function, some)))
            progress.update(len(some))
    return results


def _version(path: str) -> str:
    try:
        status = os.stat(path)
    except OSError as error:
        return f"{path!a} error {error.errno}"
    # Copying over a file can preserve mtime, and on Windows preserves ctime.
    times = status.st_ctime_ns, status.st_mtime_ns
    return f"{path!a} {status.st_size} {times}"


def _is_slow(wav: str, sample_rate: int) -> bool:
    with ForwardFile(wav) as file:
        form = file.samplerate, file.channels
        return file.format == "FLAC" or form != (sample_rate, 1)


def _blocks(
    read: ReadSpan, excerpts: Excerpts | None, rate: int
) -> Iterator[np.ndarray]:
    for first, end, _ in (
        [(0, MAX_SECONDS, 0)] if excerpts is None else excerpts
    ):
        stop, step = round(end * rate), _BLOCK_SECONDS * rate
        for start in range(round(first * rate), stop, step):
            if not len(block := read(start, min(start + step, stop))):
                return
            yield block


def _write_copy(path: Path, blocks: Iterable[np.ndarray], rate: int) -> None:
    with atomic_file(path) as scratch:
        try:
            with soundfile.SoundFile(
                scratch, "w", rate, 1, "FLOAT", format="W64"
            ) as file:
                for block in blocks:
                    file.write(block)
        # soundfile asserts that every sample was written.
        except (soundfile.LibsndfileError, AssertionError) as error:
            raise OSError(0, "Could not write; disk full?") from error
