"""Refusing to continue a run with settings that would make it another."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cmt_plugin.config.building import Hyperparameters
from cmt_plugin.config.description import flattened
from cmt_plugin.config.recipe import is_path_setting, load_hparams
from cmt_plugin.data.manifest import (
    DIGEST_SETTING,
    TRAINING_SPLITS,
    Corpus,
    Recording,
)
from cmt_plugin.errors import InputError
from cmt_plugin.files import read_json, write_json
from cmt_plugin.labels.options import LABEL_FLAGS

PROCESSES = "the number of processes"
# These change neither the networks nor what they are trained on.
_FREE_TO_CHANGE = frozenset(
    """
    cache_audio cache_encoder ckpt_interval_minutes corpus data_paths
    epoch_counter eval_batch_size keep_freed_memory median_frames num_workers
    number_of_epochs prepare_only test_set tune_postprocessing
    cache_audio_on_gpu collars psds1 psds2 scoring segment_seconds tensorboard
    """.split()
    # What these change shows in the classes and in the training data.
    + list(LABEL_FLAGS)
)


def binding_settings(
    hparams: Hyperparameters, corpus: Corpus
) -> dict[str, Any]:
    """The settings that a run's checkpoints depend on, as JSON values."""
    digest = hashlib.sha1()
    for split in TRAINING_SPLITS:
        for recording in corpus.splits[split]:
            digest.update(_labels_as_text(recording).encode())
    data = {"the classes": corpus.classes, DIGEST_SETTING: digest.hexdigest()}
    return _described(hparams) | data


def check_settings(
    folder: Path, settings: Mapping[str, Any], resuming: bool
) -> bool:
    """Records a new run's settings, or holds a resumed run to its own.

    Arguments
    ---------
    folder : pathlib.Path
        The run's folder.
    settings : mapping
        The present settings, or some of them. A dotted name is part of the
        setting before its first dot, and is absent when it has its default.
    resuming : bool
        Whether the run has a checkpoint.

    Returns
    -------
    data_changed : bool
        Whether the training clips or labels differ from those it began with.
    """
    path = folder / "settings.json"
    if not (resuming and path.exists()):
        write_json(path, settings)
        return False
    before = _recorded(folder)
    known = {_root(n) for n in before} & {_root(n) for n in settings}
    changes = {
        name: [record.get(name, "the default") for record in (before, settings)]
        for name in sorted(
            {*before, *settings}, key=lambda n: (n.count("."), n)
        )
        if _root(name) in known
        and before.get(name, ...) != settings.get(name, ...)
    }
    data_changed = changes.pop(DIGEST_SETTING, None) is not None
    if changes:
        raise InputError(
            f"{folder} holds a run with other settings. Restore them, or "
            f"choose a new --output_folder:{_listed(changes)}"
        )
    write_json(path, {**settings, **before})
    return data_changed


def _described(hparams: Hyperparameters) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for name, description in hparams.descriptions.items():
        # A table matters only through the settings that take from it.
        is_table = name.startswith("__") or name.endswith("_defaults")
        is_free = name in _FREE_TO_CHANGE or name.endswith("logger")
        if not (is_table or is_free or is_path_setting(name)):
            settings |= flattened(name, description)
    # An encoder's file may move; its weights are checked instead.
    kept = {n: v for n, v in settings.items() if "source" not in n.split(".")}
    kept["starting from a model"] = hparams["init_from"] is not None
    return json.loads(json.dumps(kept), parse_constant=str)


def _recorded(folder: Path) -> dict[str, Any]:
    """The record. One of top-level values alone is completed from the YAML."""
    record = read_json(folder / "settings.json")
    if "build_model" in record or not (folder / "hyperparams.yaml").exists():
        return record
    hparams = load_hparams(folder / "hyperparams.yaml", {})
    facts = {n: v for n, v in record.items() if n not in hparams}
    return facts | _described(hparams)


def _listed(changes: Mapping[str, list]) -> str:
    """A line for each change, less its echoes in the parts that it reaches."""
    lines: dict[str, str] = {}
    for name, (was, now) in changes.items():
        change = f"was {was}, now {now}"
        lines.setdefault(name.rpartition(".")[2] + change, f"{name}: {change}")
    return "".join(f"\n  {line}" for line in lines.values())


def _root(name: str) -> str:
    return name.partition(".")[0]


def _labels_as_text(recording: Recording) -> str:
    """Stored digests are of this very text, so its form must not change."""
    name, _, duration, events, labels = recording[:5]
    extras = recording.start, recording.soft, recording.unknown
    return (
        f"Recording(id={name!a}, wav='', duration={duration!a}, "
        f"events={events!a}, labels={labels!a})"
    ) + ascii(extras) * any(extras)
