"""Route 1: subclass MeanTeacherBrain.

> python with_brain.py tagging.yaml
"""

from typing import Any

import speechbrain as sb
from supervised import classify, labelled_loss, noisy_features, run

from cmt_plugin import (
    AveragedTeacher,
    MeanTeacherBrain,
    Method,
    Prediction,
    Views,
)


class ConfidentTagger(MeanTeacherBrain):
    """Says what is particular to tagging; the base class does the rest."""

    def make_views(self, batch: Any, stage: sb.Stage) -> Views:
        """All clips, under two draws of noise."""
        student, teacher = (noisy_features(self, batch) for _ in range(2))
        return Views(student, teacher, batch.label)

    def predict(self, network: Any, inputs: Any, lengths: Any) -> Prediction:
        """The network is the student's modules, or the teacher's copies."""
        return Prediction(clip=classify(network, inputs))

    def supervised_losses(self, student: Any, views: Views) -> dict:
        """The loss on the labelled clips."""
        return {"labels": labelled_loss(student.clip, views.labels)}


def build_brain(hparams: dict, run_opts: Any) -> sb.Brain:
    """The Brain, with its method."""
    return ConfidentTagger(
        hparams["modules"],
        hparams["opt_class"],
        hparams,
        run_opts,
        method=Method(
            AveragedTeacher(hparams["ema_decay"]),
            hparams["consistency"],
            hparams["consistency_weight"],
        ),
        ramp_steps=hparams["ramp_steps"],
    )


if __name__ == "__main__":
    run(build_brain)
