"""A run's output folder: claiming it, and keeping it to one experiment."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
import yaml
from filelock import BaseFileLock, FileLock, Timeout
from speechbrain.utils.checkpoints import Checkpoint
from speechbrain.utils.run_opts import RunOptions

from cmt_plugin.data.audio_cache import AudioCache
from cmt_plugin.data.changes import changed_clips, data_digests
from cmt_plugin.data.history import ClipHistory
from cmt_plugin.data.manifest import SPLITS, TRAINING_SPLITS, Corpus
from cmt_plugin.errors import InputError, first_few
from cmt_plugin.files import atomic_file, write_json
from cmt_plugin.messages import say
from cmt_plugin.model import migrations
from cmt_plugin.model.description import describe
from cmt_plugin.model.exportable import weights_digest
from cmt_plugin.run_record import SETTINGS_FILE, recorded_settings
from cmt_plugin.training import resume
from cmt_plugin.training.checkpoints import AtomicCheckpointer
from cmt_plugin.training.processes import on_main_process
from cmt_plugin.training.results import keep_earlier_results

LOG_CONFIG = Path(__file__).with_name("log-config.yaml")
_WRITTEN = """
    model scores save/CKPT* manifests earlier train.py hyperparams.yaml
    settings.json clips.json results.json curves.json curves.png psd_roc.png
    pseudo_labels.json pseudo_labels.png log.txt train_log.txt env.log
