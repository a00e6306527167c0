"""Helpers that hyperparameter files call."""

from collections.abc import Mapping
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
