"""Augmentation of a network's inputs.

Mixup, shifts and masks change what is heard when, so they act once, on every
input and on the labels. FilterAugment is noise, drawn for each view.
"""

from collections.abc import Collection
from typing import NamedTuple

import torch
from torch import Tensor, nn

from cmt_plugin.grid import FrameGrid
from cmt_plugin.nnet.timing import samples_per_step
from cmt_plugin.semisup.prediction import Prediction, real_frames

# How much of a mix of two clips the second one makes up.
ADDED_SHARES = (0.3, 0.7)


class Clips(NamedTuple):
    """Strong clips, then weak ones, then the rest.

    Arguments
    ---------
    inputs : dict
        Each front end's output, [B, steps, ...]. Each spans the window, so its
        number of steps gives its rate.
    n_samples : torch.Tensor
        Each clip's length before padding, [B].
    frame_targets : torch.Tensor
        [B, T, K], NaN where unknown; only the strong clips' mean anything.
    clip_targets : torch.Tensor
        [B, K], NaN where unknown; the unlabelled clips' mean nothing.
    strong, weak : slice
        The rows of the clips whose frame targets, or clip targets, are theirs.
    magnitudes : collection of str
        The inputs that are magnitudes.
    bags : torch.Tensor, optional
        For the rows after ``weak`` that share a long recording's tags: a
        number for that recording.
    """

    inputs: dict[str, Tensor]
    n_samples: Tensor
    frame_targets: Tensor
    clip_targets: Tensor
    strong: slice
    weak: slice
    magnitudes: Collection[str] = ()
    bags: Tensor | None = None


class SharedAugmentation(nn.Module):
    """Changes every input and the labels alike. Implement ``change``."""

    def change(self, batch: Clips) -> Clips:
        """Gives the augmented batch, and leaves the given one as it is."""
        raise NotImplementedError

    def forward(self, batch: Clips) -> Clips:
        """Runs ``change``."""
        return self.change(batch)


