"""Any audio file as one channel, at its own rate or at another."""

import math
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import soundfile

from cmt_plugin.audio.decoding.parts import MPEG_FRAME, is_one_whole_ogg
from cmt_plugin.audio.errors import CONVERT, AudioError, damaged_tail
from cmt_plugin.data import file_bytes, plain_audio
from cmt_plugin.data.downmix import CANCELLING, Downmix
from cmt_plugin.data.plain_audio import BLOCK_FRAMES, ForwardFile, Layout, Probe
from cmt_plugin.data.resampling import Resampler
from cmt_plugin.data.sound_extent import SIGNATURES
from cmt_plugin.errors import InputError
from cmt_plugin.events import MAX_HOURS, MAX_SECONDS
from cmt_plugin.grid import count_samples

if TYPE_CHECKING:
    from cmt_plugin.audio.decoding.ffmpeg import Decoder

_NEGLIGIBLE_SECONDS = 0.1


class AudioWarning(UserWarning):
    """Some of a file's audio was lost, or is suspect."""


class AudioFile:
    """A file as one channel at its own rate, read from front to back.

    libsndfile reads a plain file, since it is fast and can seek. FFmpeg decodes
    any other, and takes over where libsndfile meets damage.

    Arguments
    ---------
    path : pathlib.Path
        The file.
    channel : int, optional
        The channel to read, counted from 1. By default, all are averaged.

    Attributes
    ----------
    samplerate, channels : int
        Those of the file's start.
    source : ForwardFile or Decoder
        The one that is reading now.
    position : int
        The frames that have been read or skipped.
    """

    def __init__(self, path: Path, channel: int | None = None) -> None:
        check_channel(channel)
        self.path, self.position = Path(path), 0
        with _named(self.path):
            is_plain, self._is_cut_short = _layout(self.path)
            self.source = _open(self.path, is_plain)
        self.samplerate: int = self.source.samplerate
        self.channels: int = self.source.channels
        try:
            if problem := plain_audio.unusable_rate(self.samplerate):
                raise AudioError(path, problem)
            if channel and channel > self.channels:
                raise AudioError(
                    path, f"no channel {channel}; it has only {self.channels}"
                )
            self._check_length()
        except AudioError:
            self.close()
            raise
        self.downmix = Downmix(self.channels, channel)

    def __enter__(self) -> "AudioFile":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def subtype(self) -> str:
        """libsndfile's name for a plain file's samples, such as PCM_16."""
        return self.source.subtype

    @property
    def stated_seconds(self) -> float:
        """The length that the file states, or 0 if it states none."""
        return self.source.stated_seconds

    def close(self) -> None:
        """Releases the file."""
        self.source.close()

    def blocks(self, n_frames: float = math.inf) -> Iterator[np.ndarray]:
        """Decodes the next frames, or all that are left, a block at a time."""
        while n_frames > 0:
            with _named(self.path):
                block = self._read(int(min(n_frames, BLOCK_FRAMES)))
            if len(block) == 0:
                return
            is_integer = self.subtype.startswith("PCM")
            if not (is_integer or np.isfinite(block).all()):
                raise AudioError(self.path, "non-finite samples")
            n_frames -= len(block)
            self.position += len(block)
            self._check_length()
            yield self.downmix(block)

    def skip(self, n_frames: int) -> None:
        """Moves forward exactly, or to the end if that comes first."""
        file = self.source
        if n_frames and isinstance(file, ForwardFile) and file.seeks_exactly:
            self.position = min(self.position + n_frames, file.frames)
            try:
                if self.position < file.frames:
                    file.seek(self.position)
            except soundfile.LibsndfileError:
                self._decode_the_rest()
        else:
            for _ in self.blocks(n_frames):
                pass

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
        if not isinstance(self.source, ForwardFile):
            return tuple(self.source.warnings)
        seconds = self.position / self.samplerate
        return (damaged_tail(seconds),) * self._is_cut_short

    def require_samples(self) -> None:
        """Refuses a file that has been read to its end and gave nothing."""
        if self.position == 0:
            raise AudioError(self.path, "no samples")

    def _read(self, n_frames: int) -> np.ndarray:
        """Gives up to this many frames, [frames, channels]; none at the end."""
        if not isinstance(self.source, ForwardFile):
            return self.source.floats(n_frames)
        left = self.source.frames - self.position
        try:
            block = self.source.floats(min(n_frames, left))
        except soundfile.LibsndfileError:
            self._decode_the_rest()
            return self.source.floats(n_frames)
        if not len(block) and left > _NEGLIGIBLE_SECONDS * self.samplerate:
            raise AudioError(
                self.path,
                f"{left / self.samplerate:.1f} s are lost at an unknown place, "
                f"so its times are not known; {CONVERT}",
            )
        return block

    def _decode_the_rest(self) -> None:
        self.close()
        self.source = _open(self.path, is_plain=False, first=self.position)

    def _check_length(self) -> None:
        seconds = max(self.stated_seconds, self.position / self.samplerate)
        if seconds > MAX_HOURS * 3600:
            raise AudioError(self.path, f"over the limit of {MAX_HOURS} hours")


def _open(
    path: Path, is_plain: bool, first: int = 0
) -> "ForwardFile | Decoder":
    """Opens a plain file if libsndfile can, or else decodes from a frame."""
    if is_plain:
        # soundfile raises TypeError for the suffix .raw.
        with suppress(soundfile.LibsndfileError, TypeError):
            return ForwardFile(path)
    # FFmpeg's libraries are large, and most corpora never need them.
    from cmt_plugin.audio.decoding.ffmpeg import Decoder

    return Decoder(path, first)


@contextmanager
def _named(path: Path) -> Iterator[None]:
    """Turns the system's errors into refusals of the file."""
    try:
        yield
    except FileNotFoundError as error:
        raise AudioError(path, "no such file") from error
    except OSError as error:
        cause = (error.strerror or "not readable").lower()
        raise AudioError(path, cause) from error


def _layout(path: Path) -> Layout:
    """Finds by a file's content whether libsndfile may be tried on it."""
    # Opening a pipe would wait for ever.
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise AudioError(path, "not a regular file")
    with open(path, "rb") as file:
        start = file_bytes.skip_tags(file, 0)
        head = file_bytes.read_at(file, start, 16)
        if head.startswith(b"OggS"):
            return Layout(is_one_whole_ogg(file))
        if any(signature.match(head) for signature in SIGNATURES):
            return plain_audio.check_layout(file)
    # libsndfile stops at the length that it guesses for an MP3.
    is_mp3 = start or MPEG_FRAME.match(head) or path.suffix.lower() == ".mp3"
    return Layout(not is_mp3)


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
            digest = plain_audio.new_digest(file.samplerate)
            for block in file.blocks():
                digest.update(block.data)
            is_mixed = not channel or file.channels == 1
            is_plain = file.source.seeks_exactly and is_mixed
            warnings = file.finish()
    except AudioError as error:
        return Probe(problem=error.cause)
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
    with AudioFile(path) as file:
        file.skip(math.ceil(MAX_SECONDS * file.samplerate) + 1)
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
