"""What cmt.yaml calls, through ``!applyref:``, to pick among alternatives.

HyperPyYAML runs those calls before it builds, so it builds only the pick.
"""

from collections.abc import Mapping
from typing import Any, TypeVar

from cmt_plugin.errors import InputError

T = TypeVar("T")


def choose(value: Any, choices: Mapping[Any, T], *default: T) -> T:
    """Picks one alternative; unlike SpeechBrain's, refuses a misspelt one.

    Arguments
    ---------
    value : Any
        The chosen key.
    choices : Mapping
        The alternatives.
    *default : Any
        If one is given, it stands for every other key.

    Returns
    -------
    choice : Any

    Example
    -------
    >>> choose("small", {"full": 200, "small": 20})
    20
    """
    if value in list(choices):
        return choices[value]
    if not default:
        known = ", ".join(map(str, choices))
        raise InputError(f"{value!r} is not one of: {known}")
    return default[0]


def choose_or_own(value: Any, choices: Mapping[str, T]) -> T:
    """Like ``choose``, but a user's own module stands for itself."""
    return choose(value, choices) if isinstance(value, str) else value


def choose_among(value: Any, ours: Mapping[str, T], own: Mapping[str, T]) -> T:
    """Like ``choose``, with a user's further alternatives."""
    return choose(value, {**ours, **own})


def none_given(*paths: Any) -> bool:
    """Whether every one of these settings was left at null."""
    return all(path is None for path in paths)
