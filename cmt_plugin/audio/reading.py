"""Any audio file as one channel, at its own rate or at another."""

import hashlib
import math
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from cmt_plugin.audio.decoding.base import SAMPLE_RATES, AudioError
from cmt_plugin.audio.decoding.opening import describe, open_decoder
from cmt_plugin.audio.decoding.sndfile import SndfileDecoder
from cmt_plugin.data.downmix import CANCELLING, Downmix
from cmt_plugin.data.plain_audio import Probe
from cmt_plugin.data.resampling import Resampler
from cmt_plugin.errors import InputError
from cmt_plugin.events import MAX_HOURS, MAX_SECONDS
from cmt_plugin.grid import count_samples

_BLOCK_FRAMES = 2**18


class AudioWarning(UserWarning):
    """Some of a file's audio was lost, or is suspect."""


class AudioFile:
    """A file as one channel at its own rate, read from front to back.

    Arguments
    ---------
    path : pathlib.Path
        The file.
    channel : int, optional
        The channel to read, counted from 1. By default, all are averaged.
    """

    def __init__(self, path: Path, channel: int | None = None) -> None:
        check_channel(channel)
        self.path, self.position = Path(path), 0
        self.decoder = open_decoder(self.path)
        self.samplerate = self.decoder.sample_rate
        channels = self.decoder.channels
        self.downmix = Downmix(channels, channel)
        try:
            if self.samplerate not in SAMPLE_RATES:
                raise AudioError(
                    path, f"unusable sample rate, {self.samplerate}"
                )
            if channel and channel > channels:
                raise AudioError(
                    path, f"no channel {channel}; it has only {channels}"
                )
            self._check_length(self.decoder.stated_frames or 0)
        except AudioError:
            self.close()
            raise

    def __enter__(self) -> "AudioFile":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def is_lossy(self) -> bool:
        """Whether reaching a sample means decoding all those before it."""
        return not self.decoder.seeks_exactly

    def close(self) -> None:
        """Releases the file."""
        self.decoder.close()

    def blocks(self, n_frames: float = math.inf) -> Iterator[np.ndarray]:
        """Decodes the next frames, or all that are left, a block at a time."""
        while n_frames > 0:
            try:
                block = self.decoder.read(int(min(n_frames, _BLOCK_FRAMES)))
            except OSError as error:
                raise AudioError(self.path, describe(error)) from error
            if len(block) == 0:
                return
            if self.decoder.may_be_infinite and not np.isfinite(block).all():
                raise AudioError(self.path, "non-finite samples")
            n_frames -= len(block)
            self.position += len(block)
            self._check_length(self.position)
            yield self.downmix(block)

    def skip(self, n_frames: int) -> None:
        """Moves forward exactly, or to the end if that comes first."""
        if self.is_lossy:
            for _ in self.blocks(n_frames):
                pass
        elif n_frames:
            end = self.decoder.stated_frames or 0
            self.position = min(self.position + n_frames, end)
            self.decoder.seek(self.position)

    def finish(self) -> tuple[str, ...]:
        """Reads what is left, and says what was lost or is suspect.

        Returns
        -------
        warnings : tuple of str
            Short phrases, such as "damaged after 3.2 s, and read that far".
        """
        for _ in self.blocks():
            pass
        self.require_samples()
        if self.downmix.cancels:
            raise AudioError(self.path, CANCELLING)
        return tuple(self.decoder.warnings)

    def require_samples(self) -> None:
        """Refuses a file that has been read to its end and gave nothing."""
        if self.position == 0:
            lost = bool(self.decoder.warnings)
            cause = "no samples" + "; it is damaged or was never closed" * lost
            raise AudioError(self.path, cause)

    def _check_length(self, n_frames: int) -> None:
        if n_frames > MAX_HOURS * 3600 * self.samplerate:
            raise AudioError(self.path, f"over the limit of {MAX_HOURS} hours")


def check_channel(channel: int | None) -> None:
    """Refuses a channel's number that no file could have."""
    if channel is not None and (type(channel) is not int or channel < 1):
        raise InputError(
            f"--channel {channel}: give a whole number. The first channel is 1."
        )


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
    except AudioError as error:
        return Probe(problem=error.cause)
    is_plain = isinstance(file.decoder, SndfileDecoder) and not (
        file.is_lossy or warnings or channel and file.decoder.channels > 1
    )
    duration = file.position / file.samplerate
    return Probe(duration, digest.hexdigest(), is_plain, "", warnings)


def measure_duration(path: Path) -> float:
    """Measures a file, decoding it only if its header may be wrong.

    Arguments
    ---------
    path : pathlib.Path
        The file.

    Returns
    -------
    seconds : float
        The length of all that can be read.
    """
    with ExitStack() as stack:
        file = stack.enter_context(AudioFile(path))
        stated = file.decoder.stated_frames
        if stated and not file.is_lossy:
            # A header is believed if the last frame that it promises is there.
            file.skip(stated - 1)
            if list(file.blocks()):
                return stated / file.samplerate
            file = stack.enter_context(AudioFile(path))
        for _ in file.blocks():
            pass
        file.require_samples()
        return file.position / file.samplerate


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
    channel : int, optional
        The channel to read, counted from 1. By default, all are averaged.
    """

    def __init__(
        self, path: Path, sample_rate: int, channel: int | None = None
    ) -> None:
        self.file = AudioFile(path, channel)
        self.resampler = Resampler(self.file.samplerate, sample_rate)
        self.held = np.empty(0, dtype=np.float32)
        self.held_from = 0

    def __enter__(self) -> "AudioReader":
        return self

    def __exit__(self, *exception: object) -> None:
        self.file.close()

    def read(self, start: int, stop: int) -> np.ndarray:
        """Samples from ``start`` to ``stop``, or to the end of the file."""
        return self.resampler.span(self._source, start, stop)

    def _source(self, start: int, stop: int) -> np.ndarray:
        if start < self.held_from:
            raise ValueError("Spans must be read in the order of their starts.")
        self.file.skip(max(start - self.held_from - len(self.held), 0))
        kept = self.held[start - self.held_from :]
        fresh = self.file.blocks(stop - start - len(kept))
        self.held, self.held_from = np.concatenate([kept, *fresh]), start
        return self.held[: stop - start]


def read_audio(
    path: Path, sample_rate: int, channel: int | None = None
) -> np.ndarray:
    """Reads a whole file as mono.

    Arguments
    ---------
    path : pathlib.Path
        The file.
    sample_rate : int
        The rate of the samples returned.
    channel : int, optional
        The channel to read, counted from 1. By default, all are averaged.

    Returns
    -------
    samples : numpy.ndarray
        The waveform, in float32.

    Example
    -------
    >>> import soundfile
    >>> path = getfixture("tmp_path") / "stereo.wav"
    >>> soundfile.write(path, [[0.5, 0.25]] * 2, 8000)
    >>> read_audio(path, 8000), read_audio(path, 8000, channel=2)
    (array([0.375, 0.375], dtype=float32), array([0.25, 0.25], dtype=float32))
    """
    with AudioReader(path, sample_rate, channel) as reader:
        samples = reader.read(0, math.ceil(MAX_SECONDS * sample_rate) + 1)
        file = reader.file
        file.require_samples()
        duration = file.position / file.samplerate
    return samples[: count_samples(duration, sample_rate)]
