"""SpeechBrain's command line, with paths kept whole and mistakes named."""

import json
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from hyperpyyaml import load_hyperpyyaml
from speechbrain.utils.run_opts import RunOptions

from cmt_plugin.errors import InputError

PATH_SUFFIXES = ("_folder", "_tsv")


def parse_arguments(
    arguments: Sequence[str], recipe_folder: Path
) -> tuple[Path, RunOptions, dict[str, str]]:
    """Like ``sb.parse_arguments``, but each override stays a separate text.

    Arguments
    ---------
    arguments : sequence of str
        The command line, without the program.
    recipe_folder : pathlib.Path
        Where to look for a hyperparameter file that is not found as given.

    Returns
    -------
    hparams_file : pathlib.Path
    run_opts : RunOptions
    overrides : dict
        The YAML text of each overridden setting.
    """
    name, run_opts, _ = RunOptions.from_command_line_args(list(arguments))
    _, unknown = RunOptions._create_parser().parse_known_args(arguments)
    for hparams_file in Path(name), recipe_folder / name:
        if hparams_file.is_file():
            return hparams_file, _completed(run_opts), _overrides(unknown)
    raise InputError(f"{name}: no such hyperparameter file.")


def as_yaml(overrides: dict[str, str]) -> str:
    """The overrides in the form that SpeechBrain's functions take."""
    return "\n".join(f"{name}: {text}" for name, text in overrides.items())


def load_hparams(path: Path, overrides: dict[str, str]) -> dict[str, Any]:
    """Builds a hyperparameter file, refusing overrides that it cannot mean."""
    defaults = _load(path, {})
    for name in sorted(overrides.keys() - defaults.keys()):
        raise InputError(f"--{name} is not a setting of {path}.")
    hparams = _load(path, overrides)
    for name, text in overrides.items():
        default, value = defaults[name], hparams[name]
        if isinstance(default, bool) and not isinstance(value, bool):
            raise InputError(f"--{name} takes True or False, not {text}.")
        if type(default) is float and not _is_amount(value, int, float):
            raise InputError(f"--{name} takes a number from 0 up, not {text}.")
        # Filter lengths may be one number or one for each class.
        values = value if isinstance(value, list) else [value]
        if type(default) is int and not all(_is_amount(v, int) for v in values):
            raise InputError(f"--{name} takes whole numbers, not {text}.")
    return _with_paths(hparams)


def _with_paths(settings: dict) -> dict:
    """Makes a ``Path`` of each path, whether or not it was overridden."""
    for name, value in settings.items():
        if isinstance(value, dict):
            _with_paths(value)
        elif str(name).endswith(PATH_SUFFIXES) and value is not None:
            settings[name] = Path(os.path.expanduser(str(value)))
    return settings


def _load(path: Path, overrides: dict[str, str]) -> dict[str, Any]:
    try:
        with open(path, encoding="utf-8") as file:
            return load_hyperpyyaml(file, as_yaml(overrides) or None)
    # The file runs constructors, so a bad value may raise anything.
    except Exception as error:
        raise InputError(f"{path}: {error}") from error


def _is_amount(value: Any, *kinds: type) -> bool:
    return type(value) in kinds and value >= 0


def _overrides(words: Sequence[str]) -> dict[str, str]:
    values: dict[str, list[str]] = {}
    for word in words:
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            latest = values[name] = [value] if equals else []
        elif values:
            latest.append(word)
        else:
            raise InputError(f"Unexpected argument: {word}")
    return {name: _yaml_text(name, parts) for name, parts in values.items()}


def _yaml_text(name: str, parts: list[str]) -> str:
    if not name.endswith(PATH_SUFFIXES):
        return " ".join(parts) if parts else "True"
    if len(parts) != 1 or not parts[0]:
        raise InputError(f"--{name} takes one path; quote it if it has spaces.")
    # As a plain string, HyperPyYAML would read "<a>" or "1-2" in it; and "(a)"
    # would be a tuple, even in quotes, without the slash that Path drops.
    text = parts[0] + "/" * parts[0].endswith(")")
    return f"!new:pathlib.Path [{json.dumps(text, ensure_ascii=False)}]"


def _completed(run_opts: RunOptions) -> RunOptions:
    limit = run_opts.optimizer_step_limit
    if limit is not None and not limit.isdecimal():
        raise InputError(f"--optimizer_step_limit takes a number, not {limit}.")
    has_cuda = torch.cuda.is_available()
    if "cuda" in (run_opts.device or "") and not has_cuda:
        raise InputError(f"--device {run_opts.device}: no GPU is available.")
    on_cpu = run_opts.device == "cpu" or not has_cuda
    if on_cpu and "fp16" in (run_opts.precision, run_opts.eval_precision):
        raise InputError("fp16 needs a GPU. On the CPU, use bf16.")
    if on_cpu and "distributed_backend" not in run_opts.overridden_args:
        run_opts = replace(run_opts, distributed_backend="gloo")
    return replace(run_opts, optimizer_step_limit=limit and int(limit))
