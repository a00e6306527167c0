"""Data loaders whose workers start once, and that notice being waited for."""

import logging
import os
from collections.abc import Iterator
from time import perf_counter
from typing import Any

import torch
from torch.utils.data import DataLoader

from cmt_plugin.data.windows import WindowDataset
from cmt_plugin.semisup.processes import process_count, process_rank

logger = logging.getLogger(__name__)

_MOST_WORKERS_BY_DEFAULT = 4
_NOTABLE_SHARE, _NOTABLE_SECONDS = 0.25, 1.0
# A long epoch is judged as it goes.
_BATCHES_PER_CHECK = 200


def worker_options(num_workers: int | None, device: str) -> dict[str, Any]:
    """Gives a ``DataLoader``'s options.

    Arguments
    ---------
    num_workers : int, optional
        Loading processes; by default half of the cores, up to 4.
    device : str
        Where the batches will go.

    Returns
    -------
    options : dict

    Example
    -------
    >>> worker_options(2, "cpu")
    {'num_workers': 2, 'persistent_workers': True, 'pin_memory': False}
    """
    if num_workers is None:
        cores_each = (os.cpu_count() or 1) // process_count()
        num_workers = min(cores_each // 2, _MOST_WORKERS_BY_DEFAULT)
    return {
        "num_workers": num_workers,
        # On a Mac and on Windows, each new worker imports everything again.
        "persistent_workers": num_workers > 0,
        # Pinning starts CUDA, which would take a GPU's memory from a CPU's run.
        "pin_memory": device.startswith("cuda") and torch.cuda.is_available(),
    }


def scoring_loader(
    dataset: WindowDataset, batch_size: int, **options: Any
) -> DataLoader:
    """Batches of the windows of this process's share of the recordings."""
    rank, n_processes = process_rank(), process_count()
    owners = enumerate(dataset.owners())
    own = [position for position, n in owners if n % n_processes == rank]
    return DataLoader(dataset, batch_size, sampler=own, **options)


class TrainingLoader(DataLoader):
    """Warns, once, if much of the time goes to waiting for its batches."""

    has_warned = False

    def __iter__(self) -> Iterator[dict]:  # type: ignore[override]
        waited = start = asked = 0.0
        for number, batch in enumerate(super().__iter__()):
            arrived = perf_counter()
            if number == 0:  # It is not timed, since workers start with it.
                start = asked = arrived
            waited += arrived - asked
            if number % _BATCHES_PER_CHECK == 0:
                self._judge(waited, arrived - start)
            yield batch
            asked = perf_counter()
        self._judge(waited, asked - start)

    def _judge(self, waited: float, elapsed: float) -> None:
        is_notable = waited >= max(_NOTABLE_SHARE * elapsed, _NOTABLE_SECONDS)
        if is_notable and not self.has_warned and process_rank() == 0:
            self.has_warned = True
            logger.warning(
                f"Warning: training is waiting for data {waited / elapsed:.0%} "
                "of the time. Raise --num_workers, or give --cache_audio True "
                "with a --cache_folder on a fast local disk."
            )
