"""The losses on labelled clips. An unknown target costs nothing."""

import torch
from torch import Tensor

from cmt_plugin.model.model import self_weighted_mean
from cmt_plugin.nnet.augment import Clips
from cmt_plugin.semisup.losses import binary_cross_entropy
from cmt_plugin.semisup.prediction import mean_over_clips


def strong_loss(frame: Tensor, clips: Clips, lengths: Tensor) -> Tensor:
    """Cross-entropy on the real frames of the strong clips.

    Arguments
    ---------
    frame : torch.Tensor
        The whole batch's frame probabilities, [B, T, K].
    clips : Clips
        The targets, and which rows are strong.
    lengths : torch.Tensor
        Each clip's share of real frames, [B].

    Returns
    -------
    loss : torch.Tensor
    """
    rows = clips.strong
    costs = known_costs(frame[rows], clips.frame_targets[rows])
    return mean_over_clips(costs, lengths[rows])


def weak_loss(clip: Tensor, clips: Clips, with_strong: bool) -> Tensor:
    """Cross-entropy on each recording's tags, pooled over its windows.

    Arguments
    ---------
    clip : torch.Tensor
        The clip output, [B, K].
    clips : Clips
        The targets, and the batch's layout.
    with_strong : bool
        Whether the strong clips' tags count too.

    Returns
    -------
    loss : torch.Tensor
        The mean over recordings and classes.
    """
    rows = slice(0 if with_strong else clips.weak.start, clips.weak.stop)
    costs = known_costs(clip[rows], clips.clip_targets[rows])
    if clips.bags is None or len(clips.bags) == 0:
        return costs.mean()
    rows = slice(rows.stop, rows.stop + len(clips.bags))
    together = (clips.bags[:, None] == clips.bags)[..., None]
    pooled = self_weighted_mean(clip[rows] * together, 1)
    # Each of a bag's rows repeats its cost, so each has a share of its weight.
    weights = torch.cat([torch.ones_like(costs[:, :1]), 1 / together.sum(1)])
    costs = torch.cat([costs, known_costs(pooled, clips.clip_targets[rows])])
    return (costs * weights).sum(0).mean() / weights.sum()


def known_costs(probabilities: Tensor, targets: Tensor) -> Tensor:
    """Elementwise cross-entropy, which is 0 where the target is NaN."""
    costs = binary_cross_entropy(probabilities, targets.nan_to_num(0.0))
    return costs * ~targets.isnan()
