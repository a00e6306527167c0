"""SpeechBrain's command line, with paths kept whole and mistakes named."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from speechbrain.utils.run_opts import RunOptions

from cmt_plugin.errors import InputError
from cmt_plugin.field.labels.options import LABEL_FLAGS
from cmt_plugin.hparams.recipe import is_path_setting, load_hparams

__all__ = ["load_hparams", "parse_arguments"]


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
    if name in LABEL_FLAGS:
        if not parts:
            raise InputError(f"--{name} takes a value.")
        # Only the space, which is stripped again, keeps "no" or "(a)" as text.
        return json.dumps(" ".join([*parts, ""]), ensure_ascii=False)
    if not is_path_setting(name):
        return " ".join(parts) if parts else "True"
    if name.endswith("_tsv") and len(parts) > 1 and all(parts):
        return f"[{', '.join(map(_path_text, parts))}]"
    if len(parts) != 1 or not parts[0]:
        raise InputError(f"--{name} takes one path; quote it if it has spaces.")
    return _path_text(parts[0])


def _path_text(path: str) -> str:
    # As a plain string, HyperPyYAML would read "<a>" or "1-2" in it; and "(a)"
    # would be a tuple, even in quotes, without the slash that Path drops.
    text = path + "/" * path.endswith(")")
    return f"!new:pathlib.Path [{json.dumps(text, ensure_ascii=False)}]"


def _completed(run_opts: RunOptions) -> RunOptions:
    limit = run_opts.optimizer_step_limit
    if limit is not None and not limit.isdecimal():
        raise InputError(f"--optimizer_step_limit takes a number, not {limit}.")
    if run_opts.grad_accumulation_factor < 1:
        raise InputError("--grad_accumulation_factor must be at least 1.")
    return replace(run_opts, optimizer_step_limit=limit and int(limit))