class Mixup(SharedAugmentation):
    """Mixes clips and labels within the strong and within the weak stream.

    A class that is unknown in either clip is unknown in their mix, so a clip is
    paired with one in which the same classes were looked for.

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

    def change(self, batch: Clips) -> Clips:
        """Mixes the batch, or leaves it, at random."""
        if torch.rand(()) >= self.probability:
            return batch
        inputs = {name: x.clone() for name, x in batch.inputs.items()}
        n_samples, frame, clip = (part.clone() for part in batch[1:4])
        for rows in batch.strong, batch.weak:
            share = float(self.own_share.sample())
            partner = _shuffled_among_equals(frame[rows, 0].isnan())
            for values in (*inputs.values(), frame, clip):
                values[rows] = values[rows][partner].lerp(values[rows], share)
            n_samples[rows] = n_samples[rows].maximum(n_samples[rows][partner])
        return Clips(inputs, n_samples, frame, clip, *batch[4:])


def _shuffled_among_equals(rows: Tensor) -> Tensor:
    """A random permutation of [B, K] rows that moves each to an equal one."""
    order = torch.randperm(len(rows), device=rows.device)
    if len(rows) == 0:
        return order
    kinds = (rows[:, None] == rows).all(2).float().argmax(1)
    by_kind = order[kinds[order].argsort(stable=True)]
    return order.scatter(0, kinds.argsort(stable=True), by_kind)


class _TimeAugmentation(SharedAugmentation):
    """Changes each clip and its frame targets by up to so many frames."""

    def __init__(
        self,
        grid: FrameGrid,
        max_frames: int,
        labeled_only: bool = False,
        strong_only: bool = False,
    ) -> None:
        super().__init__()
        self.grid = grid
        self.max_frames = max_frames
        self.labeled_only, self.strong_only = labeled_only, strong_only

    def _draw_frames(self, batch: Clips, low: int) -> Tensor:
        frames = torch.randint_like(batch.n_samples, low, self.max_frames + 1)
        if self.labeled_only:
            frames[batch.weak.stop :] = 0
        if self.strong_only:
            frames[batch.strong.stop :] = 0
        return frames

    def _in_steps(self, frames: Tensor, values: Tensor) -> Tensor:
        """A number of frames, in the steps of an input."""
        step = samples_per_step(self.grid, values.shape[1])
        samples = frames * self.grid.frame_samples
        return ((samples + int(step // 2)) // step).long()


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

    def change(self, batch: Clips) -> Clips:
        """Shifts every clip by its own amount."""
        if self.max_frames == 0:
            return batch
        shift = self._draw_frames(batch, low=-self.max_frames)
        n_frames = self.grid.count_frames(batch.n_samples)
        inputs = {
            name: _roll(
                x, self._in_steps(shift, x), self._in_steps(n_frames, x)
            )
            for name, x in batch.inputs.items()
        }
        frames = _roll(batch.frame_targets, shift, n_frames)
        return batch._replace(inputs=inputs, frame_targets=frames)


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
    strong_only : bool
        Whether to leave weakly labelled ones too.
    """

    def change(self, batch: Clips) -> Clips:
        """Masks every clip at its own place."""
        if self.max_frames == 0:
            return batch
        n_frames = self.grid.count_frames(batch.n_samples)
        width = self._draw_frames(batch, low=0).minimum(n_frames // 2)
        room = n_frames - width + 1
        start = (torch.rand_like(room, dtype=torch.float32) * room).long()
        inputs = {}
        for name, x in batch.inputs.items():
            span = self._in_steps(start, x), self._in_steps(start + width, x)
            blank = self._blank(x, batch.n_samples, name in batch.magnitudes)
            inputs[name] = blank.where(_between(x, *span), x)
        masked = _between(batch.frame_targets, start, start + width)
        frames = batch.frame_targets.masked_fill(masked, 0)
        return batch._replace(inputs=inputs, frame_targets=frames)

    def _blank(
        self, x: Tensor, n_samples: Tensor, is_magnitude: bool
    ) -> Tensor:
        """Zeros would stretch the min-max scaling; a band's floor does not."""
        n_real = n_samples // samples_per_step(self.grid, x.shape[1]) + 1
        real = _between(x, 0 * n_real, n_real)
        if is_magnitude:
            return x.where(real, torch.inf).amin(1, keepdim=True)
        return x.where(real, torch.nan).nanmean(1, keepdim=True)


def blend(clips: Tensor, others: Tensor, shares: Tensor) -> Tensor:
    """Mixes each clip with another, which has its own share of the mix, [B]."""
    return clips.lerp(others, shares.view(-1, *[1] * (clips.dim() - 1)))


def add_labeled_sound(
    batch: Clips, n_unlabeled: int, lengths: Tensor
) -> tuple[Clips, Prediction]:
    """Mixes a strong clip into each unlabelled one, which ends the batch.

    Arguments
    ---------
    batch : Clips
        It has some of both.
    n_unlabeled : int
        How many are unlabelled.
    lengths : torch.Tensor
        Each clip's share of real frames, [B].

    Returns
    -------
    batch : Clips
        With the mixed inputs, and the same targets.
    added : Prediction
        The labels of what each clip has gained.
    """
    rows = slice(len(lengths) - n_unlabeled, None)
    source = torch.randint_like(batch.n_samples[rows], batch.strong.stop)
    shares = torch.empty_like(lengths[rows]).uniform_(*ADDED_SHARES)
    inputs = {name: x.clone() for name, x in batch.inputs.items()}
    for x in inputs.values():
        x[rows] = blend(x[rows], x[source], shares)
    frame = torch.zeros_like(batch.frame_targets)
    frame[rows] = batch.frame_targets[source]
    frame = frame.where(real_frames(frame, lengths), 0)
    sure = frame.nan_to_num(0.0).amax(1)
    clip = sure.where(sure > 0.5, frame.amax(1))
    return batch._replace(inputs=inputs), Prediction(clip, frame)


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

    # A gain means nothing to features that are already logarithms.
    needs_magnitudes = True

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
    source = (steps - shift[:, None]) % n_real[:, None].clamp(min=1)
    source = source.where(steps < n_real[:, None], steps)
    # The last frame may reach past the input's last step.
    source = source.clamp(max=len(steps) - 1)
    rows = torch.arange(len(values), device=values.device)[:, None] * len(steps)
    moved = values.flatten(0, 1).index_select(0, (rows + source).flatten())
    return moved.view(values.shape)


def _between(values: Tensor, start: Tensor, stop: Tensor) -> Tensor:
    steps = torch.arange(values.shape[1], device=values.device)
    inside = (steps >= start[:, None]) & (steps < stop[:, None])
    return inside.view(*inside.shape, *[1] * (values.dim() - 2))
