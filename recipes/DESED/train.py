#!/usr/bin/env python3
"""Trains and scores a semi-supervised sound event detector.

To run this recipe:
> python train.py hparams/cmt.yaml --data_folder /path/to/dcase/dataset

For another corpus, give a --manifest_folder. With neither, it trains on a small
corpus that it synthesises.
"""

import sys
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from cmt_plugin import errors

if __name__ == "__main__":
    errors.hide_interrupt_traceback()  # The imports below take seconds.

import speechbrain as sb
import torch
from hyperpyyaml import load_hyperpyyaml
from torch import nn

from cmt_plugin import MeanTeacherBrain, Prediction, SoundEventModel, Views
from cmt_plugin.allocator import keep_freed_memory
from cmt_plugin.data.manifest import Corpus
from cmt_plugin.data.preparation import (
    load_corpus,
    replace_test_set,
    split_corpus,
)
from cmt_plugin.data.report import preparation_report
from cmt_plugin.data.windows import WindowDataset, WindowReader, scoring_windows
from cmt_plugin.evaluation.postprocessing import median_filters
from cmt_plugin.hparams.flags import split_flags
from cmt_plugin.hparams.settings import Settings
from cmt_plugin.model.exportable import ExportableModel
from cmt_plugin.model.folder import load_model, save_model
from cmt_plugin.model.size import model_size
from cmt_plugin.semisup.processes import copy_from_main_process
from cmt_plugin.text import print_in_utf8
from cmt_plugin.training import layer_rates, loaders, results
from cmt_plugin.training.collector import ScoreCollector, SplitScores
from cmt_plugin.training.distillation import require_soft_labels
from cmt_plugin.training.encoder_cache import EncoderCache, open_encoder_caches
from cmt_plugin.training.initial_model import initial_model
from cmt_plugin.training.loggers import RunLogger
from cmt_plugin.training.monitor import PseudoLabelMonitor
from cmt_plugin.training.placement import place_run
from cmt_plugin.training.processes import join_processes, on_main_process
from cmt_plugin.training.rehearsal import try_step
from cmt_plugin.training.run import LOG_CONFIG, Run
from cmt_plugin.training.schedule import seed_step
from cmt_plugin.training.streams import TrainingStreams, require_poolable
from cmt_plugin.training.supervised_losses import strong_loss, weak_loss
from desed_prepare import DEMO_NOTE, demo_corpus, prepare_desed

HPARAMS = Path(__file__).parent / "hparams/cmt.yaml"


