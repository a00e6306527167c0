"""Semi-supervised sound event detection for SpeechBrain."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cmt_plugin.errors import InputError
    from cmt_plugin.events import Event
    from cmt_plugin.inference.detector import SoundEventDetector
    from cmt_plugin.semisup.brain import MeanTeacherBrain
    from cmt_plugin.semisup.ema import ExponentialMovingAverage
    from cmt_plugin.semisup.losses import (
        ConfidentConsistencyLoss,
        MSEConsistencyLoss,
    )
    from cmt_plugin.semisup.method import Method
    from cmt_plugin.semisup.prediction import Prediction, Views
    from cmt_plugin.semisup.pseudo_labels import (
        ConfidentPseudoLabeler,
        PseudoLabels,
    )
    from cmt_plugin.semisup.ramps import sigmoid_ramp
    from cmt_plugin.semisup.targets import (
        AveragedTeacher,
        SecondPass,
        TemporalEnsemble,
    )
    from cmt_plugin.settings import choose

__all__ = [
    "AveragedTeacher",
    "ConfidentConsistencyLoss",
    "ConfidentPseudoLabeler",
    "Event",
    "ExponentialMovingAverage",
    "InputError",
    "MSEConsistencyLoss",
    "MeanTeacherBrain",
    "Method",
    "Prediction",
    "PseudoLabels",
    "SecondPass",
    "SoundEventDetector",
    "TemporalEnsemble",
    "Views",
    "choose",
    "sigmoid_ramp",
]

# Names load on first use: the losses then need torch alone, and
# `cmt-sed --help` needs nothing.
_NAMES_BY_MODULE = {
    "errors": ["InputError"],
    "events": ["Event"],
    "inference.detector": ["SoundEventDetector"],
    "semisup.brain": ["MeanTeacherBrain"],
    "semisup.ema": ["ExponentialMovingAverage"],
    "semisup.losses": ["ConfidentConsistencyLoss", "MSEConsistencyLoss"],
    "semisup.method": ["Method"],
    "semisup.prediction": ["Prediction", "Views"],
    "semisup.pseudo_labels": ["ConfidentPseudoLabeler", "PseudoLabels"],
    "semisup.ramps": ["sigmoid_ramp"],
    "semisup.targets": ["AveragedTeacher", "SecondPass", "TemporalEnsemble"],
    "settings": ["choose"],
}


def __getattr__(name: str) -> Any:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
