"""The rule for how rare each class is taken to be in the unlabelled audio."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import norm

from cmt_plugin.data.manifest import Recording
from cmt_plugin.data.windows import training_windows
from cmt_plugin.field.auto.choices import Choices
from cmt_plugin.field.auto.survey import Survey
from cmt_plugin.grid import FrameGrid
from cmt_plugin.training.class_shares import class_frequencies

_FEWEST_RECORDINGS = 20
# How often two samples of the same audio may seem to differ.
_SIGNIFICANCE = 0.01


def choose_frequencies(
    survey: Survey, choices: Choices, grid: FrameGrid
) -> None:
    """Takes a validation set with fewer events for a sample of the archive.

    A teacher that must mark a rare class as often as the labels have it marks
    other sounds, and the student learns them.
    """
    name = "unlabeled_frequencies"
    sets = survey.labelled, survey.validation
    if min(map(len, sets)) < _FEWEST_RECORDINGS:
        choices.make(
            name, None, "Too few recordings to measure how rare each is."
        )
        return
    labelled, valid = (_shares(some, survey.classes, grid) for some in sets)
    # A class that is never found may just not have been labelled there.
    valid = np.where(valid > 0, np.minimum(valid, labelled), labelled)
    if _any_is_lower(valid, labelled, len(sets[1]), len(sets[0])):
        why = "As in the validation set, where some are rarer."
        choices.make(name, [float(f"{share:.3g}") for share in valid], why)
    else:
        choices.make(
            name, None, "Classes are as common in validation as in training."
        )


def _shares(
    recordings: Sequence[Recording], classes: Sequence[str], grid: FrameGrid
) -> np.ndarray:
    """The share of windows that hold each class, where that is known."""
    strong = [r for r in recordings if r.events is not None]
    bags = (training_windows([r], grid) for r in recordings if r.events is None)
    weak = [bag[0] for bag in bags if len(bag) == 1]
    windows = training_windows(strong, grid)
    return class_frequencies(windows, weak, classes, grid).clip_shares.numpy()


def _any_is_lower(
    ours: np.ndarray, theirs: np.ndarray, n_ours: int, n_theirs: int
) -> bool:
    """A test of two proportions, which counts a recording's windows as one."""
    pooled = np.average([ours, theirs], axis=0, weights=[n_ours, n_theirs])
    error = np.sqrt(pooled * (1 - pooled) * (1 / n_ours + 1 / n_theirs))
    limit = norm.isf(_SIGNIFICANCE / len(ours))
    return bool((theirs - ours > limit * error).any())
