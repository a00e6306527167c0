"""Moving sequences between time axes. Each spans one window."""

import math

import torch
from torch import Tensor

from cmt_plugin.grid import FrameGrid


def samples_per_step(grid: FrameGrid, n_steps: int) -> float:
    """The rate of a sequence that has so many steps in a window.

    Example
    -------
    >>> grid = FrameGrid(16000, 256, 4, 10.0)
    >>> [samples_per_step(grid, n) for n in (156, 626, 500, 160000)]
    [1024, 256, 320.0, 1.0]
    """
    if n_steps == grid.window_frames:
        return grid.frame_samples
    # Spectrograms differ by a column, according to how they pad.
    if abs(n_steps - grid.count_columns(grid.window_samples)) <= 1:
        return grid.hop_length
    return grid.window_samples / n_steps


def fit_frames(
    steps: Tensor, n_frames: int, steps_per_frame: float | None = None
) -> Tensor:
    """Gives a sequence so many frames, unchanged if it is at most one off.

    Arguments
    ---------
    steps : torch.Tensor
        [B, steps, width].
    n_frames : int
        The frames wanted.
    steps_per_frame : float, optional
        By default, the steps and the frames end together.

    Returns
    -------
    frames : torch.Tensor
        [B, n_frames, width].
    """
    n_steps = steps.shape[1]
    if n_steps == n_frames:
        return steps
    if abs(n_steps - n_frames) == 1:
        return torch.cat([steps, steps[:, -1:]], 1)[:, :n_frames]
    return average_steps(steps, n_frames, steps_per_frame or n_steps / n_frames)


def average_steps(
    steps: Tensor, n_frames: int, steps_per_frame: float, first: float = 0.0
) -> Tensor:
    """Averages the steps that each frame overlaps, by the overlap.

    A frame beyond either end takes the nearest step.

    Arguments
    ---------
    steps : torch.Tensor
        [B, steps, width].
    n_frames : int
        The frames wanted.
    steps_per_frame : float
        A frame's length, in steps.
    first : float
        Where the first frame starts, in steps.

    Returns
    -------
    frames : torch.Tensor
        [B, n_frames, width].

    Example
    -------
    >>> average_steps(torch.tensor([[[0.0], [3.0], [6.0]]]), 2, 1.5).flatten()
    tensor([1., 5.])
    """
    n_steps, device = steps.shape[1], steps.device
    edges = first + steps_per_frame * torch.arange(n_frames + 1, device=device)
    start = edges[:-1, None].clamp(0.0, n_steps - 0.25)
    stop = edges[1:, None].clamp(0.25, float(n_steps))
    reach = torch.arange(math.ceil(steps_per_frame) + 1, device=device)
    index = start.floor() + reach
    overlap = (stop.minimum(index + 1) - start.maximum(index)).clamp(min=0)
    weights = overlap / overlap.sum(1, keepdim=True)
    index = index.long().clamp(max=n_steps - 1)
    nearby = steps.index_select(1, index.flatten()).unflatten(1, index.shape)
    return (nearby * weights[..., None]).sum(2)