class SEDBrain(MeanTeacherBrain):
    """Trains on strong, weak and unlabelled clips, and keeps the best epoch.

    ``MeanTeacherBrain`` supplies the method. Its ``compute_forward`` calls
    ``make_views``, and ``predict`` for the teacher and the student. Its
    ``compute_objectives`` adds the consistency loss to ``supervised_losses``,
    and its ``on_fit_batch_end`` moves the teacher by the EMA.

    Arguments
    ---------
    model : SoundEventModel
        Its network is the student.
    streams : TrainingStreams
        The layout of the training batches.
    run : Run
        The settings, the run options, the folder and the checkpointer.
    """

    def __init__(
        self, model: SoundEventModel, streams: TrainingStreams, run: Run
    ) -> None:
        hparams, method = run.hparams, run.hparams["chosen_method"]
        method.adapt_to(streams.summary)
        terms = hparams["own_losses"].items()
        parts = {f"{n} loss": t for n, t in terms if isinstance(t, nn.Module)}
        run.checkpointer.add_recoverables(parts)
        super().__init__(
            {"student": model.network, **parts},
            hparams["opt_class"],
            hparams,
            run.run_opts,
            run.checkpointer,
            method=method,
        )
        self.model, self.streams = model.to(self.device), streams
        self.views = hparams["views"].to(self.device)
        self.views.front_ends = model.front_ends
        self.filters = median_filters(
            hparams["median_frames"],
            model.classes,
            hparams["one_class_at_a_time"],
        )
        self.schedule = hparams["schedule"]
        self.steps_per_epoch = streams.count_steps(
            self.grad_accumulation_factor
        )
        self.ramp_steps = self.schedule.ramp_epochs * self.steps_per_epoch
        loggers = [hparams["train_logger"], *hparams.values()]
        self.train_logger = RunLogger(
            run.folder, loggers, hparams["tensorboard"]
        )
        self.monitor = PseudoLabelMonitor.watching(
            method, model.classes, streams.summary, run.folder
        )

    def make_views(self, batch: dict, stage: sb.Stage) -> Views:
        """Computes the features, and augments them for student and teacher."""
        rows = self.streams.rows(batch["position"])
        batch = batch | {"bags": rows.bags, "unlabeled": rows.unlabeled}
        # On Apple's GPU, a copy that does not wait may read freed memory.
        at_once = self.device_type == "cuda"
        batch = {
            k: v.to(self.device, non_blocking=at_once) for k, v in batch.items()
        }
        self.views.train(stage == sb.Stage.TRAIN)
        views = self.views(batch, rows.strong, rows.weak)
        return views._replace(unlabeled_ids=batch["unlabeled"])

    def predict(self, network: Any, inputs: Any, lengths: Any) -> Prediction:
        """Runs the student or the teacher, to probabilities."""
        return self.model.predict(network, inputs, lengths)

    def supervised_losses(
        self, student: Any, views: Any
    ) -> dict[str, torch.Tensor]:
        """The terms beside consistency. Each is added up, and logged by name.

        Arguments
        ---------
        student : Prediction
            For the whole batch, unlabelled clips included: ``frame`` is [batch,
            frames, classes], and ``clip`` is [batch, classes].
        views : Views
            ``labels`` has the targets, and the slices ``strong`` and ``weak``.
            ``lengths`` are relative: ``cmt_plugin.mean_over_clips(costs,
            views.lengths)`` averages costs by frame without the padding.

        Returns
        -------
        losses : dict
        """
        clips, losses = views.labels, {}
        if self.streams.has_strong:
            losses["strong"] = strong_loss(student.frame, clips, views.lengths)
        on_strong = (
            self.hparams.clip_loss_on_strong or not self.streams.has_weak
        )
        weak = weak_loss(student.clip, clips, on_strong)
        losses["weak"] = self.hparams.weak_loss_weight * weak
        return losses

    def compute_objectives(
        self, predictions: Any, batch: dict, stage: sb.Stage
    ) -> torch.Tensor:
        """Adds the terms of ``own_losses`` to the method's total."""
        total = super().compute_objectives(predictions, batch, stage)
        for name, term in self.hparams.own_losses.items():
            if name in predictions.losses:
                raise errors.InputError(f"there is a {name} loss already.")
            term = getattr(self.modules, f"{name} loss", term)  # DDP wraps it.
            predictions.losses[name] = term(predictions)
            total = total + predictions.losses[name]
        return total

    def init_optimizers(self) -> None:
        """Builds the optimiser, with lower rates for a fine-tuned encoder."""
        with errors.blamed_on("opt_class", "It is a !name: of an optimiser."):
            super().init_optimizers()
        top = self.hparams.encoder_lr / (self.schedule.lr or 1)
        layer_rates.group_by_rate(
            self.optimizer,
            self.model.network,
            top,
            self.hparams.encoder_lr_decay,
        )

    def on_fit_batch_start(self, batch: dict, should_step: bool) -> None:
        """Sets the learning rate, and seeds the step so that it can recur."""
        seed_step(self.hparams.seed, self.streams.sampler.epoch, self.step)
        epochs_done = self.optimizer_step / self.steps_per_epoch
        rate = self.schedule.learning_rate(epochs_done)
        layer_rates.set_rate(self.optimizer, rate)

    def on_fit_batch_end(
        self, batch: dict, outputs: Any, loss: torch.Tensor, should_step: bool
    ) -> None:
        """Updates the teacher by the EMA, and counts the pseudo-labels."""
        super().on_fit_batch_end(batch, outputs, loss, should_step)
        if self.monitor:
            self.monitor.count_training_batch(outputs.views.lengths)

    @torch.no_grad()
    def evaluate_batch(self, batch: dict, stage: sb.Stage) -> torch.Tensor:
        """Collects each network's scores. Metrics take the place of a loss."""
        with self.evaluation_ctx:
            outputs = self.compute_forward(batch, stage)
        wavs, inputs = batch["sig"].to(self.device), outputs.views.student
        for name in self.networks:
            scores = self.model.mute_silence(
                getattr(outputs, name), wavs, inputs
            )
            self.collector.add(name, batch["position"].tolist(), scores)
        if self.monitor and stage == sb.Stage.VALID and outputs.teacher:
            is_strong = batch["is_strong"].to(self.device)
            self.monitor.count_validation_batch(outputs, is_strong)
        return torch.zeros(())

    def on_stage_start(self, stage: sb.Stage, epoch: Any = None) -> None:
        """Finds the place in the epoch, or evens out BatchNorm's statistics."""
        if stage == sb.Stage.TRAIN:
            self.streams.sampler.set_epoch(epoch, self.step)
        elif stage == sb.Stage.VALID:
            copy_from_main_process(self.modules.buffers())

    def on_stage_end(
        self, stage: sb.Stage, stage_loss: float, epoch: Any = None
    ) -> None:
        """Logs the epoch, and keeps its checkpoint and the best one."""
        if stage != sb.Stage.VALID:
            return
        student = self.collector.result(["student"])["student"]
        figures, selection = on_main_process(
            student.judge_epoch, self.filters, self.hparams.separate_events
        )
        epochs_done = max(self.optimizer_step - 1, 0) / self.steps_per_epoch
        progress = {
            "epoch": epoch,
            "lr": self.schedule.learning_rate(epochs_done),
            "consistency weight": float(self.consistency_weight),
        }
        losses = {f"{n} loss": v for n, v in self.mean_losses().items()}
        on_main_process(self.train_logger.log_stats, progress, losses, figures)
        if self.monitor:
            # An untrained teacher marks about half of everything.
            trained = epoch > 1 and self.optimizer_step > self.ramp_steps / 4
            self.monitor.end_epoch(epoch, may_warn=trained)
        meta = {"epoch": epoch, "selection": selection}
        self.checkpointer.save_and_keep_only(meta, max_keys=["selection"])

    def on_evaluate_start(self, *arguments: Any, **keywords: Any) -> None:
        """Loads the best epoch."""
        self.best_epoch = self.checkpointer.load_best("selection").meta["epoch"]

    def collect_from(self, loader: Any) -> None:
        """Gathers scores for this loader's windows. Call it before ``fit``."""
        self.collector = ScoreCollector(
            loader.dataset, self.model.classes, self.model.grid
        )

    def score(self, loader: Any) -> dict[str, SplitScores]:
        """The best epoch's student's and teacher's scores for recordings."""
        self.collect_from(loader)
        self.evaluate(loader)
        return self.collector.result(list(self.networks))


