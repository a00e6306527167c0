#!/usr/bin/env python3
"""Trains and scores a semi-supervised sound event detector.

To run this recipe:
> python train.py hparams/cmt.yaml --data_folder /path/to/dcase/dataset

With no data flags, it trains on a small corpus that it synthesises.
"""

from __future__ import annotations

import sys
from pathlib import Path

from cmt_plugin.errors import exit_on_input_error, hide_interrupt_traceback

if __name__ == "__main__":
    hide_interrupt_traceback()  # The imports below take seconds.

from cmt_plugin.allocator import keep_freed_memory
from cmt_plugin.data.cache import AudioCache
from cmt_plugin.data.manifest import Corpus
from cmt_plugin.data.report import preparation_report
from cmt_plugin.evaluation.postprocessing import median_filters
from cmt_plugin.field.labels.options import LabelOptions
from cmt_plugin.text import print_in_utf8
from cmt_plugin.training.brain import SEDBrain
from cmt_plugin.training.encoder_cache import EncoderCache
from cmt_plugin.training.experiment import Experiment
from cmt_plugin.training.layer_rates import rate_shares
from cmt_plugin.training.loaders import ScoringLoader, TrainingLoader
from cmt_plugin.training.main_process import on_main_process
from cmt_plugin.training.monitor import PseudoLabelMonitor
from cmt_plugin.training.results import choose_export, write_results
from cmt_plugin.training.start import initial_model, open_encoder_cache
from cmt_plugin.training.trial import try_step
from desed_prepare import prepare_desed


def cache_folder(hparams: dict) -> Path:
    """Where resampled audio and an encoder's outputs are kept."""
    return hparams["cache_folder"] or hparams["output_folder"] / "cache"


def loading_options(experiment: Experiment, is_reread: bool) -> dict:
    """How batches are loaded. A GPU would wait for repeated resampling."""
    hparams, device = experiment.hparams, experiment.run_opts.device
    options = {"num_workers": hparams["num_workers"], "device": device}
    trains_on_gpu = device != "cpu" and not experiment.run_opts.test_only
    if hparams["cache_audio_on_gpu"] and trains_on_gpu and is_reread:
        options["audio_cache"] = AudioCache(cache_folder(hparams))
    return options


def prepare(experiment: Experiment) -> Corpus:
    """Checks the corpus, opens the run's folder, and writes the manifests."""
    hparams = experiment.hparams
    if hparams["demo"]:
        print("No data flags were given: running the demo.", file=sys.stderr)
    corpus, repairs = prepare_desed(
        hparams["data_paths"],
        cache_folder(hparams),
        hparams["grid"],
        hparams["strong_real"],
        hparams["test_set"],
        hparams["demo_size"],
        channel=hparams["channel"],
        label_options=LabelOptions.from_flags(
            hparams["label_column"],
            hparams["columns"],
            hparams["classes"],
            hparams["rename_classes"],
            hparams["class_name"],
        ),
        cache_audio=hparams["cache_audio"],
        valid_share=hparams["valid_share"],
        seed=hparams["seed"],
        history=experiment.history,
        fit_grid=experiment.fit_settings,
    )
    experiment.begin(corpus, repairs)
    stream = sys.stdout if hparams["prepare_only"] else sys.stderr
    print(preparation_report(corpus, repairs), end="\n\n", file=stream)
    if experiment.choices:
        print(experiment.choices, file=stream)
    return corpus


def scoring_set(
    experiment: Experiment,
    corpus: Corpus,
    recordings: list,
    cache: EncoderCache | None = None,
    is_reread: bool = False,
) -> ScoringLoader:
    """Batches of the recordings' windows."""
    hparams = experiment.hparams
    return ScoringLoader(
        recordings,
        corpus.classes,
        hparams["grid"],
        hparams["eval_batch_size"],
        encoder_cache=cache,
        **loading_options(experiment, is_reread),
    )


