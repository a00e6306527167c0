"""The curves whose areas are PSDS1 and PSDS2."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes

from cmt_plugin.evaluation.metrics import Evaluation
from cmt_plugin.plots.canvas import canvas, shortened

_MOST_CLASSES = 10


def plot_psd_roc(systems: Mapping[str, Evaluation], path: Path) -> None:
    """Draws each system's PSD-ROC, and under it the first one's by class."""
    first, metrics = next((name, e.metrics) for name, e in systems.items())
    names = [name for name in ("psds1", "psds2") if name in metrics]
    if not names:
        path.unlink(missing_ok=True)
        return
    with canvas(path, 6.5 * len(names), 7) as figure:
        columns = figure.subplots(2, len(names), squeeze=False).T
        for name, (overall, by_class) in zip(names, columns):
            curves = {
                f"{system} {e.metrics[name].overall:.3f}": e.metrics[name].roc
                for system, e in systems.items()
            }
            title = f"{name.upper()}: mean less class spread"
            _draw(overall, curves, title)
            areas, rocs = metrics[name].per_class, metrics[name].class_rocs
            shown = sorted(areas, key=areas.__getitem__)[:_MOST_CLASSES]
            curves = {
                f"{areas[c]:.2f} {shortened(c)}": (rocs or {})[c]
                for c in sorted(shown)
            }
            which = "class" if len(shown) == len(areas) else "weakest classes"
            title = f"{name.upper()} of the {first}, by {which}"
            _draw(by_class, curves, title)


def _draw(axes: Axes, curves: Mapping[str, Any], title: str) -> None:
    for label, (true_rates, false_rates) in curves.items():
        axes.step(false_rates, true_rates, where="post", label=label)
    axes.set(
        title=title,
        xlim=(0, false_rates[-1]),
        ylim=(0, 1.02),
        xlabel="effective false positives per hour",
        ylabel="true positive rate",
    )
    axes.grid(alpha=0.25)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
