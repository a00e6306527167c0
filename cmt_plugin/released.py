"""What copies of release 0.1's cmt.yaml and train.py need, and no one else."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from cmt_plugin.errors import InputError
from cmt_plugin.model.description import Part
from cmt_plugin.model.exportable import import_path
from cmt_plugin.model.model import SoundEventModel

# Such a file has no place for these, and may have presets and methods that
# their tables lack. It inherits every other key that is new.
SETTINGS_THAT_OLD_FILES_LACK = (
    "preset_defaults",
    "network_defaults",
    "width_defaults",
    "labeler",
    "waveform_augment",
    "feature_augment",
)


def model_for_old_script(
    hparams: Any, classes: Sequence[str], view_maker: Any, network: Any
) -> SoundEventModel:
    """Joins the pieces that release 0.1's ``train.py`` builds into a model.

    Arguments
    ---------
    hparams : Any
        The Brain's settings.
    classes : sequence of str
        The names of the network's outputs.
    view_maker : ViewMaker
        Supplies the front ends.
    network : torch.nn.Module
        The student.

    Returns
    -------
    model : SoundEventModel
    """
    for name in "chosen_encoder", "init_from":
        if getattr(hparams, name, None) is not None:
            raise InputError(
                "This copy of train.py knows neither encoders nor init_from. "
                "Use cmt-sed train."
            )
    return SoundEventModel(classes, view_maker.front_ends, network)


def describe_objects(features: Any, build_network: Any) -> Part:
    """Describes a model for a script that passes on objects alone."""
    if not hasattr(features, "settings"):
        raise InputError(
            "This copy of train.py cannot export features of your own. Run "
            "the same command with cmt-sed train, which goes on from here."
        )
    target = import_path(type(features))
    parts = {
        "features": Part("new", target, [], features.settings),
        "build_network": _described(build_network),
    }
    return Part("name", "cmt_plugin.build_model", [], parts)


def _described(value: Any) -> Any:
    if isinstance(value, partial):
        keywords = {k: _described(v) for k, v in value.keywords.items()}
        return Part("name", import_path(value.func), [], keywords)
    if isinstance(value, list):
        return [_described(item) for item in value]
    return Part("name", import_path(value)) if callable(value) else value
