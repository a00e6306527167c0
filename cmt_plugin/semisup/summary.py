"""What some methods need to know about the training set."""

from typing import NamedTuple

from torch import Tensor


class TrainingSummary(NamedTuple):
    """The training set's size, and how frequent each class is in it.

    Arguments
    ---------
    clip_shares : torch.Tensor
        The share of clips that hold each class, [K]. Give the labelled clips'
        if the unlabelled ones' is unknown.
    frame_shares : torch.Tensor, optional
        The share of frames in which it is active, [K].
    n_unlabeled : int
        Number of unlabelled clips.
    n_frames : int
        Frames in the network's output; 0 if it has clip outputs alone.
    """

    clip_shares: Tensor
    frame_shares: Tensor | None = None
    n_unlabeled: int = 0
    n_frames: int = 0
