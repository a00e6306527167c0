"""Refusing audio whose rate is too low to reach a model's band."""

import math
from collections.abc import Mapping, Sequence

from cmt_plugin.errors import first_few


def lowest_hertz(
    classes: Sequence[str],
    band: tuple[float, float],
    measured: Sequence[float | None] | None,
) -> dict[str, float]:
    """The frequency that audio must reach for each class to be heard in it.

    Arguments
    ---------
    classes : sequence of str
        The model's.
    band : tuple of float
        What it listens to. Where nothing was measured, and its mel bands were
        moved up to where the sounds are, audio must reach half of them.
    measured : sequence, optional
        For each class, what most of its labelled sound lay above, or None.

    Returns
    -------
    hertz : dict
    """
    low, top = band
    middle = low and math.sqrt((700 + low) * (700 + top)) - 700
    return {
        label: max(hertz, low) if hertz and hertz < top else middle
        for label, hertz in zip(classes, measured or [None] * len(classes))
    }


def rate_problem(sample_rate: int, needed: Mapping[str, float]) -> str:
    """Says why audio of this rate cannot hold some of the classes, if so.

    Example
    -------
    >>> rate_problem(8000, {"owl": 300.0})
    ''
    """
    unheard = [c for c, hertz in needed.items() if hertz >= sample_rate / 2]
    if not unheard:
        return ""
    return (
        f"at a rate of {sample_rate:,} Hz it holds no sound above "
        f"{sample_rate / 2:,.0f} Hz, where the model listens for "
        f"{first_few(unheard)}. Use audio of a higher rate"
        + ", or choose other classes with --classes"
        * (len(unheard) < len(needed))
    )
