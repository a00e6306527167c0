"""Choosing each class's post-processing on validation data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from tqdm import tqdm

from cmt_plugin.evaluation.class_tuners import (
    SHARED_EVENTS,
    ClassTuner,
    CountingTuner,
)
from cmt_plugin.evaluation.joined_clips import Timeline
from cmt_plugin.evaluation.postprocessing import ClassFilter, competing
from cmt_plugin.evaluation.stitching import RawScores
from cmt_plugin.events import Event


def tune_filters(
    raw: Mapping[str, RawScores],
    classes: Sequence[str],
    reference: Mapping[str, Sequence[Event]],
    standard: Sequence[ClassFilter],
    unknown: Mapping[str, Sequence[Event]] | None = None,
    separate_events: bool = False,
) -> list[ClassFilter]:
    """Picks each class's smoothing, and then its threshold.

    Arguments
    ---------
    raw : mapping
        A network's scores for the validation clips.
    classes : sequence of str
        The names of their columns.
    reference : mapping
        Those clips' true events.
    standard : sequence of ClassFilter
        What a class keeps if it has too few events, or if no filter does better
        by more than the noise.
    unknown : mapping, optional
        The stretches of those clips that count in no score.
    separate_events : bool
        Whether merges and splits cost. Otherwise DCASE's metrics decide: PSDS1
        and then the intersection F1.

    Returns
    -------
    filters : list of ClassFilter
    """
    timestamps = {clip: scores.timestamps for clip, scores in raw.items()}
    duration = sum(times[-1] for times in timestamps.values())
    timeline = Timeline(timestamps, reference, duration, unknown)
    outputs = [(competing(s.frame, standard), s.clip) for s in raw.values()]
    kind = CountingTuner if separate_events else ClassTuner
    tuners = {
        k: kind(timeline, label, [(f[:, k], c[:, k]) for f, c in outputs])
        for k, label in enumerate(classes)
        if label in timeline.events
    }

    def common_quality(filters: Sequence[ClassFilter]) -> float:
        """The sum over the classes, in which a rare one counts for less."""
        return sum(
            min(len(tuner.events), SHARED_EVENTS) * tuner.quality(each)
            for tuner, each in zip(tuners.values(), filters)
        )

    options = (t.common_options(standard[k]) for k, t in tuners.items())
    starts = dict(
        zip(tuners, max(zip(*options), key=common_quality, default=()))
    )
    tuned = {
        k: tuners[k].smoothing(starts[k])
        for k in tqdm(tuners, "Tuning post-processing", delay=2)
    }
    f1s = [tuners[k].f1s(each) for k, each in tuned.items()]
    filters = list(standard)
    if tuned and standard[0].exclusive:
        # So that even a class with no validation event overlaps no other.
        median = next(iter(tuned.values())).median_frames
        filters = [replace(each, median_frames=median) for each in filters]
    for k, each in tuned.items():
        filters[k] = tuners[k].with_threshold(each, np.mean(f1s, axis=0))
    return filters