def build_brain(experiment: Experiment, corpus: Corpus) -> SEDBrain:
    """Builds the model, the loaders and the Brain, and tries a step."""
    hparams, classes = experiment.hparams, corpus.classes
    method, views = hparams["chosen_method"], hparams["views"]
    if hparams["keep_freed_memory"]:
        keep_freed_memory()
    described = initial_model(
        hparams["build_model"],
        hparams.descriptions["build_model"],
        classes,
        hparams["init_from"],
    )
    model, cache = described.model, None
    on_main_process(experiment.check_front_ends, model.front_ends)
    if hparams["cache_encoder"]:
        cache = open_encoder_cache(cache_folder(hparams), described, views)
    train_set = TrainingLoader(
        corpus,
        hparams["grid"],
        hparams["batch_sizes"],
        hparams["min_steps_per_epoch"],
        hparams["seed"],
        use_unlabeled=method.targets is not None,
        encoder_cache=cache,
        with_audio=cache is None or len(model.front_ends.parts) > 1,
        rare_class_share=hparams["rare_class_share"],
        max_unlabeled=hparams["max_unlabeled"],
        unlabeled_frequencies=hparams["unlabeled_frequencies"],
        **loading_options(experiment, is_reread=True),
    )
    experiment.checkpointer.add_recoverable("counter", hparams["epoch_counter"])
    brain = SEDBrain(
        {"student": model.network},
        opt_class=hparams["opt_class"],
        hparams=hparams,
        run_opts=experiment.run_opts,
        checkpointer=experiment.checkpointer,
        described=described,
        method=method,
        view_maker=views,
        train_set=train_set,
        valid_set=scoring_set(
            experiment, corpus, corpus.validation, cache, is_reread=True
        ),
        schedule=hparams["schedule"],
        rate_shares=rate_shares(
            model.network,
            hparams["encoder_lr"] / (hparams["schedule"].lr or 1),
            hparams["encoder_lr_decay"],
        ),
        filters=median_filters(hparams["median_frames"], classes),
        clip_loss_on_strong=hparams["clip_loss_on_strong"],
        weak_loss_weight=hparams["weak_loss_weight"],
        seed=hparams["seed"],
        train_logger=experiment.train_logger(
            hparams["tensorboard"], hparams["train_logger"]
        ),
        monitor=PseudoLabelMonitor.watching(
            method, classes, train_set.summary, experiment.folder
        ),
    )
    try_step(brain)
    return brain


def report(
    experiment: Experiment,
    corpus: Corpus,
    brain: SEDBrain,
    valid: dict,
    test: dict,
) -> None:
    """Exports the better network, and writes and prints the results."""
    hparams, folder = experiment.hparams, experiment.folder
    choice = choose_export(valid, brain.filters, hparams["tune_postprocessing"])
    experiment.record()
    heard = experiment.history.for_model()
    brain.export(
        folder / "model",
        choice.source,
        choice.filters,
        corpus.lowest_hertz,
        heard,
    )
    brain.train_logger.plot(test["student"].epoch)
    if brain.monitor:
        brain.monitor.plot()
    experiment.note_if_idle(brain.has_trained)
    names = {"corpus": hparams["corpus"], "method": hparams["method"]}
    summary = write_results(
        folder, corpus, test, brain.filters, choice, names, hparams["scoring"]
    )
    print(summary)


def main(arguments: list[str]) -> None:
    """Parses, prepares, builds, fits and evaluates."""
    experiment = Experiment(arguments, Path(__file__))
    corpus = on_main_process(prepare, experiment)
    experiment.adopt(on_main_process(lambda: experiment.choices))
    hparams = experiment.hparams
    if hparams["prepare_only"]:
        return
    brain = build_brain(experiment, corpus)
    scored, cache = corpus.splits[corpus.scored_split], brain.encoder_cache
    test_set = scoring_set(experiment, corpus, scored, cache)
    brain.fill_encoder_cache(test_set)
    brain.fit(hparams["epoch_counter"], brain.train_set, brain.valid_set)
    valid, test = brain.score(brain.valid_set), brain.score(test_set)
    on_main_process(report, experiment, corpus, brain, valid, test)


if __name__ == "__main__":
    print_in_utf8()
    with exit_on_input_error():
        main(sys.argv[1:])
