"""The style that all figures share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from cmt_plugin.files import atomic_file

_STYLE: dict = {
    # Class and file names are text, even with dollar signs.
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


@contextmanager
def canvas(path: Path, width: float, height: float) -> Iterator[Figure]:
    """Yields a figure of so many inches, and saves it as a PNG."""
    with matplotlib.rc_context(_STYLE):
        figure = Figure((width, height), layout="constrained")
        yield figure
        with atomic_file(path) as scratch:
            figure.savefig(scratch, format="png", dpi=110)


def shortened(name: str, limit: int = 28) -> str:
    """A name that leaves room for the plot.

    Example
    -------
    >>> shortened("Electric_shaver_toothbrush", limit=10)
    'Electric_…'
    """
    return name if len(name) <= limit else f"{name[: limit - 1]}…"
