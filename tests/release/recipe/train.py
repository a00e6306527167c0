#!/usr/bin/env python3
"""Trains and scores a semi-supervised sound event detector.

To run this recipe:
> python train.py hparams/cmt.yaml --data_folder /path/to/dcase/dataset

With no data flags, it trains on a small corpus that it synthesises.
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

from cmt_plugin.allocator import keep_freed_memory
from cmt_plugin.data.manifest import Corpus
from cmt_plugin.data.report import preparation_report
from cmt_plugin.errors import exit_on_input_error
from cmt_plugin.evaluation.postprocessing import median_filters
from cmt_plugin.inference.model_folder import write_model_folder
from cmt_plugin.text import print_in_utf8
from cmt_plugin.training.brain import SEDBrain
from cmt_plugin.training.experiment import Experiment
from cmt_plugin.training.loaders import ScoringLoader, TrainingLoader
from cmt_plugin.training.main_process import on_main_process
from cmt_plugin.training.monitor import PseudoLabelMonitor
from cmt_plugin.training.results import choose_export, write_results
from desed_prepare import prepare_desed


def prepare(experiment: Experiment) -> Corpus:
    """Checks the corpus, opens the run's folder, and writes the manifests."""
    hparams = experiment.hparams
    if hparams["demo"]:
        print("No data flags were given: running the demo.", file=sys.stderr)
    corpus, repairs = prepare_desed(
        hparams["data_paths"],
        hparams["cache_folder"] or hparams["output_folder"] / "cache",
        hparams["grid"],
        hparams["strong_real"],
        hparams["test_set"],
        hparams["demo_size"],
        cache_audio=hparams["cache_audio"],
        valid_share=hparams["valid_share"],
        seed=hparams["seed"],
    )
    experiment.begin(corpus)
    corpus.save(experiment.folder / "manifests", repairs)
    stream = sys.stdout if hparams["prepare_only"] else sys.stderr
    print(preparation_report(corpus, repairs), end="\n\n", file=stream)
    return corpus


def scoring_set(hparams: dict, corpus: Corpus, recordings: list) -> Any:
    """Batches of the recordings' windows."""
    return ScoringLoader(
        recordings,
        corpus.classes,
        hparams["grid"],
        hparams["eval_batch_size"],
        hparams["num_workers"],
    )


def build_brain(experiment: Experiment, corpus: Corpus) -> SEDBrain:
    """Builds the loaders, and all that needs the classes."""
    hparams, classes = experiment.hparams, corpus.classes
    method = hparams["chosen_method"]
    if hparams["keep_freed_memory"]:
        keep_freed_memory()
    train_set = TrainingLoader(
        corpus,
        hparams["grid"],
        hparams["batch_sizes"],
        hparams["min_steps_per_epoch"],
        hparams["seed"],
        use_unlabeled=method.targets is not None,
        num_workers=hparams["num_workers"],
    )
    experiment.checkpointer.add_recoverable("counter", hparams["epoch_counter"])
    return SEDBrain(
        {"student": hparams["build_network"](n_classes=len(classes))},
        opt_class=hparams["opt_class"],
        hparams=hparams,
        run_opts=experiment.run_opts,
        checkpointer=experiment.checkpointer,
        method=method,
        view_maker=hparams["views"],
        train_set=train_set,
        valid_set=scoring_set(hparams, corpus, corpus.validation),
        schedule=hparams["schedule"],
        filters=median_filters(hparams["median_frames"], classes),
        clip_loss_on_strong=hparams["clip_loss_on_strong"],
        seed=hparams["seed"],
        train_logger=experiment.train_logger(),
        monitor=PseudoLabelMonitor.watching(
            method, classes, train_set.summary, experiment.folder
        ),
    )


def report(
    hparams: dict, corpus: Corpus, brain: SEDBrain, valid: dict, test: dict
) -> None:
    """Exports the better network, and writes and prints the results."""
    folder = hparams["output_folder"]
    choice = choose_export(valid, brain.filters, hparams["tune_postprocessing"])
    write_model_folder(
        folder / "model",
        brain.networks[choice.source],
        hparams["build_network"],
        corpus.classes,
        hparams["grid"],
        hparams["features"],
        choice.filters,
    )
    if brain.monitor:
        brain.monitor.plot()
    names = {"corpus": hparams["corpus"], "method": hparams["method"]}
    print(write_results(folder, corpus, test, brain.filters, choice, names))


def main(arguments: list[str]) -> None:
    """Parses, prepares, builds, fits and evaluates."""
    experiment = Experiment(arguments, Path(__file__))
    hparams = experiment.hparams
    corpus = on_main_process(prepare, experiment)
    if hparams["prepare_only"]:
        return
    brain = build_brain(experiment, corpus)
    brain.fit(hparams["epoch_counter"], brain.train_set, brain.valid_set)
    test_set = scoring_set(hparams, corpus, corpus.splits[corpus.scored_split])
    valid, test = brain.score(brain.valid_set), brain.score(test_set)
    on_main_process(report, hparams, corpus, brain, valid, test)


if __name__ == "__main__":
    print_in_utf8()
    with exit_on_input_error():
        main(sys.argv[1:])
