"""Recordings cut to the network's window, with their targets, as a dataset."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch
from speechbrain.dataio.dataset import DynamicItemDataset
from torch import Tensor

from cmt_plugin.data.excerpts import Excerpts, place_in_copy
from cmt_plugin.data.manifest import Recording
from cmt_plugin.data.plain_audio import read_span
from cmt_plugin.errors import InputError
from cmt_plugin.grid import FrameGrid

# The target where a class is neither present nor absent. Mixing spreads it.
UNKNOWN = math.nan


class Window(NamedTuple):
    """The part of a recording that the network hears at once.

    Arguments
    ---------
    recording : Recording
        The whole.
    first_frame : int
        The recording's frame at which the window starts.
    spans : list of tuple
        Its labels as (first frame, stop frame, class, target).
    """

    recording: Recording
    first_frame: int
    spans: list[tuple[int, int, str, float]]

    def span(self, grid: FrameGrid) -> tuple[int, int]:
        """Its first sample and its end, within the recording."""
        n_samples = grid.count_samples(self.recording.duration)
        return grid.window_span(self.first_frame, n_samples)

    def file_span(self, grid: FrameGrid) -> tuple[str, int, int]:
        """Its file, and its first sample and its end within the whole sound."""
        offset = round(self.recording.start * grid.sample_rate)
        start, stop = self.span(grid)
        return self.recording.wav, offset + start, offset + stop

    def place(self, grid: FrameGrid) -> int | None:
        """Where it begins in its file; None if that is a copy that lacks it."""
        _, start, stop = self.file_span(grid)
        excerpts = self.recording.excerpts
        return place_in_copy(excerpts, start, stop, grid.sample_rate)

    def require_place(self, grid: FrameGrid) -> int:
        """Like ``place``, but refuses a copy that lacks it."""
        if (place := self.place(grid)) is None:
            raise InputError(
                f"{self.recording.original}: its decoded copy holds only what "
                "another run needed. Give these manifests to cmt-sed train, "
                "which decodes what this one needs."
            )
        return place


def training_windows(
    recordings: Iterable[Recording], grid: FrameGrid, apart: bool = False
) -> list[Window]:
    """Cuts windows that tile each recording, or that lie over its marks.

    A negligible tail gets no window.

    Arguments
    ---------
    recordings : iterable of Recording
        What to cut.
    grid : FrameGrid
        The window's length and its frames.
    apart : bool
        Whether events stay apart in the targets. Otherwise they are rounded
        outwards, as in DCASE's baseline, which closes short pauses.

    Returns
    -------
    windows : list of Window
    """
    windows = []
    for recording in recordings:
        if recording.marked:
            starts = marked_starts(recording, grid)
            windows += _cut(recording, starts, grid, apart)
            continue
        n_samples = grid.count_samples(recording.duration)
        starts = grid.window_starts(n_samples, grid.window_frames)
        if len(starts) > 1:
            covered = starts[-2] * grid.frame_seconds + grid.window_seconds
            if recording.duration <= covered + grid.negligible_seconds:
                starts.pop()
        windows += _cut(recording, starts, grid, apart)
    return windows


def marked_starts(recording: Recording, grid: FrameGrid) -> list[int]:
    """Places windows over a recording's marks, since the rest teaches nothing.

    Arguments
    ---------
    recording : Recording
        One whose only labels are marks.
    grid : FrameGrid
        The frames and the window's length.

    Returns
    -------
    starts : list of int
        Each window's first frame. Marks that fit in one window share it.

    Example
    -------
    >>> from cmt_plugin import Event
    >>> marks = [Event(50, 52, "owl"), Event(55, 56, "bat")]
    >>> hour = Recording("a", "a.wav", 3600.0, marked=marks)
    >>> marked_starts(hour, FrameGrid(16000, 400, 4, 10.0))
    [480]
    """
    n_frames = grid.count_frames(grid.count_samples(recording.duration))
    size = grid.window_frames
    spans = sorted(grid.frames_of(e, n_frames) for e in recording.marked or ())
    groups: list[list[int]] = []
    for first, stop in spans:
        if groups and stop <= max(groups[-1][0] + size, groups[-1][1]):
            groups[-1][1] = max(groups[-1][1], stop)
        else:
            groups.append([first, stop])
    starts: set[int] = set()
    for first, stop in groups:
        # Rounding a window's length outwards may add a frame at each end.
        n_windows = max(math.ceil((stop - first - 2) / size), 1)
        start = (first + stop - n_windows * size) // 2
        starts.update(range(start, start + n_windows * size, size))
    last = max(n_frames - size, 0)
    return sorted({min(max(start, 0), last) for start in starts})


def scoring_windows(
    recordings: Iterable[Recording], grid: FrameGrid
) -> list[Window]:
    """Cuts the overlapping windows that the detector would use.

    Arguments
    ---------
    recordings : iterable of Recording
        What to cut.
    grid : FrameGrid
        The window's length and its frames.

    Returns
    -------
    windows : list of Window
    """
    windows = []
    for recording in recordings:
        n_samples = grid.count_samples(recording.duration)
        starts = grid.window_starts(n_samples, grid.overlapping_step)
        windows += _cut(recording, starts, grid)
    return windows


def _cut(
    recording: Recording,
    starts: list[int],
    grid: FrameGrid,
    apart: bool = False,
) -> list[Window]:
    windows = [Window(recording, start, []) for start in starts]
    for first, stop, label, target in _spans(recording, grid, apart):
        earliest = bisect_right(starts, first - grid.window_frames)
        for _, start, spans in windows[earliest : bisect_left(starts, stop)]:
            spans.append((max(first - start, 0), stop - start, label, target))
    return windows


def _spans(
    recording: Recording, grid: FrameGrid, apart: bool
) -> Iterator[tuple[int, int, str, float]]:
    """Frames with their class and target; a later span prevails."""
    n_frames = grid.count_frames(grid.count_samples(recording.duration))
    for event in recording.unknown or ():
        yield *grid.frames_of(event, n_frames), event.label, UNKNOWN
    for row in sorted(recording.soft or (), key=lambda row: row.confidence):
        yield *grid.frames_of(row, n_frames), row.label, row.confidence
    by_class = defaultdict(list)
    for event in recording.events or ():
        by_class[event.label].append(event)
    for label in by_class.keys() - {row.label for row in recording.soft or ()}:
        spans = (
            grid.frames_apart(by_class[label], n_frames)
            if apart
            else [grid.frames_of(e, n_frames) for e in by_class[label]]
        )
        yield from ((*span, label, 1.0) for span in spans)


def read_window(window: Window, grid: FrameGrid) -> Tensor:
    """Reads a window's audio, padded with zeros to the whole length.

    Arguments
    ---------
    window : Window
        The part of a recording.
    grid : FrameGrid
        The rate and the window's length.

    Returns
    -------
    samples : torch.Tensor
    """
    wav, start, stop = window.file_span(grid)
    place = window.require_place(grid)
    samples = read_span(wav, grid.sample_rate, place, place + stop - start)
    padding = grid.window_samples - len(samples)
    return torch.from_numpy(
        np.pad(samples, (0, padding)) if padding else samples
    )


class WindowReader:
    """Reads a window's audio, padded, and draws its targets.

    Arguments
    ---------
    grid : FrameGrid
        The rate and the window's length.
    classes : sequence of str
        The order of the targets' columns. Other classes are ignored.
    copies : mapping, optional
        For some recordings' files, another that is quicker to read.

    Attributes
    ----------
    excerpts : mapping
        For the files whose copies hold only parts, those parts.
    """

    def __init__(
        self,
        grid: FrameGrid,
        classes: Sequence[str],
        copies: Mapping[str, str] | None = None,
    ) -> None:
        self.grid, self.copies = grid, copies or {}
        self.excerpts: Mapping[str, Excerpts] = {}
        self.column = {name: column for column, name in enumerate(classes)}

    def audio(self, window: Window) -> Tensor:
        """The window's samples, padded."""
        if (wav := window.recording.wav) in self.copies:
            copy = window.recording._replace(
                wav=self.copies[wav], excerpts=self.excerpts.get(wav)
            )
            copied = window._replace(recording=copy)
            window = window if copied.place(self.grid) is None else copied
        return read_window(window, self.grid)

    def count_samples(self, window: Window) -> int:
        """How many of the window's samples are not padding."""
        start, stop = window.span(self.grid)
        return stop - start

    def targets(self, window: Window) -> tuple[Tensor, Tensor]:
        """Frame targets, [T, K], and clip targets, [K]; NaN where unknown."""
        frame = np.zeros((self.grid.window_frames, len(self.column)), "f4")
        for first, stop, label, target in window.spans:
            if label == "":
                frame[first:stop] = target
            elif label in self.column:
                frame[first:stop, self.column[label]] = target
        # A class that is known to be there is there, whatever else is unknown.
        known = np.fmax.reduce(frame)
        clip = np.where(known > 0.5, known, frame.max(0))
        if window.recording.events is None:
            for label in self.column.keys() & (window.recording.labels or ()):
                clip[self.column[label]] = 1
        return torch.from_numpy(frame), torch.from_numpy(clip)


class WindowDataset(DynamicItemDataset):
    """Has the items ``window``, its ``position``, and ``is_strong``.

    Arguments
    ---------
    windows : sequence of Window
        One for each position.
    """

    def __init__(self, windows: Sequence[Window]) -> None:
        self.windows = windows
        items = {
            str(position): {
                "window": window,
                "position": position,
                "is_strong": window.recording.events is not None,
            }
            for position, window in enumerate(windows)
        }
        super().__init__(items)

    def owners(self) -> list[int]:
        """For each of ``scoring_windows``, the number of its recording."""
        firsts = accumulate(window.first_frame == 0 for window in self.windows)
        return [count - 1 for count in firsts]
