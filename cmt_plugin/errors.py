"""Mistakes that the user can put right, and how entry points report them."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class InputError(ValueError):
    """A problem with the user's files or settings, said in one message."""


@contextmanager
def exit_on_input_error() -> Iterator[None]:
    """Ends the program with a message, not a traceback, on a user's mistake."""
    try:
        yield
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")


def first_few(names: Sequence[str], limit: int = 5) -> str:
    """Lists names for a message, and counts those past the limit.

    Example
    -------
    >>> first_few(["a", "b", "c"], limit=2)
    'a, b and 1 more'
    """
    shown = ", ".join(names[:limit])
    hidden = len(names) - limit
    return f"{shown} and {hidden} more" if hidden > 0 else shown
