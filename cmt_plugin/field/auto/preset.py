"""``--preset auto``: the choices for a corpus, and the record of them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from cmt_plugin.errors import InputError, blamed_on
from cmt_plugin.field.auto.choices import Choices
from cmt_plugin.field.auto.class_share_rule import choose_frequencies
from cmt_plugin.field.auto.feature_rules import choose_hearing
from cmt_plugin.field.auto.survey import Survey
from cmt_plugin.field.auto.training_rules import choose_teaching

RECORD = "auto.yaml"
# Until the choices are made, these may clash with the defaults.
DEPENDENT_PARTS = ("features", "build_model", "views")
_OF_THE_GRID = "sample_rate hop_length time_pooling window_seconds".split()
_OF_THE_PARTS = """
    encoder encoder_hop_length fuse_cnn f_min f_max n_fft n_mels noise_quantile
    attention
""".split()


def choose_settings(
    survey: Survey,
    given: Mapping[str, Any],
    has_gpu: bool,
    won: Mapping[str, Any] = {},
) -> Choices:
    """Applies every rule.

    Arguments
    ---------
    survey : Survey
        The training data.
    given : mapping
        The settings that the user gave, on which the other choices build.
    has_gpu : bool
        Whether training can afford more.
    won : mapping
        The values that trials have put in place of the rules' own.

    Returns
    -------
    choices : Choices
    """
    choices = Choices(given, won)
    choices.values["preset"], choices.reasons["preset"] = "auto", "It chose:"
    grid = choose_hearing(survey, choices)
    choose_teaching(survey, choices, grid, has_gpu)
    if choices.values.get("method") == "cmt_plus":
        choose_frequencies(survey, choices, grid)
    if given.get("init_from") is not None:
        for name in _OF_THE_GRID:
            choices.reasons[name] = "The model of --init_from has this."
        # These hold the YAML's values, which that model need not have.
        for name in _OF_THE_PARTS:
            choices.values.pop(name, None)
    return choices


def given_settings(hparams: Any) -> dict[str, Any]:
    """What the user gave, directly or through a model to start from."""
    given = {
        name: None if name in DEPENDENT_PARTS else hparams[name]
        for name in hparams.given
        if not name.startswith("__")
    }
    if hparams["init_from"] is not None or "grid" in given:
        grid = hparams["grid"]
        given |= {
            "sample_rate": grid.sample_rate,
            "hop_length": grid.hop_length,
            "time_pooling": [grid.columns_per_frame],
            "window_seconds": grid.window_seconds,
        }
    if hparams["init_from"] is not None:
        # That model's parts replace whatever these would build.
        given |= {name: hparams[name] for name in _OF_THE_PARTS}
    elif callable(coarse := hparams["coarse_encoder"]):
        with blamed_on("The encoder"):
            given["coarse_encoder"] = coarse()
    return given


def read_choices(record: str, folder: Path) -> dict[str, Any]:
    """The settings in a record, which belongs to a run's folder."""
    try:
        return dict(yaml.safe_load(record))
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise InputError(f"{folder / RECORD}: is damaged. {error}") from error
