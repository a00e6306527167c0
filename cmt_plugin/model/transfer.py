"""Starting a model from the weights of an earlier one."""

import logging
from collections.abc import Mapping

import torch
from torch import Tensor

from cmt_plugin.errors import InputError, first_few
from cmt_plugin.model.front_ends import ENCODER
from cmt_plugin.model.model import SoundEventModel

logger = logging.getLogger(__name__)


@torch.no_grad()
def copy_weights(
    earlier: SoundEventModel, model: SoundEventModel, wider: SoundEventModel
) -> None:
    """Copies every weight, and the outputs of the classes of the same name.

    Arguments
    ---------
    earlier : SoundEventModel
        The trained model.
    model : SoundEventModel
        The same architecture, with any classes. Changed in place.
    wider : SoundEventModel
        ``model`` with more classes, which shows the axes that are classes.
    """
    old, new, probe = map(_weights, (earlier, model, wider))
    if odd := sorted(old.keys() ^ new.keys()):
        raise InputError(f"the models' weights differ in: {first_few(odd)}.")
    kept = [name for name in model.classes if name in earlier.classes]
    same_classes = model.classes == earlier.classes
    for name, weight in new.items():
        sizes = zip(weight.shape, probe.get(name, weight).shape)
        axes = [axis for axis, (a, b) in enumerate(sizes) if a != b]
        if same_classes or not axes:
            if weight.shape != old[name].shape:
                raise InputError(f"its {name} has another shape.")
            weight.copy_(old[name])
        elif len(axes) == 1 and weight.shape[axes[0]] == len(model.classes):
            for label in kept:
                row = old[name].select(axes[0], earlier.classes.index(label))
                weight.select(axes[0], model.classes.index(label)).copy_(row)
        else:
            logger.warning(f"{name} has no row for each class: it is fresh.")
    fresh = [name for name in model.classes if name not in kept]
    logger.info(
        f"{len(kept)} classes keep their outputs. "
        f"Starting fresh: {first_few(fresh) or 'none'}."
    )


def _weights(model: SoundEventModel) -> Mapping[str, Tensor]:
    """The weights, named alike whether the encoder is frozen or trained."""
    frozen = f"front_ends.parts.{ENCODER}."
    return {
        name.replace(frozen, "network.encoder.", 1): weight
        for name, weight in model.state_dict().items()
    }
