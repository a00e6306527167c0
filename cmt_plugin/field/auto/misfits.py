"""Settings that cannot fit a corpus, under any preset."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from cmt_plugin.data.manifest import TRAINING_SPLITS
from cmt_plugin.errors import InputError, first_few
from cmt_plugin.evaluation.postprocessing import median_filters
from cmt_plugin.field.auto.choices import seconds_text
from cmt_plugin.field.auto.spectra import hertz_below
from cmt_plugin.field.auto.survey import Survey
from cmt_plugin.grid import FrameGrid
from cmt_plugin.nnet.features import MelMagnitudes

_WORRYING_SHARE = 0.25
# DESED's own weak clips end an epoch seven times sooner, by design.
_WORRYING_SHORTENING = 10


def misfit_warnings(survey: Survey, hparams: Mapping[str, Any]) -> list[str]:
    """Gives a sentence for each misfit, with the flag that mends it.

    Arguments
    ---------
    survey : Survey
        The training data.
    hparams : mapping
        The run's settings.

    Returns
    -------
    warnings : list of str
    """
    grid = hparams["grid"]
    found = [
        *_too_brief(survey, grid, hparams["median_frames"]),
        *_too_high(survey, grid, hparams["f_max"]),
        *_mostly_padding(survey, grid),
        *_short_epochs(
            survey, grid, hparams["batch_sizes"], hparams["min_steps_per_epoch"]
        ),
    ]
    advice = " Or let --preset auto choose." * (hparams["preset"] != "auto")
    return [f"Warning: {warning}{advice}" for warning in found]


def require_audible(survey: Survey, hparams: Mapping[str, Any]) -> None:
    """Refuses a model that could hear next to nothing of a class."""
    low, top = 0.0, hparams["grid"].sample_rate / 2
    encoder, bands = hparams["chosen_encoder"], None
    if encoder is None:
        if isinstance(hparams["features"], MelMagnitudes):
            bands = hparams["features"].settings
    elif not hparams["fuse_cnn"]:
        factory = getattr(encoder, "func", encoder)
        bands = getattr(encoder, "keywords", {}).get("spectrogram")
        if not bands:
            kind = getattr(factory, "__self__", factory)
            top = min(top, getattr(kind, "sample_rate", 2 * top) / 2)
    unheard = {c: f for c, f in survey.lowest_hertz.items() if f >= top}
    if bands:
        # A narrow band may be meant to shut out louder sounds than the class.
        low, top = bands["f_min"], bands["f_max"] or top
        for label, power in survey.spectra.items():
            first, last = (hertz_below(power, s) for s in (0.05, 0.95))
            if first and last and (first >= top or last <= low):
                unheard.setdefault(label, first)
    if unheard:
        named = [f"{label} ({f:,.0f} Hz)" for label, f in unheard.items()]
        raise InputError(
            f"The model would hear from {low:,.0f} to {top:,.0f} Hz, and the "
            f"labelled sound lies outside that in: {first_few(named)}. Use "
            "--preset auto with no --encoder or --init_from, raise "
            "--sample_rate, widen --f_min and --f_max, or leave those classes "
            "out with --classes."
        )


def _too_brief(survey: Survey, grid: FrameGrid, frames: Any) -> Iterator[str]:
    if not survey.has_times:
        return
    filters = dict(zip(survey.classes, median_filters(frames, survey.classes)))
    under_frame, under_filter = [], []
    for label, lengths in survey.lengths.items():
        short = np.quantile(lengths, _WORRYING_SHARE)
        named = f"{label} ({seconds_text(short)})"
        if short < grid.frame_seconds:
            under_frame.append(named)
        if short < filters[label].reach * grid.frame_seconds:
            under_filter.append(named)
    if under_frame:
        yield (
            f"a frame is {seconds_text(grid.frame_seconds)}, and a quarter of "
            f"the events are shorter in: {first_few(under_frame)}. Lower "
            "--hop_length, and --window_seconds with it."
        )
    if under_filter:
        yield (
            "the median filter removes a quarter of the events, or more, of: "
            f"{first_few(under_filter)}. Lower --median_frames and "
            "--pseudo_label_median_frames."
        )


def _too_high(
    survey: Survey, grid: FrameGrid, f_max: float | None
) -> Iterator[str]:
    top = f_max or grid.sample_rate / 2
    if survey.sample_rate / 2 <= top:
        return
    lowest = {c: hertz_below(e, 0.4) for c, e in survey.spectra.items()}
    if high := [
        f"{c} ({f:,.0f} Hz)" for c, f in lowest.items() if (f or 0) >= top
    ]:
        yield (
            f"the model hears up to {top:,.0f} Hz, and most of the labelled "
            f"sound lies above that in: {first_few(high)}. Raise --sample_rate"
            + " and --f_max" * bool(f_max)
            + "."
        )


def _mostly_padding(survey: Survey, grid: FrameGrid) -> Iterator[str]:
    windows = (
        np.array([r.duration for r in survey.labelled]) / grid.window_seconds
    )
    filled = windows.clip(min=1).sum()
    if (padding := 1 - windows.sum() / filled) > 0.5:
        yield (
            f"{padding:.0%} of the labelled windows is padding, since they "
            f"last {seconds_text(grid.window_seconds)} and the recordings "
            f"up to about {seconds_text(survey.typical_recording)}. Lower "
            "--window_seconds."
        )


def _short_epochs(
    survey: Survey, grid: FrameGrid, batch_sizes: Any, min_steps: int
) -> Iterator[str]:
    passes = {}
    for split, n_rows in zip(TRAINING_SPLITS, batch_sizes):
        windows = (
            r.duration / grid.window_seconds for r in survey.splits[split]
        )
        size = sum(1 if split == "weak" else max(round(w), 1) for w in windows)
        if size and n_rows:
            passes[split] = size // n_rows
    wanted = max(passes.get("strong", 0), passes.get("weak", 0))
    steps = max(min(passes.values(), default=0), min_steps, 1)
    if wanted > _WORRYING_SHORTENING * steps:
        smallest = min(passes, key=passes.__getitem__)
        yield (
            f"the few {smallest} clips end an epoch after {steps} steps, where "
            f"the other labels would fill {wanted}. Give "
            f"--min_steps_per_epoch {wanted}."
        )
