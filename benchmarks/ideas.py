"""Candidates for cmt_plus, which search.py tries against the shipped one."""

from typing import Any

import torch
from torch import Tensor, nn

from cmt_plugin import (
    ConfidentConsistencyLoss,
    MatchedPseudoLabeler,
    Method,
    MSEConsistencyLoss,
    Prediction,
    PseudoLabels,
)


class WithConfidenceWeights(MatchedPseudoLabeler):
    """CMT's weights on the positives, and one less them on the negatives."""

    def forward(self, teacher: Any, lengths: Any = None) -> PseudoLabels:
        """Labels a batch."""
        labels: Any = super().forward(teacher, lengths)
        clip, frame = teacher.clip, teacher.frame * teacher.clip[:, None]
        return labels._replace(
            clip_weight=(1 - clip).lerp(clip, labels.clip),
            frame_weight=labels.frame_weight
            * (1 - frame).lerp(frame, labels.frame),
        )


class WithoutEdges(MatchedPseudoLabeler):
    """No weight on the frames on either side of a pseudo-label's edge."""

    def forward(self, teacher: Any, lengths: Any = None) -> PseudoLabels:
        """Labels a batch."""
        labels: Any = super().forward(teacher, lengths)
        nearby = _running_mean(labels.frame, 3)
        settled = (nearby == 0) | (nearby == 1)
        return labels._replace(frame_weight=labels.frame_weight * settled)


class OneClassAtATime(MatchedPseudoLabeler):
    """Classes lose their score to the one that leads over about a second."""

    def forward(self, teacher: Any, lengths: Any = None) -> PseudoLabels:
        """Labels a batch."""
        around = _running_mean(teacher.frame, 15)
        standing = around / around.amax(2, keepdim=True).clamp(min=1e-6)
        frame = teacher.frame * standing.square()
        return super().forward(teacher._replace(frame=frame), lengths)


class PlusSquaredDifference(ConfidentConsistencyLoss):
    """Mean Teacher's cost, at twice the weight, beside the hard targets."""

    def __init__(self, labeler: nn.Module) -> None:
        super().__init__(labeler)
        self.squared = MSEConsistencyLoss()

    def forward(
        self, student: Prediction, teacher: Prediction, lengths: Any = None
    ) -> Tensor:
        """Compares a batch."""
        hard = super().forward(student, teacher, lengths)
        return hard + 2 * self.squared(student, teacher, lengths)


class FramesOnly(ConfidentConsistencyLoss):
    """The clip output gates the frames, but has no term of its own."""

    def forward(
        self, student: Prediction, teacher: Prediction, lengths: Any = None
    ) -> Tensor:
        """Compares a batch."""
        return super().forward(student._replace(clip=None), teacher, lengths)


IDEAS = {
    "confidence_weights": (ConfidentConsistencyLoss, WithConfidenceWeights),
    "without_edges": (ConfidentConsistencyLoss, WithoutEdges),
    "one_class_at_a_time": (ConfidentConsistencyLoss, OneClassAtATime),
    "plus_squared_difference": (PlusSquaredDifference, MatchedPseudoLabeler),
    "frames_only": (FramesOnly, MatchedPseudoLabeler),
}


def method(idea: str, targets: Any, weight: float) -> Method:
    """What the recipe's chosen_method becomes for an idea."""
    loss, labeler = IDEAS[idea]
    return Method(targets, loss(labeler()), weight)


def _running_mean(frames: Tensor, length: int) -> Tensor:
    return torch.avg_pool1d(
        frames.mT, length, 1, length // 2, count_include_pad=False
    ).mT
