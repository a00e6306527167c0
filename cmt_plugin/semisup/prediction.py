"""What goes into a network and what comes out, with padding accounted for.

Shapes: B clips, T frames, K classes.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor


class Prediction(NamedTuple):
    """A network's probabilities, for whole clips, for frames, or for both.

    For a loss with ``single_label``, they are log-probabilities.

    Arguments
    ---------
    clip : torch.Tensor, optional
        For each clip and class, [B, K].
    frame : torch.Tensor, optional
        For each clip, frame and class, [B, T, K].

    Example
    -------
    >>> Prediction(clip=torch.ones(2, 3)).frame is None
    True
    """

    clip: Tensor | None = None
    frame: Tensor | None = None

    def detach(self) -> "Prediction":
        """The same values, without gradient."""
        return Prediction(*(p if p is None else p.detach() for p in self))


class Views(NamedTuple):
    """One batch as the student and the teacher receive it.

    Arguments
    ---------
    student, teacher : Any
        The networks' inputs: the same content under independent noise.
    labels : Any
        Whatever the supervised loss needs.
    lengths : torch.Tensor, optional
        Each clip's share of real frames, [B].
    unlabeled_ids : torch.Tensor, optional
        For temporal ensembling: the positions, among all unlabelled clips, of
        those that end this batch.
    added : Prediction, optional
        The labels of any sound that only the student hears; NaN where unknown.
    """

    student: Any
    teacher: Any
    labels: Any = None
    lengths: Tensor | None = None
    unlabeled_ids: Tensor | None = None
    added: Prediction | None = None


def real_frames(frame: Tensor, lengths: Tensor | None) -> Tensor:
    """Marks the frames of a [B, T, K] tensor that are not padding, [B, T, 1].

    Example
    -------
    >>> real_frames(torch.zeros(1, 4, 3), torch.tensor([0.5])).flatten()
    tensor([ True,  True, False, False])
    """
    n_frames = frame.shape[1]
    if lengths is None:
        return torch.ones_like(frame[..., :1], dtype=torch.bool)
    counts = (lengths.to(frame.device) * n_frames).round()
    positions = torch.arange(n_frames, device=frame.device)
    return (positions < counts[:, None])[..., None]


def mean_over_clips(costs: Tensor, lengths: Tensor | None) -> Tensor:
    """Averages [B, K] or [B, T, K] costs within each clip, then over clips.

    Padded frames do not count, and neither do clips of length 0.
    """
    if costs.dim() == 3:
        real = real_frames(costs, lengths)
        costs = costs.masked_fill(~real, 0).sum(1) / real.sum(1).clamp(min=1)
    if lengths is None:
        return costs.mean()
    counted = lengths.to(costs.device) > 0
    return costs.mean(1).where(counted, 0).sum() / counted.sum().clamp(min=1)


def full_precision(values: Tensor) -> Tensor:
    """Widens half-precision values, in which probabilities saturate."""
    return values.to(torch.promote_types(values.dtype, torch.float32))
