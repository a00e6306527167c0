"""Where each epoch's figures go."""

import logging
from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from cmt_plugin.errors import InputError
from cmt_plugin.files import read_json, write_json
from cmt_plugin.plots.curves import plot_curves
from cmt_plugin.semisup.processes import process_rank

Figures = Mapping[str, Any]


class RunLogger:
    """A SpeechBrain train logger that passes each epoch on to several.

    It always writes train_log.txt, and curves.json for the plot.

    Arguments
    ---------
    folder : pathlib.Path
        The run's folder.
    settings : iterable
        The values of the YAML. Every ``TrainLogger`` among them is used too.
    tensorboard : bool
        Whether to write TensorBoard's files, under tensorboard/.
    """

    def __init__(
        self, folder: Path, settings: Iterable[Any], tensorboard: bool = False
    ) -> None:
        # Its import warns that torchvision, which nothing here uses, is absent.
        logging.getLogger("speechbrain.utils.train_logger").addFilter(
            lambda record: "torchvision" not in record.getMessage()
        )
        from speechbrain.utils import train_logger as stock

        self.curves, log = folder / "curves.json", folder / "train_log.txt"
        named = (s for s in settings if isinstance(s, stock.TrainLogger))
        self.loggers: list[Any] = list(dict.fromkeys(named))
        files = (getattr(each, "save_file", "") for each in self.loggers)
        if log.resolve() not in (Path(file).resolve() for file in files):
            self.loggers.append(stock.FileTrainLogger(log))
        if tensorboard and not find_spec("tensorboard"):
            raise InputError("--tensorboard needs: pip install tensorboard")
        if tensorboard and process_rank() == 0:
            self.loggers.append(stock.TensorboardLogger(folder / "tensorboard"))

    def log_stats(
        self, stats_meta: Figures, train_stats: Figures, valid_stats: Figures
    ) -> None:
        """Takes an epoch's progress, losses and validation figures."""
        epoch = stats_meta["epoch"]
        for each in self.loggers:
            if is_tensorboard := hasattr(each, "global_step"):
                # Its own count would begin again when a run is resumed.
                each.global_step |= {
                    "meta": epoch - 1,
                    "train": dict.fromkeys(train_stats, epoch - 1),
                    "valid": dict.fromkeys(valid_stats, epoch - 1),
                }
            each.log_stats(stats_meta, train_stats, valid_stats)
            if is_tensorboard:
                each.writer.flush()
        earlier = read_json(self.curves) if self.curves.exists() else {}
        # A resumed run repeats the epochs after its checkpoint.
        epochs = {e: v for e, v in earlier.items() if int(e) < epoch}
        latest = {"train": _finite(train_stats), "valid": _finite(valid_stats)}
        write_json(self.curves, epochs | {str(epoch): latest})

    def plot(self, chosen_epoch: int | None) -> None:
        """Draws every epoch so far."""
        if self.curves.exists():
            path = self.curves.with_suffix(".png")
            plot_curves(read_json(self.curves), chosen_epoch, path)


def _finite(figures: Figures) -> dict[str, float]:
    return {n: float(v) for n, v in figures.items() if abs(v) < float("inf")}
