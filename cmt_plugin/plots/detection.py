"""A recording's spectrogram, with its events and score curves under it."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, MultipleLocator

from cmt_plugin.events import Event
from cmt_plugin.plots.canvas import canvas, shortened
from cmt_plugin.scores import Scores

_MOST_CLASSES = 15
_DECIBELS_SHOWN = 70
_CLOSE_UPS_PER_ROW, _CLOSE_UP_INCHES = 3, 2.0
_TICK_SECONDS = (15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600)


class Spectrogram(NamedTuple):
    """A stretch of a recording in mel bands, ready to draw.

    Arguments
    ---------
    start, end : float
        The stretch, in seconds.
    top_hertz : float
        The upper edge of the highest band.
    decibels : numpy.ndarray
        The levels, [columns, bands].
    """

    start: float
    end: float
    top_hertz: float
    decibels: np.ndarray


def plot_detection(
    title: str,
    whole: Spectrogram,
    scores: Scores,
    thresholds: Mapping[str, float],
    close_ups: Sequence[tuple[Event, Spectrogram]],
    path: Path,
) -> None:
    """Draws a lane for each class, or for those that score highest.

    Arguments
    ---------
    title : str
        The recording's name.
    whole : Spectrogram
        All of it.
    scores : Scores
        Its scores, in no more steps than can be drawn.
    thresholds : mapping
        The names of their columns, and the score above which there is an event.
    close_ups : sequence
        Events, each with the stretch around it. They are drawn underneath.
    path : pathlib.Path
        The PNG file.
    """
    classes = list(thresholds)
    shown = sorted(scores.values.max(0).argsort()[::-1][:_MOST_CLASSES])
    if len(shown) < len(classes):
        title += f" (the {len(shown)} highest of {len(classes)} classes)"
    n_rows = -(-len(close_ups) // _CLOSE_UPS_PER_ROW)
    heights = [2.6 + 0.45 * len(shown)] + [_CLOSE_UP_INCHES] * n_rows
    with canvas(path, 11, sum(heights)) as figure:
        grid = figure.add_gridspec(len(heights), height_ratios=heights)
        top, *lanes = figure.add_subfigure(grid[0]).subplots(
            1 + len(shown), sharex=True, height_ratios=[5] + [1] * len(shown)
        )
        _draw_spectrogram(top, whole)
        top.set_title(title)
        for number, (lane, k) in enumerate(zip(lanes, shown)):
            label = classes[k]
            one_class = Scores(scores.timestamps, scores.values[:, [k]])
            _draw_lane(lane, one_class, label, thresholds[label], f"C{number}")
        _label_time(lanes[-1], whole.end)
        rows = [figure.add_subfigure(grid[1 + n]) for n in range(n_rows)]
        for index, (event, around) in enumerate(close_ups):
            row, column = divmod(index, _CLOSE_UPS_PER_ROW)
            axes = rows[row].add_subplot(1, _CLOSE_UPS_PER_ROW, column + 1)
            _draw_close_up(axes, index + 1, event, around)
            top.annotate(
                str(index + 1),
                (event.onset, 0.97),
                xycoords=top.get_xaxis_transform(),
                ha="center",
                va="top",
                bbox={"boxstyle": "circle,pad=0.2", "color": "white"},
            )


def _draw_spectrogram(axes: Axes, spectrogram: Spectrogram) -> None:
    start, end, top_hertz, decibels = spectrogram
    top = _mels(top_hertz)
    # The bands' centres part the range evenly, and none lies at its ends.
    margin = top / (decibels.shape[1] + 1) / 2
    axes.imshow(
        decibels.T,
        origin="lower",
        aspect="auto",
        extent=(start, end, margin, top - margin),
        cmap="magma",
        vmin=max(decibels.min(), decibels.max() - _DECIBELS_SHOWN),
    )
    even = 700 * np.expm1(top * np.array([0.1, 0.3, 0.5, 0.7, 0.9]))
    ticks = sorted({float(f"{hertz:.1g}") for hertz in even})
    ticks = [hertz for hertz in ticks if hertz < top_hertz]
    axes.set_yticks(_mels(ticks), [f"{hertz:,.0f}" for hertz in ticks])
    axes.set_ylabel("Hz")


def _draw_close_up(
    axes: Axes, number: int, event: Event, around: Spectrogram
) -> None:
    _draw_spectrogram(axes, around)
    for time in event.onset, event.offset:
        axes.axvline(time, color="white", linestyle="--", linewidth=1)
    axes.set_title(
        f"{number}. {shortened(event.label, 20)} at {_clock(event.onset)}, "
        f"score {event.confidence:.2f}",
        fontsize=9,
    )
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.ticklabel_format(axis="x", useOffset=False, style="plain")
    axes.set_xlabel("seconds")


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
    edges, values = scores
    axes.stairs(values[:, 0], edges, color=colour, fill=True, alpha=0.45)
    axes.axhline(threshold, color="0.5", linestyle=":", linewidth=0.7)
    axes.set(ylim=(0, 1.45), yticks=[])
    axes.set_ylabel(shortened(label), rotation=0, ha="right", va="center")


def _label_time(axes: Axes, duration: float) -> None:
    unit = "seconds"
    if duration > 120:
        unit = "hours:minutes:seconds"
        fitting = (s for s in _TICK_SECONDS if duration <= 12 * s)
        days = 86400 * np.ceil(duration / 86400 / 6)
        axes.xaxis.set_major_locator(MultipleLocator(next(fitting, days)))
        axes.xaxis.set_major_formatter(lambda time, _: _clock(time))
    axes.set_xlim(0, duration)
    axes.set_xlabel(f"{unit}; bars are events, and shading is the score")


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=int(seconds)))


def _mels(hertz: Any) -> Any:
    """The mel scale, up to a factor."""
    return np.log1p(np.divide(hertz, 700))
