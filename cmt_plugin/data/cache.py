"""What is slow to learn from an audio file, kept between runs."""

import hashlib
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import soundfile
from tqdm import tqdm

from cmt_plugin.data.audio import AudioError, AudioFile, AudioReader
from cmt_plugin.files import atomic_file, read_json, write_json
from cmt_plugin.grid import count_samples

_BLOCK_SAMPLES = 2**20
_FILES_IN_FLIGHT = 256


class Probe(NamedTuple):
    """A decoded file's length and content hash, or why it is unusable."""

    duration: float = 0.0
    digest: str = ""
    is_lossy: bool = False
    problem: str = ""


def probe(path: str) -> Probe:
    """Decodes a whole file, so that training meets no surprise in it."""
    try:
        with AudioFile(Path(path)) as file:
            digest, n_frames = hashlib.sha1(b"%d" % file.samplerate), 0
            for block in file.blocks():
                digest.update(block.data)
                n_frames += len(block)
            if n_frames == 0:
                return Probe(problem="no samples")
            duration = n_frames / file.samplerate
            return Probe(duration, digest.hexdigest(), file.is_lossy)
    except AudioError as error:
        return Probe(problem=error.cause)


class AudioCache:
    """Probes and resampled copies. Several runs may share the folder.

    Arguments
    ---------
    folder : pathlib.Path
        Where they are kept.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def probe_all(self, paths: Sequence[str], group: str) -> dict[str, Probe]:
        """Probes the files that are new or changed since ``group`` last was."""
        name = hashlib.sha1(os.fsencode(group)).hexdigest()
        store = self.folder / "probes" / f"{name}.json"
        known = read_json(store) if store.exists() else {}
        keys = {path: _version(path) for path in paths}
        fresh = [path for path, key in keys.items() if key not in known]
        with (
            ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool,
            tqdm(total=len(fresh), desc="Checking audio", delay=2) as progress,
        ):
            for first in range(0, len(fresh), _FILES_IN_FLIGHT):
                some = fresh[first : first + _FILES_IN_FLIGHT]
                known.update(zip(map(keys.get, some), pool.map(probe, some)))
                progress.update(len(some))
        if fresh:
            write_json(store, {key: known[key] for key in keys.values()})
        return {path: Probe(*known[key]) for path, key in keys.items()}

    def resampled(self, path: str, probed: Probe, sample_rate: int) -> str:
        """A mono float copy at this rate, named by its content and the rate."""
        # With an audio suffix, it could later be found as an unlabelled clip.
        copy = self.folder / "audio" / f"{probed.digest}-{sample_rate}.cached"
        if not copy.exists():
            n_samples = count_samples(probed.duration, sample_rate)
            with atomic_file(copy) as scratch:
                try:
                    _resample(Path(path), scratch, sample_rate, n_samples)
                except (soundfile.LibsndfileError, AssertionError) as error:
                    # soundfile asserts that every sample was written.
                    raise OSError(0, "Could not write; disk full?") from error
        return str(copy.resolve())


def _version(path: str) -> str:
    status = os.stat(path)
    # Unlike mtime, ctime is not preserved by copying over a file.
    return f"{path!a} {status.st_size} {status.st_ctime_ns}"


def _resample(source: Path, copy: Path, rate: int, n_samples: int) -> None:
    with (
        AudioReader(source, rate) as reader,
        soundfile.SoundFile(copy, "w", rate, 1, "FLOAT", format="W64") as file,
    ):
        for start in range(0, n_samples, _BLOCK_SAMPLES):
            file.write(
                reader.read(start, min(start + _BLOCK_SAMPLES, n_samples))
            )
