"""Decoding FLAC with libsndfile, and going on after damage."""

from pathlib import Path
from typing import BinaryIO

import numpy as np
import soundfile

from cmt_plugin.audio.decoding.base import (
    JOINED_FILE,
    damaged_tail,
    filled_holes,
)
from cmt_plugin.audio.decoding.parts import flac_parts
from cmt_plugin.audio.decoding.sndfile import SndfileDecoder
from cmt_plugin.data.plain_audio import ForwardFile

_SMALLEST_BLOCK = 16
_MOST_METADATA = 1000


class FlacDecoder(SndfileDecoder):
    """A ``Decoder`` for a FLAC file that states its length.

    FLAC's blocks have numbers and checksums, so each is either right or lost,
    wherever reading began. A lost block is silence, and the file ends with the
    last block that is right.

    Arguments
    ---------
    path : pathlib.Path
        The file.
    block_frames : int
        The length of its blocks.
    """

    def __init__(self, path: Path, block_frames: int) -> None:
        super().__init__(path, None)
        self.block_frames = block_frames
        self.holes: list[float] = []
        self.silent_until = self.suspect_until = 0
        self.must_seek = False

    @property
    def warnings(self) -> list[str]:
        """Phrases for what was lost, once the file is read to its end."""
        found = filled_holes(self.holes)
        if self.end != self.stated_frames:
            found.append(damaged_tail(self.end / self.sample_rate))
        with open(self.path, "rb") as file:
            return found + [JOINED_FILE] * (len(flac_parts(file)) > 1)

    def read(self, n_frames: int) -> np.ndarray:
        """Gives up to this many frames, [frames, channels]; none at the end."""
        n_frames = min(n_frames, self.end - self.position)
        samples = None
        if self.position >= self.suspect_until:
            samples = self._try(self.position, n_frames)
            if samples is None:
                self.suspect_until = self.position + n_frames
        if samples is None:
            samples = self._read_near_damage(n_frames)
        self.position += len(samples)
        return samples

    def seek(self, frame: int) -> None:
        """Moves to a frame, or to the end if that comes first."""
        self.position, self.must_seek = min(frame, self.end), True

    def _read_near_damage(self, n_frames: int) -> np.ndarray:
        """Gives the rest of one block, or of one hole."""
        if n_frames and self.position >= self.silent_until:
            number, offset = divmod(self.position, self.block_frames)
            if (block := self._block(number)) is not None:
                return block[offset : offset + n_frames]
            if (resumes := self._next_whole_block(number)) is None:
                self.end = self.position
            else:
                self.holes.append(self.position / self.sample_rate)
                self.silent_until = resumes * self.block_frames
                self.suspect_until = max(self.suspect_until, self.silent_until)
        n_silent = min(n_frames, max(self.silent_until - self.position, 0))
        return np.zeros((n_silent, self.channels), dtype=np.float32)

    def _next_whole_block(self, lost: int) -> int | None:
        """Searches in doubling steps, since hours of blocks may be lost."""
        last, step = (self.end - 1) // self.block_frames, 1
        while self._block(whole := min(lost + step, last)) is None:
            if whole == last:
                return None
            lost, step = whole, 2 * step
        while whole - lost > 1:
            middle = (lost + whole) // 2
            if self._block(middle) is None:
                lost = middle
            else:
                whole = middle
        return whole

    def _block(self, number: int) -> np.ndarray | None:
        start = number * self.block_frames
        self.must_seek = True
        block = self._try(start, min(self.block_frames, self.end - start))
        self.must_seek = True
        return block

    def _try(self, start: int, n_frames: int) -> np.ndarray | None:
        """Gives these frames, or None if any of them cannot be decoded."""
        samples = np.empty((n_frames, self.channels), dtype=np.float32)
        if not n_frames:
            return samples
        try:
            if self.must_seek:
                self.file.seek(start)
                self.must_seek = False
            if len(self.file.read(out=samples)) == n_frames:
                return samples
        except soundfile.LibsndfileError:
            pass
        # After an error, libsndfile's decoder stays broken.
        self.file.close()
        self.file, self.must_seek = ForwardFile(self.path), True
        return None


def seekable_block_frames(file: BinaryIO, start: int) -> int | None:
    """Gives the block length of a FLAC file that libsndfile can read whole.

    That takes a stated length, and blocks numbered from 0. They are not in a
    piece that was copied out of a longer file.
    """
    file.seek(start + 8)
    info = file.read(18)
    if not int.from_bytes(info[13:], "big") % 2**36:
        return None
    position = start + 4
    for _ in range(_MOST_METADATA):
        file.seek(position)
        header = file.read(4)
        position += 4 + int.from_bytes(header[1:], "big")
        if not header or header[0] & 0x80:
            break
    file.seek(position)
    first = file.read(5)
    if first[:2] in (b"\xff\xf8", b"\xff\xf9") and any(first[4:]):
        return None
    return max(int.from_bytes(info[:2], "big"), _SMALLEST_BLOCK)
