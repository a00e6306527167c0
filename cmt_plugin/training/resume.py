"""Refusing to continue a run with settings that would make it another."""

import ast
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from speechbrain.utils.run_opts import RunOptions

from cmt_plugin.data.manifest import (
    CLASSES_SETTING,
    CODE_SETTING,
    DIGEST_SETTING,
    INIT_SETTING,
    OPTIONS_SETTING,
    Corpus,
)
from cmt_plugin.errors import InputError
from cmt_plugin.field.labels.options import LABEL_FLAGS
from cmt_plugin.files import digest_of
from cmt_plugin.hparams.building import Hyperparameters
from cmt_plugin.hparams.recipe import is_path_setting, load_hparams
from cmt_plugin.model.description import flattened, parts_of
from cmt_plugin.model.exportable import weights_digest
from cmt_plugin.model.folder import CODE_FOLDER, load_model
from cmt_plugin.model.own_code import own_sources
from cmt_plugin.semisup.processes import process_count
from cmt_plugin.training.data_changes import labels_digest
from cmt_plugin.training.placement import run_option
from cmt_plugin.training.run_folder import recorded_settings

_PROCESSES = "the number of processes"
# SpeechBrain's run options that change a step, with the recipe's defaults.
_STEP_OPTIONS = {
    "precision": "fp32",
    "max_grad_norm": math.inf,
    "auto_mix_prec": False,
    "bfloat16_mix_prec": False,
    "remove_vector_weight_decay": False,
}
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
    data = {
        CLASSES_SETTING: corpus.classes,
        DIGEST_SETTING: labels_digest(corpus),
    }
    parts = parts_of(list(_binding(hparams).values()))
    code = own_sources(part.target for part in parts)
    return (
        _described(hparams) | data | {CODE_SETTING: True} | _code_digests(code)
    )


def training_settings(
    hparams: Hyperparameters, run_opts: RunOptions
) -> dict[str, Any]:
    """What else a run must keep to train on, and need not keep to be scored."""
    accumulation = "grad_accumulation_factor"
    start = hparams["init_from"]
    settings = {
        _PROCESSES: process_count(),
        accumulation: run_opts[accumulation],
        "init_from": start and weights_digest(load_model(start))[:12],
        OPTIONS_SETTING: True,
    }
    for name, default in _STEP_OPTIONS.items():
        if (value := run_option(run_opts, hparams, name, default)) != default:
            settings[f"{OPTIONS_SETTING}.{name}"] = value
    return settings


def continued_settings(
    folder: Path, settings: Mapping[str, Any]
) -> dict[str, Any]:
    """Holds a run that has a checkpoint to its own settings.

    Arguments
    ---------
    folder : pathlib.Path
        The run's folder.
    settings : mapping
        The present settings, or some of them. A dotted name is part of the
        setting before its first dot, and is absent when it has its default.

    Returns
    -------
    record : dict
        The run's settings, with any that it had not recorded.
    """
    before = _recorded(folder)
    if CODE_SETTING in settings and CODE_SETTING not in before:
        # The model's copy of the code stands in for a record of it.
        before |= {
            n: v for n, v in settings.items() if _root(n) == CODE_SETTING
        }
        before |= {
            n: v for n, v in _exported_code(folder).items() if n in before
        }
    known = {_root(n) for n in before} & {_root(n) for n in settings}
    changes = {
        name: [record.get(name, "the default") for record in (before, settings)]
        for name in sorted(
            {*before, *settings}, key=lambda n: (n.count("."), n)
        )
        if _root(name) in known
        and before.get(name, ...) != settings.get(name, ...)
    }
    changes.pop(DIGEST_SETTING, None)
    if changes:
        raise InputError(
            f"{folder} holds a run with other settings. Restore them, or train "
            f"afresh with a new --output_folder:{_listed(changes)}"
        )
    return {**settings, **before}


def _binding(hparams: Hyperparameters) -> dict[str, Any]:
    """A table matters only through the settings that take from it."""
    return {
        name: description
        for name, description in hparams.descriptions.items()
        if not (name.startswith("__") or name.endswith(("_defaults", "logger")))
        and not (name in _FREE_TO_CHANGE or is_path_setting(name))
    }


def _code_digests(sources: Mapping[str, bytes]) -> dict[str, str]:
    """Comments and layout do not count."""
    return {
        f"{CODE_SETTING}.{name}": digest_of(ast.unparse(ast.parse(source)))[:8]
        for name, source in sources.items()
    }


def _exported_code(folder: Path) -> dict[str, str]:
    code = folder / "model" / CODE_FOLDER
    files = {p.relative_to(code).as_posix(): p for p in code.rglob("*.py")}
    return _code_digests({name: p.read_bytes() for name, p in files.items()})


def _described(hparams: Hyperparameters) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for name, description in _binding(hparams).items():
        settings |= flattened(name, description)
    # An encoder's file may move; its weights are checked instead.
    kept = {n: v for n, v in settings.items() if "source" not in n.split(".")}
    kept[INIT_SETTING] = hparams["init_from"] is not None
    return json.loads(json.dumps(kept), parse_constant=str)


def _recorded(folder: Path) -> dict[str, Any]:
    """The record. One of top-level values alone is completed from the YAML."""
    record = recorded_settings(folder)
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
