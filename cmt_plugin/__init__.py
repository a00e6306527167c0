"""Semi-supervised sound event detection for SpeechBrain."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cmt_plugin.errors import InputError
    from cmt_plugin.evaluation.postprocessing import ClassFilter
    from cmt_plugin.events import Event
    from cmt_plugin.grid import FrameGrid
    from cmt_plugin.inference.detector import SoundEventDetector
    from cmt_plugin.inference.weights import load_weights
    from cmt_plugin.nnet.crnn import CRNN
    from cmt_plugin.nnet.dynamic import (
        FrequencyDynamicConvolution,
        MultiDimensionalDynamicConvolution,
    )
    from cmt_plugin.nnet.features import MelMagnitudes
    from cmt_plugin.semisup.brain import MeanTeacherBrain
    from cmt_plugin.semisup.ema import ExponentialMovingAverage
    from cmt_plugin.semisup.losses import (
        ConfidentConsistencyLoss,
        MSEConsistencyLoss,
    )
    from cmt_plugin.semisup.matched import MatchedPseudoLabeler
    from cmt_plugin.semisup.method import Method
    from cmt_plugin.semisup.prediction import Prediction, Views
    from cmt_plugin.semisup.pseudo_labels import (
        ConfidentPseudoLabeler,
        PseudoLabels,
    )
    from cmt_plugin.semisup.ramps import sigmoid_ramp
    from cmt_plugin.semisup.summary import TrainingSummary
    from cmt_plugin.semisup.targets import (
        AveragedTeacher,
        SecondPass,
        TemporalEnsemble,
    )
    from cmt_plugin.settings import choose

__all__ = [
    "AveragedTeacher",
    "CRNN",
    "ClassFilter",
    "ConfidentConsistencyLoss",
    "ConfidentPseudoLabeler",
    "Event",
    "ExponentialMovingAverage",
    "FrameGrid",
    "FrequencyDynamicConvolution",
    "InputError",
    "MSEConsistencyLoss",
    "MatchedPseudoLabeler",
    "MeanTeacherBrain",
    "MelMagnitudes",
    "Method",
    "MultiDimensionalDynamicConvolution",
    "Prediction",
    "PseudoLabels",
    "SecondPass",
    "SoundEventDetector",
    "TemporalEnsemble",
    "TrainingSummary",
    "Views",
    "choose",
    "load_weights",
    "sigmoid_ramp",
]

# Names load on first use: the losses then need torch alone, and
# `cmt-sed --help` needs nothing.
_NAMES_BY_MODULE = {
    "errors": ["InputError"],
    "evaluation.postprocessing": ["ClassFilter"],
    "events": ["Event"],
    "grid": ["FrameGrid"],
    "inference.detector": ["SoundEventDetector"],
    "inference.weights": ["load_weights"],
    "nnet.crnn": ["CRNN"],
    "nnet.dynamic": [
        "FrequencyDynamicConvolution",
        "MultiDimensionalDynamicConvolution",
    ],
    "nnet.features": ["MelMagnitudes"],
    "semisup.brain": ["MeanTeacherBrain"],
    "semisup.ema": ["ExponentialMovingAverage"],
    "semisup.losses": ["ConfidentConsistencyLoss", "MSEConsistencyLoss"],
    "semisup.matched": ["MatchedPseudoLabeler"],
    "semisup.method": ["Method"],
    "semisup.prediction": ["Prediction", "Views"],
    "semisup.pseudo_labels": ["ConfidentPseudoLabeler", "PseudoLabels"],
    "semisup.ramps": ["sigmoid_ramp"],
    "semisup.summary": ["TrainingSummary"],
    "semisup.targets": ["AveragedTeacher", "SecondPass", "TemporalEnsemble"],
    "settings": ["choose"],
}


def __getattr__(name: str) -> Any:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
