"""What a command tells its user, without breaking a progress bar."""

import sys

from tqdm import tqdm

from cmt_plugin.errors import InputError, first_few


class Failures:
    """The files that could not be used, which do not stop the others."""

    def __init__(self) -> None:
        self.names: list[str] = []

    def add(self, name: str, message: object) -> None:
        """Prints the cause, and remembers the name."""
        # Each of a file's channels meets the same fault.
        if self.names[-1:] != [name]:
            say(f"error: {message}")
            self.names.append(name)

    def raise_if_any(self, has_written: bool = True) -> None:
        """Ends a job that has otherwise finished."""
        if self.names:
            written = "The rest is" if has_written else "Nothing was"
            raise InputError(
                f"Could not use {first_few(self.names)}. {written} written."
            )


def warn(message: str) -> None:
    """Prints a warning."""
    say(f"warning: {message}")


def say(message: str) -> None:
    """Prints to standard error."""
    tqdm.write(message, file=sys.stderr)
