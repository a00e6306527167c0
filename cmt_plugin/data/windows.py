"""Recordings cut to the network's window, with their targets, as a dataset."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from speechbrain.dataio.dataset import DynamicItemDataset
from torch import Tensor

from cmt_plugin.audio.reading import AudioReader
from cmt_plugin.data.cutting import marked_starts
from cmt_plugin.data.manifest import Recording
from cmt_plugin.events import Event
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


def training_windows(
    recordings: Iterable[Recording], grid: FrameGrid
) -> list[Window]:
    """Cuts windows that tile each recording, or that lie over its marks.

    A negligible tail gets no window.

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
        if recording.marked:
            windows += _cut(recording, marked_starts(recording, grid), grid)
            continue
        n_samples = grid.count_samples(recording.duration)
        starts = grid.window_starts(n_samples, grid.window_frames)
        if len(starts) > 1:
            covered = starts[-2] * grid.frame_seconds + grid.window_seconds
            if recording.duration <= covered + grid.negligible_seconds:
                starts.pop()
        windows += _cut(recording, starts, grid)
    return windows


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
    recording: Recording, starts: list[int], grid: FrameGrid
) -> list[Window]:
    windows = [Window(recording, start, []) for start in starts]
    n_samples = grid.count_samples(recording.duration)
    for event in _in_drawing_order(recording):
        first, stop = grid.frames_of(event, grid.count_frames(n_samples))
        earliest = bisect_right(starts, first - grid.window_frames)
        for _, start, spans in windows[earliest : bisect_left(starts, stop)]:
            spans.append((max(first - start, 0), stop - start, *event[2:]))
    return windows


def _in_drawing_order(recording: Recording) -> Iterator[Event]:
    """Stretches with their targets as confidences; a later one prevails."""
    for event in recording.unknown or ():
        yield event._replace(confidence=UNKNOWN)
    yield from sorted(recording.soft or (), key=lambda event: event.confidence)
    soft_classes = {event.label for event in recording.soft or ()}
    for event in recording.events or ():
        if event.label not in soft_classes:
            yield event._replace(confidence=1.0)


def read_window(
    window: Window, grid: FrameGrid, copy: str | None = None
) -> tuple[Tensor, int]:
    """Reads a window's audio.

    Arguments
    ---------
    window : Window
        The part of a recording.
    grid : FrameGrid
        The rate and the window's length.
    copy : str, optional
        A file with the same samples, to read in place of the recording's.

    Returns
    -------
    samples : torch.Tensor
        Padded with zeros to a whole window.
    n_samples : int
        How many of them are not padding.
    """
    recording = window.recording
    total = grid.count_samples(recording.duration)
    skipped = round(recording.start * grid.sample_rate)
    start, stop = grid.window_span(window.first_frame, total)
    with AudioReader(Path(copy or recording.wav), grid.sample_rate) as reader:
        samples = reader.read(skipped + start, skipped + stop)
    padding = grid.window_samples - len(samples)
    padded = np.pad(samples, (0, padding)) if padding else samples
    return torch.from_numpy(padded), len(samples)


class WindowLoader:
    """Reads a window's audio, padded, and draws its targets.

    Arguments
    ---------
    grid : FrameGrid
        The rate and the window's length.
    classes : sequence of str
        The order of the targets' columns. Other classes are ignored.
    copies : mapping, optional
        For some recordings' files, another that is quicker to read.
    """

    def __init__(
        self,
        grid: FrameGrid,
        classes: Sequence[str],
        copies: Mapping[str, str] | None = None,
    ) -> None:
        self.grid, self.copies = grid, copies or {}
        self.column = {name: column for column, name in enumerate(classes)}

    def audio(self, window: Window) -> tuple[Tensor, int]:
        """The samples, and how many of them are not padding."""
        copy = self.copies.get(window.recording.wav)
        return read_window(window, self.grid, copy)

    def count_samples(self, window: Window) -> int:
        """How many of the window's samples are not padding."""
        total = self.grid.count_samples(window.recording.duration)
        start, stop = self.grid.window_span(window.first_frame, total)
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


def window_dataset(
    windows: Sequence[Window],
    grid: FrameGrid,
    classes: Sequence[str],
    encoded: Callable[[Window], Tensor] | None = None,
    with_audio: bool = True,
    copies: Mapping[str, str] | None = None,
) -> DynamicItemDataset:
    """A dataset whose ``position`` item is the index into ``windows``.

    Arguments
    ---------
    windows : sequence of Window
        The items.
    grid : FrameGrid
        The rate and the window's length.
    classes : sequence of str
        The order of the targets' columns.
    encoded : callable, optional
        Reads a window's stored encoder output, for the item ``encoder``.
    with_audio : bool
        Whether there is an item ``sig``.
    copies : mapping, optional
        For some recordings' files, another that is quicker to read.

    Returns
    -------
    dataset : DynamicItemDataset
    """
    loader = WindowLoader(grid, classes, copies)
    dataset = DynamicItemDataset(
        {
            str(position): {"position": position, "window": window}
            for position, window in enumerate(windows)
        }
    )
    items: list[tuple[Callable, list[str]]] = [
        (loader.targets, ["frame_targets", "clip_targets"]),
        (loader.audio, ["sig", "n_samples"])
        if with_audio
        else (loader.count_samples, ["n_samples"]),
    ]
    if encoded:
        items.append((encoded, ["encoder"]))
    for function, names in items:
        dataset.add_dynamic_item(function, ["window"], names)
    dataset.set_output_keys(["position", *(n for _, ns in items for n in ns)])
    return dataset
