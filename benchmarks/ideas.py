"""Changes to cmt_plus without its margins, for search.py to try."""

from typing import Any

import torch
from torch import Tensor, nn

from cmt_plugin import (
    AveragedTeacher,
    ConfidentConsistencyLoss,
    MatchedPseudoLabeler,
    Method,
    Prediction,
    PseudoLabels,
    TrainingSummary,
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


class FlatEvents(MatchedPseudoLabeler):
    """Extents from each clip's own peak, and the mean score as a soft label."""

    def forward(self, teacher: Any, lengths: Any = None) -> PseudoLabels:
        """Labels a batch."""
        labels: Any = super().forward(teacher, lengths)
        smooth = _running_mean(teacher.frame, 5)
        active = smooth > 0.3 * smooth.amax(1, keepdim=True)
        n_frames = torch.full((len(active), 1), active.shape[1])
        extent = self.median_filter(active, n_frames).float()
        level = (extent * teacher.frame).sum(1) / extent.sum(1).clamp(min=1)
        clip, level = self.levels(teacher.clip, labels.clip, level)
        return labels._replace(clip=clip, frame=extent * level[:, None])

    def levels(self, clip: Tensor, matched: Tensor, mean: Tensor) -> Any:
        """The clip's target, and that of the frames inside the extent."""
        return clip, mean


class HardFlatEvents(FlatEvents):
    """The same extents, for just the classes that pass the clip's threshold."""

    def levels(self, clip: Tensor, matched: Tensor, mean: Tensor) -> Any:
        """Both are the matched clip label."""
        return matched, matched


class HalfHardFlatEvents(FlatEvents):
    """Halfway between the soft levels and the hard ones."""

    def levels(self, clip: Tensor, matched: Tensor, mean: Tensor) -> Any:
        """Each is averaged with the matched clip label."""
        return (clip + matched) / 2, (mean + matched) / 2


class WithoutGate(MatchedPseudoLabeler):
    """Frames are labelled whatever the clip's label is."""

    def forward(self, teacher: Any, lengths: Any = None) -> PseudoLabels:
        """Labels a batch."""
        clips = super().forward(teacher._replace(frame=None), lengths)
        frames = super().forward(teacher._replace(clip=None), lengths)
        return frames._replace(clip=clips.clip, clip_weight=clips.clip_weight)


class FixedThresholds(MatchedPseudoLabeler):
    """CMT's thresholds of 0.5, with negatives that still count."""

    def adapt_to(self, summary: TrainingSummary) -> None:
        """Knows no frequency."""
        super().adapt_to(TrainingSummary(clip_shares=0 * summary.clip_shares))


class TeacherWithoutDropout(AveragedTeacher):
    """Its view is still filtered, and it keeps its own BatchNorm."""

    def attach(self, modules: Any) -> dict[str, nn.Module]:
        """Copies the student, and turns the copy's dropout off."""
        networks: Any = super().attach(modules)
        networks["teacher"].dropout.p = 0.0
        for block in networks["teacher"].blocks:
            block.dropout = 0.0
        return networks


class UnlabeledOnly(nn.Module):
    """Leaves out the labelled clips that begin a batch of the small preset."""

    def __init__(self, labeler: nn.Module) -> None:
        super().__init__()
        self.loss = ConfidentConsistencyLoss(labeler)

    def forward(self, student: Any, teacher: Any, lengths: Any) -> Tensor:
        """Compares a batch."""
        rows = slice(-16, None)
        student, teacher = (
            Prediction(p.clip[rows], p.frame[rows]) for p in (student, teacher)
        )
        return self.loss(student, teacher, lengths[rows])


IDEAS = {
    "without_gate": (ConfidentConsistencyLoss, WithoutGate),
    "fixed_thresholds": (ConfidentConsistencyLoss, FixedThresholds),
    "unlabeled_only": (UnlabeledOnly, MatchedPseudoLabeler),
    "confidence_weights": (ConfidentConsistencyLoss, WithConfidenceWeights),
    "flat": (ConfidentConsistencyLoss, FlatEvents),
    "hard_flat": (ConfidentConsistencyLoss, HardFlatEvents),
    "half_hard_flat": (ConfidentConsistencyLoss, HalfHardFlatEvents),
}


def method(idea: str, targets: Any, weight: float) -> Method:
    """What the recipe's chosen_method becomes for an idea."""
    loss, labeler = IDEAS[idea]
    return Method(targets, loss(labeler(doubt_margins=(0, 0))), weight)


def _running_mean(frames: Tensor, length: int) -> Tensor:
    return torch.avg_pool1d(
        frames.mT, length, 1, length // 2, count_include_pad=False
    ).mT
