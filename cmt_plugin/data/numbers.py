"""Numbers and times as people write them in tables."""

import math
import re
from pathlib import Path

from cmt_plugin.errors import InputError

_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?")
_CLOCK = re.compile(
    r"(?:(\d{1,4}):(?=[0-5]?\d:))?(\d{1,4}):([0-5]\d([.,]\d+)?)"
)
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def as_number(text: str) -> float | None:
    """Reads one number with either decimal mark, or gives None for other text.

    Example
    -------
    >>> as_number("0,25"), as_number("dog")
    (0.25, None)
    """
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def is_time(text: str) -> bool:
    """Whether the text is a number, or a time such as 00:01:04.75."""
    return bool(_NUMBER.fullmatch(text) or _CLOCK.fullmatch(text))


class NumberReader:
    """Reads one file's numbers, and refuses those that have two readings.

    Arguments
    ---------
    path : pathlib.Path
        The file, for messages.
    comma_is_decimal : bool
        Whether 1,500 is known to be one and a half.
    """

    def __init__(self, path: Path, comma_is_decimal: bool = False) -> None:
        self.path = path
        self.comma_is_decimal = comma_is_decimal
        self.first_comma: tuple[int, str] | None = None
        self.first_point: tuple[int, str] | None = None
        self.first_times: dict[str, tuple[int, str]] = {}

    def number(self, text: str, line: int, column: str) -> float:
        """Reads a finite number."""
        value = as_number(text)
        if value is None or not math.isfinite(value):
            raise self._error(
                line, f"{column} is {text!r}, not a plain number."
            )
        if "," in text:
            self.first_comma = self.first_comma or (line, text)
            self.comma_is_decimal |= not _MAYBE_THOUSANDS.fullmatch(text)
        elif self.first_point is None and "." in text:
            self.first_point = line, text
        if self.first_comma and self.first_point:
            raise self._error(
                self.first_comma[0],
                f"{self.first_comma[1]!r} has a comma, but line "
                f"{self.first_point[0]} has {self.first_point[1]!r}. Use one "
                "decimal mark.",
            )
        return value

    def seconds(self, text: str, line: int, column: str) -> float:
        """Reads seconds, or a time in the form h:mm:ss or m:ss."""
        first_line, first = self.first_times.setdefault(column, (line, text))
        clock = _CLOCK.fullmatch(text) if ":" in text else None
        if (":" in first) != bool(clock) and is_time(text):
            raise self._error(
                line,
                f"{column} is {text!r}, but line {first_line} has {first!r}. "
                "Write all of its times in one way.",
            )
        if not clock:
            return self.number(text, line, column)
        minutes = 60 * int(clock[1] or 0) + int(clock[2])
        return round(60 * minutes + float(clock[3].replace(",", ".")), 9)

    def finish(self) -> None:
        """Refuses commas that no number in the file has shown to be decimal."""
        if self.first_comma and not self.comma_is_decimal:
            line, text = self.first_comma
            raise self._error(
                line,
                f"the comma in {text!r} could mark decimals or thousands. "
                "Use decimal points, and no thousands separator.",
            )

    def _error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.path}, line {line}: {cause}")
