"""Helpers that hyperparameter files call."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from cmt_plugin.errors import InputError

T = TypeVar("T")


def choose(value: Any, choices: Mapping[Any, T]) -> T:
    """Picks one alternative; unlike SpeechBrain's, refuses a misspelt one.

    Arguments
    ---------
    value : Any
        The chosen key.
    choices : Mapping
        The alternatives.

    Returns
    -------
    choice : Any

    Example
    -------
    >>> choose("small", {"full": 200, "small": 20})
    20
    """
    if value not in list(choices):
        known = ", ".join(map(str, choices))
        raise InputError(f"{value!r} is not one of: {known}")
    return choices[value]


def none_given(paths: Mapping[str, Any]) -> bool:
    """Whether every one of these settings was left at null."""
    return all(path is None for path in paths.values())


def corpus_name(paths: Mapping[str, Any]) -> str:
    """Names a corpus after its first folder, or its first table's folder.

    Example
    -------
    >>> corpus_name({"data_folder": None, "strong_tsv": "birds/strong.tsv"})
    'birds'
    """
    for setting, path in paths.items():
        if path is not None:
            whole = Path(os.path.abspath(str(path)))
            return (whole.parent if setting.endswith("_tsv") else whole).name
    return "demo"
