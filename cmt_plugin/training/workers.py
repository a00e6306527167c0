"""The processes that load batches."""

import os
from typing import Any

import torch

from cmt_plugin.errors import InputError
from cmt_plugin.semisup.processes import process_count

_MOST_BY_DEFAULT = 4


def worker_options(
    num_workers: int | None, device: str | None = None
) -> dict[str, Any]:
    """Gives a ``DataLoader``'s options for workers that are started once.

    Arguments
    ---------
    num_workers : int, optional
        Loading processes; by default half of the cores, up to 4.
    device : str, optional
        Where the batches will go; by default, to a GPU if there is one.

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
        num_workers = min(cores_each // 2, _MOST_BY_DEFAULT)
    if not (isinstance(num_workers, int) and num_workers >= 0):
        raise InputError(f"num_workers must be a whole number: {num_workers}.")
    # Pinning starts CUDA, which would take a GPU's memory from a CPU's run.
    wants_cuda = device is None or device.startswith("cuda")
    return {
        "num_workers": num_workers,
        # On a Mac and on Windows, each new worker imports everything again.
        "persistent_workers": num_workers > 0,
        "pin_memory": wants_cuda and torch.cuda.is_available(),
    }
