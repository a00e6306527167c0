"""Reading the files that libsndfile can seek in, such as WAV and FLAC."""

import hashlib
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import soundfile

from cmt_plugin.data import file_bytes
from cmt_plugin.data.downmix import CANCELLING, Downmix
from cmt_plugin.data.resampling import Resampler
from cmt_plugin.data.sound_extent import (
    FLAC,
    LATE_SIGNATURES,
    SIGNATURES,
    find_extent,
)
from cmt_plugin.errors import InputError
from cmt_plugin.events import MAX_HOURS, MAX_SECONDS

SAMPLE_RATES = range(100, 768_001)
BLOCK_FRAMES = 2**18
# Where in a FLAC file 36 bits state its length, after 4 of another number.
_FLAC_LENGTH = range(21, 26)
_W64_ALIGNMENT = 8
_NOT_PLAIN = "not plain WAV or FLAC audio; cmt-sed train can decode it"


class ForwardFile(soundfile.SoundFile):
    """A file that is moved about in only when that is asked for."""

    def __init__(self, source: Path | str | file_bytes.SplicedFile) -> None:
        # Only bytes can name every file, but Windows reads them in a code page.
        name = str if sys.platform == "win32" else os.fsencode
        super().__init__(
            name(source) if isinstance(source, Path | str) else source
        )
        self.stated_seconds = self.frames / self.samplerate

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
        kind = "int16" if self.subtype == "PCM_16" else "float32"
        block = np.empty((n_frames, self.channels), kind)
        n_read = self.buffer_read_into(block, kind) if n_frames else 0
        floats = block[:n_read].astype(np.float32, copy=False)
        if kind == "int16":
            floats *= 2**-15
        return floats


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


def unusable_rate(sample_rate: int) -> str:
    """Why audio at this rate cannot be used, if it cannot."""
    lowest, highest = SAMPLE_RATES[0], SAMPLE_RATES[-1]
    return (
        f"unusable sample rate, {sample_rate}; resample it to between "
        f"{lowest} and {highest:,} Hz"
    ) * (sample_rate not in SAMPLE_RATES)


def new_digest(sample_rate: int) -> "hashlib._Hash":
    """Fed a recording's mono samples, it names them for runs and caches."""
    return hashlib.sha1(b"%d" % sample_rate)


def probe(path: str) -> Probe:
    """Reads a whole file, so that training meets no surprise in it."""
    if not os.path.isfile(path):
        return Probe(problem="no audio")
    try:
        with open(path, "rb") as content:
            if not check_layout(content).is_plain:
                return Probe(problem=_NOT_PLAIN)
        with ForwardFile(path) as file:
            if not file.seeks_exactly:
                return Probe(problem=_NOT_PLAIN)
            if problem := unusable_rate(file.samplerate):
                return Probe(problem=problem)
            if file.frames > MAX_SECONDS * file.samplerate:
                return Probe(problem=f"over the limit of {MAX_HOURS} hours")
            return _read_through(file)
    # soundfile raises TypeError for the suffix .raw.
    except (soundfile.LibsndfileError, OSError, TypeError):
        return Probe(problem="not readable as audio")


def _read_through(file: ForwardFile) -> Probe:
    downmix, n_frames = Downmix(file.channels), 0
    digest = new_digest(file.samplerate)
    while len(block := file.floats(min(BLOCK_FRAMES, file.frames - n_frames))):
        if not np.isfinite(block).all():
            return Probe(problem="non-finite samples")
        n_frames += len(block)
        digest.update(downmix(block).data)
    if n_frames == 0 or downmix.cancels:
        return Probe(problem=CANCELLING if n_frames else "no samples")
    return Probe(n_frames / file.samplerate, digest.hexdigest(), True)


class Layout(NamedTuple):
    """How a file's header compares with what follows it.

    Arguments
    ---------
    is_plain : bool
        Whether libsndfile, which believes the header, reads just its sound.
    is_cut_short : bool
        Whether the file ends sooner than the header says.
    """

    is_plain: bool
    is_cut_short: bool = False


@file_bytes.remembered
def check_layout(file: BinaryIO) -> Layout:
    """Checks a WAV or FLAC file, or the like. One of another kind passes."""
    start = file_bytes.skip_tags(file, 0)
    if FLAC.match(head := file_bytes.read_at(file, start, 8)):
        return Layout(_is_one_whole_flac(file, start))
    if (extent := find_extent(file, start)) is None:
        return Layout(True)
    size = file_bytes.size_of(file)
    has_more = extent.end > extent.stated.end or extent.next_file < size
    # In a W64 file, libsndfile takes all that follows the samples for more.
    has_less = head.startswith(b"riff") and size - extent.end >= _W64_ALIGNMENT
    is_odd = has_more or has_less or extent.skips or extent.is_mpeg
    return Layout(not is_odd, extent.is_cut_short)


def _is_one_whole_flac(file: BinaryIO, start: int) -> bool:
    """Claims one more sample than the header does, and expects to miss it."""
    at, width = start + _FLAC_LENGTH.start, len(_FLAC_LENGTH)
    field = int.from_bytes(file_bytes.read_at(file, at, width), "big")
    end = file_bytes.before_tags(file, start, file_bytes.size_of(file))
    if not 0 < (n_frames := field % 2**36) < 2**36 - 1:
        return False
    claim = (field + 1).to_bytes(width, "big")
    pieces = range(start, at), claim, range(at + width, end)
    kinds: Iterable[re.Pattern] = [FLAC]
    try:
        with ForwardFile(file_bytes.SplicedFile(file, pieces)) as longer:
            # A piece that was copied out of a longer file has no start.
            longer.seek(min(n_frames - 1, 1))
            longer.seek(n_frames - 1)
            try:
                if len(longer.floats(2)) != 1:
                    return False
            except soundfile.LibsndfileError:  # Something else follows.
                kinds = SIGNATURES + LATE_SIGNATURES
    except soundfile.LibsndfileError:
        return False
    return not any(file_bytes.find_all(file, kinds, start + 1, end))
