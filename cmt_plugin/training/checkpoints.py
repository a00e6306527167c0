"""Checkpoints that are whole or absent."""

import pickle
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from speechbrain.utils.checkpoints import Checkpoint, Checkpointer

from cmt_plugin.errors import InputError
from cmt_plugin.files import flush_to_disk, remove_folder
from cmt_plugin.model.migrations import checkpoint_meta, load_method
from cmt_plugin.training.processes import on_main_process


class AtomicCheckpointer(Checkpointer):
    """A ``Checkpointer`` that a kill or a full disk cannot leave broken.

    It writes under a name that recovery ignores, and renames when every file
    is on disk.

    Arguments
    ---------
    folder, recoverables
        As for ``Checkpointer``.
    before_save : callable
        Called before each save, in the main process. It gives the entries to
        add to the checkpoint's metadata.
    """

    def __init__(
        self, folder: Path, recoverables: dict, before_save: Callable[[], dict]
    ) -> None:
        super().__init__(folder, recoverables, {"method": load_method})
        self.before_save = before_save

    def list_checkpoints(self) -> list[Checkpoint]:
        """Every checkpoint, with today's metadata."""
        stored = super().list_checkpoints()
        return [c._replace(meta=checkpoint_meta(c.meta)) for c in stored]

    def find_best(self, key: str) -> Checkpoint | None:
        """The highest in a key, and of equals the latest.

        Only those that were trained and judged like the newest compare.
        """
        scored = self.find_checkpoints(ckpt_predicate=lambda c: key in c.meta)
        kinds = [
            (c.meta["data_changes"], c.meta["selected_by"]) for c in scored
        ]
        rivals = (c for c, kind in zip(scored, kinds) if kind == kinds[0])
        return max(rivals, key=lambda c: c.meta[key], default=None)

    def load_best(self, key: str) -> Checkpoint:
        """Loads what ``find_best`` finds, of which there must be one."""
        if (best := self.find_best(key)) is None:
            raise InputError(
                f"{self.checkpoints_dir} has no checkpoint of a finished epoch "
                "to score."
            )
        self.load_checkpoint(best)
        return best

    def save_checkpoint(
        self,
        meta: Mapping[str, Any] = {},
        end_of_epoch: bool = True,
        name: str | None = None,
        **unused: Any,
    ) -> Checkpoint:
        """Saves the main process's state."""
        return on_main_process(self._save, meta, end_of_epoch, name)

    def load_checkpoint(self, checkpoint: Checkpoint) -> None:
        """Loads a checkpoint, or says why it cannot."""
        try:
            super().load_checkpoint(checkpoint)
        except (RuntimeError, EOFError, KeyError, pickle.PickleError) as error:
            raise InputError(
                f"{checkpoint.path} is damaged, or does not fit this run's "
                f"network and data: {error}"
            ) from error

    def save_and_keep_only(
        self,
        meta: Mapping[str, Any] = {},
        end_of_epoch: bool = True,
        max_keys: Sequence[str] = (),
        ckpt_predicate: Callable[[Checkpoint], bool] | None = None,
        **unused: Any,
    ) -> None:
        """Saves, then keeps only the newest and the highest in each key."""
        self.save_checkpoint(meta, end_of_epoch)
        on_main_process(self._prune, max_keys, ckpt_predicate)

    def _prune(self, max_keys: Sequence[str], chosen: Any) -> None:
        _, *older = self.find_checkpoints(ckpt_predicate=chosen)
        best = [self.find_best(key) for key in max_keys]
        for checkpoint in older:
            if checkpoint not in best:
                remove_folder(checkpoint.path)

    def _save(
        self, meta: Mapping[str, Any], end_of_epoch: bool, name: str | None
    ) -> Checkpoint:
        # The next machine's clock may be behind the last one's.
        earlier = [c.meta["unixtime"] + 1e-3 for c in self.list_checkpoints()]
        now = max([time.time(), *earlier])
        meta = {"unixtime": now, **meta, **self.before_save()}
        staging = self.checkpoints_dir / ".staging"
        shutil.rmtree(staging, ignore_errors=True)
        final = self._new_checkpoint_dirpath()
        if name:
            final = self._custom_checkpoint_dirpath(name)
        try:
            writer = Checkpointer(staging, self.recoverables)
            writer.custom_save_hooks = self.custom_save_hooks
            saved = writer.save_checkpoint(meta, end_of_epoch, verbosity=0)
            for file in saved.path.iterdir():
                flush_to_disk(file)
            saved.path.rename(final)
        # torch reports a failed write as a RuntimeError.
        except (OSError, RuntimeError) as error:
            raise OSError(
                f"{self.checkpoints_dir}: could not write a checkpoint. Is "
                f"the disk full? Earlier checkpoints are intact. ({error})"
            ) from error
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        return self._construct_checkpoint_objects([final])[0]
