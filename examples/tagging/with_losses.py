"""Route 2: add only the loss and the average to a Brain that you have.

> python with_losses.py tagging.yaml
"""

import copy
from typing import Any

import speechbrain as sb
from supervised import Tagger, classify, noisy_features, run
from torch import Tensor, nn

from cmt_plugin import ExponentialMovingAverage, Prediction, sigmoid_ramp


class ConfidentTagger(Tagger):
    """The stock tagger, which now learns from the unlabelled clips too."""

    def on_fit_start(self) -> None:
        """Starts the teacher before a checkpoint, if any, overwrites it."""
        # A ModuleDict of its own, since DDP will wrap the Brain's entries.
        student = nn.ModuleDict(self.modules)
        self.teacher = copy.deepcopy(student).train()
        self.average = ExponentialMovingAverage(
            student, self.teacher, self.hparams.ema_decay
        )
        if self.checkpointer:
            self.checkpointer.add_recoverable("teacher", self.teacher)
        super().on_fit_start()

    def compute_objectives(
        self, predictions: Tensor, batch: Any, stage: sb.Stage
    ) -> Tensor:
        """Adds the ramped consistency, on all clips, in training alone."""
        supervised = super().compute_objectives(predictions, batch, stage)
        if stage != sb.Stage.TRAIN:
            return supervised
        student = Prediction(clip=predictions)
        targets = classify(self.teacher, noisy_features(self, batch))
        teacher = Prediction(clip=targets)
        ramp = sigmoid_ramp(self.optimizer_step, self.hparams.ramp_steps)
        weight = ramp * self.hparams.consistency_weight
        return supervised + weight * self.hparams.consistency(student, teacher)

    def on_fit_batch_end(
        self, batch: Any, outputs: Any, loss: Tensor, should_step: bool
    ) -> None:
        """Moves the teacher after each optimiser step."""
        if should_step:
            self.average.update(self.optimizer_step)


def build_brain(hparams: dict, run_opts: Any) -> sb.Brain:
    """The Brain, with the same modules as before."""
    modules = hparams["modules"]
    return ConfidentTagger(modules, hparams["opt_class"], hparams, run_opts)


if __name__ == "__main__":
    run(build_brain)
