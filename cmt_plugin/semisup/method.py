"""A semi-supervised method: a source of targets, a loss and its weight."""

from torch import nn

from cmt_plugin.semisup.summary import TrainingSummary
from cmt_plugin.semisup.targets import TargetSource


class Method(nn.Module):
    """What a ``MeanTeacherBrain`` adds to supervised training.

    With no arguments, it adds nothing.

    Arguments
    ---------
    targets : TargetSource, optional
        Where the targets come from, such as an ``AveragedTeacher``.
    consistency : torch.nn.Module, optional
        Called with the student's ``Prediction``, the targets and the lengths.
    weight : float
        The consistency loss's weight at the end of its ramp.

    Example
    -------
    >>> from cmt_plugin import AveragedTeacher, MSEConsistencyLoss
    >>> mean_teacher = Method(AveragedTeacher(), MSEConsistencyLoss(), 2.0)
    """

    def __init__(
        self,
        targets: TargetSource | None = None,
        consistency: nn.Module | None = None,
        weight: float = 1.0,
    ) -> None:
        super().__init__()
        if (targets is None) != (consistency is None):
            raise ValueError("Give both targets and consistency, or neither.")
        self.targets = targets
        self.consistency = consistency
        self.weight = weight

    def adapt_to(self, summary: TrainingSummary) -> None:
        """Describes the training set to each part that has an ``adapt_to``.

        Call this before building the Brain.
        """
        for child in self.children():
            for part in child.modules():
                if adapt_to := getattr(part, "adapt_to", None):
                    adapt_to(summary)
