"""Mistakes that the user can put right, and how entry points report them."""

import re
import sys
import sysconfig
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_INTERRUPTED = "\nInterrupted."
# How torch words it, on a GPU and on a CPU.
_NO_MEMORY = re.compile("out of memory|can't allocate memory")


class InputError(ValueError):
    """A problem with the user's files or settings, said in one message."""


class PartError(InputError):
    """A failure of a configured part, which the message already names."""


@contextmanager
def exit_on_input_error() -> Iterator[None]:
    """Ends the program with a message, not a traceback, on a user's mistake."""
    try:
        yield
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not _NO_MEMORY.search(
            str(error)
        ):
            raise
        sys.exit(
            "error: there is not enough memory. Use smaller batches, or less "
            f"data at a time. ({str(error).partition(chr(10))[0]})"
        )
    except KeyboardInterrupt:
        print(_INTERRUPTED, file=sys.stderr)
        sys.exit(130)


def hide_interrupt_traceback() -> None:
    """For scripts: Ctrl-C ends them in one line, even during their imports."""
    report = sys.excepthook

    def briefly(kind: type[BaseException], *details: Any) -> None:
        """Reports any other exception as before."""
        if issubclass(kind, KeyboardInterrupt):
            print(_INTERRUPTED, file=sys.stderr)
        else:
            report(kind, *details)

    sys.excepthook = briefly


@contextmanager
def blamed_on(part: str, contract: str = "") -> Iterator[None]:
    """Turns any failure of a part that a user chose into one message.

    Arguments
    ---------
    part : str
        Its name, with which the message starts.
    contract : str
        What the part should do, with which the message ends.

    Example
    -------
    >>> with blamed_on("The network", "It takes features."):
    ...     raise InputError("it took none.")
    Traceback (most recent call last):
    cmt_plugin.errors.PartError: The network: it took none. It takes features.
    """
    try:
        yield
    except PartError:
        raise
    except Exception as error:
        cause = str(error) if isinstance(error, InputError) else _told(error)
        raise PartError(f"{part}: {cause} {contract}".rstrip()) from error


def _told(error: Exception) -> str:
    """An exception in a sentence, with the last line of the user's own code."""
    libraries = (
        sysconfig.get_path("stdlib"),
        sysconfig.get_path("purelib"),
        str(Path(__file__).parent),
        "<",
    )
    places = [
        f" ({frame.filename}, line {frame.lineno})"
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(libraries)
    ]
    texts = [str(error)] if len(error.args) < 2 else map(str, error.args)
    text = ": ".join(texts).strip().rstrip(".")
    return f"{type(error).__name__}: {text}{''.join(places[-1:])}."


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
