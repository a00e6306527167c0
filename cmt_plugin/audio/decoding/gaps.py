"""Keeping decoded sound at its right time, across holes and joins."""

from collections.abc import Iterator
from typing import Any

import av
import numpy as np

from cmt_plugin.audio.decoding.base import (
    SAMPLE_RATES,
    damaged_tail,
    filled_holes,
)

# Containers round their times, and live recorders waver.
_JITTER_SECONDS = 0.1
# A damaged time must not turn a small file into days of silence.
_FREE_SILENCE_SECONDS = 600
_SILENCE_PER_SOUND = 10
_BATCH_FRAMES = 2**15


class Timeline:
    """Turns FFmpeg's frames into samples of one rate and channel count.

    The first frame sets both. Sound that is missing becomes silence, so that
    what follows it still agrees with its labels.
    """

    def __init__(self) -> None:
        self.rate = self.channels = 0
        self.seconds = self.silent_seconds = 0.0
        self.notes: dict[str, str] = {}
        self.holes: list[float] = []
        self.lost_seconds: float | None = None
        # Converting many frames at once is faster than converting each.
        self.waiting: Any = None
        self.resampler: Any = None
        self.start_part(None, is_exact=False)

    def start_part(self, origin: float | None, is_exact: bool) -> None:
        """Begins a file whose clock reads ``origin`` now, if that is known."""
        self.clock_offset = None if origin is None else origin - self.seconds
        self.jitter = 0.0 if is_exact else _JITTER_SECONDS
        self.part_is_new = True

    def flush(self) -> Iterator[np.ndarray]:
        """Gives the samples that are still held back."""
        if self.waiting is not None:
            yield from self._converted(is_last=True)
        self.waiting = self.resampler = None

    def lose(self, seconds: float = 0.0, time: float | None = None) -> None:
        """Records damage here, with its length or its time if one is known."""
        if self.clock_offset is None and time is not None:
            self.clock_offset = time - self.seconds
        self.lost_seconds = (self.lost_seconds or 0.0) + seconds

    def note(self, phrase: str, kind: str = "") -> None:
        """Keeps a warning, if it is the first of its kind."""
        self.notes.setdefault(kind or phrase, phrase)

    def place(self, frame: Any, time: float | None) -> Iterator[np.ndarray]:
        """Adds a frame and any silence before it, and gives what is ready."""
        if not self.rate:
            self.rate, self.channels = (
                frame.sample_rate,
                frame.layout.nb_channels,
            )
        if frame.sample_rate not in SAMPLE_RATES:
            self.lose()
            return
        if time is not None or self.lost_seconds is not None:
            yield from self._silence(self._gap_before(time))
        self.lost_seconds, self.part_is_new = None, False
        frame.pts = None
        if self.waiting is not None:
            try:
                self.waiting.write(frame)
            except (
                ValueError
            ):  # The frame's format differs from the last one's.
                yield from self.flush()
        if self.waiting is None:
            self._start_format(frame)
        self.seconds += frame.samples / frame.sample_rate
        if self.waiting.samples >= _BATCH_FRAMES:
            yield from self._converted()

    def warnings(self) -> list[str]:
        """Gives phrases for what was lost, once the last frame is placed."""
        found = [*self.notes.values(), *filled_holes(self.holes)]
        if self.lost_seconds is not None:
            found.append(damaged_tail(self.seconds))
        return found

    def _gap_before(self, time: float | None) -> float:
        is_damaged = self.lost_seconds is not None
        gap = self.lost_seconds or 0.0
        if time is not None:
            if self.clock_offset is None:
                self.clock_offset = time - self.seconds
            gap = time - self.clock_offset - self.seconds
        sound = self.seconds - self.silent_seconds
        allowed = _FREE_SILENCE_SECONDS + _SILENCE_PER_SOUND * sound
        if gap > allowed - self.silent_seconds or gap < -_JITTER_SECONDS:
            # Sound may begin before the picture, and a joined clock restarts.
            if gap > 0:
                self.note(
                    f"its clock jumps at {self.seconds:.1f} s, so later times "
                    "may be early",
                    kind="jump",
                )
            self.clock_offset = (self.clock_offset or 0.0) + gap
            gap = 0.0
        is_hole = gap > self.jitter and round(gap * self.rate) > 0
        if is_damaged or (is_hole and not self.part_is_new):
            self.holes.append(self.seconds)
        return gap if is_hole or is_damaged or self.part_is_new else 0.0

    def _start_format(self, frame: Any) -> None:
        shape = frame.sample_rate, frame.layout.nb_channels
        if shape != (self.rate, self.channels):
            self.note(
                f"changes its rate or channels at {self.seconds:.1f} s, and "
                "was converted to those of its start",
                kind="change",
            )
        if frame.sample_rate != self.rate:
            self.resampler = av.AudioResampler("flt", rate=self.rate)
        self.waiting = av.AudioFifo()
        self.waiting.write(frame)

    def _silence(self, seconds: float) -> Iterator[np.ndarray]:
        for left in range(round(seconds * self.rate), 0, -_BATCH_FRAMES):
            yield from self.flush()
            size = min(left, _BATCH_FRAMES)
            self.seconds += size / self.rate
            self.silent_seconds += size / self.rate
            yield np.zeros((size, self.channels), dtype=np.float32)

    def _converted(self, is_last: bool = False) -> Iterator[np.ndarray]:
        frames = [self.waiting.read()] if self.waiting.samples else []
        if self.resampler:
            frames = [
                resampled
                for frame in frames + [None] * is_last
                for resampled in self.resampler.resample(frame)
            ]
        for samples in map(_as_floats, frames):
            if samples.shape[1] != self.channels:
                samples = samples.mean(1, keepdims=True).repeat(
                    self.channels, 1
                )
            yield samples


def _as_floats(frame: Any) -> np.ndarray:
    """Gives [frames, channels], on the scale that libsndfile uses."""
    stored = frame.to_ndarray()
    if frame.format.is_planar:
        stored = stored.T
    samples = stored.reshape(frame.samples, -1).astype(np.float32, copy=False)
    if stored.dtype.kind == "f":
        return samples
    full_scale = np.float32(2.0 ** (8 * stored.itemsize - 1))
    return samples / full_scale - np.float32(stored.dtype.kind == "u")
