"""Checking the values in JSON label files, which may be of any type."""

from typing import Any, TypeVar

from cmt_plugin.data.numbers import as_number
from cmt_plugin.events import times_problem
from cmt_plugin.field.labels.cells import clean_text

T = TypeVar("T")


def expect(value: Any, kind: type[T], what: str) -> T:
    """Gives the value, or raises ValueError if it is of another type."""
    if not isinstance(value, kind):
        names: dict[type, str] = {
            dict: "an object",
            list: "a list",
            str: "text",
        }
        raise ValueError(f"{what} should be {names[kind]}, not {value!r:.60}.")
    return value


def number(value: Any, what: str) -> float:
    """Gives a number of a usable size, or raises ValueError."""
    if (
        isinstance(value, str)
        and "," not in value
        and as_number(value) is not None
    ):
        value = float(value)
    if type(value) not in (int, float) or not abs(value) < 1e300:
        raise ValueError(f"{what} should be a number, not {value!r:.60}.")
    return float(value)


def checked_times(onset: float, offset: float) -> tuple[float, float]:
    """Gives an event's times, or raises ValueError if it cannot have them."""
    if problem := times_problem(onset, offset):
        raise ValueError(problem)
    return onset, offset


def class_name(value: Any) -> str:
    """Gives a class's name, or raises ValueError."""
    return clean_text(expect(value, str, "a class")).strip()
