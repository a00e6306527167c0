"""Settings that were chosen, each with its reason."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

T = TypeVar("T")
_WIDEST_SETTING = 32


class Choices:
    """Collects the rules' choices. What the user gave takes their place.

    Arguments
    ---------
    given : mapping
        The settings that the user gave.
    won : mapping
        The values that have replaced a rule's choice in a trial.

    Attributes
    ----------
    rivals : dict
        For some settings, the other values that are worth a trial.

    Example
    -------
    >>> choices = Choices({"n_mels": 32})
    >>> choices.make("n_mels", 64, "A reason."), choices.make("lr", 0.1, "Why.")
    (32, 0.1)
    >>> print(choices.as_yaml())
    n_mels: 32  # You gave this.
    lr: 0.1     # Why.
    """

    def __init__(
        self, given: Mapping[str, Any], won: Mapping[str, Any] = {}
    ) -> None:
        self.given, self.won = given, won
        self.values: dict[str, Any] = {}
        self.reasons: dict[str, str] = {}
        self.rivals: dict[str, Sequence] = {}

    def make(
        self, name: str, value: T, reason: str, rivals: Sequence[T] = ()
    ) -> T:
        """Records a choice, and gives the value on which later ones build."""
        if name in self.given:
            value, reason = self.given[name], "You gave this."
        elif name in self.won:
            value, reason = self.won[name], "A trial chose it."
        elif rivals:
            self.rivals[name] = rivals
        # A module of the user's own stays in their file.
        if not callable(value):
            self.values[name], self.reasons[name] = value, reason
        return value

    def as_yaml(self) -> str:
        """A line for each setting. No reason holds any of the user's text."""
        lines = [f"{n}: {json.dumps(v)}" for n, v in self.values.items()]
        # A list with a value for each class would push every reason far right.
        width = min(max(map(len, lines)), _WIDEST_SETTING)
        return "\n".join(
            f"{line:{width}}  # {self.reasons[name]}"
            for line, name in zip(lines, self.values)
        )


def seconds_text(seconds: float) -> str:
    """A length for a message.

    Example
    -------
    >>> seconds_text(0.0081), seconds_text(1234.5)
    ('8.1 ms', '1,234 s')
    """
    if seconds < 1:
        return f"{1000 * seconds:.3g} ms"
    return f"{seconds:.3g} s" if seconds < 100 else f"{seconds:,.0f} s"
