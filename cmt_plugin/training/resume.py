"""Refusing to continue a run with settings that would make it another."""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from speechbrain.utils.run_opts import RunOptions

from cmt_plugin.errors import InputError
from cmt_plugin.hparams.settings import is_path_setting
from cmt_plugin.model import migrations
from cmt_plugin.model.description import flattened, parts_of
from cmt_plugin.model.exportable import weights_digest
from cmt_plugin.model.folder import WEIGHTS
from cmt_plugin.model.own_code import code_digests, own_sources
from cmt_plugin.model.weights import read_weights
from cmt_plugin.run_record import (
    CLASSES_SETTING,
    CODE_SETTING,
    INIT_SETTING,
    OPTIONS_SETTING,
)
from cmt_plugin.semisup.processes import process_count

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
    cache_audio cache_encoder ckpt_interval_minutes corpus
    epoch_counter eval_batch_size keep_freed_memory median_frames num_workers
    number_of_epochs prepare_only test_set tune_postprocessing
    cache_audio_on_gpu collars psds1 psds2 scoring segment_seconds tensorboard
    one_class_at_a_time own_methods raw_scores
    """.split()
)


def binding_settings(
    descriptions: Mapping[str, Any], classes: Sequence[str]
) -> dict[str, Any]:
    """The settings that a run's checkpoints depend on, as JSON values."""
    binding = {
        name: description
        for name, description in descriptions.items()
        if not (name.startswith("__") or name.endswith("logger"))
        and not (name in _FREE_TO_CHANGE or is_path_setting(name))
    }
    flat = (flattened(name, part).items() for name, part in binding.items())
    # An encoder's file may move; its weights are checked instead.
    kept = {
        n: v for some in flat for n, v in some if "source" not in n.split(".")
    }
    code = own_sources(part.target for part in parts_of(binding))
    return {
        **_as_json(kept),
        # An empty mapping leaves no entry, and would then be free to change.
        "own_losses": sorted(descriptions["own_losses"]),
        INIT_SETTING: descriptions["init_from"] is not None,
        CLASSES_SETTING: list(classes),
        CODE_SETTING: True,
        **{f"{CODE_SETTING}.{n}": d for n, d in code_digests(code).items()},
    }


def training_settings(run_opts: RunOptions, start: str | None) -> dict:
    """What else a run must keep to train on, and need not keep to be scored."""
    # Stored records hold only this option's flag, under its bare name.
    name = "grad_accumulation_factor"
    flag = {name: run_opts[name] if name in run_opts.overridden_args else 1}
    options = {
        f"{OPTIONS_SETTING}.{name}": run_opts[name]
        for name, default in (_STEP_OPTIONS | flag).items()
        if run_opts[name] != default
    }
    digest = start and weights_digest(read_weights(Path(start, WEIGHTS)))[:12]
    return {
        "the number of processes": process_count(),
        **flag,
        "init_from": digest,
        OPTIONS_SETTING: True,
        **options,
    }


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
    before = _as_json(migrations.run_settings(folder, settings))
    known = {_root(n) for n in before} & {_root(n) for n in settings}
    changes: dict[str, str] = {}
    for name in sorted({*before, *settings}, key=lambda n: (n.count("."), n)):
        was = before.get(name, "the default")
        now = settings.get(name, "the default")
        if _root(name) in known and was != now:
            # Its echoes in the parts that it reaches get no line of their own.
            change = f": was {was}, now {now}"
            changes.setdefault(name.rpartition(".")[2] + change, name + change)
    if changes:
        refusal = (
            f"{folder} holds a run with other settings. Restore them, or train "
            "afresh with a new --output_folder:"
        )
        raise InputError("\n  ".join([refusal, *changes.values()]))
    return {**settings, **before}


def _as_json(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Tuples become lists, and infinity a word."""
    return json.loads(json.dumps(settings), parse_constant=str)


def _root(name: str) -> str:
    return name.partition(".")[0]
