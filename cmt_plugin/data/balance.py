"""Making a stream longer where a class is rare, or shorter as a whole."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import TypeVar

T = TypeVar("T")
_MOST_REPEATS = 50


def repeat_rare(
    items: Sequence[T], classes_of: Callable[[T], Collection[str]], share: float
) -> list[T]:
    """Repeats the items that hold a class which too few of them hold.

    Arguments
    ---------
    items : sequence
        Labelled windows or recordings.
    classes_of : callable
        Gives the classes that an item holds.
    share : float
        A class is brought up to about this share of the original items.

    Returns
    -------
    items : list

    Example
    -------
    >>> repeat_rare(["ab", "a", "a", "", "", ""], set, 0.5)
    ['ab', 'ab', 'ab', 'a', 'a', '', '', '']
    """
    held = [set(classes_of(item)) for item in items]
    counts = Counter(label for labels in held for label in labels)
    repeated = []
    for item, labels in zip(items, held):
        rarest = min((counts[label] for label in labels), default=len(items))
        times = min(round(share * len(items) / rarest), _MOST_REPEATS)
        repeated += [item] * max(times, 1)
    return repeated


def evenly_spread(items: Sequence[T], most: int) -> list[T]:
    """Up to so many of the items, from all through them.

    Example
    -------
    >>> evenly_spread(range(10), 4), evenly_spread(range(2), 4)
    ([0, 2, 5, 7], [0, 1])
    """
    count = min(len(items), most)
    return [items[n * len(items) // count] for n in range(count)]
