"""The Brain for sound event detection."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import speechbrain as sb
import torch
from speechbrain.utils.distributed import ddp_broadcast
from torch import Tensor

from cmt_plugin.errors import InputError
from cmt_plugin.evaluation.postprocessing import ClassFilter
from cmt_plugin.nnet.features import mute_silence
from cmt_plugin.semisup.brain import MeanTeacherBrain, Outputs
from cmt_plugin.semisup.losses import binary_cross_entropy
from cmt_plugin.semisup.prediction import Views, mean_over_clips
from cmt_plugin.semisup.processes import copy_from_main_process, process_rank
from cmt_plugin.training.collector import ScoreCollector, Scored
from cmt_plugin.training.loaders import ScoringLoader, TrainingLoader
from cmt_plugin.training.main_process import on_main_process
from cmt_plugin.training.monitor import PseudoLabelMonitor
from cmt_plugin.training.schedule import Schedule
from cmt_plugin.training.views import ViewMaker

Batch = dict[str, Tensor]
_SELECTION = "selection"


class SEDBrain(MeanTeacherBrain):
    """Trains on strong, weak and unlabelled clips, and keeps the best epoch.

    Arguments
    ---------
    modules : dict
        The network, as "student".
    view_maker : ViewMaker
        Features and augmentation.
    train_set : TrainingLoader
        The loader that ``fit`` will be given.
    valid_set : ScoringLoader
        Likewise.
    schedule : Schedule
        The learning rate and the ramps.
    filters : sequence of ClassFilter
        The post-processing for validation.
    clip_loss_on_strong : bool
        Whether strong clips train the clip output too. They always do when
        there are no weak clips.
    seed : int
        Decides each step's noise.
    train_logger : TrainLogger
        Takes each epoch's figures.
    monitor : PseudoLabelMonitor, optional
        Watches the method's labeler.
    **brain_arguments
        The rest of ``MeanTeacherBrain``'s.
    """

    def __init__(
        self,
        modules: dict[str, torch.nn.Module],
        *,
        view_maker: ViewMaker,
        train_set: TrainingLoader,
        valid_set: ScoringLoader,
        schedule: Schedule,
        filters: Sequence[ClassFilter],
        clip_loss_on_strong: bool,
        seed: int,
        train_logger: Any,
        monitor: PseudoLabelMonitor | None = None,
        **brain_arguments: Any,
    ) -> None:
        brain_arguments["method"].adapt_to(train_set.summary)
        super().__init__(modules, **brain_arguments)
        self.train_set, self.valid_set = train_set, valid_set
        self.schedule, self.filters, self.seed = schedule, filters, seed
        self.train_logger, self.monitor = train_logger, monitor
        self.tagged = train_set.weak
        if clip_loss_on_strong or self.tagged.start == self.tagged.stop:
            self.tagged = slice(0, self.tagged.stop)
        self.steps_per_epoch = len(train_set) // self.grad_accumulation_factor
        if self.steps_per_epoch == 0:
            raise InputError(
                f"--grad_accumulation_factor exceeds the {len(train_set)} "
                "batches of an epoch. Raise --min_steps_per_epoch."
            )
        ramp_epochs = schedule.consistency_ramp * schedule.epochs
        self.ramp_steps = ramp_epochs * self.steps_per_epoch
        self.view_maker = view_maker.to(self.device)
        if self.checkpointer is not None:
            # With --debug, each process has made a temporary folder.
            folder = ddp_broadcast(self.checkpointer.checkpoints_dir)
            self.checkpointer.checkpoints_dir = folder

    def make_views(self, batch: Batch, stage: sb.Stage) -> Views:
        """Computes the features on the device, and augments them."""
        batch = {
            k: v.to(self.device, non_blocking=True) for k, v in batch.items()
        }
        data = self.train_set
        self.view_maker.train(stage == sb.Stage.TRAIN)
        views = self.view_maker(batch, data.strong, data.weak)
        unlabeled = batch["position"][data.weak.stop :] - data.first_unlabeled
        return views._replace(unlabeled_ids=unlabeled)

    def supervised_losses(self, student: Any, views: Any) -> dict[str, Tensor]:
        """Cross-entropy on the strong clips' frames and the weak clips."""
        labels, strong, tagged = views.labels, views.labels.strong, self.tagged
        losses = {}
        if strong.stop:
            costs = binary_cross_entropy(
                student.frame[strong], labels.frame_targets[strong]
            )
            losses["strong"] = mean_over_clips(costs, views.lengths[strong])
        losses["weak"] = binary_cross_entropy(
            student.clip[tagged], labels.clip_targets[tagged]
        ).mean()
        return losses

    def on_fit_batch_start(self, batch: Batch, should_step: bool) -> None:
        """Sets the learning rate, and seeds the step so that it can recur."""
        place = [self.seed, self.train_set.streams.epoch, self.step]
        noise = np.random.SeedSequence([*place, process_rank()])
        torch.manual_seed(int(noise.generate_state(1)[0]))
        epochs_done = self.optimizer_step / self.steps_per_epoch
        for group in self.optimizer.param_groups:
            group["lr"] = self.schedule.learning_rate(epochs_done)

    def on_fit_batch_end(
        self, batch: Batch, outputs: Outputs, loss: Tensor, should_step: bool
    ) -> None:
        """Updates the teacher, and counts the pseudo-labels."""
        super().on_fit_batch_end(batch, outputs, loss, should_step)
        if self.monitor:
            self.monitor.count_training_batch(outputs.views.lengths)

    @torch.no_grad()
    def evaluate_batch(self, batch: Batch, stage: sb.Stage) -> Tensor:
        """Collects each network's scores. Metrics take the place of a loss."""
        with self.evaluation_ctx:
            outputs = self.compute_forward(batch, stage)
        positions = batch["position"].tolist()
        for name in self.networks:
            heard = mute_silence(getattr(outputs, name), outputs.views.student)
            self.collector.add(name, positions, heard)
        if self.monitor and stage == sb.Stage.VALID and outputs.teacher:
            recordings = (
                self.valid_set.windows[p].recording for p in positions
            )
            is_strong = [r.events is not None for r in recordings]
            self.monitor.count_validation_batch(
                outputs, torch.tensor(is_strong, device=self.device)
            )
        return torch.zeros(())

    def on_stage_start(self, stage: sb.Stage, epoch: Any = None) -> None:
        """Finds the place in the epoch, or prepares to score."""
        if stage == sb.Stage.TRAIN:
            self.train_set.streams.set_epoch(epoch, self.step)
        elif stage == sb.Stage.VALID:
            # Each process has gathered its own BatchNorm statistics.
            copy_from_main_process(self.modules.buffers())
            self.collector = ScoreCollector(self.valid_set)

    def on_stage_end(
        self, stage: sb.Stage, stage_loss: float, epoch: Any = None
    ) -> None:
        """Logs the epoch, and keeps its checkpoint and the best one."""
        if stage != sb.Stage.VALID:
            return
        student = self.collector.result(["student"])["student"]
        figures = on_main_process(
            student.figures, self.filters, ["intersection_f1"]
        )
        progress = {
            "epoch": epoch,
            "lr": self.optimizer.param_groups[0]["lr"],
            "consistency weight": float(self.consistency_weight),
        }
        losses = {f"{n} loss": v for n, v in self.mean_losses().items()}
        on_main_process(self.train_logger.log_stats, progress, losses, figures)
        if self.monitor:
            # An untrained teacher marks about half of everything.
            trained = epoch > 1 and self.optimizer_step > self.ramp_steps / 4
            self.monitor.end_epoch(epoch, may_warn=trained)
        meta = {"epoch": epoch, _SELECTION: float(sum(figures.values()))}
        self.checkpointer.save_and_keep_only(meta, max_keys=[_SELECTION])

    def score(self, loader: ScoringLoader) -> dict[str, Scored]:
        """The best epoch's student's and teacher's scores for recordings."""
        if self.checkpointer.find_checkpoint(max_key=_SELECTION) is None:
            raise InputError(
                f"{self.checkpointer.checkpoints_dir} has no checkpoint of a "
                "finished epoch to score."
            )
        self.collector = ScoreCollector(loader)
        self.evaluate(loader, max_key=_SELECTION)
        return self.collector.result(list(self.networks))

    def _should_save_intra_epoch_ckpt(self, *since_last: float) -> bool:
        """Waits for an optimiser step, since gradients are not saved."""
        stepped = self.step % self.grad_accumulation_factor == 0
        return stepped and super()._should_save_intra_epoch_ckpt(*since_last)
