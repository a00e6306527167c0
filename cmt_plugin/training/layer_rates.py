"""Learning rates that fall from an encoder's top layer to its input."""

from collections import defaultdict

from torch import nn
from torch.optim import Optimizer

from cmt_plugin.model.assembly import encoder_of

_SHARE = "rate_share"


def group_by_rate(
    optimizer: Optimizer, shares: dict[nn.Parameter, float]
) -> None:
    """Splits an optimiser's groups, so that each has one of ``rate_shares``."""
    groups = optimizer.param_groups
    for group in groups[:] if shares else ():
        by_share = defaultdict(list)
        for weight in group["params"]:
            by_share[shares.get(weight, 1.0)].append(weight)
        groups.pop(0)
        groups += (
            group | {"params": weights, _SHARE: share}
            for share, weights in by_share.items()
        )


def set_rate(optimizer: Optimizer, rate: float) -> None:
    """Gives each group its share of a learning rate."""
    for group in optimizer.param_groups:
        group["lr"] = rate * group.get(_SHARE, 1.0)


def rate_shares(
    network: nn.Module, top: float, decay: float
) -> dict[nn.Parameter, float]:
    """The rates of a trained encoder's weights, as shares of the network's.

    The encoder's attribute ``layers`` lists its layers from the lowest, and an
    encoder without one has a single rate. Its attribute ``norm``, if any,
    counts with the top layer, and all other weights lie below the lowest.

    Arguments
    ---------
    network : torch.nn.Module
        A network, which may hold an encoder.
    top : float
        The share of the top layer.
    decay : float
        Each layer's rate as a share of the next one's.

    Returns
    -------
    shares : dict
        Empty if the network holds no encoder.
    """
    framed = encoder_of(network)
    if framed is None:
        return {}
    encoder = framed.encoder
    layers = list(getattr(encoder, "layers", [encoder]))
    shares = dict.fromkeys(encoder.parameters(), decay ** len(layers))
    # From the top down, so that a weight that layers share has the lowest's.
    for depth, layer in enumerate(reversed(layers)):
        shares |= dict.fromkeys(layer.parameters(), decay**depth)
    norm = getattr(encoder, "norm", nn.Identity())
    shares |= dict.fromkeys(norm.parameters(), 1.0)
    return {weight: top * share for weight, share in shares.items()}
