"""Equations 3, 4, 7 and 8: from teacher probabilities to weighted targets."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from cmt_plugin.semisup.median import BinaryMedianFilter
from cmt_plugin.semisup.prediction import (
    Prediction,
    full_precision,
    real_frames,
)
from cmt_plugin.semisup.prediction_check import PredictionCheck


class PseudoLabels(NamedTuple):
    """Binary targets and their weights, shaped like the teacher's outputs.

    Arguments
    ---------
    clip, frame : torch.Tensor or None
        The targets, [B, K] and [B, T, K]; None where the teacher gives no such
        output.
    clip_weight, frame_weight : torch.Tensor or None
        How much each target counts in the loss. A weight of 0 leaves it out.
    """

    clip: Tensor | None
    frame: Tensor | None
    clip_weight: Tensor | None
    frame_weight: Tensor | None


class ConfidentPseudoLabeler(nn.Module):
    """Thresholds, gates, smooths and weights a teacher's probabilities.

    Arguments
    ---------
    clip_threshold : float
        A class is present in a clip above this probability.
    frame_threshold : float
        A present class is active in a frame above this probability.
    median_frames : int or sequence of int
        The median filter's odd length, or one for each class. 1 turns it off.
    clip_gate : bool
        Whether a class can be active only in the clips where it is present.
    confidence_weights : bool
        If not, every target has weight 1, and so the negatives count too.

    Example
    -------
    >>> clip = torch.tensor([[0.9]])
    >>> frame = torch.tensor([0.8, 0.9, 0.3, 0.7, 0.2]).view(1, 5, 1)
    >>> labeler = ConfidentPseudoLabeler(median_frames=3)
    >>> labels = labeler(Prediction(clip, frame))
    >>> labels.frame.flatten()
    tensor([1., 1., 1., 0., 0.])
    >>> labels.frame_weight.flatten()
    tensor([0.7200, 0.8100, 0.2700, 0.0000, 0.0000])
    """

    # The hints in pseudo_labels.png.
    advice = {
        "share": "above 1: raise its threshold",
        "recall": "low recall: reduce clip_threshold",
    }

    def __init__(
        self,
        clip_threshold: float = 0.5,
        frame_threshold: float = 0.5,
        median_frames: int | Sequence[int] = 7,
        clip_gate: bool = True,
        confidence_weights: bool = True,
    ) -> None:
        super().__init__()
        if not (0 <= clip_threshold <= 1 and 0 <= frame_threshold <= 1):
            raise ValueError(
                "clip_threshold and frame_threshold must be probabilities, "
                f"not {clip_threshold} and {frame_threshold}."
            )
        self.clip_threshold = clip_threshold
        self.frame_threshold = frame_threshold
        self.clip_gate, self.confidence_weights = clip_gate, confidence_weights
        self.median_filter = BinaryMedianFilter(median_frames)
        self.check = PredictionCheck("teacher")

    @torch.no_grad()
    def forward(
        self, teacher: Prediction, lengths: Tensor | None = None
    ) -> PseudoLabels:
        """Labels a batch.

        Arguments
        ---------
        teacher : Prediction
            Clip [B, K] and frame [B, T, K] probabilities; either may be None.
        lengths : torch.Tensor, optional
            SpeechBrain's relative lengths, [B].

        Returns
        -------
        labels : PseudoLabels
            Zero on padding, and without gradient.
        """
        self.check(teacher, lengths)
        clip_label = frame_label = clip_weight = frame_weight = None
        if teacher.clip is not None:
            clip = full_precision(teacher.clip)
            clip_label = (clip > self.clip_threshold).to(clip.dtype)  # (3)
            clip_weight = clip * clip_label  # (7)
            if not self.confidence_weights:
                clip_weight = torch.ones_like(clip)
        if teacher.frame is not None:
            real = real_frames(teacher.frame, lengths)
            frame = full_precision(teacher.frame).masked_fill(~real, 0)
            active = frame > self.frame_threshold
            confidence = frame
            if clip_label is not None:
                confidence = frame * clip[:, None]
                if self.clip_gate:
                    active = active & clip_label[:, None].bool()
            smoothed = self.median_filter(active, real.sum(1))  # (4)
            frame_label = smoothed.to(frame.dtype)
            frame_weight = confidence * frame_label  # (8)
            if not self.confidence_weights:
                frame_weight = real.to(frame.dtype).expand_as(frame)
        return PseudoLabels(clip_label, frame_label, clip_weight, frame_weight)
