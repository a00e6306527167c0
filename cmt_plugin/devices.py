"""Choosing the device that a process computes on."""

import os
from typing import Any

import torch

from cmt_plugin.errors import InputError


def choose_device(name: str | None = None) -> str:
    """Completes a device's name, and refuses one that is not here.

    Arguments
    ---------
    name : str, optional
        Such as "cpu", "mps", "cuda" or "cuda:1". By default it is this
        machine's GPU, if it has one.

    Returns
    -------
    device : str
        A GPU's name has its number, which under ``torchrun`` is by default the
        process's. Apple's GPU is "mps".

    Example
    -------
    >>> choose_device("cpu")
    'cpu'
    """
    name = name or _default_type()
    device = check_device(name)
    if device.type in ("cpu", "mps"):
        return device.type
    if device.index is not None:
        return str(device)
    rank = int(os.environ.get("LOCAL_RANK", 0))
    if rank >= (n_gpus := torch.get_device_module(device).device_count()):
        raise InputError(
            "Each process needs a GPU of its own, and this machine has "
            f"{n_gpus}. Lower --nproc_per_node, or give --device cpu."
        )
    return f"{device.type}:{rank}"


def check_device(name: str) -> torch.device:
    """Refuses a device that this machine does not have, without starting it.

    Arguments
    ---------
    name : str
        The device, as torch names it.

    Returns
    -------
    device : torch.device
    """
    try:
        device = torch.device(name)
    except RuntimeError as error:
        raise InputError(
            f"--device takes a name such as cpu, mps or cuda:1, not {name}."
        ) from error
    backend: Any = getattr(torch, device.type, None)
    is_here = hasattr(backend, "is_available") and backend.is_available()
    if device.type == "cuda" and not is_here:
        raise InputError(f"--device {name}: no GPU is available.")
    if not is_here or (device.index or 0) >= backend.device_count():
        raise InputError(f"--device {name}: no such device here.")
    return device


def is_eager_on_cpu(x: torch.Tensor) -> bool:
    """Whether the code that is tuned to a CPU's cache should handle ``x``."""
    # Whoever turns off torch's tuned kernels wants its plain operations.
    is_eager = x.is_cpu and not torch.compiler.is_compiling()
    return is_eager and bool(torch.backends.mkldnn.enabled)


def _default_type() -> str:
    if not torch.accelerator.is_available():
        return "cpu"
    kind = str(torch.accelerator.current_accelerator())
    # Processes cannot train together on Apple's GPU.
    return "cpu" if kind == "mps" and "LOCAL_RANK" in os.environ else kind
