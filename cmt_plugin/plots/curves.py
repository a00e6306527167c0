"""A run's losses and validation figures, epoch by epoch."""

from collections.abc import Mapping
from pathlib import Path

from cmt_plugin.plots.canvas import canvas

_PANELS = {"train": "Training losses", "valid": "Validation, of the student"}


def plot_curves(
    epochs: Mapping[str, dict], chosen_epoch: int | None, path: Path
) -> None:
    """Draws the curves, and a line at the epoch that was kept.

    Arguments
    ---------
    epochs : mapping
        For each epoch, its figures under "train" and "valid".
    chosen_epoch : int, optional
        The best one.
    path : pathlib.Path
        The PNG file.
    """
    with canvas(path, 10, 3.6) as figure:
        for axes, stage in zip(figure.subplots(1, 2), _PANELS):
            stats = {int(epoch): each[stage] for epoch, each in epochs.items()}
            for name in dict.fromkeys(n for s in stats.values() for n in s):
                known = {e: s[name] for e, s in stats.items() if name in s}
                label = name.replace("_", " ")
                axes.plot(list(known), list(known.values()), ".-", label=label)
            if chosen_epoch:
                axes.axvline(
                    chosen_epoch, color="0.5", ls=":", label="chosen epoch"
                )
            axes.set(title=_PANELS[stage], xlabel="epoch", ylim=(0, None))
            axes.locator_params(axis="x", integer=True, min_n_ticks=1)
            axes.legend()