""".split()
_CHANGE_NOTES = {
    "validation": "The validation set has changed since this run began. Epochs "
    "scored on different sets are not compared: the best is chosen among those "
    "scored on the same set as the last.",
    "training": "The training clips or labels have changed since this run "
    "began, and the best epoch is chosen among those that trained on the same "
    "ones as the last. To train on the present ones alone, choose a new "
    "--output_folder.",
}


class RunFolder:
    """Takes an output folder for this run, and reads what it has done so far.

    Arguments
    ---------
    hparams : mapping
        The run's settings.
    run_opts : RunOptions
        SpeechBrain's run options.

    Attributes
    ----------
    folder, cache_folder, prepared_folder : pathlib.Path
        The output folder, that for derived audio, and that for manifests that
        the run prepares.
    is_resumed : bool
        Whether it had a checkpoint when this command began.
    is_only_looked_at : bool
        Whether it has begun, and this command must change nothing in it.
    history : ClipHistory
        What it, and any model that it learns from, has done with each clip.
    """

    def __init__(
        self, hparams: Mapping[str, Any], run_opts: RunOptions
    ) -> None:
        self.hparams, self.run_opts = hparams, run_opts
        self.folder = folder = Path(hparams["output_folder"])
        self.cache_folder = Path(hparams["cache_folder"])
        self.prepared_folder = folder / "cache/manifests"
        self.is_resumed = has_checkpoint(folder)
        self._has_results = (folder / "results.json").exists()
        has_begun = self.is_resumed or self._has_results
        self.is_only_looked_at = hparams["prepare_only"] and has_begun
        if run_opts.test_only and not self.is_resumed:
            raise InputError(
                f"--test_only needs a checkpoint, and {folder / 'save'} has "
                "none. Train first, or give that run's --output_folder."
            )
        is_throwaway = run_opts.debug and not run_opts.debug_persistently
        if self.is_resumed and is_throwaway:
            raise InputError(
                f"--debug would overwrite the results in {folder}. Choose a "
                "new --output_folder."
            )
        on_main_process(self._claim)
        self.history = (
            migrations.run_history(folder) if self.is_resumed else ClipHistory()
        )
        teachers = hparams.get("teachers") or ()  # Of cmt-sed train
        for model in filter(None, (hparams["init_from"], *teachers)):
            self.history.inherit(migrations.heard_by(Path(model)))

    def _claim(self) -> None:
        taken = [path for name in _WRITTEN for path in self.folder.glob(name)]
        if taken and not recorded_settings(self.folder):
            raise InputError(
                f"{self.folder} is not a run's folder, and a run would replace "
                f"its {taken[0].relative_to(self.folder)}. Choose a new "
                "--output_folder."
            )
        self._lock = lock_folder(self.folder)


class Run(RunFolder):
    """Records an experiment in its folder, and refuses to go on as another.

    Call its methods in the main process.

    Arguments
    ---------
    hparams : mapping
        The settings, built.
    text : str
        The YAML that they were built from, with its references resolved.
    run_opts : RunOptions
        SpeechBrain's run options.

    Attributes
    ----------
    descriptions : dict
        How each setting was built; see ``Part``.
    audio_cache : AudioCache
        In the cache folder.
    checkpointer : AtomicCheckpointer
        For the folder ``save``. It has the epoch counter.
    """

    def __init__(
        self, hparams: Mapping[str, Any], text: str, run_opts: RunOptions
    ) -> None:
        super().__init__(hparams, run_opts)
        self.text, self.descriptions = text, describe(text, hparams)
        self.audio_cache = AudioCache(self.cache_folder)
        self.checkpointer = AtomicCheckpointer(
            self.folder / "save",
            {"counter": hparams["epoch_counter"]},
            before_save=self._remember_clips,
        )
        self._has_remembered = False

    def begin(self, corpus: Corpus) -> None:
        """Checks that any earlier run is this one, and notes changed data."""
        self.corpus = corpus
        settings = resume.binding_settings(self.descriptions, corpus.classes)
        if not self.run_opts.test_only:
            start = self.hparams["init_from"]
            settings |= resume.training_settings(self.run_opts, start)
        if self.is_resumed:
            settings = resume.continued_settings(self.folder, settings)
        self._compare_data()
        if self.is_only_looked_at:
            return
        if not self.is_resumed:
            keep_earlier_results(self.folder)
        write_json(self.folder / SETTINGS_FILE, settings)
        self.history.save(self.folder)
        if not (self.is_resumed and self._has_results):
            self.record()

    def keep_front_ends(self, front_ends: torch.nn.Module) -> None:
        """Holds the run to its frozen weights, which no checkpoint has."""
        weights = {"the front ends' weights": weights_digest(front_ends)}
        settings = resume.continued_settings(self.folder, weights)
        write_json(self.folder / SETTINGS_FILE, settings)

    def record(self) -> None:
        """Writes the manifests and the settings that results are filed under.

        Any results that were made under other ones move to earlier/.
        """
        keep_earlier_results(self.folder)
        manifests = self.folder / "manifests"
        # Scoring trains on nothing, so the record of what was trained on stays.
        is_scoring = self.run_opts.test_only and manifests.exists()
        self.corpus.save(manifests, SPLITS[len(TRAINING_SPLITS) * is_scoring :])
        with atomic_file(self.folder / "hyperparams.yaml") as scratch:
            scratch.write_text(f"# yamllint disable\n{self.text}", "utf-8")

    def _compare_data(self) -> None:
        """Refuses other data for a finished run, and else counts the change."""
        now = data_digests(self.corpus)
        counts = dict.fromkeys(now, 0)
        if newest := self.checkpointer.find_checkpoint():
            meta = newest.meta
            before = migrations.checkpoint_data(meta, self.folder, self.corpus)
            changed = [kind for kind in now if now[kind] != before[kind]]
            counts = {k: meta["data_changes"][k] + (k in changed) for k in now}
            if not self.run_opts.test_only and self._is_finished(newest):
                if changed:
                    raise self._changed_data_error(changed)
                say(
                    "This run had already finished, so no training is done. To "
                    "go on, raise --number_of_epochs."
                )
        self.corpus.notes += (n for k, n in _CHANGE_NOTES.items() if counts[k])
        self._meta = {
            "data": now,
            "data_changes": counts,
            "selected_by": "average precision",
        }

    def _is_finished(self, newest: Checkpoint) -> bool:
        """Whether the run is at its limit of epochs, or of steps if any."""
        progress = yaml.safe_load(newest.paramfiles["brain"].read_bytes())
        limit = self.run_opts.optimizer_step_limit
        if limit is not None and progress["optimizer_step"] >= limit:
            return True
        return (
            newest.meta.get("epoch", 0) >= self.hparams["epoch_counter"].limit
        )

    def _changed_data_error(self, kinds: list[str]) -> InputError:
        stored = migrations.stored_corpus(self.folder) or self.corpus
        lines = [
            f"\n  {what}: {first_few(names)}"
            for kind in kinds
            for what, names in changed_clips(stored, self.corpus, kind).items()
        ]
        return InputError(
            f"{self.folder} holds a finished run, whose training or validation "
            "data has changed since. Train afresh with a new --output_folder, "
            f"or score the old model with --test_only.{''.join(lines)}"
        )

    def _remember_clips(self) -> dict[str, Any]:
        """Clips count as trained on once a checkpoint holds their effect."""
        if not self._has_remembered:
            self.history.add(self.corpus)
            self.history.save(self.folder)
            self._has_remembered = True
        return self._meta


def has_checkpoint(folder: Path) -> bool:
    """Whether a run has saved anything from which it can go on."""
    return any((folder / "save").glob("CKPT*/CKPT.yaml"))


def lock_folder(folder: Path) -> BaseFileLock:
    """Makes a folder and holds it while the lock and its process live."""
    folder.mkdir(parents=True, exist_ok=True)
    # One process may run the recipe in the same folder more than once.
    lock = FileLock(
        folder.resolve() / ".lock", thread_local=False, is_singleton=True
    )
    try:
        lock.acquire(timeout=0)
    except Timeout as error:
        raise InputError(
            f"{folder} is in use by another run. Wait for it, or choose a new "
            "--output_folder."
        ) from error
    return lock
