"""Augmentation of mel magnitudes.

Mixup, shifts and masks change what is heard when, so they act once, on the
batch and its labels. FilterAugment is noise, drawn for each view.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from cmt_plugin.grid import FrameGrid


class MelBatch(NamedTuple):
    """Strong clips, then weak ones, then unlabelled ones.

    Arguments
    ---------
    mels : torch.Tensor
        Magnitudes, [B, columns, bands].
    n_samples : torch.Tensor
        Each clip's length before padding, [B].
    frame_targets : torch.Tensor
        [B, T, K]; only the strong clips' mean anything.
    clip_targets : torch.Tensor
        [B, K]; only the strong and weak clips' mean anything.
    strong, weak : slice
        Those streams' rows.
    """

    mels: Tensor
    n_samples: Tensor
    frame_targets: Tensor
    clip_targets: Tensor
    strong: slice
    weak: slice


class Mixup(nn.Module):
    """Mixes clips and labels within the strong and within the weak stream.

    Arguments
    ---------
    probability : float
        The share of batches that are mixed.
    alpha : float
        A clip's own share is drawn from Beta(alpha, alpha).
    """

    def __init__(self, probability: float = 0.5, alpha: float = 0.2) -> None:
        super().__init__()
        self.probability = probability
        self.own_share = torch.distributions.Beta(alpha, alpha)

    def forward(self, batch: MelBatch) -> MelBatch:
        """Mixes the batch, or leaves it, at random."""
        if torch.rand(()) >= self.probability:
            return batch
        mels, n_samples, frame, clip = (part.clone() for part in batch[:4])
        for rows in batch.strong, batch.weak:
            share = float(self.own_share.sample())
            partner = torch.randperm(len(mels[rows]), device=mels.device)
            for values in mels, frame, clip:
                values[rows] = values[rows][partner].lerp(values[rows], share)
            n_samples[rows] = n_samples[rows].maximum(n_samples[rows][partner])
        return MelBatch(mels, n_samples, frame, clip, batch.strong, batch.weak)


class _TimeAugmentation(nn.Module):
    """Changes each clip and its frame targets by up to so many frames."""

    def __init__(
        self, grid: FrameGrid, max_frames: int, labeled_only: bool = False
    ) -> None:
        super().__init__()
        self.grid = grid
        self.max_frames = max_frames
        self.labeled_only = labeled_only

    def _draw_frames(self, batch: MelBatch, low: int) -> Tensor:
        frames = torch.randint_like(batch.n_samples, low, self.max_frames + 1)
        if self.labeled_only:
            frames[batch.weak.stop :] = 0
        return frames


class TimeShift(_TimeAugmentation):
    """Rolls each clip and its labels within the clip's real frames.

    Arguments
    ---------
    grid : FrameGrid
        Relates spectrogram columns to frames.
    max_frames : int
        The largest shift, either way; 0 turns this off.
    labeled_only : bool
        Whether to leave unlabelled clips as they are.
    """

    def forward(self, batch: MelBatch) -> MelBatch:
        """Shifts every clip by its own amount."""
        if self.max_frames == 0:
            return batch
        shift = self._draw_frames(batch, low=-self.max_frames)
        n_frames = self.grid.count_frames(batch.n_samples)
        scale = self.grid.columns_per_frame
        return batch._replace(
            mels=_roll(batch.mels, shift * scale, n_frames * scale),
            frame_targets=_roll(batch.frame_targets, shift, n_frames),
        )


class TimeMask(_TimeAugmentation):
    """Blanks one stretch of each clip, and clears its frame labels.

    Arguments
    ---------
    grid : FrameGrid
        Relates spectrogram columns to frames.
    max_frames : int
        The longest stretch; 0 turns this off.
    labeled_only : bool
        Whether to leave unlabelled clips as they are.
    """

    def forward(self, batch: MelBatch) -> MelBatch:
        """Masks every clip at its own place."""
        if self.max_frames == 0:
            return batch
        n_frames = self.grid.count_frames(batch.n_samples)
        width = self._draw_frames(batch, low=0).minimum(n_frames // 2)
        room = n_frames - width + 1
        start = (torch.rand_like(room, dtype=torch.float32) * room).long()
        scale = self.grid.columns_per_frame
        # Zeros would stretch the min-max scaling; each band's floor does not.
        real = _between(
            batch.mels, 0 * start, self.grid.count_columns(batch.n_samples)
        )
        floor = batch.mels.where(real, torch.inf).amin(1, keepdim=True)
        columns = _between(batch.mels, start * scale, (start + width) * scale)
        frames = _between(batch.frame_targets, start, start + width)
        return batch._replace(
            mels=floor.where(columns, batch.mels),
            frame_targets=batch.frame_targets.masked_fill(frames, 0),
        )


class FilterAugment(nn.Module):
    """Splits each clip into random frequency ranges, each with its own gain.

    Arguments
    ---------
    probability : float
        The share of clips that are filtered.
    n_ranges : (int, int)
        The fewest and the most ranges.
    gain_db : (float, float)
        The lowest and the highest gain.

    Example
    -------
    >>> gains = FilterAugment()(torch.ones(1, 5, 64))
    >>> 2 <= len(gains.unique()) <= 5
    True
    """

    def __init__(
        self,
        probability: float = 1.0,
        n_ranges: tuple[int, int] = (2, 5),
        gain_db: tuple[float, float] = (-4.5, 6.0),
    ) -> None:
        super().__init__()
        self.probability = probability
        self.n_ranges = n_ranges
        self.gain_db = gain_db

    def forward(self, mels: Tensor) -> Tensor:
        """Filters [B, columns, bands] magnitudes."""
        if self.probability == 0:
            return mels
        n_clips, _, n_bands = mels.shape
        fewest, most = self.n_ranges
        n_ranges = mels.new_empty(n_clips, 1).random_(fewest, most + 1)
        # The bands that rank first in a random order begin a new range.
        rank = mels.new_empty(n_clips, n_bands - 1).uniform_().argsort(1)
        range_of_band = nn.functional.pad(
            (rank < n_ranges - 1).cumsum(1), (1, 0)
        )
        gain_db = mels.new_empty(n_clips, most).uniform_(*self.gain_db)
        gain_db *= torch.rand_like(n_ranges) < self.probability
        return mels * 10 ** (gain_db.gather(1, range_of_band)[:, None] / 20)


def _roll(values: Tensor, shift: Tensor, n_real: Tensor) -> Tensor:
    steps = torch.arange(values.shape[1], device=values.device)
    source = (steps - shift[:, None]) % n_real[:, None]
    source = source.where(steps < n_real[:, None], steps)
    return values.gather(1, source[..., None].expand_as(values))


def _between(values: Tensor, start: Tensor, stop: Tensor) -> Tensor:
    steps = torch.arange(values.shape[1], device=values.device)
    return ((steps >= start[:, None]) & (steps < stop[:, None]))[..., None]
