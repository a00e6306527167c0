"""The Brain for sound event detection."""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import speechbrain as sb
import torch
from speechbrain.utils.distributed import ddp_broadcast
from torch import Tensor

from cmt_plugin import released
from cmt_plugin.errors import InputError, blamed_on
from cmt_plugin.evaluation.postprocessing import ClassFilter
from cmt_plugin.model.exportable import ExportableModel
from cmt_plugin.model.folder import save_model
from cmt_plugin.model.front_ends import ENCODER
from cmt_plugin.semisup.brain import MeanTeacherBrain, Outputs
from cmt_plugin.semisup.prediction import Prediction, Views
from cmt_plugin.semisup.prediction_check import PredictionCheck
from cmt_plugin.semisup.processes import copy_from_main_process, process_rank
from cmt_plugin.training.collector import ScoreCollector, SplitScores
from cmt_plugin.training.loaders import ScoringLoader, TrainingLoader
from cmt_plugin.training.main_process import on_main_process
from cmt_plugin.training.monitor import PseudoLabelMonitor
from cmt_plugin.training.schedule import Schedule
from cmt_plugin.training.supervised import strong_loss, weak_loss
from cmt_plugin.training.views import ViewMaker

Batch = dict[str, Tensor]
_SELECTION, _RATE_SHARE = "selection", "rate_share"
_THRESHOLD_FREE = ("average_precision", "recording_average_precision")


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
        The validation loader that ``fit`` will be given.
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
    described : ExportableModel, optional
        The model whose network is the student. Without it, one is made from
        the view maker's features, and ``export`` cannot be used.
    rate_shares : mapping, optional
        For weights with a rate of their own, its ratio to the schedule's.
    weak_loss_weight : float
        Scales the clip loss.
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
        described: ExportableModel | None = None,
        rate_shares: Mapping[Any, float] | None = None,
        weak_loss_weight: float = 1.0,
        **brain_arguments: Any,
    ) -> None:
        brain_arguments["method"].adapt_to(train_set.summary)
        super().__init__(modules, **brain_arguments)
        self.train_set, self.valid_set = train_set, valid_set
        self.schedule, self.filters, self.seed = schedule, filters, seed
        self.train_logger, self.monitor = train_logger, monitor
        self.rate_shares = rate_shares or {}
        self.weak_loss_weight = weak_loss_weight
        self.tags_strong = clip_loss_on_strong or not train_set.has_weak
        self.has_trained = False
        self.best_epoch: int | None = None
        self.steps_per_epoch = len(train_set) // self.grad_accumulation_factor
        if self.steps_per_epoch == 0:
            raise InputError(
                f"--grad_accumulation_factor exceeds the {len(train_set)} "
                "batches of an epoch. Raise --min_steps_per_epoch."
            )
        ramp_epochs = schedule.consistency_ramp * schedule.epochs
        self.ramp_steps = ramp_epochs * self.steps_per_epoch
        self.described = described
        self.encoder_cache = train_set.encoder_cache
        if described is not None:
            model = described.model
        else:
            model = released.model_for_old_script(
                getattr(self, "hparams", None),
                train_set.classes,
                view_maker,
                modules["student"],
            )
        view_maker.front_ends = model.front_ends
        self.model = model.to(self.device)
        self.view_maker = view_maker.to(self.device)
        if self.checkpointer is not None:
            # With --debug, each process has made a temporary folder.
            folder = ddp_broadcast(self.checkpointer.checkpoints_dir)
            self.checkpointer.checkpoints_dir = folder

    def fill_encoder_cache(self, test_set: ScoringLoader) -> None:
        """Encodes every window that the run will read, if it has a cache."""
        if self.encoder_cache is None:
            return
        encoder = self.model.front_ends.parts[ENCODER]
        loaders: list[Any] = [self.valid_set, test_set]
        loaders += [] if self.test_only else [self.train_set]
        self.encoder_cache.fill(
            (window for loader in loaders for window in loader.windows),
            lambda wavs: encoder(wavs.to(self.device)),
        )

    def init_optimizers(self) -> None:
        """Builds the optimiser, with a group for each learning rate."""
        with blamed_on("opt_class", "It is a !name: of a torch optimiser."):
            super().init_optimizers()
        groups = self.optimizer.param_groups
        for group in groups[:] if self.rate_shares else ():
            by_share = defaultdict(list)
            for weight in group["params"]:
                by_share[self.rate_shares.get(weight, 1.0)].append(weight)
            groups.pop(0)
            groups += (
                group | {"params": weights, _RATE_SHARE: share}
                for share, weights in by_share.items()
            )

    def make_views(self, batch: Batch, stage: sb.Stage) -> Views:
        """Computes the features on the device, and augments them."""
        rows = self.train_set.rows(batch["position"])
        batch = batch | {"bags": rows.bags, "unlabeled": rows.unlabeled}
        # On Apple's GPU, a copy that does not wait may read freed memory.
        at_once = self.device_type == "cuda"
        batch = {
            k: v.to(self.device, non_blocking=at_once) for k, v in batch.items()
        }
        self.view_maker.train(stage == sb.Stage.TRAIN)
        views = self.view_maker(batch, rows.strong, rows.weak)
        return views._replace(unlabeled_ids=batch["unlabeled"])

    def predict(self, network: Any, inputs: Any, lengths: Any) -> Prediction:
        """Runs the student or the teacher as the model's network."""
        return self.model.predict(network, inputs, lengths)

    def supervised_losses(self, student: Any, views: Any) -> dict[str, Tensor]:
        """Cross-entropy on the strong clips' frames and the weak clips."""
        clips, losses = views.labels, {}
        if clips.strong.stop:
            losses["strong"] = strong_loss(student.frame, clips, views.lengths)
        weak = weak_loss(student.clip, clips, self.tags_strong)
        return losses | {"weak": self.weak_loss_weight * weak}

    def on_fit_batch_start(self, batch: Batch, should_step: bool) -> None:
        """Sets the learning rate, and seeds the step so that it can recur."""
        self.has_trained = True
        place = [self.seed, self.train_set.streams.epoch, self.step]
        noise = np.random.SeedSequence([*place, process_rank()])
        # Users' augmentations, and SpeechBrain's, draw from all three.
        for set_seed in torch.manual_seed, random.seed, np.random.seed:
            set_seed(int(noise.generate_state(1)[0]))
        epochs_done = self.optimizer_step / self.steps_per_epoch
        rate = self.schedule.learning_rate(epochs_done)
        for group in self.optimizer.param_groups:
            group["lr"] = rate * group.get(_RATE_SHARE, 1.0)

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
        wavs = batch["sig"].to(self.device)
        for name in self.networks:
            prediction = self.model.mute_silence(
                getattr(outputs, name), wavs, outputs.views.student
            )
            with blamed_on("The network"):
                PredictionCheck(name)(prediction, None)
            self.collector.add(name, positions, prediction)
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
        figures, selection = on_main_process(self._validate, student)
        progress = {
            "epoch": epoch,
            "lr": self.schedule.learning_rate(
                max(self.optimizer_step - 1, 0) / self.steps_per_epoch
            ),
            "consistency weight": float(self.consistency_weight),
        }
        losses = {f"{n} loss": v for n, v in self.mean_losses().items()}
        on_main_process(self.train_logger.log_stats, progress, losses, figures)
        if self.monitor:
            # An untrained teacher marks about half of everything.
            trained = epoch > 1 and self.optimizer_step > self.ramp_steps / 4
            self.monitor.end_epoch(epoch, may_warn=trained)
        meta = {"epoch": epoch, _SELECTION: selection}
        self.checkpointer.save_and_keep_only(meta, max_keys=[_SELECTION])

    def score(self, loader: ScoringLoader) -> dict[str, SplitScores]:
        """The best epoch's student's and teacher's scores for recordings."""
        self.collector = ScoreCollector(loader)
        self.evaluate(loader)
        scored = self.collector.result(list(self.networks))
        for network in scored.values():
            network.release_rules = self.checkpointer.follows_release_rules()
            network.epoch = self.best_epoch
        return scored

    def export(
        self,
        folder: Path,
        network: str,
        filters: Sequence[ClassFilter],
        lowest_hertz: Mapping[str, float] | None = None,
        heard: Mapping[str, Any] | None = None,
    ) -> None:
        """Gives the student or the teacher to ``save_model``, with the rest."""
        assert self.described is not None, "The Brain has no description."
        chosen = self.networks[network]
        save_model(folder, self.described, chosen, filters, lowest_hertz, heard)

    def on_evaluate_start(self, *arguments: Any, **keywords: Any) -> None:
        """Loads the best epoch."""
        best = self.checkpointer.find_best(_SELECTION)
        if best is None:
            raise InputError(
                f"{self.checkpointer.checkpoints_dir} has no checkpoint of a "
                "finished epoch to score."
            )
        self.checkpointer.load_checkpoint(best)
        self.best_epoch = best.meta["epoch"]

    def _validate(self, student: SplitScores) -> tuple[dict[str, float], float]:
        """An epoch's figures, and the sum by which the best one is chosen."""
        if self.checkpointer.follows_release_rules():
            figures = student.figures(self.filters, ["intersection_f1"])
            return figures, float(sum(figures.values()))
        wanted = ["intersection_f1", "average_precision"]
        figures = student.figures(self.filters, wanted, _THRESHOLD_FREE)
        return figures, float(sum(figures.get(n, 0) for n in _THRESHOLD_FREE))

    def _should_save_intra_epoch_ckpt(self, *since_last: float) -> bool:
        """Waits for an optimiser step, since gradients are not saved."""
        stepped = self.step % self.grad_accumulation_factor == 0
        return stepped and super()._should_save_intra_epoch_ckpt(*since_last)
