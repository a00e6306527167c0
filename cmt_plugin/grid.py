"""How samples, frames and windows line up, in training and in detection."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cmt_plugin.errors import InputError
from cmt_plugin.events import Event


def count_samples(duration: float, sample_rate: int) -> int:
    """Samples in a recording once it is resampled, at least 1."""
    return max(round(duration * sample_rate), 1)


@dataclass(frozen=True)
class FrameGrid:
    """The time axis of a network's input and output.

    Arguments
    ---------
    sample_rate : int
        Samples per second.
    hop_length : int
        Samples between spectrogram columns.
    columns_per_frame : int
        Spectrogram columns that the network pools into one output frame.
    window_seconds : float
        Length of the audio that the network hears at once.

    Example
    -------
    >>> grid = FrameGrid(16000, 256, 4, 10.0)
    >>> grid.window_frames, grid.frame_seconds
    (156, 0.064)
    >>> grid.window_starts(25 * 16000, step=grid.overlapping_step)
    [0, 78, 156, 234]
    """

    sample_rate: int
    hop_length: int
    columns_per_frame: int
    window_seconds: float

    def __post_init__(self) -> None:
        if not 2 * self.frame_seconds <= self.window_seconds <= 600:
            raise InputError(
                "window_seconds must be from two frames to 600, not "
                f"{self.window_seconds}."
            )

    @property
    def frame_samples(self) -> int:
        """Samples per output frame."""
        return self.hop_length * self.columns_per_frame

    @property
    def frame_seconds(self) -> float:
        """Seconds per output frame."""
        return self.frame_samples / self.sample_rate

    @property
    def window_samples(self) -> int:
        """Samples per window."""
        return round(self.window_seconds * self.sample_rate)

    @property
    def window_frames(self) -> int:
        """Output frames per window."""
        return self.count_frames(self.window_samples)

    @property
    def overlapping_step(self) -> int:
        """Frames between the windows that score a long recording."""
        return max(self.window_frames // 2, 1)

    @property
    def negligible_seconds(self) -> float:
        """A tail too short to be worth a training window of its own."""
        return self.window_seconds / 20

    def count_samples(self, duration: float) -> int:
        """Samples in a recording of so many seconds."""
        return count_samples(duration, self.sample_rate)

    def count_columns(self, n_samples: Any) -> Any:
        """Spectrogram columns in so many samples, an integer or a tensor."""
        return n_samples // self.hop_length + 1

    def count_frames(self, n_samples: Any) -> Any:
        """Output frames, at least 1, in so many samples."""
        frames = self.count_columns(n_samples) // self.columns_per_frame
        return frames + (frames == 0)

    def relative_lengths(self, n_samples: Any) -> Any:
        """The share of a window's frames that are not padding."""
        return self.count_frames(n_samples) / self.window_frames

    def window_starts(self, n_samples: int, step: int) -> list[int]:
        """First frames of a recording's windows; the last ends with it."""
        last = max(self.count_frames(n_samples) - self.window_frames, 0)
        return [*range(0, last, step), last]

    def window_span(self, first_frame: int, n_samples: int) -> tuple[int, int]:
        """A window's first sample and its end, within the recording."""
        start = first_frame * self.frame_samples
        return start, min(start + self.window_samples, n_samples)

    def frames_of(self, event: Event, n_frames: int) -> tuple[int, int]:
        """From an event's onset rounded down to its offset rounded up."""
        # Without the rounding, 0.192 / 0.064 could fall on either side of 3.
        times = event.onset, event.offset
        onset, offset = (round(t / self.frame_seconds, 6) for t in times)
        first = min(math.floor(onset), n_frames - 1)
        return first, min(max(math.ceil(offset), first + 1), n_frames)

    def frames_apart(
        self, events: Iterable[Event], n_frames: int
    ) -> list[tuple[int, int]]:
        """The nearest frames of one class's events, with a pause between two.

        Arguments
        ---------
        events : iterable of Event
            In order of time. Each keeps at least one frame.
        n_frames : int
            The frames in their recording.

        Returns
        -------
        spans : list of tuple
            Each event's first frame, and the frame after its last.

        Example
        -------
        >>> events = [Event(0.9, 3.6, "dog"), Event(3.6, 7.2, "dog")]
        >>> FrameGrid(10, 10, 1, 10.0).frames_apart(events, 10)
        [(1, 3), (4, 7)]
        """
        spans: list[tuple[int, int]] = []
        last_offset = 0.0
        for event in events:
            onset, offset = (t / self.frame_seconds for t in event[:2])
            first, stop = round(onset), min(round(offset), n_frames)
            if first >= stop:
                first = min(int((onset + offset) / 2), n_frames - 1)
                stop = first + 1
            if spans and first <= spans[-1][1]:
                pause = int((last_offset + onset) / 2)
                pause = max(min(pause, stop - 2), spans[-1][0] + 1)
                if pause + 1 < stop:
                    spans[-1], first = (spans[-1][0], pause), pause + 1
            spans.append((first, stop))
            last_offset = offset
        return spans

    def seconds_at(self, edges: np.ndarray) -> np.ndarray:
        """The times of frame edges, which are counted from 0."""
        return edges * self.frame_samples / self.sample_rate

    def timestamps(
        self, n_frames: int, duration: float, first: int = 0
    ) -> np.ndarray:
        """Frame edges in seconds. The last frame takes what audio is left."""
        edges = self.seconds_at(np.arange(first, n_frames + 1))
        edges[-1] = duration
        return edges
