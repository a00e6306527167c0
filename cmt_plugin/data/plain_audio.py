"""Reading the files that libsndfile can seek in, such as WAV and FLAC."""

import hashlib
import os
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from cmt_plugin.data.downmix import CANCELLING, Downmix
from cmt_plugin.data.resampling import Resampler
from cmt_plugin.errors import InputError
from cmt_plugin.events import MAX_HOURS, MAX_SECONDS

_BLOCK_FRAMES = 2**18
# Tags may follow a WAV file's stated end. More than this is sound.
_MOST_TRAILING_BYTES = 2**12
_NOT_PLAIN = "not plain WAV or FLAC audio; cmt-sed train can decode it"


class ForwardFile(soundfile.SoundFile):
    """A file that is moved about in only when that is asked for."""

    def __init__(self, path: Path | str) -> None:
        # Only bytes can name every file, but Windows reads them in a code page.
        is_windows = sys.platform == "win32"
        super().__init__(str(path) if is_windows else os.fsencode(path))

    def seekable(self) -> bool:
        """Stops soundfile from seeking after each read."""
        return False

    @property
    def seeks_exactly(self) -> bool:
        """A lossy decoder lands on other samples after a seek."""
        is_lossy = self.format == "OGG" or self.subtype.startswith("MPEG")
        return super().seekable() and not is_lossy

    def floats(self, n_frames: int) -> np.ndarray:
        """Up to so many of the next frames, [frames, channels]."""
        # NumPy converts 16-bit samples several times as fast as libsndfile.
        is_short = self.subtype == "PCM_16"
        block = np.empty((n_frames, self.channels), "i2" if is_short else "f4")
        block = self.read(out=block) if n_frames else block
        return block * np.float32(2**-15) if is_short else block


class Probe(NamedTuple):
    """What decoding a whole file has shown.

    Arguments
    ---------
    duration : float
        The length in seconds of all that can be read.
    digest : str
        A hash of the rate and the samples.
    is_plain : bool
        Whether ``read_span`` gives those samples.
    problem : str
        Why the file is unusable, if it is.
    warnings : sequence of str
        Short phrases for audio that was lost or is suspect.
    """

    duration: float = 0.0
    digest: str = ""
    is_plain: bool = False
    problem: str = ""
    warnings: tuple[str, ...] = ()


def read_span(path: str, sample_rate: int, start: int, stop: int) -> np.ndarray:
    """Reads part of a file as mono, as if all of it had been resampled.

    Arguments
    ---------
    path : str
        The file.
    sample_rate : int
        The rate of the samples returned.
    start, stop : int
        The span at that rate. It ends sooner if the file does.

    Returns
    -------
    samples : numpy.ndarray

    Example
    -------
    >>> path = str(getfixture("tmp_path") / "stereo.wav")
    >>> soundfile.write(path, [[0.5, 0.25]] * 3, 8000)
    >>> read_span(path, 8000, 1, 9)
    array([0.375, 0.375], dtype=float32)
    """

    def read(first: int, end: int) -> np.ndarray:
        """The file's own frames."""
        n_frames = max(min(end, file.frames) - first, 0)
        if first and n_frames:
            file.seek(first)
        return Downmix(file.channels)(file.floats(n_frames))

    try:
        with ForwardFile(path) as file:
            return Resampler(file.samplerate, sample_rate).span(
                read, start, stop
            )
    except soundfile.LibsndfileError as error:
        raise InputError(f"{path}: can no longer be read as audio.") from error


def probe(path: str) -> Probe:
    """Reads a whole file, so that training meets no surprise in it."""
    if not os.path.isfile(path):
        return Probe(problem="no audio")
    try:
        if _outruns_its_header(path):
            return Probe(problem=_NOT_PLAIN)
        with ForwardFile(path) as file:
            if not file.seeks_exactly:
                return Probe(problem=_NOT_PLAIN)
            if file.frames > MAX_SECONDS * file.samplerate:
                return Probe(problem=f"over the limit of {MAX_HOURS} hours")
            return _read_through(file)
    # soundfile raises TypeError for the suffix .raw.
    except (soundfile.LibsndfileError, OSError, TypeError):
        return Probe(problem="not readable as audio")


def _read_through(file: ForwardFile) -> Probe:
    digest = hashlib.sha1(b"%d" % file.samplerate)
    downmix, n_frames = Downmix(file.channels), 0
    while len(block := file.floats(min(_BLOCK_FRAMES, file.frames - n_frames))):
        if not np.isfinite(block).all():
            return Probe(problem="non-finite samples")
        digest.update(downmix(block).data)
        n_frames += len(block)
    if n_frames == 0 or downmix.cancels:
        return Probe(problem=CANCELLING if n_frames else "no samples")
    return Probe(n_frames / file.samplerate, digest.hexdigest(), True)


def _outruns_its_header(path: str) -> bool:
    """There libsndfile would stop early, without a word."""
    with open(path, "rb") as file:
        kind, size = file.read(4), file.read(4)
    stated = int.from_bytes(size, "big" if kind == b"FORM" else "little")
    surplus = os.path.getsize(path) - stated
    return kind in (b"RIFF", b"FORM") and surplus > _MOST_TRAILING_BYTES
