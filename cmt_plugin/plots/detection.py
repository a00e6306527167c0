"""A recording's spectrogram, with its events and score curves under it."""

from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MultipleLocator

from cmt_plugin.plots.canvas import canvas, shortened
from cmt_plugin.scores import Scores

_MOST_CLASSES = 15
_MOST_POINTS = 1200
_DECIBELS_SHOWN = 70
_TICK_SECONDS = (15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600)


def plot_detection(
    title: str,
    decibels: np.ndarray,
    scores: Scores,
    classes: Sequence[str],
    threshold: float,
    path: Path,
) -> None:
    """Draws a lane for each class, or for those that score highest.

    Arguments
    ---------
    title : str
        The recording's name.
    decibels : numpy.ndarray
        Its spectrogram, [columns, bands].
    scores : Scores
        Its scores.
    classes : sequence of str
        The names of their columns.
    threshold : float
        The score above which there is an event.
    path : pathlib.Path
        The PNG file.
    """
    duration = scores.timestamps[-1]
    shown = sorted(scores.values.max(0).argsort()[::-1][:_MOST_CLASSES])
    if len(shown) < len(classes):
        title += f" (the {len(shown)} highest of {len(classes)} classes)"
    with canvas(path, 11, 2.6 + 0.45 * len(shown)) as figure:
        top, *lanes = figure.subplots(
            1 + len(shown), sharex=True, height_ratios=[5] + [1] * len(shown)
        )
        top.imshow(
            decibels.T,
            origin="lower",
            aspect="auto",
            extent=(0, duration, 0, decibels.shape[1]),
            cmap="magma",
            vmin=max(decibels.min(), decibels.max() - _DECIBELS_SHOWN),
        )
        top.set(title=title, ylabel="mel band")
        for number, (lane, k) in enumerate(zip(lanes, shown)):
            one_class = Scores(scores.timestamps, scores.values[:, [k]])
            _draw_lane(lane, one_class, classes[k], threshold, f"C{number}")
        _label_time(lanes[-1], duration)


def _draw_lane(
    axes: Axes, scores: Scores, label: str, threshold: float, colour: str
) -> None:
    events = scores.events([label], threshold)
    # The outline keeps an event visible when it is narrower than a pixel.
    axes.broken_barh(
        [(event.onset, event.offset - event.onset) for event in events],
        (1.1, 0.3),
        color=colour,
        linewidth=0.6,
    )
    n_frames = len(scores.values)
    firsts = np.arange(0, n_frames, -(-n_frames // _MOST_POINTS))
    peaks = np.maximum.reduceat(scores.values[:, 0], firsts)
    edges = scores.timestamps[np.r_[firsts, n_frames]]
    axes.stairs(peaks, edges, color=colour, fill=True, alpha=0.45)
    axes.axhline(threshold, color="0.5", linestyle=":", linewidth=0.7)
    axes.set(ylim=(0, 1.45), yticks=[])
    axes.set_ylabel(shortened(label), rotation=0, ha="right", va="center")


def _label_time(axes: Axes, duration: float) -> None:
    unit = "seconds"
    if duration > 120:
        unit = "hours:minutes:seconds"
        step = next(s for s in _TICK_SECONDS if duration <= 12 * s)
        axes.xaxis.set_major_locator(MultipleLocator(step))
        axes.xaxis.set_major_formatter(
            lambda t, _: str(timedelta(seconds=round(t)))
        )
    axes.set_xlim(0, duration)
    axes.set_xlabel(f"{unit}; bars are events, and shading is the score")
