"""Learning rates that fall from an encoder's top layer to its input."""

from collections import defaultdict

from torch import nn
from torch.optim import Optimizer

from cmt_plugin.model.assembly import encoder_of

_SHARE = "rate_share"


def group_by_rate(
    optimizer: Optimizer, network: nn.Module, top: float, decay: float
) -> None:
    """Gives each layer of a trained encoder its own share of the rate.

    The encoder's attribute ``layers`` lists its layers from the lowest, and an
    encoder without one has a single rate. Its attribute ``norm``, if any,
    counts with the top layer, and all other weights lie below the lowest.

    Arguments
    ---------
    optimizer : torch.optim.Optimizer
        Its groups are split, so that each has one share.
    network : torch.nn.Module
        A network, which may hold an encoder.
    top : float
        The share of the top layer.
    decay : float
        Each layer's rate as a share of the next one's.
    """
    if (framed := encoder_of(network)) is None:
        return
    encoder = framed.encoder
    layers = list(getattr(encoder, "layers", [encoder]))
    depths = dict.fromkeys(encoder.parameters(), len(layers))
    # From the top down, so that a weight that layers share has the lowest's.
    for depth, layer in enumerate(reversed(layers)):
        depths |= dict.fromkeys(layer.parameters(), depth)
    norm = getattr(encoder, "norm", nn.Identity())
    depths |= dict.fromkeys(norm.parameters(), 0)
    shares = {weight: top * decay**depth for weight, depth in depths.items()}
    groups = []
    for group in optimizer.param_groups:
        by_share = defaultdict(list)
        for weight in group["params"]:
            by_share[shares.get(weight, 1.0)].append(weight)
        groups += [
            group | {"params": w, _SHARE: s} for s, w in by_share.items()
        ]
    optimizer.param_groups[:] = groups


def set_rate(optimizer: Optimizer, rate: float) -> None:
    """Gives each group its share of a learning rate."""
    for group in optimizer.param_groups:
        group["lr"] = rate * group.get(_SHARE, 1.0)
