"""Brief trainings, which decide between the rules' choices and their rivals."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from io import StringIO
from typing import Any, NamedTuple

import numpy as np

from cmt_plugin.events import Event
from cmt_plugin.field.auto.choices import Choices
from cmt_plugin.messages import say
from cmt_plugin.packaged import import_recipe
from cmt_plugin.training.collector import SplitScores
from cmt_plugin.training.processes import on_main_process

_SHARE_OF_STEPS, _FEWEST_STEPS, _MOST_STEPS = 1 / 4, 50, 500
_STRETCHES = 8
# A figure moves by this share with its seed, which the stretches do not show.
_LEAST_GAIN = 0.05
# In this order, since each may change what the next ones are.
_CONTESTED = ("encoder", "fine_encoder", "hop_length", "method")


class Proposal(NamedTuple):
    """The values that the rules give, and those that are worth a trial."""

    values: dict[str, Any]
    rivals: Mapping[str, Any]

    @classmethod
    def of(cls, choices: Choices) -> "Proposal":
        """The part of some choices that can be sent to every process."""
        return cls(choices.values, choices.rivals)


class Outcome(NamedTuple):
    """A trial's validation figure, and that without each stretch of the set."""

    figure: float
    without_each: np.ndarray

    def lead_over(self, other: "Outcome") -> tuple[float, float]:
        """The difference, and a jackknife's standard error of it."""
        leads = self.without_each - other.without_each
        error = float(leads.std() * np.sqrt(len(leads) - 1))
        return self.figure - other.figure, error


def hold_trials(
    propose: Callable[[Mapping[str, Any]], Proposal],
    train: Callable[[Mapping[str, Any], Mapping[str, Any]], Outcome],
) -> tuple[dict[str, Any], list[str]]:
    """Tries each rival against the best so far, one setting at a time.

    Arguments
    ---------
    propose : callable
        Applies the rules, given the rivals that have won.
    train : callable
        Runs a trial of chosen values, with some settings overridden.

    Returns
    -------
    won : dict
        The rivals that take the place of the rules' choices.
    lines : list of str
        What was tried, and how it did.
    """
    won: dict[str, Any] = {}
    lines: list[str] = []
    best, outcomes = propose(won), {}
    n_steps = _trial_steps(best.values)

    def outcome(proposal: Proposal, contested: str) -> Outcome:
        """Only the method's own trial takes the time for unlabelled audio."""
        values = proposal.values
        method = values["method"] if contested == "method" else "supervised"
        key = str([method, *map(values.get, _CONTESTED[:-1])])
        if key not in outcomes:
            brief = {"method": method, "min_steps_per_epoch": n_steps}
            one_epoch = {"schedule_epochs": 1, "number_of_epochs": 1}
            outcomes[key] = train(values, brief | one_epoch)
        return outcomes[key]

    def tell(line: str) -> None:
        """Prints a line at once, since each may take a minute."""
        lines.append(line)
        on_main_process(say, f"# {line}")

    if best.rivals and n_steps >= _FEWEST_STEPS:
        tell(f"Trials of {n_steps} steps, by validation average precision:")
    for name in _CONTESTED if lines else ():
        for value in best.rivals.get(name, ()):
            rival = propose(won | {name: value})
            ours, theirs = outcome(best, name), outcome(rival, name)
            lead, error = theirs.lead_over(ours)
            # A teacher's help comes late, so a brief trial understates it.
            doubt = error * (2 if name == "method" else 1)
            is_clear = lead > max(doubt, _LEAST_GAIN * ours.figure)
            # Going without an encoder is plainer, so it need only do as well.
            wins = lead >= 0 if value == "none" else is_clear
            tell(
                f"{name} {best.values[name]} has {ours.figure:.3f}, and {value}"
                f" has {theirs.figure:.3f} ({lead:+.3f} ± {error:.3f}), so "
                f"the {name} is {value if wins else best.values[name]}."
            )
            if wins:
                won, best = won | {name: value}, rival
    return won, lines


def run_trial(arguments: list[str]) -> Outcome:
    """Has the recipe train, quietly, and judges it as it does an epoch."""
    with _quietly():
        trained = import_recipe("train").train(arguments)
        scores = trained.brain.score(trained.valid_set)["student"]
    figure, *without_each = (
        some.mean_average_precision(trained.brain.filters)
        for some in (scores, *_without_each_stretch(scores))
    )
    return Outcome(figure, np.array(without_each))


def _trial_steps(values: Mapping[str, Any]) -> int:
    steps = values["min_steps_per_epoch"] * values["schedule_epochs"]
    return min(int(_SHARE_OF_STEPS * steps), _MOST_STEPS)


def _without_each_stretch(scores: SplitScores) -> Iterator[SplitScores]:
    """Cuts the set by time, since it may be one long recording."""
    starts = np.cumsum([0, *(r.duration for r, _ in scores.pairs)])
    length = starts[-1] / _STRETCHES
    for stretch in range(_STRETCHES):
        pairs = []
        for (r, raw), start in zip(scores.pairs, starts):
            first, end = np.array([stretch, stretch + 1]) * length - start
            if r.events is not None and first < r.duration and end > 0:
                hidden = Event(max(first, 0), min(end, r.duration), "")
                r = r._replace(
                    events=[e for e in r.events if not first <= e.onset < end],
                    unknown=[*(r.unknown or ()), hidden],
                )
            if r.events is not None or not first <= r.duration / 2 < end:
                pairs.append((r, raw))
        yield SplitScores(scores.classes, pairs)


@contextmanager
def _quietly() -> Iterator[None]:
    """The run itself will say all that a trial would."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with redirect_stderr(StringIO()):
            yield
    finally:
        logging.disable(before)
