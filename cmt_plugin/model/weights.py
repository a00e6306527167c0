"""Loading a model folder's weights, strictly and without running code."""

import pickle
from pathlib import Path

import torch
from torch import nn

from cmt_plugin.errors import InputError

_DAMAGE = RuntimeError, EOFError, OSError, KeyError, pickle.PickleError


def read_weights(path: str | Path) -> dict[str, torch.Tensor]:
    """A saved state dict, on the CPU."""
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except _DAMAGE as error:
        raise InputError(
            f"{path}: damaged, or holds more than plain weights."
        ) from error


def load_weights(network: nn.Module, path: str) -> None:
    """A ``Pretrainer`` hook. The stock one only warns of wrong weights.

    Arguments
    ---------
    network : torch.nn.Module
        Takes the weights, which must all fit and be finite.
    path : str
        A saved state dict.
    """
    weights = read_weights(path)
    try:
        network.load_state_dict(weights, strict=True)
    except (RuntimeError, TypeError) as error:
        raise InputError(f"{path}: the weights do not fit. {error}") from error
    if not all(w.isfinite().all() for w in network.state_dict().values()):
        raise InputError(f"{path}: some weights are not finite.")
