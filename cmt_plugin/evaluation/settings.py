"""How strictly output is scored. The defaults are DCASE task 4's."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

from cmt_plugin.errors import InputError

SHORTEST_SEGMENT_SECONDS = 0.01


class Criteria(NamedTuple):
    """When a detection or an event counts, and what PSDS makes of the counts.

    Arguments
    ---------
    dtc : float
        The share of a detection that its class must cover; otherwise it is a
        false alarm.
    gtc : float
        The share of an event that such detections must cover to find it.
    cttc : float
        The share of a false alarm that another class must cover for it to
        cost more.
    alpha_ct : float
        The weight of that extra cost.
    alpha_st : float
        The weight of the spread over classes, which is subtracted.
    max_efpr : float
        The false alarms an hour up to which the area is taken.
    """

    dtc: float
    gtc: float
    cttc: float = 0.3
    alpha_ct: float = 0.0
    alpha_st: float = 1.0
    max_efpr: float = 100.0


class Collars(NamedTuple):
    """How far a detection's ends may be from an event's.

    Arguments
    ---------
    onset : float
        Seconds.
    offset : float
        Seconds.
    offset_share : float
        A share of the event's length, which the offset is allowed if it is
        more than those seconds.
    """

    onset: float = 0.2
    offset: float = 0.2
    offset_share: float = 0.2


PSDS1 = Criteria(0.7, 0.7)
PSDS2 = Criteria(0.1, 0.1, alpha_ct=0.5)
INTERSECTION = Criteria(0.5, 0.5)
Group = TypeVar("Group", Criteria, Collars)


class ScoringSettings(NamedTuple):
    """All that a user can change of the metrics.

    Arguments
    ---------
    psds1, psds2 : Criteria
        The two scenarios.
    collars : Collars
        For the collar F1.
    segment_seconds : float
        The segments' length for the segment F1 and mpAUC.
    """

    psds1: Criteria = PSDS1
    psds2: Criteria = PSDS2
    collars: Collars = Collars()
    segment_seconds: float = 1.0

    def changes(self) -> dict[str, float]:
        """The values that are not DCASE's, under names such as "psds1.dtc"."""
        ours, standard = self._flattened(), ScoringSettings()._flattened()
        return {n: value for n, value in ours.items() if value != standard[n]}

    def _flattened(self) -> dict[str, float]:
        return {
            f"{group}.{name}": value
            for group in ("psds1", "psds2", "collars")
            for name, value in getattr(self, group)._asdict().items()
        } | {"segment_seconds": self.segment_seconds}


STANDARD = ScoringSettings()


def scoring_settings(
    psds1: Any = None,
    psds2: Any = None,
    collars: Any = None,
    segment_seconds: Any = STANDARD.segment_seconds,
) -> ScoringSettings:
    """Reads the flags of the same names.

    Arguments
    ---------
    psds1, psds2, collars : str or mapping, optional
        The values to change, by their names in ``Criteria`` or ``Collars``.
    segment_seconds : float
        The segments' length.

    Returns
    -------
    settings : ScoringSettings

    Example
    -------
    >>> scoring_settings("alpha_st=0", collars={"onset": 0.05}).changes()
    {'psds1.alpha_st': 0.0, 'collars.onset': 0.05}
    """
    return ScoringSettings(
        _changed(PSDS1, psds1, "--psds1"),
        _changed(PSDS2, psds2, "--psds2"),
        _changed(Collars(), collars, "--collars"),
        _number("segment_seconds", segment_seconds, "--segment_seconds"),
    )


def _changed(standard: Group, given: Any, flag: str) -> Group:
    if given is None:
        return standard
    if isinstance(given, Mapping):
        pairs = [(str(name), value) for name, value in given.items()]
    else:
        parts = (part.partition("=") for part in str(given).split(","))
        pairs = [(name.strip(), value) for name, _, value in parts]
    values: dict[str, float] = {}
    for name, value in pairs:
        if name not in standard._fields or name in values:
            raise InputError(
                f"{flag} takes NAME=NUMBER,... with each of "
                f"{', '.join(standard._fields)} at most once, not {given}."
            )
        values[name] = _number(name, value, f"{flag} {name}")
    return standard._replace(**values)


def _number(name: str, value: Any, place: str) -> float:
    try:
        number = float(str(value))
    except ValueError:
        number = math.nan
    if name in ("dtc", "gtc", "cttc"):
        fits, wanted = 0 < number <= 1, "a share above 0 and up to 1"
    elif name == "max_efpr":
        fits, wanted = number > 0, "a number above 0"
    else:
        least = SHORTEST_SEGMENT_SECONDS if name == "segment_seconds" else 0
        fits, wanted = number >= least, f"a number from {least} up"
    if not (fits and math.isfinite(number)):
        raise InputError(f"{place} takes {wanted}, not '{value}'.")
    return number
