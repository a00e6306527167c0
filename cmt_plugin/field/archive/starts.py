"""Choosing each recording's start, where its name and its metadata give two."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from cmt_plugin.audio.clock import TimePattern, find_time, stated_start
from cmt_plugin.errors import InputError, first_few
from cmt_plugin.field.archive.listing import ListedFile
from cmt_plugin.messages import warn

# A name is often rounded, or given just before the first sample.
_SAME_TIME = timedelta(minutes=1)


class Starts:
    """Takes the user's pattern first, then metadata, then the usual names.

    Arguments
    ---------
    pattern : TimePattern, optional
        How the user's paths state a start.
    """

    def __init__(self, pattern: TimePattern | None = None) -> None:
        self.pattern = pattern
        self.unknown: list[str] = []
        self.disputed: list[str] = []

    def require_a_match(self, files: Sequence[ListedFile]) -> None:
        """Refuses a pattern that fits no file, before hours are spent."""
        if self.pattern and files and not any(map(self._by_pattern, files)):
            raise InputError(
                f"--time_pattern {self.pattern.pattern} fits none of "
                f"{first_few([file.name for file in files], 3)}."
            )

    def of(self, file: ListedFile) -> datetime | None:
        """Gives a recording's start, if it is known."""
        stated, own = stated_start(file.path), self._by_pattern(file)
        named = own or find_time(file.path.name)
        if not (stated and named):
            self.unknown += [file.name] * (not stated and not named)
            return stated or named
        zoned = stated.replace(tzinfo=stated.tzinfo or named.tzinfo)
        apart = zoned - named.replace(tzinfo=named.tzinfo or stated.tzinfo)
        if abs(apart) < _SAME_TIME:
            return zoned
        self.disputed += [file.name] * (not own)
        return own or stated

    def report(self) -> None:
        """Names the recordings whose start is unknown or in doubt."""
        if self.unknown:
            warn(
                f"The start of {first_few(self.unknown, 3)} is unknown. If "
                "their names state it, give --time_pattern."
            )
        if self.disputed:
            warn(
                f"The names of {first_few(self.disputed, 3)} state another "
                "start than their metadata, which was used. To go by the "
                "names, give --time_pattern, such as %Y%m%d_%H%M%S."
            )

    def _by_pattern(self, file: ListedFile) -> datetime | None:
        return self.pattern.find(str(file.path)) if self.pattern else None
