"""Route 2: add only the loss and the average to a Brain that you have.

> python with_losses.py tagging.yaml
"""

from typing import Any

import speechbrain as sb
from supervised import Batch, Tagger, noisy_features, run
from torch import Tensor

from cmt_plugin import ExponentialMovingAverage, Prediction, sigmoid_ramp


class ConfidentTagger(Tagger):
    """The stock tagger, which now learns from the unlabelled clips too."""

    def on_fit_start(self) -> None:
        """Starts the teacher before a checkpoint, if any, overwrites it."""
        self.average = ExponentialMovingAverage(
            self.modules.student, self.modules.teacher, self.hparams.ema_decay
        )
        super().on_fit_start()

    def compute_objectives(
        self, predictions: Tensor, batch: Batch, stage: sb.Stage
    ) -> Tensor:
        """Adds the ramped consistency on the unlabelled clips."""
        student, teacher = (
            Prediction(clip=network(noisy_features(self, batch[2])))
            for network in (self.modules.student, self.modules.teacher)
        )
        ramp = sigmoid_ramp(self.optimizer_step, self.hparams.ramp_steps)
        weight = ramp * self.hparams.consistency_weight
        supervised = super().compute_objectives(predictions, batch, stage)
        return supervised + weight * self.hparams.consistency(student, teacher)

    def on_fit_batch_end(
        self, batch: Batch, outputs: Any, loss: Tensor, should_step: bool
    ) -> None:
        """Moves the teacher after each optimiser step."""
        if should_step:
            self.average.update(self.optimizer_step)


def build_brain(hparams: dict, run_opts: Any) -> sb.Brain:
    """The Brain, with a teacher among its modules."""
    modules = {name: hparams[name] for name in ("student", "teacher")}
    return ConfidentTagger(modules, hparams["opt_class"], hparams, run_opts)


if __name__ == "__main__":
    run(build_brain)
