"""What is slow to learn from an audio file, kept between runs."""

import hashlib
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

import soundfile
from tqdm import tqdm

from cmt_plugin.audio.reading import (
    AudioError,
    AudioFile,
    AudioReader,
    check_channel,
)
from cmt_plugin.files import atomic_file, read_json, write_json
from cmt_plugin.grid import count_samples

_BLOCK_SAMPLES = 2**20
_FILES_IN_FLIGHT = 256
# Raise this when files are read differently, so that all are probed again.
# Copies are named by their samples, so those that are still right are kept.
_PROBE_VERSION = 2


class Probe(NamedTuple):
    """What decoding a whole file has shown.

    Arguments
    ---------
    duration : float
        The length in seconds of all that can be read.
    digest : str
        A hash of the rate and the samples.
    is_lossy : bool
        Whether the file cannot seek exactly, so that training wants a copy.
    problem : str
        Why the file is unusable, if it is.
    warnings : tuple of str
        Short phrases for audio that was lost or is suspect.
    """

    duration: float = 0.0
    digest: str = ""
    is_lossy: bool = False
    problem: str = ""
    warnings: tuple[str, ...] = ()

    @property
    def is_sound(self) -> bool:
        """Whether all of the file was read without a fault."""
        return not (self.problem or self.warnings)


def probe(path: str, channel: int | None = None) -> Probe:
    """Decodes a whole file, so that training meets no surprise in it.

    Arguments
    ---------
    path : str
        The file.
    channel : int, optional
        The channel to read, counted from 1. By default, all are averaged.

    Returns
    -------
    probed : Probe
    """
    try:
        with AudioFile(Path(path), channel) as file:
            digest = hashlib.sha1(b"%d" % file.samplerate)
            for block in file.blocks():
                digest.update(block.data)
            warnings = file.finish()
            duration = file.position / file.samplerate
            return Probe(
                duration, digest.hexdigest(), file.is_lossy, "", warnings
            )
    except AudioError as error:
        return Probe(problem=error.cause)


class AudioCache:
    """Probes and resampled copies. Several runs may share the folder.

    Arguments
    ---------
    folder : pathlib.Path
        Where they are kept.
    channel : int, optional
        The channel that is probed and copied, counted from 1. By default, all
        are averaged. A file with fewer channels has a ``problem``.
    """

    def __init__(self, folder: Path, channel: int | None = None) -> None:
        check_channel(channel)
        self.folder, self.channel = folder, channel

    def probe_all(self, paths: Sequence[str], group: str) -> dict[str, Probe]:
        """Probes files, decoding only those that are new, changed or faulty.

        Arguments
        ---------
        paths : sequence of str
            The files.
        group : str
            A name under which to remember them, in place of its earlier ones.

        Returns
        -------
        probes : dict
            Each path's ``Probe``.
        """
        name = hashlib.sha1(os.fsencode(group)).hexdigest()
        variant = f"v{_PROBE_VERSION}-{self.channel or 'all'}"
        store = self.folder / "probes" / f"{name}-{variant}.json"
        known = read_json(store) if store.exists() else {}
        # A fault may have been the disk's, so such a file is read again.
        known = {k: v for k, v in known.items() if _restored(v).is_sound}
        keys = {path: _version(path) for path in paths}
        fresh = [path for path, key in keys.items() if key not in known]
        with (
            ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool,
            tqdm(total=len(fresh), desc="Checking audio", delay=2) as progress,
        ):
            for first in range(0, len(fresh), _FILES_IN_FLIGHT):
                some = fresh[first : first + _FILES_IN_FLIGHT]
                probes = pool.map(probe, some, repeat(self.channel))
                known.update(zip(map(keys.get, some), probes))
                progress.update(len(some))
        if fresh:
            write_json(store, {key: known[key] for key in keys.values()})
        return {path: _restored(known[key]) for path, key in keys.items()}

    def resampled(self, path: str, probed: Probe, sample_rate: int) -> str:
        """Writes a mono float copy of a file, unless there is one.

        Arguments
        ---------
        path : str
            The file.
        probed : Probe
            Its length and its digest.
        sample_rate : int
            The copy's rate.

        Returns
        -------
        copy : str
            The copy's absolute path.
        """
        copy = self.copy_path(probed.digest, sample_rate)
        if not copy.exists():
            n_samples = count_samples(probed.duration, sample_rate)
            with atomic_file(copy) as scratch:
                try:
                    with AudioReader(
                        Path(path), sample_rate, self.channel
                    ) as reader:
                        _write_copy(reader, scratch, sample_rate, n_samples)
                except (soundfile.LibsndfileError, AssertionError) as error:
                    # soundfile asserts that every sample was written.
                    raise OSError(0, "Could not write; disk full?") from error
        return str(copy.resolve())

    def copy_path(self, digest: str, sample_rate: int) -> Path:
        """Where the copy of the samples with this digest belongs."""
        # With an audio suffix, it could later be found as an unlabelled clip.
        return self.folder / "audio" / f"{digest}-{sample_rate}.cached"


def _version(path: str) -> str:
    try:
        status = os.stat(path)
    except OSError as error:
        return f"{path!a} error {error.errno}"
    # Copying over a file can preserve mtime, and on Windows preserves ctime.
    times = status.st_ctime_ns, status.st_mtime_ns
    return f"{path!a} {status.st_size} {times}"


def _restored(record: Sequence[Any]) -> Probe:
    probed = Probe(*record)
    return probed._replace(warnings=tuple(probed.warnings))


def _write_copy(
    reader: AudioReader, copy: Path, rate: int, n_samples: int
) -> None:
    with soundfile.SoundFile(copy, "w", rate, 1, "FLOAT", format="W64") as file:
        for start in range(0, n_samples, _BLOCK_SAMPLES):
            file.write(
                reader.read(start, min(start + _BLOCK_SAMPLES, n_samples))
            )
