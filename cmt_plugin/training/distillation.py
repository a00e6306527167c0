"""Distillation: the unlabelled clips come with other models' scores."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from cmt_plugin.data.manifest import Recording
from cmt_plugin.errors import InputError, first_few
from cmt_plugin.nnet.augment import (
    ADDED_SHARES,
    Clips,
    SharedAugmentation,
    blend,
)
from cmt_plugin.semisup.method import Method
from cmt_plugin.semisup.prediction import Prediction, Views, mean_over_clips
from cmt_plugin.semisup.targets import TargetSource, TeacherPass
from cmt_plugin.training.supervised_losses import known_costs


class SoftLabels(TargetSource):
    """Takes the targets from the manifest's ``soft`` labels."""

    def forward(
        self, run: TeacherPass, views: Views
    ) -> tuple[Prediction, Tensor | None]:
        """Gives the batch's frame targets. Labelled clips get no length."""
        assert views.lengths is not None and views.unlabeled_ids is not None
        lengths = views.lengths.clone()
        lengths[: len(lengths) - len(views.unlabeled_ids)] = 0
        return Prediction(frame=views.labels.frame_targets), lengths


class SoftLabelLoss(nn.Module):
    """Cross-entropy with frame targets from 0 to 1. NaN costs nothing.

    Example
    -------
    >>> student = Prediction(frame=torch.tensor([[[0.5, 0.9]]]))
    >>> teacher = Prediction(frame=torch.tensor([[[0.8, torch.nan]]]))
    >>> SoftLabelLoss()(student, teacher)
    tensor(0.3466)
    """

    def forward(
        self,
        student: Prediction,
        teacher: Prediction,
        lengths: Tensor | None = None,
        added: Prediction | None = None,
    ) -> Tensor:
        """Compares a batch; see ``ConfidentConsistencyLoss.forward``."""
        assert student.frame is not None and teacher.frame is not None
        target = teacher.frame
        if added is not None and added.frame is not None:
            target = torch.maximum(target, added.frame)
        return mean_over_clips(known_costs(student.frame, target), lengths)


class MixUnlabeled(SharedAugmentation):
    """Mixes the unlabelled clips in pairs. A mix holds what either one does."""

    def change(self, batch: Clips) -> Clips:
        """Leaves the labelled clips as they are."""
        first = batch.weak.stop + (0 if batch.bags is None else len(batch.bags))
        partner = torch.arange(
            len(batch.n_samples), device=batch.n_samples.device
        )
        partner[first:] = first + torch.randperm(
            len(partner) - first, device=partner.device
        )
        shares = torch.empty_like(partner, dtype=torch.float32)
        shares.uniform_(*ADDED_SHARES)
        frame, n_samples = batch.frame_targets, batch.n_samples
        return batch._replace(
            inputs={
                name: blend(x, x[partner], shares)
                for name, x in batch.inputs.items()
            },
            frame_targets=frame.maximum(frame[partner]),
            n_samples=n_samples.maximum(n_samples[partner]),
        )


def require_soft_labels(unlabeled: Sequence[Recording], method: Method) -> None:
    """Refuses to teach that a clip is empty because it has not been scored."""
    unscored = [r.id for r in unlabeled if r.soft is None]
    if isinstance(method.targets, SoftLabels) and (unscored or not unlabeled):
        raise InputError(
            "Distillation needs unlabelled clips that all have soft labels"
            + f", and these have none: {first_few(unscored)}" * bool(unscored)
            + ". cmt-sed train --teachers makes them."
        )
