"""Consistency losses: how far the student is from what the teacher says."""

from contextlib import nullcontext

import torch
from torch import Tensor, nn

from cmt_plugin.semisup.prediction import (
    Prediction,
    full_precision,
    mean_over_clips,
)
from cmt_plugin.semisup.prediction_check import PredictionCheck


class ConfidentConsistencyLoss(nn.Module):
    """Equations 5 and 6: weighted cross-entropy with the pseudo-labels.

    Arguments
    ---------
    labeler : torch.nn.Module
        Turns the teacher's probabilities into ``PseudoLabels``.
    single_label : bool
        Whether exactly one class is right, and the outputs come from a
        log-softmax. Only the teacher's likeliest class can then be a target,
        and the cost is its negative log-likelihood.

    Example
    -------
    >>> from cmt_plugin import ConfidentPseudoLabeler
    >>> loss = ConfidentConsistencyLoss(ConfidentPseudoLabeler())
    >>> student = Prediction(clip=torch.tensor([[0.6, 0.5]]))
    >>> teacher = Prediction(clip=torch.tensor([[0.9, 0.4]]))
    >>> loss(student, teacher)
    tensor(0.2299)
    """

    def __init__(self, labeler: nn.Module, single_label: bool = False) -> None:
        super().__init__()
        self.labeler, self.single_label = labeler, single_label
        self.check_student = PredictionCheck("student", single_label)
        self.check_teacher = PredictionCheck("teacher", single_label)

    def forward(
        self,
        student: Prediction,
        teacher: Prediction,
        lengths: Tensor | None = None,
        added: Prediction | None = None,
    ) -> Tensor:
        """Compares a batch.

        Arguments
        ---------
        student, teacher : Prediction
            Probabilities. Only the student's receive a gradient.
        lengths : torch.Tensor, optional
            SpeechBrain's relative lengths, [B].
        added : Prediction, optional
            ``Views.added``. What it holds is a sure positive for the student.

        Returns
        -------
        loss : torch.Tensor
            The clip term plus the frame term, a scalar.
        """
        self.check_student(student, lengths)
        if self.single_label:
            self.check_teacher(teacher, lengths)
            teacher = Prediction(*map(_winning_probability, teacher))
        labels = self.labeler(teacher, lengths)
        terms = []
        for level in _shared_levels(student, teacher):
            output, target = getattr(student, level), getattr(labels, level)
            weight = getattr(labels, f"{level}_weight")
            if added is not None:
                target, weight = _joined(target, weight, getattr(added, level))
            if self.single_label:
                # A sum over the classes, where the mean below divides by them.
                likely = full_precision(output).where(target * weight > 0, 0)
                costs = -weight * target * likely * output.shape[-1]
            else:
                costs = weight * binary_cross_entropy(output, target)
            terms.append(mean_over_clips(costs, lengths))  # (5), (6)
        return torch.stack(terms).sum()


class MSEConsistencyLoss(nn.Module):
    """Mean Teacher's squared difference, clip term plus frame term.

    Arguments
    ---------
    single_label : bool
        Whether the outputs come from a log-softmax. Their probabilities are
        then compared.

    Example
    -------
    >>> student = Prediction(clip=torch.tensor([[0.6, 0.5]]))
    >>> teacher = Prediction(clip=torch.tensor([[0.9, 0.4]]))
    >>> MSEConsistencyLoss()(student, teacher)
    tensor(0.0500)
    """

    def __init__(self, single_label: bool = False) -> None:
        super().__init__()
        self.single_label = single_label
        self.check_student = PredictionCheck("student", single_label)
        self.check_teacher = PredictionCheck("teacher", single_label)

    def forward(
        self,
        student: Prediction,
        teacher: Prediction,
        lengths: Tensor | None = None,
        added: Prediction | None = None,
    ) -> Tensor:
        """Compares a batch; see ``ConfidentConsistencyLoss.forward``."""
        self.check_student(student, lengths)
        self.check_teacher(teacher, lengths)
        terms = []
        for level in _shared_levels(student, teacher):
            output = full_precision(getattr(student, level))
            target = full_precision(getattr(teacher, level).detach())
            weight = output.new_ones(())
            if self.single_label:
                output, target = output.exp(), target.exp()
            if added is not None:
                target, weight = _joined(target, weight, getattr(added, level))
            costs = weight * (output - target).square()
            terms.append(mean_over_clips(costs, lengths))
        return torch.stack(terms).sum()


def binary_cross_entropy(probabilities: Tensor, targets: Tensor) -> Tensor:
    """Elementwise cross-entropy that is safe under autocast and passes NaN on.

    torch's raises on NaN, on a GPU fatally, where we want to skip the step.
    """
    probabilities = full_precision(probabilities)
    device = probabilities.device.type
    can_cast = torch.amp.is_autocast_available(device)
    with torch.autocast(device, enabled=False) if can_cast else nullcontext():
        costs = nn.functional.binary_cross_entropy(
            probabilities.nan_to_num(0.5).clamp(0, 1),
            targets.to(probabilities.dtype),
            reduction="none",
        )
    return costs.masked_fill(probabilities.isnan(), torch.nan)


def _winning_probability(output: Tensor | None) -> Tensor | None:
    """The likeliest class's probability, and 0 for the others."""
    if output is None:
        return None
    best, winner = full_precision(output).max(-1, keepdim=True)
    return best.new_zeros(output.shape).scatter(-1, winner, best.exp())


def _joined(
    target: Tensor, weight: Tensor, added: Tensor
) -> tuple[Tensor, Tensor]:
    """A class is there if either sound holds it, and absent if both lack it."""
    sure = added.nan_to_num(0.0)
    is_known = ~added.isnan() | (target > 0.5)
    return target.maximum(sure), weight.maximum(sure) * is_known


def _shared_levels(student: Prediction, teacher: Prediction) -> list[str]:
    levels = []
    for level, ours, theirs in zip(Prediction._fields, student, teacher):
        if ours is None or theirs is None:
            continue
        if ours.shape != theirs.shape:
            raise ValueError(
                f"The student's {level} output has shape {list(ours.shape)} "
                f"and the teacher's {list(theirs.shape)}. They need the same "
                "clips, frames and classes."
            )
        levels.append(level)
    if not levels:
        raise ValueError(
            "The student and the teacher have no output in common: one gives "
            "only clip probabilities, and the other only frame probabilities."
        )
    return levels
