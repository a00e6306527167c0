"""What each of the recipe's settings may be."""

from collections.abc import Callable, Iterator
from typing import Any


def _is_amount(value: Any) -> bool:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return is_number and value >= 0


def _is_whole(value: Any, least: int = 0) -> bool:
    return _is_amount(value) and isinstance(value, int) and value >= least


def _each(values: Any) -> list:
    """An empty list stays one value, which no rule accepts."""
    is_several = isinstance(values, list | tuple) and len(values) > 0
    return list(values) if is_several else [values]


# What is wanted, whether a value is that, and the settings that it applies to.
Rule = tuple[str, Callable[[Any], bool], str]
NEEDED: list[Rule] = [
    (
        "True or False",
        lambda value: isinstance(value, bool),
        """strong_real prepare_only cache_audio cache_audio_on_gpu he_init
        keep_unlabeled fuse_cnn cache_encoder clip_loss_on_strong tensorboard
        tune_postprocessing keep_freed_memory scale_bands mask_strong_only
        separate_events one_class_at_a_time attention clip_gate
        confidence_weights raw_scores""",
    ),
    (
        "a number from 0 up",
        _is_amount,
        """valid_share demo_size window_seconds dropout mixup filter_augment
        ensemble_decay clip_threshold frame_threshold lr lr_ramp
        consistency_weight final_lr consistency_ramp schedule_epochs
        encoder_lr encoder_lr_decay encoder_dropout f_min noise_quantile
        rare_class_share weak_loss_weight add_events""",
    ),
    (
        "entries by name, or {} for none",
        lambda value: isinstance(value, dict),
        "own_losses own_methods",
    ),
    ("a share from 0 to 1", lambda v: _is_amount(v) and v <= 1, "ema_decay"),
    (
        "whole numbers",
        _is_whole,
        "seed time_shift time_mask min_steps_per_epoch number_of_epochs",
    ),
    (
        "a whole number above 0",
        lambda value: _is_whole(value, 1),
        """sample_rate hop_length eval_batch_size embedding_size n_fft n_mels
        rnn_size rnn_layers""",
    ),
    (
        "a whole number above 0, or null",
        lambda value: value is None or _is_whole(value, 1),
        "encoder_layers max_unlabeled encoder_hop_length encoder_sample_rate",
    ),
    (
        "seconds, or null",
        lambda value: value is None or _is_amount(value),
        "encoder_window_seconds",
    ),
    (
        "a whole number, or null",
        lambda v: v is None or _is_whole(v),
        "num_workers",
    ),
    (
        "whole numbers: one, or a list with one for each class",
        lambda values: all(map(_is_whole, _each(values))),
        "median_frames pseudo_label_median_frames",
    ),
    (
        "shares from 0 to 1: one, or a list with one for each class, or null",
        lambda v: v is None or all(_is_amount(x) and x <= 1 for x in _each(v)),
        "unlabeled_frequencies",
    ),
    (
        "the numbers of strong, weak and unlabelled clips, such as [12,12,24]",
        lambda v: len(_each(v)) == 3 and all(map(_is_whole, v)),
        "batch_sizes",
    ),
]
# A user's file may hand these to a network of its own, which takes others.
NEEDED_BY_THE_CRNN: list[Rule] = [
    (
        "a list of whole numbers above 0, one for each block, such as [2,2,1]",
        lambda v: (
            isinstance(v, list | tuple)
            and all(_is_whole(n, 1) for n in _each(v))
        ),
        "channels time_pooling frequency_pooling",
    ),
]
USUAL: list[Rule] = [
    (
        "a share from 0 to 1",
        lambda value: value <= 1,
        """mixup filter_augment ensemble_decay lr_ramp final_lr
        consistency_ramp encoder_lr_decay rare_class_share add_events""",
    ),
    ("a learning rate, above 0 and below 1", lambda lr: 0 < lr < 1, "lr"),
]


def complaints(rules: list[Rule], name: str, settings: Any) -> Iterator[str]:
    """Words each of some rules that a setting breaks.

    Example
    -------
    >>> list(complaints(USUAL, "mixup", {"mixup": 50}))
    ['mixup takes a share from 0 to 1, not 50.']
    """
    for wanted, holds, names in rules:
        if name in names.split() and not holds(settings[name]):
            yield f"{name} takes {wanted}, not {settings[name]}."
