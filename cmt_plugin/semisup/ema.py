"""The teacher's weights, as a moving average of the student's."""

import torch
from torch import nn


class ExponentialMovingAverage:
    """Keeps a teacher's weights at a moving average of a student's.

    The teacher starts as a frozen copy of the student, so build this after
    loading pretrained weights and before recovering a checkpoint. Buffers are
    not averaged: the teacher runs in training mode and gathers its own
    BatchNorm statistics.

    Arguments
    ---------
    student, teacher : torch.nn.Module
        Separate networks of the same architecture.
    decay : float
        The share of the teacher that an update keeps.

    Example
    -------
    >>> student, teacher = nn.Linear(1, 1), nn.Linear(1, 1)
    >>> _ = nn.init.zeros_(student.bias)
    >>> average = ExponentialMovingAverage(student, teacher, decay=0.9)
    >>> _ = nn.init.ones_(student.bias)
    >>> average.update(step=100)
    >>> round(teacher.bias.item(), 3)
    0.1
    """

    def __init__(
        self, student: nn.Module, teacher: nn.Module, decay: float = 0.999
    ) -> None:
        if not 0 <= decay <= 1:
            raise ValueError(f"The EMA decay must be 0 to 1, not {decay}.")
        if set(student.parameters()) & set(teacher.parameters()):
            raise ValueError(
                "The teacher is the student, or shares weights with it. In "
                "YAML, build the teacher with !copy, not !ref."
            )
        self.student = student
        self.teacher = teacher.requires_grad_(False)
        self.decay = decay
        self.restart()

    def restart(self) -> None:
        """Makes the teacher a copy of the student, as it is now."""
        self.teacher.load_state_dict(self.student.state_dict())

    @torch.no_grad()
    def update(self, step: int) -> None:
        """Moves the teacher after optimiser step ``step``, counted from 1."""
        # A plain mean at first, so that the initial weights fade quickly.
        decay = min(1 - 1 / (step + 1), self.decay)
        torch._foreach_lerp_(
            list(self.teacher.parameters()),
            list(self.student.parameters()),
            1 - decay,
        )
