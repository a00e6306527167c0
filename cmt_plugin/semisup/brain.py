"""The task-neutral Brain of Mean Teacher and its relatives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import speechbrain as sb
import torch
from speechbrain.utils.distributed import ddp_broadcast
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from cmt_plugin.semisup.guarded_brain import GuardedBrain
from cmt_plugin.semisup.method import Method
from cmt_plugin.semisup.prediction import Prediction, Views
from cmt_plugin.semisup.processes import copy_from_main_process
from cmt_plugin.semisup.ramps import sigmoid_ramp


@dataclass
class Outputs:
    """What one batch produced.

    Arguments
    ---------
    views : Views
        The networks' inputs, and the labels.
    student : Prediction
        The student's outputs, with their gradient.
    teacher : Prediction, optional
        The method's targets, if it has any.
    teacher_lengths : torch.Tensor, optional
        Each clip's share of frames that have a target, [B].
    losses : dict
        The parts of the loss by name, which ``compute_objectives`` fills in.
    """

    views: Views
    student: Prediction
    teacher: Prediction | None = None
    teacher_lengths: Tensor | None = None
    losses: dict[str, Tensor] = field(default_factory=dict)


class MeanTeacherBrain(GuardedBrain):
    """Adds a teacher and a consistency loss to supervised training.

    Implement ``make_views`` and ``supervised_losses``; and ``predict``, unless
    the network already returns a ``Prediction``. The student, the teacher and
    the method's state are added to the checkpointer.

    Arguments
    ---------
    modules : dict
        As for ``sb.Brain``. The student is the one named "student", or else all
        of them together, which ``predict`` then gets as a ``ModuleDict``.
    opt_class, hparams, run_opts, checkpointer
        As for ``sb.Brain``.
    method : Method
        The source of targets, the consistency loss and its weight.
    ramp_steps : float
        Optimiser steps over which that weight rises.

    Example
    -------
    >>> from cmt_plugin import AveragedTeacher, MSEConsistencyLoss
    >>> class Tagger(MeanTeacherBrain):
    ...     def make_views(self, batch, stage):
    ...         x, labels = batch
    ...         return Views(x + torch.randn_like(x), x, labels)
    ...
    ...     def predict(self, network, inputs, lengths):
    ...         return Prediction(clip=network(inputs).sigmoid())
    ...
    ...     def supervised_losses(self, student, views):
    ...         labelled = student.clip[: len(views.labels)]
    ...         return {"tags": nn.BCELoss()(labelled, views.labels)}
    >>> brain = Tagger(
    ...     {"student": nn.Linear(5, 2)},
    ...     torch.optim.Adam,
    ...     run_opts={"device": "cpu", "noprogressbar": True},
    ...     method=Method(AveragedTeacher(), MSEConsistencyLoss()),
    ... )
    >>> batches = [(torch.rand(8, 5), torch.ones(2, 2))]
    >>> brain.fit(range(1), batches, train_loader_kwargs={"batch_size": None})
    >>> sorted(brain.mean_losses())
    ['consistency', 'tags']
    """

    def __init__(
        self,
        modules: Mapping[str, nn.Module],
        opt_class: Callable | None = None,
        hparams: Mapping[str, Any] | None = None,
        run_opts: Any = None,
        checkpointer: Any = None,
        *,
        method: Method,
        ramp_steps: float = 0,
    ) -> None:
        modules = dict(modules)
        parts = {name: m for name, m in modules.items() if name != "teacher"}
        # Compiling and DDP wrap the entries of self.modules; these stay bare.
        self.networks = {"student": parts.get("student", nn.ModuleDict(parts))}
        if method.targets is not None:
            further = method.targets.attach(modules | self.networks)
            self.networks |= further
            modules |= further
        super().__init__(modules, opt_class, hparams, run_opts, checkpointer)
        self.method = method.to(self.device)
        self.ramp_steps = ramp_steps
        self._loss_sums: dict[str, Tensor] = {}
        self._n_summed = 0
        # The step counts at a batch whose end has not been seen yet.
        self._open_batch: tuple[int, int] | None = None
        if checkpointer is not None:
            # With --debug, each process has made a temporary folder.
            folder = ddp_broadcast(checkpointer.checkpoints_dir)
            checkpointer.checkpoints_dir = folder
            checkpointer.add_recoverables(self.networks)
            if method.state_dict():
                checkpointer.add_recoverable("method", method)

    def make_views(self, batch: Any, stage: sb.Stage) -> Views:
        """Moves a batch to the device and, in training, noises it twice.

        Arguments
        ---------
        batch : Any
            What the loader gave.
        stage : sb.Stage
            Outside training, both views should be the clean input.

        Returns
        -------
        views : Views
            The student's input, the teacher's, the labels and the lengths.
        """
        raise NotImplementedError

    def predict(
        self, network: nn.Module, inputs: Any, lengths: Tensor | None
    ) -> Prediction:
        """Runs the student or the teacher on its view.

        Arguments
        ---------
        network : torch.nn.Module
            Either of the two.
        inputs : Any
            Its input, from ``make_views``.
        lengths : torch.Tensor or None
            The share of each clip that is not padding, [B].

        Returns
        -------
        prediction : Prediction
            Probabilities for clips, for frames, or for both.
        """
        return network(inputs, lengths)

    def supervised_losses(
        self, student: Prediction, views: Views
    ) -> dict[str, Tensor]:
        """The named losses on the batch's labelled clips.

        Arguments
        ---------
        student : Prediction
            The student's output for the whole batch.
        views : Views
            What ``make_views`` gave, with the labels.

        Returns
        -------
        losses : dict
            Scalars, which are added up and logged under their names.
        """
        raise NotImplementedError

    def compute_forward(self, batch: Any, stage: sb.Stage) -> Outputs:
        """Runs the teacher, or finds the method's targets; then the student."""
        views = self.make_views(batch, stage)
        training = stage == sb.Stage.TRAIN
        self.method.train(training)
        # DDP's wrapper would wait for processes that have other batches.
        networks = self._wrapped_networks() if training else self.networks
        if training:
            self._begin_batch()

        def run(name: str) -> Prediction:
            """Runs a network on the teacher's view."""
            return self.predict(networks[name], views.teacher, views.lengths)

        # The teacher goes first, so its activations are freed before the
        # student's are kept.
        teacher, lengths = None, views.lengths
        with torch.no_grad():
            if training and self.method.targets is not None:
                teacher, lengths = self.method.targets(run, views)
            elif "teacher" in self.networks:
                teacher = run("teacher")
        # On torch 2.6, a student that has just run without gradient would reuse
        # those casts of its weights, which would then get no gradient.
        torch.clear_autocast_cache()
        student = networks["student"]
        prediction = self.predict(student, views.student, views.lengths)
        return Outputs(views, prediction, teacher, lengths)

    def compute_objectives(
        self, predictions: Outputs, batch: Any, stage: sb.Stage
    ) -> Tensor:
        """The supervised losses and, in training, the ramped consistency."""
        student, losses = predictions.student, predictions.losses
        losses |= self.supervised_losses(student, predictions.views)
        total = sum(losses.values(), torch.zeros((), device=self.device))
        if stage == sb.Stage.TRAIN and self.method.consistency is not None:
            targets = predictions.teacher, predictions.teacher_lengths
            # A user's own loss need not take this unless sound is added.
            added = [predictions.views.added] if predictions.views.added else []
            losses["consistency"] = self.method.consistency(
                student, *targets, *added
            )
            total = total + self.consistency_weight * losses["consistency"]
        return total

    def on_fit_start(self) -> None:
        """Forgets any trial batch, since a checkpoint may change the step."""
        self._open_batch = None
        super().on_fit_start()

    def fit_batch(self, batch: Any) -> Tensor:
        """Trains on one batch, and makes sure that the teacher followed."""
        loss = super().fit_batch(batch)
        if self.skipped_in_a_row:
            self._open_batch = None
        self._require_batch_end()
        return loss

    def on_fit_batch_end(
        self, batch: Any, outputs: Outputs, loss: Tensor, should_step: bool
    ) -> None:
        """Updates the teacher, once for each optimiser step."""
        if should_step and self._open_batch == self._counts():
            raise RuntimeError(
                "The teacher and the ramp follow self.optimizer_step. In your "
                "fit_batch, step with self.optimizers_step(), which counts it."
            )
        self._open_batch = None
        if (targets := self.method.targets) is not None:
            targets.after_batch(outputs.student.detach(), outputs.views)
            if should_step:
                targets.after_step(self.optimizer_step)
        for name, term in outputs.losses.items():
            self._loss_sums[name] = self._loss_sums.get(name, 0) + term.detach()
        self._n_summed += 1

    @property
    def consistency_weight(self) -> float:
        """The consistency loss's weight at this point of its ramp."""
        ramp = sigmoid_ramp(self.optimizer_step, self.ramp_steps)
        return self.method.weight * ramp

    def mean_losses(self) -> dict[str, float]:
        """Each unweighted training loss, averaged since the last call."""
        sums, count = self._loss_sums, self._n_summed
        self._loss_sums, self._n_summed = {}, 0
        return {name: float(total) / count for name, total in sums.items()}

    def running_statistics(self) -> list[Tensor]:
        """The networks' buffers, and the consistency loss's."""
        loss = self.method.consistency
        return [*self.modules.buffers(), *(loss.buffers() if loss else ())]

    def _wrapped_networks(self) -> Mapping[str, nn.Module]:
        if "student" in self.modules:
            return self.modules
        parts = {n: m for n, m in self.modules.items() if n != "teacher"}
        return {"student": nn.ModuleDict(parts), **self.modules}

    def _begin_batch(self) -> None:
        self._require_batch_end()  # A subclass may have its own fit_batch.
        if self.method.targets is not None:
            self._open_batch = self._counts()
            if self.optimizer_step == 0:
                self.method.targets.before_training()

    def _counts(self) -> tuple[int, int]:
        return self.step, self.optimizer_step

    def _require_batch_end(self) -> None:
        if self._open_batch not in (None, self._counts()):
            raise RuntimeError(
                f"{type(self).__name__} finished a batch without updating the "
                "teacher, which MeanTeacherBrain does in on_fit_batch_end. "
                "Where you override that hook, call super().on_fit_batch_end("
                "batch, outputs, loss, should_step); where you override "
                "fit_batch, call the hook."
            )

    def _wrap_distributed(self) -> None:
        """Wraps for DDP without SyncBatchNorm.

        That fails on the CPU, and would normalise the student over all
        processes but the teacher over one.
        """
        if not self.distributed_launch:
            return super()._wrap_distributed()
        for name, module in self.modules.items():
            if any(weight.requires_grad for weight in module.parameters()):
                self.modules[name] = DistributedDataParallel(
                    module, find_unused_parameters=self.find_unused_parameters
                )
            else:
                copy_from_main_process(module.parameters())
