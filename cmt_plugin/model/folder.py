"""The model folder: writing it, checking it, and reading it."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path, PurePosixPath
from typing import Any

import torch
import yaml
from hyperpyyaml import load_hyperpyyaml, resolve_references
from torch import nn

from cmt_plugin.data.history import HEARD_FILE
from cmt_plugin.errors import InputError, blamed_on
from cmt_plugin.evaluation.postprocessing import ClassFilter
from cmt_plugin.files import atomic_folder, write_json
from cmt_plugin.model.description import (
    Part,
    Reference,
    as_text,
    as_yaml,
    describe,
)
from cmt_plugin.model.exportable import ExportableModel
from cmt_plugin.model.front_ends import COARSE, ENCODER, ENCODERS
from cmt_plugin.model.migrations import model_keywords, whole_model
from cmt_plugin.model.model import SoundEventModel
from cmt_plugin.model.own_code import CODE_FOLDER, importing_from
from cmt_plugin.model.weights import load_weights

FORMAT_VERSION = 3
_DESCRIPTION, WEIGHTS = "hyperparams.yaml", "model.ckpt"
_LOADING = """\
modules:
  model: !ref <model>
pretrainer: !new:speechbrain.utils.parameter_transfer.Pretrainer
  loadables:
    model: !ref <model>
  custom_hooks:
    model: !name:cmt_plugin.load_weights
"""


def save_model(
    folder: Path,
    exportable: ExportableModel,
    network: nn.Module,
    filters: Sequence[ClassFilter],
    lowest_hertz: Mapping[str, float] | None = None,
    heard: Mapping[str, Any] | None = None,
) -> None:
    """Writes all that ``SoundEventDetector.from_hparams`` needs.

    Arguments
    ---------
    folder : pathlib.Path
        Replaced at once. Other files in it are kept.
    exportable : ExportableModel
        The model.
    network : torch.nn.Module
        The student or the teacher, whose weights the model's network gets.
    filters : sequence of ClassFilter
        Each class's post-processing.
    lowest_hertz : mapping, optional
        For some classes, the frequency that most of their sound lies above.
    heard : mapping, optional
        What ``ClipHistory.for_model`` gives.
    """
    model, factory = exportable.model, exportable.description
    shared = {name: Reference(name) for name in ("classes", "grid")}
    content = {
        "format_version": FORMAT_VERSION,
        "code": sorted(exportable.sources),
        "classes": as_text(model.classes),
        "grid": Part("new", "cmt_plugin.FrameGrid", [], asdict(model.grid)),
        "model": replace(factory, tag="apply").given(**shared),
        "filters": [
            Part("new", "cmt_plugin.ClassFilter", [], asdict(f))
            for f in filters
        ],
        "lowest_hertz": [(lowest_hertz or {}).get(c) for c in model.classes],
    }
    whole = SoundEventModel(model.classes, model.front_ends, network)
    weights = {name: w.cpu() for name, w in whole.state_dict().items()}
    with atomic_folder(folder) as scratch:
        text = as_yaml(content) + _LOADING
        (scratch / _DESCRIPTION).write_text(text, "utf-8")
        if heard is not None:
            write_json(scratch / HEARD_FILE, heard)
        for name, source in exportable.sources.items():
            path = scratch / CODE_FOLDER / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(source)
        try:
            with open(scratch / WEIGHTS, "wb") as file:
                torch.save(weights, file)
        # torch reports a failed write as a RuntimeError.
        except (OSError, RuntimeError) as error:
            raise OSError(
                f"{folder}: could not write the model. Is the disk full?"
            ) from error


def load_model(folder: Path) -> SoundEventModel:
    """A local folder's model, with its weights, on the CPU."""
    text, code = _description(folder)
    with importing_from(folder / CODE_FOLDER, code), blamed_on(str(folder)):
        hparams = load_hyperpyyaml(text)
    load_weights(hparams["model"], str(folder / WEIGHTS))
    return whole_model(hparams).eval()


def inherited_settings(folder: Path) -> dict[str, Any]:
    """The settings with which the recipe builds a folder's architecture.

    The folder's own modules become importable.
    """
    text, code = _description(folder)
    if code:
        sys.path.insert(0, str((folder / CODE_FOLDER).resolve()))
    with blamed_on(str(folder)):
        parts = describe(resolve_references(text).read())
        keywords = model_keywords(parts)
    names = "features build_network fuse_cnn embedding_size".split()
    settings = {name: keywords[name] for name in names if name in keywords}
    if any(keywords.get(name) is not None for name in ENCODERS):
        settings["chosen_encoder"] = keywords.get(ENCODER)
        settings[COARSE] = keywords.get(COARSE)
    return {"grid": parts["grid"], **settings}


def require_files(folder: Path, description: str = _DESCRIPTION) -> None:
    """Refuses a folder that is not a model's."""
    if not folder.exists():
        raise InputError(f"{folder}: no such folder.")
    for name in description, WEIGHTS:
        if not (folder / name).is_file():
            raise InputError(
                f"{folder}: has no {name}. Give the folder named model in a "
                "run's output."
            )


def check_format(path: Path) -> list[str]:
    """Refuses a description of another kind, or of a newer format.

    Returns the files of the user's own code that it lists.
    """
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
    files = content.get("code", [])
    for name in map(PurePosixPath, files):
        if name.is_absolute() or ".." in name.parts:
            raise InputError(f"{path}: {name} is outside the folder.")
    return files


def _description(folder: Path) -> tuple[str, list[str]]:
    require_files(folder)
    code = check_format(folder / _DESCRIPTION)
    return (folder / _DESCRIPTION).read_text("utf-8"), code