def prepare(run: Run) -> Corpus:
    """Writes DESED's manifests unless others are given, and checks them."""
    hparams, manifests = run.hparams, run.hparams["manifest_folder"]
    data_folder, grid = hparams["data_folder"], hparams["grid"]
    if manifests is None:
        manifests = run.prepared_folder
        prepare_desed(
            data_folder
            or demo_corpus(hparams["cache_folder"], hparams["demo_size"]),
            manifests,
            hparams["strong_real"],
            hparams["test_set"],
            grid.sample_rate,
            run.history,
        )
    corpus = load_corpus(manifests, run.audio_cache, data_folder)
    if hparams["eval_folder"]:
        replace_test_set(corpus, Path(hparams["eval_folder"]), run.audio_cache)
    share, seed = hparams["valid_share"], hparams["seed"]
    split_corpus(corpus, run.history, share, seed, grid.window_seconds)
    if not run.run_opts.test_only:
        require_poolable(corpus.splits["weak"], grid)
    if not (run.run_opts.test_only or hparams["prepare_only"]):
        require_soft_labels(
            corpus.splits["unlabeled"], hparams["chosen_method"]
        )
    if hparams["demo"]:
        corpus.notes.append(DEMO_NOTE)
    run.begin(corpus)
    stream = sys.stdout if hparams["prepare_only"] else sys.stderr
    print(preparation_report(corpus), end="\n\n", file=stream)
    return corpus


