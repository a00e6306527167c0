"""Schedules, as factors from 0 to 1."""

import math


def sigmoid_ramp(position: float, length: float) -> float:
    """Rises as exp(-5 (1 - p)^2) over ``length``, then stays at 1.

    Arguments
    ---------
    position, length : float
        In any one unit, such as steps. p is their ratio.

    Returns
    -------
    factor : float

    Example
    -------
    >>> [round(sigmoid_ramp(step, 100), 3) for step in (0, 50, 100, 200)]
    [0.007, 0.287, 1.0, 1.0]
    """
    if position >= length:
        return 1.0
    return math.exp(-5 * (1 - position / length) ** 2)


def cosine_decay(position: float, length: float, floor: float) -> float:
    """Falls from 1 at position 0 to ``floor`` at ``length``, and stays there.

    Arguments
    ---------
    position, length : float
        In any one unit, such as steps.
    floor : float
        The final factor.

    Returns
    -------
    factor : float

    Example
    -------
    >>> [cosine_decay(step, 10, floor=0.5) for step in (-3, 5, 10, 20)]
    [1.0, 0.75, 0.5, 0.5]
    """
    progress = min(max(position / length, 0), 1)
    return floor + (1 - floor) * (1 + math.cos(math.pi * progress)) / 2
