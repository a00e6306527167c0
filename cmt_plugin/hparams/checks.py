"""What each of the recipe's settings may be."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple


class Rule(NamedTuple):
    """What some settings must be.

    Arguments
    ---------
    wanted : str
        The kind of value, as an error message words it.
    holds : callable
        Whether a value is of that kind.
    names : str
        The settings that it applies to, separated by spaces.
    refuses : str
        When another value is an error, and not a warning: "always", "never", or
        "flags" where a file's odd value may still run.
    """

    wanted: str
    holds: Callable[[Any], bool]
    names: str
    refuses: str


def _is_whole(value: Any, least: int = 0) -> bool:
    return type(value) is int and value >= least


def _is_amount(value: Any) -> bool:
    return type(value) in (int, float) and value >= 0


def _are_whole(values: Any, least: int) -> bool:
    is_list = isinstance(values, list | tuple) and len(values) > 0
    return is_list and all(_is_whole(value, least) for value in values)


def _are_shares(values: Any) -> bool:
    values = values if isinstance(values, list | tuple) else [values]
    return all(_is_amount(value) and value <= 1 for value in values)


_RULES = [
    Rule(
        "True or False",
        lambda value: isinstance(value, bool),
        """strong_real demo prepare_only cache_audio keep_unlabeled fuse_cnn
        cache_encoder clip_loss_on_strong tune_postprocessing
        keep_freed_memory cache_audio_on_gpu
        tensorboard he_init scale_bands mask_strong_only""",
        "flags",
    ),
    Rule(
        "a number from 0 up",
        _is_amount,
        """valid_share demo_size window_seconds dropout mixup filter_augment
        ema_decay ensemble_decay clip_threshold frame_threshold lr lr_ramp
        consistency_weight final_lr consistency_ramp schedule_epochs
        encoder_lr encoder_lr_decay encoder_dropout f_min noise_quantile
        rare_class_share weak_loss_weight""",
        "flags",
    ),
    Rule(
        "a number",
        lambda value: type(value) in (int, float),
        """valid_share demo_size window_seconds dropout mixup filter_augment
        ema_decay ensemble_decay lr lr_ramp consistency_weight final_lr
        consistency_ramp schedule_epochs encoder_lr encoder_lr_decay
        encoder_dropout""",
        "always",
    ),
    Rule(
        "whole numbers",
        _is_whole,
        "seed time_shift time_mask min_steps_per_epoch number_of_epochs",
        "flags",
    ),
    Rule(
        "a whole number above 0",
        lambda value: _is_whole(value, 1),
        "sample_rate hop_length eval_batch_size embedding_size",
        "always",
    ),
    # A file may hand these, and the lists below, to parts of the user's own.
    Rule(
        "a whole number above 0",
        lambda value: _is_whole(value, 1),
        "n_fft n_mels rnn_size rnn_layers",
        "flags",
    ),
    Rule(
        "a whole number above 0, or null",
        lambda value: value is None or _is_whole(value, 1),
        "encoder_layers channel max_unlabeled",
        "always",
    ),
    Rule(
        "a list of whole numbers above 0, one for each block, such as [2,2,1]",
        lambda values: _are_whole(values, 1),
        "channels time_pooling frequency_pooling",
        "flags",
    ),
    Rule(
        "whole numbers: one, or a list with one for each class",
        lambda value: _is_whole(value) or _are_whole(value, 0),
        "median_frames pseudo_label_median_frames",
        "flags",
    ),
    Rule(
        "shares from 0 to 1: one, or a list with one for each class, or null",
        lambda value: value is None or _are_shares(value),
        "unlabeled_frequencies",
        "always",
    ),
    Rule(
        "a share from 0 to 1",
        lambda value: not _is_amount(value) or value <= 1,
        """mixup filter_augment ensemble_decay lr_ramp final_lr
        consistency_ramp encoder_lr_decay rare_class_share""",
        "never",
    ),
    Rule(
        "a learning rate, above 0 and below 1",
        lambda value: not _is_amount(value) or 0 < value < 1,
        "lr",
        "never",
    ),
]


def broken_rules(name: str, value: Any) -> Iterator[Rule]:
    """The rules that a setting's value breaks.

    Example
    -------
    >>> [rule.wanted for rule in broken_rules("mixup", 50)]
    ['a share from 0 to 1']
    """
    return (r for r in _RULES if name in r.names.split() and not r.holds(value))
