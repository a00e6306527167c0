"""Route 1: subclass MeanTeacherBrain.

> python with_brain.py tagging.yaml
"""

from typing import Any

import speechbrain as sb
import torch
from supervised import Batch, noisy_features, run
from torch.nn.functional import binary_cross_entropy

from cmt_plugin import (
    AveragedTeacher,
    MeanTeacherBrain,
    Method,
    Prediction,
    Views,
)


class ConfidentTagger(MeanTeacherBrain):
    """Says what is particular to tagging; the base class does the rest."""

    def make_views(self, batch: Batch, stage: sb.Stage) -> Views:
        """All clips, under two draws of noise."""
        labelled, tags, unlabelled = batch
        wavs = torch.cat([labelled, unlabelled])
        student, teacher = (noisy_features(self, wavs) for _ in range(2))
        return Views(student, teacher, tags.to(self.device))

    def predict(self, network: Any, inputs: Any, lengths: Any) -> Prediction:
        """This network has clip outputs alone."""
        return Prediction(clip=network(inputs))

    def supervised_losses(self, student: Any, views: Views) -> dict:
        """Cross-entropy on the labelled clips, which come first."""
        labelled = student.clip[: len(views.labels)]
        return {"tags": binary_cross_entropy(labelled, views.labels)}


def build_brain(hparams: dict, run_opts: Any) -> sb.Brain:
    """The Brain, with its method."""
    return ConfidentTagger(
        {name: hparams[name] for name in ("student", "teacher")},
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
