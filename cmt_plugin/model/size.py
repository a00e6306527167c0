"""A model's size and cost, as DCASE asks its entrants for them."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from cmt_plugin.model.front_ends import ENCODERS
from cmt_plugin.model.model import SoundEventModel


@torch.no_grad()
def model_size(model: SoundEventModel) -> dict[str, int]:
    """Counts the weights, and the multiply-accumulates for one window.

    Those are of the matrix products and convolutions in the network and in any
    encoder that torch runs. The features are left out.

    Arguments
    ---------
    model : SoundEventModel
        In evaluation mode and on the CPU, as ``load_model`` gives it.

    Returns
    -------
    size : dict
        "parameters", "trained_parameters" and "macs".
    """
    weights = list(model.parameters())
    trained = [weight for weight in weights if weight.requires_grad]
    wavs = torch.zeros(1, model.grid.window_samples)
    features = {
        name: part(wavs)
        for name, part in model.front_ends.parts.items()
        if name not in ENCODERS
    }
    with _unfused(), FlopCounterMode(display=False) as counter:
        inputs = model.front_ends.extract(wavs, features)
        scaled = model.front_ends.scale(inputs, torch.tensor([wavs.shape[1]]))
        model.predict(model.network, scaled, torch.ones(1))
    return {
        "parameters": sum(weight.numel() for weight in weights),
        "trained_parameters": sum(weight.numel() for weight in trained),
        "macs": counter.get_total_flops() // 2,
    }


@contextmanager
def _unfused() -> Iterator[None]:
    """The counter cannot see into fused kernels."""
    backends = torch.backends
    was_fast = backends.mha.get_fastpath_enabled()
    backends.mha.set_fastpath_enabled(False)
    try:
        with backends.mkldnn.flags(enabled=False, allow_tf32=None):
            with sdpa_kernel(SDPBackend.MATH):
                yield
    finally:
        backends.mha.set_fastpath_enabled(was_fast)
