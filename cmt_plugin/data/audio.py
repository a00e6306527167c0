"""The one place where audio is decoded, downmixed and resampled."""

import math
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np
import soundfile
from scipy import signal

from cmt_plugin.errors import InputError
from cmt_plugin.grid import count_samples

MAX_HOURS = 48
SAMPLE_RATES = range(1_000, 768_001)
_BLOCK_FRAMES = 2**18
# Decoders of these land on other samples after a seek, or guess their length.
_LOSSY_FORMATS = ("MP3", "OGG")
_FILTER_ZERO_CROSSINGS = 10


class AudioError(InputError):
    """A file that cannot be used as audio."""

    def __init__(self, path: Path | str, cause: str = "") -> None:
        # DataLoader workers rebuild an exception from its message alone.
        super().__init__(f"{path}: {cause}" if cause else path)
        self.cause = cause


class AudioFile(soundfile.SoundFile):
    """A file's channels averaged into one, at the file's own rate."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            super().__init__(bytes(path))
        except (soundfile.LibsndfileError, TypeError) as error:
            cause = "not readable as audio" if path.exists() else "no such file"
            raise AudioError(path, cause) from error
        self.is_lossy = self.format in _LOSSY_FORMATS
        if self.samplerate not in SAMPLE_RATES:
            raise AudioError(path, f"unusable sample rate, {self.samplerate}")
        if self.frames > MAX_HOURS * 3600 * self.samplerate:
            raise AudioError(
                path, f"cut short, or over the limit of {MAX_HOURS} hours"
            )

    def seekable(self) -> bool:
        """Stops soundfile from seeking after each read of a lossy file."""
        return self.format not in _LOSSY_FORMATS

    def blocks(self, n_frames: float = math.inf) -> Iterator[np.ndarray]:
        """Decodes the next frames, or all that are left, a block at a time."""
        weights = np.full(self.channels, 1 / self.channels, dtype=np.float32)
        while n_frames > 0:
            size = min(n_frames, _BLOCK_FRAMES)
            try:
                block = self.read(size, "float32", always_2d=True)
            except soundfile.LibsndfileError as error:
                raise AudioError(self.path, "damaged audio") from error
            if len(block) == 0:
                return
            if not np.isfinite(block).all():
                raise AudioError(self.path, "non-finite samples")
            n_frames -= len(block)
            is_mono = self.channels == 1
            yield (
                block[:, 0] if is_mono else np.einsum("fc,c->f", block, weights)
            )

    def skip(self, n_frames: int) -> None:
        """Moves forward, exactly."""
        if self.seekable():
            self.seek(min(self.tell() + n_frames, self.frames))
        else:
            for _ in self.blocks(n_frames):
                pass


def measure_duration(path: Path) -> float:
    """A file's length in seconds."""
    with AudioFile(path) as file:
        n_frames = (
            sum(map(len, file.blocks())) if file.is_lossy else file.frames
        )
        if n_frames == 0:
            raise AudioError(path, "no samples")
        return n_frames / file.samplerate


class AudioReader:
    """Reads spans of a file, front to back, as mono at a chosen rate.

    Spans may overlap. Each equals that part of the whole resampled file, and
    only the latest is held in memory.

    Arguments
    ---------
    path : pathlib.Path
        The file.
    sample_rate : int
        The rate of the samples returned.
    """

    def __init__(self, path: Path, sample_rate: int) -> None:
        self.file = AudioFile(path)
        common = math.gcd(sample_rate, self.file.samplerate)
        self.up = sample_rate // common
        self.down = self.file.samplerate // common
        self.held = np.empty(0, dtype=np.float32)
        self.held_from = 0

    def __enter__(self) -> "AudioReader":
        return self

    def __exit__(self, *exception: object) -> None:
        self.file.close()

    def read(self, start: int, stop: int) -> np.ndarray:
        """Samples from ``start`` to ``stop``, or to the end of the file."""
        if self.up == self.down:
            return self._source(start, stop)
        # Both rates share an instant once a period; the filter needs a margin.
        margin = math.ceil(_FILTER_ZERO_CROSSINGS / min(self.up, self.down))
        first = max(start // self.up - margin, 0)
        last = math.ceil(stop / self.up) + margin
        source = self._source(first * self.down, last * self.down)
        resampled = signal.resample_poly(
            source, self.up, self.down, window=_low_pass(self.up, self.down)
        )
        return resampled[start - first * self.up : stop - first * self.up]

    def _source(self, start: int, stop: int) -> np.ndarray:
        if start < self.held_from:
            raise ValueError("Spans must be read in the order of their starts.")
        self.file.skip(max(start - self.held_from - len(self.held), 0))
        kept = self.held[start - self.held_from :]
        fresh = self.file.blocks(stop - start - len(kept))
        self.held, self.held_from = np.concatenate([kept, *fresh]), start
        return self.held[: stop - start]


def read_audio(path: Path, sample_rate: int) -> np.ndarray:
    """A whole file, as mono at a chosen rate."""
    n_samples = count_samples(measure_duration(path), sample_rate)
    with AudioReader(path, sample_rate) as reader:
        return reader.read(0, n_samples)


@lru_cache(maxsize=8)
def _low_pass(up: int, down: int) -> np.ndarray:
    """SciPy's default filter, designed once instead of for every span."""
    rate = max(up, down)
    taps = 2 * _FILTER_ZERO_CROSSINGS * rate + 1
    return signal.firwin(taps, 1 / rate, window=("kaiser", 5.0)).astype("f4")
