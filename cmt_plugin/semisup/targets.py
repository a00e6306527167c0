"""Where the student's targets come from."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn

from cmt_plugin.semisup.ema import ExponentialMovingAverage
from cmt_plugin.semisup.prediction import Prediction, Views
from cmt_plugin.semisup.processes import concatenate_over_processes
from cmt_plugin.semisup.summary import TrainingSummary

# Runs the network of this name on the teacher's view of the batch.
TeacherPass = Callable[[str], Prediction]


class TargetSource(nn.Module, ABC):
    """Gives the probabilities that the student should agree with.

    Its buffers are checkpointed.
    """

    def attach(self, modules: Mapping[str, nn.Module]) -> dict[str, nn.Module]:
        """Gives the networks that the Brain should keep beside its own."""
        return {}

    @abstractmethod
    def forward(
        self, run: TeacherPass, views: Views
    ) -> tuple[Prediction, Tensor | None]:
        """Gives targets and their relative lengths, 0 for a clip with none."""

    def before_training(self) -> None:
        """Precedes each batch until the optimiser's first step."""

    def after_batch(self, student: Prediction, views: Views) -> None:
        """Sees the student's outputs for each batch with a finite loss."""

    def after_step(self, step: int) -> None:
        """Follows each optimiser step, counted from 1."""


class AveragedTeacher(TargetSource):
    """Mean Teacher: a network whose weights average the student's.

    The teacher is the Brain's module "teacher", or else a copy of the student.

    Arguments
    ---------
    decay : float
        The share of the teacher that each step keeps.
    """

    def __init__(self, decay: float = 0.999) -> None:
        super().__init__()
        self.decay = decay

    def attach(self, modules: Mapping[str, nn.Module]) -> dict[str, nn.Module]:
        """Starts the teacher at the student's weights."""
        student = modules["student"]
        # Some of SpeechBrain's weightless modules keep statistics outside their
        # state dict, and a copy of those would be in no checkpoint.
        parts = student.values() if isinstance(student, nn.ModuleDict) else ()
        shared = {id(m): m for m in parts if not list(m.parameters())}
        teacher = modules.get("teacher") or copy.deepcopy(student, shared)
        self.average = ExponentialMovingAverage(student, teacher, self.decay)
        return {"teacher": teacher}

    def before_training(self) -> None:
        """Takes on any weights that the student has been given since."""
        self.average.restart()

    def forward(
        self, run: TeacherPass, views: Views
    ) -> tuple[Prediction, Tensor | None]:
        """Runs the teacher."""
        return run("teacher"), views.lengths

    def after_step(self, step: int) -> None:
        """Moves the teacher towards the student."""
        self.average.update(step)


class SecondPass(TargetSource):
    """The Pi model: the student itself, under other noise."""

    def forward(
        self, run: TeacherPass, views: Views
    ) -> tuple[Prediction, Tensor | None]:
        """Runs the student on the teacher's view."""
        return run("student"), views.lengths


class TemporalEnsemble(TargetSource):
    """Temporal ensembling: a running mean of each unlabelled clip's outputs.

    Call ``adapt_to`` before training, and give ``Views.unlabeled_ids``. A
    stored frame target fits only the clip as it was, so those clips must not
    be shifted or mixed. The store takes 4 bytes for each clip, frame and class.

    Arguments
    ---------
    decay : float
        The share of a clip's mean that each visit keeps.
    """

    clip: Tensor
    frame: Tensor
    visits: Tensor

    def __init__(self, decay: float = 0.6) -> None:
        super().__init__()
        self.decay = decay
        self.adapt_to(TrainingSummary(clip_shares=torch.zeros(0)))

    def adapt_to(self, summary: TrainingSummary) -> None:
        """Makes the store. With no frames, it holds clip outputs alone."""
        n_clips, n_frames = summary.n_unlabeled, summary.n_frames
        n_classes = len(summary.clip_shares)
        self.register_buffer("clip", torch.zeros(n_clips, n_classes))
        self.register_buffer("frame", torch.zeros(n_clips, n_frames, n_classes))
        self.register_buffer("visits", torch.zeros(n_clips))

    def forward(
        self, run: TeacherPass, views: Views
    ) -> tuple[Prediction, Tensor | None]:
        """Reads the corrected means; labelled and unseen clips get none."""
        ids = self._ids(views)
        visits = self.visits[ids]
        correction = 1 - self.decay ** visits.clamp(min=1)
        rows = views.student if views.lengths is None else views.lengths
        n_labeled = len(rows) - len(ids)

        def for_batch(rows: Tensor) -> Tensor:
            """Puts zeros for the labelled clips before these rows."""
            zeros = rows.new_zeros(n_labeled, *rows.shape[1:])
            return torch.cat([zeros, rows.clamp(max=1)])

        clip = for_batch(self.clip[ids] / correction[:, None])
        frame = for_batch(self.frame[ids] / correction[:, None, None])
        seen = for_batch(visits)
        return (
            Prediction(clip, frame if frame.shape[1] else None),
            seen if views.lengths is None else seen * views.lengths,
        )

    def after_batch(self, student: Prediction, views: Views) -> None:
        """Folds in every process's outputs, so that all stores stay equal."""
        n_unlabeled = len(self._ids(views))
        if n_unlabeled == 0:
            return
        ids = concatenate_over_processes(self._ids(views))
        # A clip drawn twice in a step counts once, with its mean output.
        same = (ids[:, None] == ids).float()
        same /= same.sum(1, keepdim=True)
        for store, output in zip((self.clip, self.frame), student):
            if output is not None:
                latest = concatenate_over_processes(output[-n_unlabeled:])
                latest = torch.tensordot(same, latest.float(), dims=1)
                store[ids] = store[ids].lerp(latest, 1 - self.decay)
        self.visits[ids] += 1

    def _ids(self, views: Views) -> Tensor:
        if views.unlabeled_ids is None:
            raise ValueError("Temporal ensembling needs Views.unlabeled_ids.")
        return views.unlabeled_ids
