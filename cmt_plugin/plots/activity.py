"""How often each class is heard, by time of day and by date."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes

from cmt_plugin.plots.canvas import canvas, shortened

_MOST_CLASSES, _MOST_DATES = 12, 4
# A file that overruns the hour by a moment has not recorded the next.
_FEWEST_SECONDS = 1.0


def plot_activity(
    counts: pd.DataFrame, seconds: pd.Series, clock: str, path: Path
) -> None:
    """Draws each class's events per recorded hour, so that gaps bias nothing.

    Arguments
    ---------
    counts : pandas.DataFrame
        A column for each class, and a row for each recorded hour, by its start.
    seconds : pandas.Series
        What was recorded in the same rows.
    clock : str
        The time zone, for the axis.
    path : pathlib.Path
        The PNG file.
    """
    title = "Events per recorded hour; grey was not recorded"
    if len(counts.columns) > _MOST_CLASSES:
        title += (
            f" (the {_MOST_CLASSES} commonest of {counts.shape[1]} classes)"
        )
        counts = counts[sorted(counts.sum().nlargest(_MOST_CLASSES).index)]
    elif counts.columns.empty:
        counts = counts.assign(**{"no events": 0})
    days = counts.index.floor("D")
    day_edges = pd.date_range(days.min(), days.max() + pd.Timedelta(days=1))
    views = [(counts.index.hour, np.arange(25)), (days, day_edges)]
    with canvas(path, 11, 1.2 + 1.1 * counts.shape[1]) as figure:
        figure.suptitle(title)
        grid = figure.subplots(counts.shape[1], 2, sharex="col", squeeze=False)
        for panels, (bins, edges) in zip(grid.T, views):
            recorded = seconds.groupby(bins).sum()
            hours = recorded[recorded >= _FEWEST_SECONDS] / 3600
            rates = counts.groupby(bins).sum().div(hours, axis=0)
            for axes, label in zip(panels, rates):
                heights = rates[label].reindex(edges[:-1]).to_numpy()
                _draw_rates(axes, heights, np.asarray(edges))
        for axes, label in zip(grid[:, 0], counts):
            axes.set_ylabel(
                shortened(label), rotation=0, ha="right", va="center"
            )
        by_hour, by_date = grid[-1]
        by_hour.set(xticks=range(0, 25, 3), xlabel=f"hour of the day ({clock})")
        ticks = day_edges[:-1][:: -(-(len(day_edges) - 1) // _MOST_DATES)]
        middles = dates.date2num(ticks) + 0.5
        by_date.set_xticks(middles, ticks.strftime("%Y-%m-%d"))
        by_date.set_xlabel("date")


def _draw_rates(axes: Axes, rates: np.ndarray, edges: np.ndarray) -> None:
    is_missing, heights = np.isnan(rates), np.nan_to_num(rates)
    top = 1.08 * heights.max() or 1.0
    axes.stairs(top * is_missing, edges, fill=True, color="0.9")
    axes.stairs(heights, edges, fill=True)
    axes.set(xlim=(edges[0], edges[-1]), ylim=(0, top))
