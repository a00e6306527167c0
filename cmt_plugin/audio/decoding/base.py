"""What the decoders have in common."""

from pathlib import Path
from typing import Protocol

import numpy as np

from cmt_plugin.errors import InputError

SAMPLE_RATES = range(1_000, 768_001)
JOINED_FILE = "another file is joined to its end, and was not read"


class AudioError(InputError):
    """A file that cannot be used as audio."""

    def __init__(self, path: Path | str, cause: str = "") -> None:
        # DataLoader workers rebuild an exception from its message alone.
        super().__init__(f"{path}: {cause}" if cause else path)
        self.cause = cause


class Decoder(Protocol):
    """An open file that gives its samples from front to back.

    Attributes
    ----------
    sample_rate : int
        Frames per second.
    channels : int
        Samples per frame.
    stated_frames : int or None
        The length that the file states, if it states one.
    seeks_exactly : bool
        Whether ``seek`` may be used.
    may_be_infinite : bool
        Whether the samples are stored in a way that can hold NaN or infinity.
    """

    sample_rate: int
    channels: int
    stated_frames: int | None
    seeks_exactly: bool
    may_be_infinite: bool

    @property
    def warnings(self) -> list[str]:
        """Phrases for the damage that has been met so far."""

    def read(self, n_frames: int) -> np.ndarray:
        """Gives up to this many frames, [frames, channels]; none at the end."""

    def seek(self, frame: int) -> None:
        """Moves to a frame."""

    def close(self) -> None:
        """Releases the file."""


def damaged_tail(seconds: float) -> str:
    """Words the warning for a file that could not be read to its end."""
    return f"damaged after {seconds:.1f} s, and read that far"


def filled_holes(times: list[float]) -> list[str]:
    """Words the warning, if any, for holes that were filled with silence."""
    if not times:
        return []
    more = len(times) - 1
    others = f" and {more} more place{'s' * (more > 1)}" if more else ""
    return [
        f"damaged at {times[0]:.1f} s{others}, where silence stands in for "
        "what is lost"
    ]
