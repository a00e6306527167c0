"""A run's settings and its output folder, from the command line on."""

import atexit
import fcntl
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import speechbrain as sb
import torch

from cmt_plugin.data.manifest import Corpus
from cmt_plugin.errors import InputError
from cmt_plugin.semisup.processes import is_distributed, process_count
from cmt_plugin.training.arguments import as_yaml, load_hparams, parse_arguments
from cmt_plugin.training.checkpoints import AtomicCheckpointer
from cmt_plugin.training.main_process import on_main_process
from cmt_plugin.training.resume import (
    PROCESSES,
    binding_settings,
    check_settings,
)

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
        SpeechBrain's run options.
    folder : pathlib.Path
        The output folder.
    checkpointer : AtomicCheckpointer
        For its ``save`` folder.
    """

    def __init__(self, arguments: Sequence[str], script: Path) -> None:
        self.script = script
        self.hparams_file, self.run_opts, self.overrides = parse_arguments(
            arguments, script.parent
        )
        self.hparams = load_hparams(self.hparams_file, self.overrides)
        self.folder = self.hparams["output_folder"]
        sb.utils.distributed.ddp_init_group(self.run_opts)
        if is_distributed():
            atexit.register(torch.distributed.destroy_process_group)
        if self.run_opts.test_only and not self._has_checkpoint():
            raise InputError(
                f"--test_only needs a checkpoint, and {self.folder / 'save'} "
                "has none. Train first, or give that run's --output_folder."
            )
        on_main_process(self._lock)
        self.checkpointer = AtomicCheckpointer(self.folder / "save")

    def begin(self, corpus: Corpus) -> None:
        """Checks that any earlier run is this one, then starts the log.

        Call this in the main process. It may add to the corpus's notes.
        """
        options, resuming = self.run_opts, self._has_checkpoint()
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
        settings = binding_settings(self.hparams, self.overrides, corpus)
        if not options.test_only:
            settings[PROCESSES] = process_count()
            settings["grad_accumulation_factor"] = (
                options.grad_accumulation_factor
            )
        corpus.notes += check_settings(record, settings, resuming)
        sb.create_experiment_directory(
            self.folder,
            self.hparams_file,
            as_yaml(self.overrides) or None,
            _LOG_CONFIG,
        )
        # SpeechBrain copies its caller, taking that for the recipe.
        (self.folder / Path(__file__).name).unlink()
        (self.folder / self.script.name).write_bytes(self.script.read_bytes())

    def train_logger(self) -> Any:
        """SpeechBrain's logger of epochs, writing to train_log.txt."""
        # Its import warns that torchvision, which nothing here uses, is absent.
        logging.getLogger("speechbrain.utils.train_logger").addFilter(
            lambda record: "torchvision" not in record.getMessage()
        )
        from speechbrain.utils.train_logger import FileTrainLogger

        return FileTrainLogger(self.folder / "train_log.txt")

    def _has_checkpoint(self) -> bool:
        return any((self.folder / "save").glob("CKPT*/CKPT.yaml"))

    def _lock(self) -> None:
        """The system frees this lock with the process, however that ends."""
        self.folder.mkdir(parents=True, exist_ok=True)
        self._lock_file = open(self.folder / ".lock", "wb")
        try:
            fcntl.lockf(self._lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError) as error:
            raise InputError(
                f"{self.folder} is in use by another run. Wait for it, or "
                "choose a new --output_folder."
            ) from error
