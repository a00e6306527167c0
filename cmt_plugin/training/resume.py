"""Refusing to continue a run with settings that would make it another."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cmt_plugin.data.manifest import TRAINING_SPLITS, Corpus
from cmt_plugin.errors import InputError
from cmt_plugin.files import read_json, write_json
from cmt_plugin.training.arguments import PATH_SUFFIXES

PROCESSES = "the number of processes"
_DATA = "the training data"
# These change neither the networks nor what they are trained on.
_FREE_TO_CHANGE = frozenset(
    """
    cache_audio ckpt_interval_minutes corpus data_paths eval_batch_size
    keep_freed_memory median_frames num_workers number_of_epochs prepare_only
    test_set tune_postprocessing
    """.split()
)


def binding_settings(
    hparams: Mapping[str, Any], overrides: Mapping[str, str], corpus: Corpus
) -> dict[str, Any]:
    """The settings that a run's checkpoints depend on, as JSON values."""
    plain = {name: v for name, v in hparams.items() if _is_plain(v)}
    settings = {
        name: value
        for name, value in {**overrides, **plain}.items()
        if name not in _FREE_TO_CHANGE and not name.endswith(PATH_SUFFIXES)
    }
    digest = hashlib.sha1()
    for split in TRAINING_SPLITS:
        for recording in corpus.splits[split]:
            digest.update(ascii(recording._replace(wav="")).encode())
    settings |= {"the classes": corpus.classes, _DATA: digest.hexdigest()}
    return json.loads(json.dumps(settings), parse_constant=str)


def check_settings(
    path: Path, settings: Mapping[str, Any], resuming: bool
) -> list[str]:
    """Records a new run's settings, or holds a resumed run to its own.

    Arguments
    ---------
    path : pathlib.Path
        The record.
    settings : mapping
        The present settings.
    resuming : bool
        Whether the run has a checkpoint.

    Returns
    -------
    notes : list of str
        What a reader of the results should know.
    """
    if not (resuming and path.exists()):
        write_json(path, settings)
        return []
    before = read_json(path)
    changed = [n for n, v in settings.items() if before.get(n, v) != v]
    if refused := [name for name in changed if name != _DATA]:
        raise InputError(
            f"{path.parent} holds a run with other settings. Restore them, or "
            "choose a new --output_folder:"
            + "".join(
                f"\n  {name}: was {before[name]}, now {settings[name]}"
                for name in refused
            )
        )
    note = (
        "The training clips or labels have changed since this run began. To "
        "train on the present ones alone, choose a new --output_folder."
    )
    return [note] if changed else []


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, str | int | float)
