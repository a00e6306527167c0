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


def choose_or_own(value: Any, choices: Mapping[Any, T]) -> T:
    """Like ``choose``, but a user's own module or factory stands for itself."""
    return value if callable(value) else choose(value, choices)


def usual_preset(is_demo: bool, data_folder: Any) -> str:
    """DESED's setting suits DESED, and not the recordings that people bring."""
    return "small" if is_demo else "auto" if data_folder is None else "full"


def run_name(
    preset: str,
    method: str,
    network: str,
    encoder: Any,
    encoder_lr: float,
    init_from: Any,
) -> str:
    """Names a run after the choices that make it another experiment.

    Arguments
    ---------
    preset, method, network : str
        These are always in the name.
    encoder : str or torch.nn.Module
        Its name is added, unless it is "none".
    encoder_lr : float
        Above 0, "finetuned" is added.
    init_from : str or None
        If it is given, "continued" is added.

    Returns
    -------
    name : str

    Example
    -------
    >>> run_name("small", "cmt", "crnn", "none", 0.0, None)
    'small-cmt-crnn'
    >>> run_name("full", "cmt", "crnn", "beats", 1e-4, "stage1/model")
    'full-cmt-crnn-beats-finetuned-continued'
    """
    if not isinstance(encoder, str):
        factory = getattr(encoder, "func", encoder)
        encoder = getattr(factory, "__name__", type(factory).__name__)
    # The folder is named before that preset has chosen its method.
    is_left_open = (preset, method) == ("auto", "cmt")
    words = [
        preset,
        method * (not is_left_open),
        network,
        encoder * (encoder != "none"),
    ]
    words += ["finetuned" * (encoder_lr > 0), "continued" * bool(init_from)]
    return "-".join(str(word) for word in words if word)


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
        if isinstance(path, list):
            path = next(iter(path), None)
        if path is not None:
            whole = Path(os.path.abspath(str(path)))
            return (whole.parent if setting.endswith("_tsv") else whole).name
    return "demo"
