"""A run's settings and its output folder, from the command line on."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import speechbrain as sb
import torch

from cmt_plugin.data.history import ClipHistory
from cmt_plugin.data.manifest import (
    SETTINGS_FILE,
    SPLITS,
    TRAINING_SPLITS,
    Corpus,
)
from cmt_plugin.errors import InputError
from cmt_plugin.field.auto import preset
from cmt_plugin.field.auto.misfits import misfit_warnings, require_audible
from cmt_plugin.field.auto.survey import Survey
from cmt_plugin.files import atomic_file, output_text, write_json
from cmt_plugin.grid import FrameGrid
from cmt_plugin.hparams.recipe import load_hparams
from cmt_plugin.model.exportable import weights_digest
from cmt_plugin.semisup.processes import process_rank
from cmt_plugin.training.arguments import parse_arguments
from cmt_plugin.training.batch_layout import require_poolable
from cmt_plugin.training.checkpoints import AtomicCheckpointer, is_finished
from cmt_plugin.training.data_changes import (
    CHANGE_NOTES,
    data_marks,
    require_same_data,
)
from cmt_plugin.training.folder_lock import lock_folder
from cmt_plugin.training.loggers import RunLogger
from cmt_plugin.training.main_process import on_main_process
from cmt_plugin.training.placement import place_run, run_option
from cmt_plugin.training.process_group import join_processes
from cmt_plugin.training.results import keep_earlier_results
from cmt_plugin.training.resume import (
    binding_settings,
    continued_settings,
    training_settings,
)
from cmt_plugin.training.run_folder import (
    earlier_preset,
    has_checkpoint,
    recorded_settings,
    require_no_foreign_files,
)

logger = logging.getLogger(__name__)

_LOG_CONFIG = Path(__file__).with_name("log-config.yaml")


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
        if earlier := earlier_preset(self.hparams):
            self.overrides["preset"] = earlier
            self.hparams = load_hparams(
                self.hparams_file, self.overrides, script
            )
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
        self._repairs: Sequence[Sequence[str]] = ()
        self.choices, self._has_remembered = "", False
        self._corpus: Corpus | None = None
        self._checkpoint_meta: dict[str, Any] = {}
        self.history = (
            ClipHistory.of_run(self.folder)
            if self._has_checkpoint()
            else ClipHistory()
        )
        if self.hparams["init_from"]:
            self.history.inherit(self.hparams["init_from"])

    def fit_settings(self, corpus: Corpus) -> FrameGrid:
        """Lets the preset auto choose, and checks that the settings can fit.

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
        if not self._has_checkpoint():
            require_audible(survey, self.hparams)
        if not self.run_opts.test_only:
            require_poolable(corpus.splits["weak"], self.hparams["grid"])
        corpus.warnings += misfit_warnings(survey, self.hparams)
        corpus.lowest_hertz = survey.lowest_hertz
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

    def begin(
        self, corpus: Corpus, repairs: Sequence[Sequence[str]] = ()
    ) -> None:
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
        has_results = (self.folder / "results.json").exists()
        is_looking = self.hparams["prepare_only"] and (resuming or has_results)
        settings = binding_settings(self.hparams, corpus)
        if not options.test_only:
            settings |= training_settings(self.hparams, options)
        if resuming:
            settings = continued_settings(self.folder, settings)
        self._check_data(corpus)
        if is_looking:
            return
        if not resuming:
            keep_earlier_results(self.folder)
        write_json(self.folder / SETTINGS_FILE, settings)
        self.history.save(self.folder)
        self._corpus, self._repairs = corpus, repairs
        self._start_log()
        if not (resuming and has_results):
            self.record()

    def record(self) -> None:
        """Writes the manifests and the settings that results are filed under.

        Any results that were made under other ones move to earlier/.
        """
        assert self._corpus is not None
        keep_earlier_results(self.folder)
        manifests = self.folder / "manifests"
        # Scoring trains on nothing, so the record of what was trained on stays.
        kept = (
            TRAINING_SPLITS
            if self.run_opts.test_only and manifests.exists()
            else ()
        )
        self._corpus.save(
            manifests, self._repairs, [s for s in SPLITS if s not in kept]
        )
        origin = ascii(str(self.hparams_file.resolve()))
        header = f"# Generated from {origin}\n# yamllint disable\n"
        for name, text in (
            ("hyperparams.yaml", header + self.hparams.resolved),
            (self.script.name, self.script.read_text("utf-8")),
        ):
            with atomic_file(self.folder / name) as scratch:
                scratch.write_text(text, "utf-8")
        if self.choices:
            # The user may have edited it.
            with output_text(self.folder / preset.RECORD) as file:
                file.write(self.choices)

    def check_front_ends(self, front_ends: torch.nn.Module) -> None:
        """Holds a run to its frozen weights, which no checkpoint has."""
        weights = {"the front ends' weights": weights_digest(front_ends)}
        if self._has_checkpoint():
            settings = continued_settings(self.folder, weights)
        else:
            settings = recorded_settings(self.folder) | weights
        write_json(self.folder / SETTINGS_FILE, settings)

    def note_if_idle(self, has_trained: bool) -> None:
        """Says so if the run had finished before this command."""
        if not (has_trained or self.run_opts.test_only):
            logger.info(
                "This run had already finished, so no training was done. To "
                "go on, raise --number_of_epochs."
            )

    def train_logger(self, tensorboard: bool = False, *named: Any) -> RunLogger:
        """The logger of epochs, with every one that the settings name."""
        wants_board = tensorboard and process_rank() == 0
        settings = [*named, *self.hparams.values()]
        return RunLogger(self.folder, settings, wants_board)

    def _check_data(self, corpus: Corpus) -> None:
        """Refuses other data for a finished run, and else notes the change."""
        newest = self.checkpointer.find_checkpoint()
        number = self.history.validation_number(corpus)
        meta = self._checkpoint_meta = data_marks(
            self.folder, corpus, number, newest
        )
        if newest and not self.run_opts.test_only:
            steps = run_option(
                self.run_opts, self.hparams, "optimizer_step_limit"
            )
            if is_finished(newest, self.hparams["epoch_counter"].limit, steps):
                require_same_data(self.folder, corpus, meta, newest)
        corpus.notes += (
            note for key, note in CHANGE_NOTES.items() if meta[key]
        )

    def _start_log(self) -> None:
        sb.create_experiment_directory(self.folder, log_config=_LOG_CONFIG)
        # SpeechBrain copies its caller, taking that for the recipe.
        (self.folder / Path(__file__).name).unlink()
        for warning in self.hparams.warnings:
            logger.warning(f"Warning: {warning}")

    def _remember_clips(self) -> dict[str, Any]:
        """Clips count as trained on once a checkpoint holds their effect."""
        if self._corpus is not None and not self._has_remembered:
            self.history.add(self._corpus)
            self.history.save(self.folder)
            self._has_remembered = True
        return self._checkpoint_meta

    def _has_checkpoint(self) -> bool:
        return has_checkpoint(self.folder)

    def _lock(self) -> None:
        require_no_foreign_files(self.folder)
        self._folder_lock = lock_folder(self.folder)
