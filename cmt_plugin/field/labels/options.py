"""What the user says about label files: their columns and their classes."""

import csv
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from cmt_plugin.errors import InputError
from cmt_plugin.text import plain_name

LABEL_FLAGS = (
    "label_column",
    "columns",
    "classes",
    "rename_classes",
    "class_name",
    "time_unit",
    "point_seconds",
)
TIME_UNITS = "s", "ms", "samples"
ROLES = (
    *("filename", "onset", "offset", "duration"),
    *("event_label", "event_labels", "soft", "score"),
)


@dataclass(frozen=True)
class LabelOptions:
    """How to read label files. ``from_flags`` makes one from the user's text.

    Arguments
    ---------
    label_column : str, optional
        The column that holds the class, in the tables that have it.
    columns : mapping
        For some of ``ROLES``, a column's name, or its number from 1.
    classes : tuple of str
        The classes to keep, after renaming. If empty, all are kept.
    new_names : mapping
        Classes' new names. Two with one name merge, and "" means unknown.
    class_name : str, optional
        The one class of a table that names none.
    time_unit : str, optional
        Which of ``TIME_UNITS`` a table that states none is in.
    point_seconds : float, optional
        The length that an instant is given.
    sample_rate : float, optional
        That of times in samples. By default, it is each recording's own.
    channel : int, optional
        The channel whose selections count, from 1. By default, all do.
    expects_weak : bool
        Whether the file was given as weak labels.
    expects_detections : bool
        Whether it was given as a detector's output, which has no soft labels.
    """

    label_column: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    classes: tuple[str, ...] = ()
    new_names: Mapping[str, str] = field(default_factory=dict)
    class_name: str | None = None
    time_unit: str | None = None
    point_seconds: float | None = None
    sample_rate: float | None = None
    channel: int | None = None
    expects_weak: bool = False
    expects_detections: bool = False

    @classmethod
    def from_flags(cls, **flags: Any) -> "LabelOptions":
        """Reads the text of ``LABEL_FLAGS``, and a sample_rate and channel.

        Lists are joined by commas, and an item that holds a comma is quoted.
        The flags columns and rename_classes are lists of KEY=VALUE.

        Example
        -------
        >>> LabelOptions.from_flags(classes='dog,"Bell, small"').classes
        ('dog', 'Bell, small')
        """
        if (unit := flags.get("time_unit")) not in (None, *TIME_UNITS):
            raise InputError(f"--time_unit {unit}: give s, ms or samples.")

        def read(flag: str, parse: Callable[[str, object], Any]) -> Any:
            return parse(flag, flags.get(flag))

        return cls(
            label_column=read("label_column", _text) or None,
            columns=_roles(read("columns", _pairs)),
            classes=tuple(read("classes", flag_items)),
            new_names=read("rename_classes", _pairs),
            class_name=read("class_name", _text) or None,
            time_unit=unit,
            point_seconds=read("point_seconds", _positive),
            sample_rate=read("sample_rate", _positive),
            channel=flags.get("channel"),
        )

    @property
    def column_names(self) -> set[str]:
        """Every column that the user has named."""
        return {self.label_column or "", *self.columns.values()} - {""}


def _text(flag: str, value: object) -> str:
    if value is not None and not isinstance(value, str):
        raise InputError(f"{flag} takes text, not {value!r}. Put it in quotes.")
    return plain_name(value or "").strip()


def _positive(flag: str, value: object) -> float | None:
    if value is None:
        return None
    with suppress(ValueError):
        if 0 < (number := float(str(value))) < math.inf:
            return number
    raise InputError(f"--{flag} {value}: give a number above 0.")


def flag_items(flag: str, value: object) -> list[str]:
    """Parts a flag's value at its commas. An item may be in quotes."""
    # A YAML file may give a list or a mapping in place of the flag's text.
    if isinstance(value, list):
        return [_text(flag, item) for item in value]
    if isinstance(value, Mapping):
        return [f"{_text(flag, k)}={_text(flag, v)}" for k, v in value.items()]
    lines = _text(flag, value).splitlines()
    try:
        rows = list(csv.reader(lines, skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise InputError(
            f"--{flag} {value}: put quotes around a whole item or none of it."
        ) from error
    return [item.strip() for row in rows for item in row if item.strip()]


def _pairs(flag: str, value: object) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for item in flag_items(flag, value):
        key, equals, new = map(str.strip, item.rpartition("="))
        if not (key and equals):
            raise InputError(
                f"--{flag} takes pairs such as a=b,c=d, and {item!r} is not "
                'one. Quote a pair that holds a comma: "a, b=c".'
            )
        if pairs.setdefault(key, new) != new:
            raise InputError(f"--{flag} gives {key} twice. Give it once.")
    return pairs


def _roles(pairs: Mapping[str, str]) -> dict[str, str]:
    columns = {key.casefold(): column for key, column in pairs.items()}
    for role, column in columns.items():
        if role not in ROLES or not column:
            raise InputError(
                f"--columns {role}={column}: write ROLE=COLUMN, where the role "
                f"is one of {', '.join(ROLES)}."
            )
    for one, other in ("offset", "duration"), ("soft", "score"):
        if one in columns and other in columns:
            raise InputError(f"--columns takes {one} or {other}, not both.")
    return columns
