"""What follows from a step's place in the run: its rate, ramp and noise."""

import random
from dataclasses import dataclass

import numpy as np
import torch

from cmt_plugin.errors import InputError
from cmt_plugin.semisup.processes import process_rank
from cmt_plugin.semisup.ramps import cosine_decay, sigmoid_ramp


@dataclass(frozen=True)
class Schedule:
    """The plan of a run, which does not depend on when the run is stopped.

    Arguments
    ---------
    epochs : float
        The plan's length.
    lr : float
        The highest learning rate.
    lr_ramp : float
        The share of the plan over which the learning rate rises.
    final_lr : float
        The share of ``lr`` that is left when a cosine over the plan's second
        half ends; 1 for no decay.
    consistency_ramp : float
        The share of the plan over which the consistency weight rises.

    Example
    -------
    >>> schedule = Schedule(200, 1e-3, 0.25, 1.0, 0.25)
    >>> [round(schedule.learning_rate(epoch), 6) for epoch in (0, 25, 50, 200)]
    [7e-06, 0.000287, 0.001, 0.001]
    """

    epochs: float
    lr: float
    lr_ramp: float
    final_lr: float
    consistency_ramp: float

    def __post_init__(self) -> None:
        if self.epochs <= 0:
            raise InputError(f"schedule_epochs must be above 0: {self.epochs}.")

    @property
    def ramp_epochs(self) -> float:
        """The epochs over which the consistency weight rises."""
        return self.consistency_ramp * self.epochs

    def learning_rate(self, epochs_done: float) -> float:
        """The learning rate after so many epochs, or parts of one."""
        progress = epochs_done / self.epochs
        rise = sigmoid_ramp(progress, self.lr_ramp)
        return self.lr * rise * cosine_decay(progress - 0.5, 0.5, self.final_lr)


def seed_step(seed: int, epoch: int, step: int) -> None:
    """Seeds a step by its place, so that resuming needs no random state."""
    noise = np.random.SeedSequence([seed, epoch, step, process_rank()])
    # Users' augmentations, and SpeechBrain's, draw from all three.
    for set_seed in torch.manual_seed, random.seed, np.random.seed:
        set_seed(int(noise.generate_state(1)[0]))