def training_streams(corpus: Corpus, hparams: Any) -> TrainingStreams:
    """The windows to train on, and how each batch draws from them."""
    return TrainingStreams(
        corpus,
        hparams["grid"],
        hparams["batch_sizes"],
        hparams["min_steps_per_epoch"],
        hparams["seed"],
        use_unlabeled=hparams["chosen_method"].targets is not None,
        rare_class_share=hparams["rare_class_share"],
        max_unlabeled=hparams["max_unlabeled"],
        unlabeled_frequencies=hparams["unlabeled_frequencies"],
        separate_events=hparams["separate_events"],
    )


def dataio_prep(
    run: Run,
    corpus: Corpus,
    streams: TrainingStreams,
    model: SoundEventModel,
    caches: dict[str, EncoderCache],
) -> dict[str, WindowDataset]:
    """The datasets "train", "valid" and "test", whose items are windows."""
    hparams, grid = run.hparams, model.grid
    scored = corpus.splits[corpus.scored_split]
    datasets = {
        "train": WindowDataset(streams.windows),
        "valid": WindowDataset(scoring_windows(corpus.validation, grid)),
        "test": WindowDataset(scoring_windows(scored, grid)),
    }
    reader = WindowReader(grid, corpus.classes)
    items = {
        reader.audio: ["sig"],
        reader.count_samples: ["n_samples"],
        reader.targets: ["frame_targets", "clip_targets"],
    }
    items |= {cache.read: [name] for name, cache in caches.items()}
    keys = ["position", "is_strong", *chain(*items.values())]
    for dataset in datasets.values():
        for function, provides in items.items():
            dataset.add_dynamic_item(function, "window", provides)
        dataset.set_output_keys(keys)

    trained = streams.used_windows(hparams["epoch_counter"].limit)
    reread = list(datasets["valid"].windows)
    for window in (*trained, *reread, *datasets["test"].windows):
        window.require_place(grid)
    if caches.keys() == model.front_ends.parts.keys():
        datasets["train"].set_output_keys([k for k in keys if k != "sig"])
    else:
        reread += trained
    # A GPU would wait for audio that is resampled at every step.
    on_gpu = hparams["cache_audio_on_gpu"] and run.run_opts.device != "cpu"
    if (hparams["cache_audio"] or on_gpu) and not run.run_opts.test_only:
        copy = run.audio_cache.copy_for_speed
        reader.copies, reader.excerpts = on_main_process(
            copy, reread, grid, every=hparams["cache_audio"]
        )
    return datasets


class Trained(NamedTuple):
    """A fitted Brain, with what it takes to score and export it."""

    run: Run
    exportable: ExportableModel
    brain: SEDBrain
    valid_set: Any
    test_set: Any


