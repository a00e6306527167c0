"""Choosing each class's post-processing on validation data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from tqdm import tqdm

from cmt_plugin.evaluation.postprocessing import ClassFilter
from cmt_plugin.evaluation.scorer import PSDS1, Scorer
from cmt_plugin.evaluation.stitching import RawScores
from cmt_plugin.evaluation.timeline import Timeline
from cmt_plugin.events import Event

# With fewer events, the best setting is mostly luck.
MIN_EVENTS = 10
_THRESHOLD_RANGE = (0.05, 0.95)
CANDIDATES = [
    ClassFilter(median_frames, clip_mask, box_frames, box_margin)
    for clip_mask in (False, True)
    for median_frames, box_frames, box_margin in [
        *((length, 0, 2.0) for length in (3, 7, 13, 25, 49)),
        *((1, step, margin) for step in (3, 6, 12) for margin in (1.5, 3.0)),
    ]
]


def tune_filters(
    raw: Mapping[str, RawScores],
    classes: Sequence[str],
    reference: Mapping[str, Sequence[Event]],
    standard: Sequence[ClassFilter],
) -> list[ClassFilter]:
    """Picks each class's smoothing by PSDS1, and then its threshold by F1.

    Arguments
    ---------
    raw : mapping
        A network's scores for the validation clips.
    classes : sequence of str
        The names of their columns.
    reference : mapping
        Those clips' true events.
    standard : sequence of ClassFilter
        What a class keeps if it has too few events, or nothing does better.

    Returns
    -------
    filters : list of ClassFilter
    """
    timestamps = {clip: scores.timestamps for clip, scores in raw.items()}
    duration = sum(times[-1] for times in timestamps.values())
    timeline = Timeline(timestamps, reference, duration)
    filters = list(standard)
    for k, label in enumerate(tqdm(classes, "Tuning post-processing", delay=2)):
        if len(timeline.events.get(label, ())) >= MIN_EVENTS:
            outputs = [(s.frame[:, k], s.clip[:, k]) for s in raw.values()]
            filters[k] = _tune_class(timeline, label, outputs, standard[k])
    return filters


def _tune_class(
    timeline: Timeline,
    label: str,
    outputs: Sequence[tuple[np.ndarray, np.ndarray]],
    standard: ClassFilter,
) -> ClassFilter:
    def scorer(candidate: ClassFilter) -> Scorer:
        """Scores the class with this filter."""
        curve = timeline.join([candidate(*clip) for clip in outputs])
        return Scorer(timeline, {label: curve})

    best = max(
        [standard, *CANDIDATES], key=lambda c: scorer(c).psds(PSDS1).overall
    )
    threshold = scorer(best).best_thresholds()[label]
    if not np.isfinite(threshold):
        return best
    return replace(best, threshold=float(np.clip(threshold, *_THRESHOLD_RANGE)))
