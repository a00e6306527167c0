"""A run's settings and its output folder, from the command line on."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import speechbrain as sb
import torch

from cmt_plugin.auto import preset
from cmt_plugin.auto.misfits import misfit_warnings
from cmt_plugin.auto.survey import Survey
from cmt_plugin.config.recipe import load_hparams
from cmt_plugin.data.history import ClipHistory
from cmt_plugin.data.manifest import Corpus
from cmt_plugin.errors import InputError
from cmt_plugin.files import atomic_file, read_json
from cmt_plugin.grid import FrameGrid
from cmt_plugin.model.described import weights_digest
from cmt_plugin.semisup.processes import process_count, process_rank
from cmt_plugin.training.arguments import parse_arguments
from cmt_plugin.training.checkpoints import VALIDATION_SET, AtomicCheckpointer
from cmt_plugin.training.folder_lock import lock_folder
from cmt_plugin.training.loggers import RunLogger
from cmt_plugin.training.main_process import on_main_process
from cmt_plugin.training.placement import place_run
from cmt_plugin.training.process_group import join_processes
from cmt_plugin.training.resume import (
    PROCESSES,
    binding_settings,
    check_settings,
)

logger = logging.getLogger(__name__)

_LOG_CONFIG = Path(__file__).with_name("log-config.yaml")
_REPLACED = ("model", "scores", "train.py", Path(__file__).name)


class Experiment:
    """Reads the command line, joins the processes, and locks the folder.

    Arguments
    ---------
    arguments : sequence of str
        The command line, without the program.
    script : pathlib.Path
        The recipe's train.py.

    Attributes
    ----------
    hparams : dict
        The hyperparameter file, built.
    run_opts : RunOptions
        SpeechBrain's run options, with this process's ``device``.
    folder : pathlib.Path
        The output folder.
    checkpointer : AtomicCheckpointer
        For its ``save`` folder.
    history : ClipHistory
        What the run has done with its clips so far.
    choices : str
        What ``--preset auto`` chose, as YAML.
    """

    def __init__(self, arguments: Sequence[str], script: Path) -> None:
        self.script = script
        self.hparams_file, self.run_opts, self.overrides = parse_arguments(
            arguments, script.parent
        )
        self.hparams = load_hparams(self.hparams_file, self.overrides, script)
        self.run_opts = place_run(self.run_opts, self.hparams)
        self.folder = self.hparams["output_folder"]
        join_processes(self.run_opts)
        if self.run_opts.test_only and not self._has_checkpoint():
            raise InputError(
                f"--test_only needs a checkpoint, and {self.folder / 'save'} "
                "has none. Train first, or give that run's --output_folder."
            )
        on_main_process(self._lock)
        self.checkpointer = AtomicCheckpointer(
            self.folder / "save", before_save=self._remember_clips
        )
        self.data_changed = False
        self.choices = ""
        self._corpus: Corpus | None = None
        self._checkpoint_meta: dict[str, int] = {}
        self.history = (
            ClipHistory.of_run(self.folder)
            if self._has_checkpoint()
            else ClipHistory()
        )

    def fit_settings(self, corpus: Corpus) -> FrameGrid:
        """Lets the preset auto choose, and notes settings that cannot fit.

        Call this in the main process. It may replace ``hparams``.
        """
        survey = Survey(corpus, self.hparams["channel"])
        record = self.folder / preset.RECORD
        if self.hparams["preset"] == "auto":
            # More data, or another machine, must not change a run's choices.
            if self._has_checkpoint() and record.exists():
                self.adopt(record.read_text("utf-8"))
            else:
                given = preset.given_settings(self.hparams)
                has_gpu = self.run_opts.device != "cpu"
                self.adopt(preset.choose_settings(survey, given, has_gpu))
        corpus.warnings += misfit_warnings(survey, self.hparams)
        return self.hparams["grid"]

    def adopt(self, choices: str) -> None:
        """Builds the settings again with the preset's choices, unless done."""
        if choices != self.choices:
            chosen = preset.read_choices(choices, self.folder)
            self.hparams = load_hparams(
                self.hparams_file, self.overrides, self.script, chosen
            )
            # A default name would follow the choices.
            self.choices, self.hparams["output_folder"] = choices, self.folder

    def begin(self, corpus: Corpus) -> None:
        """Checks that any earlier run is this one, then starts the log.

        Call this in the main process. It may add to the corpus's notes.
        """
        options, resuming = self.run_opts, self._has_checkpoint()
        if self.hparams["preset"] == "auto" and not self.choices:
            raise InputError(
                "This copy of train.py has no preset auto. Use cmt-sed train."
            )
        if resuming and options.debug and not options.debug_persistently:
            raise InputError(
                f"--debug would overwrite the results in {self.folder}. "
                "Choose a new --output_folder."
            )
        record = self.folder / "settings.json"
        taken = [n for n in _REPLACED if (self.folder / n).exists()]
        if taken and not (resuming or record.exists()):
            raise InputError(
                f"{self.folder} is not a run's folder, and a run would replace "
                f"its {taken[0]}. Choose a new --output_folder."
            )
        settings = binding_settings(self.hparams, corpus)
        if not options.test_only:
            settings[PROCESSES] = process_count()
            settings["grad_accumulation_factor"] = (
                options.grad_accumulation_factor
            )
        self.data_changed = check_settings(self.folder, settings, resuming)
        corpus.notes += self._notes(corpus)
        if self.choices:
            with atomic_file(self.folder / preset.RECORD) as scratch:
                scratch.write_text(self.choices, "utf-8")
        self.history.save(self.folder)
        self._corpus = corpus
        self._start_log()

    def check_front_ends(self, front_ends: torch.nn.Module) -> None:
        """Holds a run to its frozen weights, which no checkpoint has."""
        weights = {"the front ends' weights": weights_digest(front_ends)}
        resuming = self._has_checkpoint()
        recorded = {} if resuming else read_json(self.folder / "settings.json")
        check_settings(self.folder, recorded | weights, resuming)

    def note_if_idle(self, corpus: Corpus, has_trained: bool) -> None:
        """Says so if the run had finished before this command."""
        if has_trained or self.run_opts.test_only:
            return
        idle = "This run had already finished, so no training was done"
        if self.data_changed:
            corpus.notes.append(f"{idle} on the changed clips or labels.")
        else:
            logger.info(f"{idle}. To go on, raise --number_of_epochs.")

    def train_logger(self, tensorboard: bool = False, *named: Any) -> RunLogger:
        """The logger of epochs, with every one that the settings name."""
        wants_board = tensorboard and process_rank() == 0
        settings = [*named, *self.hparams.values()]
        return RunLogger(self.folder, settings, wants_board)

    def _notes(self, corpus: Corpus) -> list[str]:
        notes = []
        if self.history.validation_number(corpus) > 0:
            notes.append(
                "The validation set has changed since this run began. Epochs "
                "scored on different sets are not compared: the best is chosen "
                "among those scored on the same set as the last."
            )
        if self.data_changed:
            notes.append(
                "The training clips or labels have changed since this run "
                "began. To train on the present ones alone, choose a new "
                "--output_folder."
            )
        return notes

    def _start_log(self) -> None:
        sb.create_experiment_directory(self.folder, log_config=_LOG_CONFIG)
        # SpeechBrain copies its caller, taking that for the recipe.
        (self.folder / Path(__file__).name).unlink()
        (self.folder / self.script.name).write_bytes(self.script.read_bytes())
        origin = ascii(str(self.hparams_file.resolve()))
        with atomic_file(self.folder / "hyperparams.yaml") as scratch:
            header = f"# Generated from {origin}\n# yamllint disable\n"
            scratch.write_text(header + self.hparams.resolved, "utf-8")
        for warning in self.hparams.warnings:
            logger.warning(f"Warning: {warning}")

    def _remember_clips(self) -> dict[str, int]:
        """Clips count as trained on once a checkpoint holds their effect."""
        if self._corpus is not None and not self._checkpoint_meta:
            self.history.add(self._corpus)
            self.history.save(self.folder)
            number = self.history.validation_number(self._corpus)
            self._checkpoint_meta = {VALIDATION_SET: number}
        return self._checkpoint_meta

    def _has_checkpoint(self) -> bool:
        return any((self.folder / "save").glob("CKPT*/CKPT.yaml"))

    def _lock(self) -> None:
        self._folder_lock = lock_folder(self.folder)
