"""Recordings cut to the network's window, with their targets, as a dataset."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from speechbrain.dataio.dataset import DynamicItemDataset
from torch import Tensor

from cmt_plugin.data.audio import AudioReader
from cmt_plugin.data.manifest import Recording
from cmt_plugin.grid import FrameGrid


class Window(NamedTuple):
    """Part of a recording, and its events as (first, stop, class) in frames."""

    recording: Recording
    first_frame: int
    spans: list[tuple[int, int, str]]


def training_windows(
    recordings: Iterable[Recording], grid: FrameGrid
) -> list[Window]:
    """Windows that tile each recording, leaving only a negligible tail."""
    windows = []
    for recording in recordings:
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
    """The overlapping windows that the detector would use."""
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
    for event in recording.events or ():
        first, stop = grid.frames_of(event, grid.count_frames(n_samples))
        earliest = bisect_right(starts, first - grid.window_frames)
        for _, start, spans in windows[earliest : bisect_left(starts, stop)]:
            spans.append((max(first - start, 0), stop - start, event.label))
    return windows


class WindowLoader:
    """Reads a window's audio, padded, and draws its targets.

    Arguments
    ---------
    grid : FrameGrid
        The rate and the window's length.
    classes : sequence of str
        The order of the targets' columns. Other classes are ignored.
    """

    def __init__(self, grid: FrameGrid, classes: Sequence[str]) -> None:
        self.grid = grid
        self.column = {name: column for column, name in enumerate(classes)}

    def audio(self, window: Window) -> tuple[Tensor, int]:
        """The samples, and how many of them are not padding."""
        grid, recording = self.grid, window.recording
        total = grid.count_samples(recording.duration)
        with AudioReader(Path(recording.wav), grid.sample_rate) as reader:
            samples = reader.read(*grid.window_span(window.first_frame, total))
        padding = grid.window_samples - len(samples)
        padded = torch.nn.functional.pad(
            torch.from_numpy(samples), (0, padding)
        )
        return padded, len(samples)

    def targets(self, window: Window) -> tuple[Tensor, Tensor]:
        """Frame targets, [T, K], and clip targets, [K]."""
        frame = torch.zeros(self.grid.window_frames, len(self.column))
        for first, stop, label in window.spans:
            if label in self.column:
                frame[first:stop, self.column[label]] = 1
        clip = frame.amax(0)
        if window.recording.events is None:
            for label in self.column.keys() & (window.recording.labels or ()):
                clip[self.column[label]] = 1
        return frame, clip


def window_dataset(
    windows: Sequence[Window], grid: FrameGrid, classes: Sequence[str]
) -> DynamicItemDataset:
    """A dataset whose ``position`` item is the index into ``windows``."""
    loader = WindowLoader(grid, classes)
    dataset = DynamicItemDataset(
        {
            str(position): {"position": position, "window": window}
            for position, window in enumerate(windows)
        }
    )
    audio, targets = ["sig", "n_samples"], ["frame_targets", "clip_targets"]
    dataset.add_dynamic_item(loader.audio, ["window"], audio)
    dataset.add_dynamic_item(loader.targets, ["window"], targets)
    dataset.set_output_keys(["position", *audio, *targets])
    return dataset
