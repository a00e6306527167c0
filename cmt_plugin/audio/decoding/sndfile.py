"""Decoding with libsndfile, which is fast and can seek to a sample."""

import re
from pathlib import Path

import numpy as np
import soundfile

from cmt_plugin.audio.decoding.base import JOINED_FILE, AudioError, damaged_tail
from cmt_plugin.audio.decoding.chunks import SoundChunk
from cmt_plugin.data.plain_audio import ForwardFile

_UNKNOWN_LENGTH = 2**62
_NEGLIGIBLE_BYTES = 8
_NEGLIGIBLE_SECONDS = 0.1
_SIZE_IN_LOG = re.compile(r"(?:riff|Data Size) +: (\d+) \(should be (\d+)\)")


class SndfileDecoder:
    """A ``Decoder`` for WAV, AIFF, Ogg and the like.

    Arguments
    ---------
    path : pathlib.Path
        The file. If libsndfile does not know it, ``LibsndfileError`` is raised.
    chunk : SoundChunk, optional
        What its header claims, if it is a WAV or AIFF file.
    """

    def __init__(self, path: Path, chunk: SoundChunk | None) -> None:
        self.path, self.chunk = path, chunk
        self.file = file = ForwardFile(path)
        self.sample_rate, self.channels = file.samplerate, file.channels
        self.end = file.frames
        self.stated_frames = self.end if self.end < _UNKNOWN_LENGTH else None
        self.seeks_exactly = file.seeks_exactly
        self.may_be_infinite = not file.subtype.startswith("PCM")
        self.position = 0

    @property
    def warnings(self) -> list[str]:
        """Phrases for what was lost, once the file is read to its end."""
        seconds = self.position / self.sample_rate
        missing = (self.stated_frames or 0) / self.sample_rate - seconds
        if self._is_cut_short():
            return [damaged_tail(seconds)]
        if missing > _NEGLIGIBLE_SECONDS:
            return [f"damaged: {missing:.1f} s are lost, so times may be early"]
        if self.chunk and self.chunk.is_joined:
            return [JOINED_FILE]
        if self.chunk and self.chunk.surplus_bytes:
            return [
                f"longer than its header's {seconds:.1f} s, and read that far"
            ]
        return []

    def read(self, n_frames: int) -> np.ndarray:
        """Gives up to this many frames, [frames, channels]; none at the end."""
        n_frames = min(n_frames, self.end - self.position)
        try:
            block = self.file.floats(n_frames)
        except soundfile.LibsndfileError as error:
            raise AudioError(self.path, "damaged audio") from error
        if len(block) < n_frames:
            self.end = self.position + len(block)
        self.position += len(block)
        return block

    def seek(self, frame: int) -> None:
        """Moves to a frame, or to the end if that comes first."""
        frame = min(frame, self.end)
        try:
            if frame < self.end:
                self.file.seek(frame)
        except soundfile.LibsndfileError as error:
            raise AudioError(self.path, "damaged audio") from error
        self.position = frame

    def close(self) -> None:
        """Releases the file."""
        self.file.close()

    def _is_cut_short(self) -> bool:
        if self.chunk:
            return self.chunk.is_cut_short
        # libsndfile corrects the sizes of W64 and AU files, and only logs it.
        sizes = _SIZE_IN_LOG.search(self.file.extra_info)
        return bool(sizes and int(sizes[1]) > int(sizes[2]) + _NEGLIGIBLE_BYTES)
