"""The rules for how the network is taught: method, batches and length."""

import numpy as np

from cmt_plugin.data.sampler import epoch_steps
from cmt_plugin.data.windows import training_windows
from cmt_plugin.field.auto.choices import Choices, seconds_text
from cmt_plugin.field.auto.survey import Survey
from cmt_plugin.grid import FrameGrid

_FEWEST_ROWS, _MOST_ROWS = 6, 12
_LEAST_UNLABELLED_SHARE = 0.5
_FEWEST_STEPS, _STEPS_PER_CLASS, _MOST_STEPS = 750, 125, 8000
_FEWEST_PASSES, _MOST_PASSES, _EPOCHS = 10, 300, 10
_RARE_SHARE, _ADDED_SHARE = 0.15, 0.5
# An encoder's outputs take 240 kB, and a CPU a fifth of a second, a window.
_MOST_ENCODED, _MOST_ENCODED_ON_GPU = 4000, 40_000


def choose_teaching(
    survey: Survey, choices: Choices, grid: FrameGrid, has_gpu: bool
) -> None:
    """Chooses the method, the batches and the length of training.

    Arguments
    ---------
    survey : Survey
        The training data.
    choices : Choices
        Those made so far, to which these are added.
    grid : FrameGrid
        The chosen frames and windows.
    has_gpu : bool
        Whether the run can afford larger batches and more steps.
    """
    labelled = survey.seconds("strong") + survey.seconds("weak")
    unlabelled = survey.seconds("unlabeled")
    amounts = (
        f"There are {seconds_text(unlabelled)} of unlabelled audio, to "
        f"{seconds_text(labelled)} with labels."
    )
    if unlabelled >= _LEAST_UNLABELLED_SHARE * labelled:
        choices.make("method", "cmt_plus", amounts, ["supervised"])
    else:
        choices.make("method", "supervised", amounts)
    is_student = bool(choices.given.get("teachers"))
    if is_student:
        choices.make(
            "consistency_ramp", 0.0, "The teachers have learnt already."
        )
        choices.make("dropout", 0.1, "Their scores are too many to memorise.")
    why = "With it, one class learns to fire on the background."
    choices.make("attention", False, why)
    if not survey.splits["weak"]:
        # It lets a class fire on any sound that comes with its own.
        why = "With times for every label, a loss on whole clips only misleads."
        choices.make("weak_loss_weight", 0.0, why)
    if unlabelled and survey.has_times:
        why = "The student hears labelled events over the unlabelled audio."
        choices.make("add_events", _ADDED_SHARE, why)

    sizes = [
        len(training_windows(survey.splits["strong"], grid)),
        len(survey.splits["weak"]),
        int(np.ceil(unlabelled / grid.window_seconds)),
    ]
    if choices.values.get("encoder") != "none" or is_student:
        most = _MOST_ENCODED_ON_GPU if has_gpu else _MOST_ENCODED
        why = "A large model would take too long on more windows."
        limit = choices.make("max_unlabeled", most, why)
        sizes[2] = min(sizes[2], limit or sizes[2])
    rows = choices.make(
        "batch_sizes",
        [n * (1 + has_gpu) for n in _rows(sizes)],
        f"There are {sizes[0]:,} strong windows and {sizes[1]:,} weak clips.",
    )
    choices.make(
        "rare_class_share",
        min(_RARE_SHARE, round(10 * _RARE_SHARE / len(survey.classes), 4)),
        "A class in fewer of the labelled windows is repeated.",
    )

    steps = _steps(len(survey.classes), sizes) * (1 + (has_gpu or is_student))
    per_epoch = choices.make(
        "min_steps_per_epoch", steps // _EPOCHS, "A tenth of the training."
    )
    choices.make(
        "schedule_epochs",
        max(round(steps / epoch_steps(sizes, rows, per_epoch)), 1),
        f"About {steps:,} steps, for these classes and labels, on "
        f"a {'GPU' if has_gpu else 'CPU'}.",
    )


def _steps(n_classes: int, sizes: list[int]) -> int:
    """More for more classes, within what the labels can teach."""
    one_pass = sum(sizes[:2]) / sum(_rows(sizes)[:2])
    wanted = _FEWEST_STEPS + _STEPS_PER_CLASS * n_classes
    steps = np.clip(wanted, _FEWEST_PASSES * one_pass, _MOST_PASSES * one_pass)
    return int(np.clip(steps, _FEWEST_STEPS, _MOST_STEPS))


def _rows(sizes: list[int]) -> list[int]:
    strong, weak, unlabelled = sizes
    total = int(np.clip((strong + weak) // 4, _FEWEST_ROWS, _MOST_ROWS))
    n_weak = round(total * weak / (strong + weak))
    if strong and weak:
        # A strong window teaches more, however many weak clips there are.
        n_weak = int(np.clip(n_weak, 1, total // 2))
    return [total - n_weak, n_weak, total * 4 // 3 * bool(unlabelled)]