def report(
    trained: Trained,
    valid: dict[str, SplitScores],
    test: dict[str, SplitScores],
) -> None:
    """Exports the better network, then computes PSDS and the other figures."""
    run, exportable, brain, *_ = trained
    hparams, corpus, filters = run.hparams, run.corpus, brain.filters
    choice = results.choose_export(
        valid,
        filters,
        hparams["tune_postprocessing"],
        hparams["separate_events"],
    )
    run.record()
    save_model(
        run.folder / "model",
        exportable,
        brain.networks[choice.source],
        choice.filters,
        corpus.lowest_hertz,
        run.history.for_model(),
    )
    brain.train_logger.plot(brain.best_epoch)
    if brain.monitor:
        brain.monitor.plot()
    about = {
        "corpus": hparams["corpus"],
        "preset": hparams["preset"],
        "method": hparams["method"],
        "epoch": brain.best_epoch,
        **model_size(load_model(run.folder / "model")),
    }
    summary = results.write_results(
        run.folder,
        corpus,
        valid,
        test,
        filters,
        choice,
        about,
        hparams["scoring"],
        hparams["raw_scores"],
    )
    print(summary)


def train(
    arguments: list[str], brain_class: type[SEDBrain] = SEDBrain
) -> Trained | None:
    """Parses, prepares, builds and fits; with --prepare_only, gives None."""
    # The settings are cmt.yaml, under a preset, the given file and the flags.
    run_flags, overrides = split_flags(arguments)
    hparams_file, run_opts, _ = sb.parse_arguments(run_flags)
    settings = Settings(HPARAMS, hparams_file, overrides)
    with errors.blamed_on("The settings"):
        hparams = load_hyperpyyaml(settings.text)
    run_opts = place_run(run_opts, hparams)  # Gives each process its device
    join_processes(run_opts)

    # The run holds the output folder, and refuses to go on as another one.
    run = Run(hparams, settings.text, run_opts)
    corpus = on_main_process(prepare, run)
    if not run.is_only_looked_at:
        sb.create_experiment_directory(
            hparams["output_folder"], log_config=LOG_CONFIG
        )
    on_main_process(settings.log_warnings)
    if hparams["prepare_only"]:
        return None
    if hparams["keep_freed_memory"]:
        keep_freed_memory()

    # The model keeps its part of the YAML, from which a detector rebuilds it.
    exportable = initial_model(
        hparams["build_model"],
        run.descriptions["build_model"],
        corpus.classes,
        hparams["init_from"],
    )
    model, caches = exportable.model, {}
    on_main_process(run.keep_front_ends, model.front_ends)
    if hparams["cache_encoder"]:
        caches = open_encoder_caches(
            run.cache_folder, exportable, hparams["views"]
        )
    streams = training_streams(corpus, hparams)
    datasets = dataio_prep(run, corpus, streams, model, caches)
    options = loaders.worker_options(hparams["num_workers"], run_opts.device)
    train_set = loaders.TrainingLoader(
        datasets["train"], batch_sampler=streams.sampler, **options
    )
    valid_set, test_set = (
        loaders.scoring_loader(
            datasets[name], hparams["eval_batch_size"], **options
        )
        for name in ("valid", "test")
    )

    brain = brain_class(model, streams, run)
    try_step(brain, datasets["train"])  # So that a broken part fails at once
    windows = [*datasets["valid"].windows, *datasets["test"].windows]
    if caches and not run_opts.test_only:
        windows += streams.used_windows(hparams["epoch_counter"].limit)
    for name, cache in caches.items():
        cache.fill(windows, model.front_ends.parts[name], brain.device)
    brain.collect_from(valid_set)
    brain.fit(hparams["epoch_counter"], train_set, valid_set)
    return Trained(run, exportable, brain, valid_set, test_set)


def main(arguments: list[str], brain_class: type[SEDBrain] = SEDBrain) -> None:
    """Trains a Brain of this class, scores its best epoch, and exports it."""
    if trained := train(arguments, brain_class):
        valid = trained.brain.score(trained.valid_set)
        test = trained.brain.score(trained.test_set)
        on_main_process(report, trained, valid, test)


if __name__ == "__main__":
    print_in_utf8()
    with errors.exit_on_input_error():
        main(sys.argv[1:])
