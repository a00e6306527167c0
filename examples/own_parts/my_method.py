"""Trains the recipe with a Brain of one's own.

> python my_method.py my_method.yaml
"""

import sys
from pathlib import Path

import speechbrain as sb
import torch

from cmt_plugin import Views

sys.path.append(str(Path(__file__).parents[2] / "recipes/DESED"))
from train import SEDBrain, main


class NoisyStudentBrain(SEDBrain):
    """Gives the student a harder task than the teacher."""

    def make_views(self, batch: dict, stage: sb.Stage) -> Views:
        """Adds noise to the student's features, in training."""
        views = super().make_views(batch, stage)
        if stage != sb.Stage.TRAIN:
            return views
        noise = self.hparams.student_noise * torch.randn_like(views.student)
        return views._replace(student=views.student + noise)


if __name__ == "__main__":
    main(sys.argv[1:], NoisyStudentBrain)
