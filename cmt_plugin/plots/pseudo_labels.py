"""The pseudo-labels over a run, from ``PseudoLabelMonitor``'s file."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from cmt_plugin.plots.canvas import canvas, shortened

_MOST_CLASSES = 12
_STEPS = {
    "raw": ("teacher above 0.5", "0.6"),
    "gated": ("and gated by the clip", "C1"),
    "final": ("pseudo-labels", "C0"),
}
_TITLES = (
    "Share marked ÷ share expected\n{share}",
    "Mean weight",
    "Validation clips\n{recall}",
    "Validation frames: precision\n(higher than grey: cleaning helps)",
    "Validation frames: recall\n(lower than grey: its cost)",
)


def plot_pseudo_labels(
    history: dict[str, Any], path: Path, advice: Mapping[str, str] | None = None
) -> None:
    """Draws a row of panels for the class mean, and for the commonest ones.

    Arguments
    ---------
    history : dict
        The content of pseudo_labels.json.
    path : pathlib.Path
        The PNG file.
    advice : mapping, optional
        The labeler's own hints, under "share" and "recall".
    """
    hints = defaultdict(str, {k: f"({v})" for k, v in (advice or {}).items()})
    classes, labels = history["classes"], history["labels"]
    commonest = np.argsort(labels["clip_share"])[::-1][:_MOST_CLASSES]
    rows = [("mean of classes", list(range(len(classes))))]
    rows += [(shortened(classes[k], 16), [k]) for k in sorted(commonest)]
    with canvas(path, 14, 1.3 * len(rows) + 1.2) as figure:
        grid = figure.subplots(len(rows), len(_TITLES), sharex=True)
        for panels, (name, columns) in zip(grid, rows):
            _draw_row(panels, history, columns)
            panels[0].set_ylabel(name)
        for top, bottom, title in zip(grid[0], grid[-1], _TITLES):
            top.set_title(title.format_map(hints))
            bottom.set_xlabel("epoch")
            bottom.locator_params(axis="x", integer=True)
            bottom.legend(loc="upper center", bbox_to_anchor=(0.5, -0.45))


def _draw_row(panels: list[Axes], history: dict, columns: list[int]) -> None:
    epochs = [int(epoch) for epoch in history["epochs"]]

    def mean(figures: dict, name: str) -> float:
        """Over the classes for which the figure is defined."""
        values = [figures[name][k] for k in columns] if name in figures else []
        known = [value for value in values if value is not None]
        return sum(known) / len(known) if known else np.nan

    def draw(
        axes: Axes, name: str, label: str, colour: str, unit: Any = 1
    ) -> None:
        """One figure over the epochs."""
        values = [mean(e, name) / unit for e in history["epochs"].values()]
        axes.plot(epochs, values, ".-", color=colour, label=label, markersize=3)

    share, weight, clips, precision, recall = panels
    for level, colour in ("clip", "C2"), ("frame", "C0"):
        labelled = mean(history["labels"], f"{level}_share") or np.nan
        draw(share, f"{level}_share", f"{level}s", colour, labelled)
        draw(weight, f"{level}_weight", f"{level}s", colour)
    share.axhline(1, color="0.6", linestyle=":")
    share.set_ylim(bottom=0)
    draw(clips, "clip_precision", "precision", "C2")
    draw(clips, "clip_recall", "recall", "C4")
    for step, (label, colour) in _STEPS.items():
        draw(precision, f"{step}_precision", label, colour)
        draw(recall, f"{step}_recall", label, colour)
    for axes in panels[1:]:
        axes.set_ylim(0, 1.05)
