"""Writing the model folder, and checking one before it is built."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
import yaml
from torch import nn

import cmt_plugin
from cmt_plugin.errors import InputError
from cmt_plugin.evaluation.postprocessing import ClassFilter
from cmt_plugin.files import atomic_folder
from cmt_plugin.grid import FrameGrid
from cmt_plugin.nnet.features import MelMagnitudes

FORMAT_VERSION = 1
_LOADING = """\
modules:
  features: !ref <features>
  model: !ref <model>
pretrainer: !new:speechbrain.utils.parameter_transfer.Pretrainer
  loadables:
    model: !ref <model>
  custom_hooks:
    model: !name:cmt_plugin.load_weights
"""


def write_model_folder(
    folder: Path,
    network: nn.Module,
    build_network: partial,
    classes: Sequence[str],
    grid: FrameGrid,
    features: MelMagnitudes,
    filters: Sequence[ClassFilter],
) -> None:
    """Writes all that ``SoundEventDetector.from_hparams`` needs.

    Arguments
    ---------
    folder : pathlib.Path
        Replaced whole.
    network : torch.nn.Module
        Holds the weights.
    build_network : functools.partial
        Builds such a network from ``n_classes``, as a ``!name:`` does.
    classes : sequence of str
        The names of its outputs.
    grid : FrameGrid
        Its time axis.
    features : MelMagnitudes
        Its features.
    filters : sequence of ClassFilter
        Each class's post-processing.
    """
    shape = {"n_classes": len(classes), **build_network.keywords}
    description = {
        "format_version": FORMAT_VERSION,
        "classes": _Json(json.dumps(list(classes), ensure_ascii=False)),
        "grid": _New(FrameGrid, asdict(grid)),
        "features": _New(type(features), features.settings),
        "model": _New(build_network.func, shape),
        "filters": [_New(ClassFilter, asdict(f)) for f in filters],
    }
    text = yaml.dump(
        description,
        Dumper=_Dumper,
        sort_keys=False,
        allow_unicode=True,
        width=2**20,
        default_flow_style=None,
    )
    weights = {name: w.cpu() for name, w in network.state_dict().items()}
    with atomic_folder(folder) as scratch:
        (scratch / "hyperparams.yaml").write_text(text + _LOADING, "utf-8")
        with open(scratch / "model.ckpt", "wb") as file:
            torch.save(weights, file)


def check_format(path: Path) -> None:
    """Refuses a hyperparameter file of another kind, or of a newer format."""
    try:
        # This loader builds nothing, and reads every value as text.
        content = yaml.load(path.read_bytes(), yaml.BaseLoader)
        version = int(content["format_version"])
    except (yaml.YAMLError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path}: not a detector's description, which has a "
            "format_version. Give the folder named model in a run's output."
        ) from error
    if not 1 <= version <= FORMAT_VERSION:
        raise InputError(
            f"{path}: format version {version}, but this cmt-sed reads up to "
            f"{FORMAT_VERSION}. Upgrade cmt-sed."
        )


class _New(NamedTuple):
    """An object for HyperPyYAML to build."""

    factory: Any
    keywords: dict[str, Any]


class _Json(str):
    """Users' text. HyperPyYAML reads even a quoted "(1, 2)" as a tuple."""


class _Dumper(yaml.SafeDumper):
    """Writes HyperPyYAML's tags."""

    def ignore_aliases(self, data: Any) -> bool:
        """Repeats a shared value, for the reader's sake."""
        return True

    def represent_data(self, data: Any) -> yaml.Node:
        """Adds objects, functions and JSON to what YAML can hold."""
        if isinstance(data, _Json):
            return self.represent_sequence("!apply:json.loads", [str(data)])
        if isinstance(data, _New):
            tag = f"!new:{_import_path(data.factory)}"
            return self.represent_mapping(tag, data.keywords, flow_style=False)
        if isinstance(data, partial):
            tag = f"!name:{_import_path(data.func)}"
            return self.represent_mapping(tag, data.keywords)
        if callable(data):
            return self.represent_scalar(f"!name:{_import_path(data)}", "")
        return super().represent_data(data)


def _import_path(factory: Any) -> str:
    """Prefers public names, which outlive a move between modules."""
    name = factory.__qualname__
    for package in cmt_plugin, nn:
        if getattr(package, name, None) is factory:
            return f"{package.__name__}.{name}"
    return f"{factory.__module__}.{name}"
