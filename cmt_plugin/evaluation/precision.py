"""A model's precision-recall curves, and thresholds for a wanted precision."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cmt_plugin.errors import InputError
from cmt_plugin.evaluation.report import note_on
from cmt_plugin.files import read_json, write_json
from cmt_plugin.scores import THRESHOLD

CURVES_FILE = "precision_recall.json"
# A precision that rests on fewer events or detections is mostly luck.
MIN_COUNT = 10


class Point(NamedTuple):
    """A threshold, and the events found and the false alarms above it."""

    threshold: float
    found: int
    false_alarms: int

    @property
    def precision(self) -> float:
        """As in the intersection F1."""
        return self.found / (self.found + self.false_alarms)


class PrecisionCurve(NamedTuple):
    """One class's reference events, and a point for each recall above 0."""

    events: int = 0
    points: Sequence[Point] = ()

    @classmethod
    def of(
        cls,
        events: int,
        scores: np.ndarray,
        found: np.ndarray,
        false_alarms: np.ndarray,
    ) -> "PrecisionCurve":
        """Keeps, for each number of events found, the fewest false alarms.

        Arguments
        ---------
        events : int
            The number of reference events.
        scores : numpy.ndarray
            Distinct scores, in any order.
        found, false_alarms : numpy.ndarray
            The counts while the threshold is just below each score.

        Returns
        -------
        curve : PrecisionCurve
            Each threshold is in the middle of those that give its counts.
        """
        order = np.argsort(scores)
        order = order[scores[order] > 0]
        counts = np.c_[found, false_alarms][order].round().astype(int)
        is_top = np.diff(counts, axis=0, append=-1).any(1)
        counts, tops = counts[is_top], scores[order][is_top]
        bottoms = np.r_[0, tops[:-1]]
        # Scores are single precision, in which the middle may be the top.
        middles = ((bottoms + tops) / 2).astype(np.float32)
        middles = np.where(middles < tops, middles, bottoms)
        best_first = np.lexsort((bottoms - tops, counts[:, 1], counts[:, 0]))
        _, first = np.unique(counts[best_first, 0], return_index=True)
        points = [
            Point(float(middles[k]), *counts[k].tolist())
            for k in best_first[first]
        ]
        return cls(events, [point for point in points if point.found])


class Thresholds(NamedTuple):
    """Each class's threshold, and sentences about those that are in doubt."""

    by_class: dict[str, float]
    notes: list[str]


def thresholds_for_precision(
    curves: Mapping[str, PrecisionCurve], classes: Sequence[str], wanted: float
) -> Thresholds:
    """Picks the thresholds that found the most events at a wanted precision.

    A class that never reached it gets its most precise threshold. One with too
    few events to tell, or of which none was found, keeps 0.5.

    Arguments
    ---------
    curves : mapping
        What ``read_curves`` gave.
    classes : sequence of str
        The model's classes.
    wanted : float
        The precision, from 0 to 1.

    Returns
    -------
    thresholds : Thresholds
        For the model's post-processed scores, in the order of the classes.

    Example
    -------
    >>> points = [Point(0.9, 10, 0), Point(0.7, 18, 2), Point(0.2, 20, 20)]
    >>> curves = {"owl": PrecisionCurve(20, points)}
    >>> thresholds_for_precision(curves, ["owl", "toad"], 0.9).by_class
    {'owl': 0.7, 'toad': 0.5}
    """
    if not 0 <= wanted <= 1:
        raise InputError(f"A precision is from 0 to 1, not {wanted}.")
    thresholds = dict.fromkeys(classes, THRESHOLD)
    rare, unfound, short, thin = [], [], [], []
    for label in classes:
        events, points = curves.get(label, PrecisionCurve())
        if events < MIN_COUNT:
            rare.append(f"{label} ({events})")
        elif not points:
            unfound.append(label)
        else:
            best = max(
                points, key=lambda p: (min(p.precision, wanted), p.found)
            )
            thresholds[label] = best.threshold
            if best.precision < wanted:
                short.append(f"{label} ({best.precision:.2f})")
            elif best.found + best.false_alarms < MIN_COUNT:
                thin.append(f"{label} ({best.found + best.false_alarms})")
    remarks = {
        f"Too few validation events to tell, under {MIN_COUNT}, so the "
        f"threshold stays at {THRESHOLD}": rare,
        "No threshold found a validation event, so it stays at "
        f"{THRESHOLD}": unfound,
        f"No threshold gave a precision of {wanted:g}, so the most precise "
        "one is used": short,
        f"That precision rests on too few detections, under {MIN_COUNT}, to "
        "be sure of it": thin,
    }
    notes = [n for text, c in remarks.items() for n in note_on(c, text, 30)]
    return Thresholds(thresholds, notes)


def write_curves(path: Path, curves: Mapping[str, PrecisionCurve]) -> None:
    """Writes each class's number of events, and its points as columns."""
    content = {
        label: {"events": events}
        | {name: [getattr(p, name) for p in points] for name in Point._fields}
        for label, (events, points) in curves.items()
    }
    write_json(path, content)


def read_curves(path: Path) -> dict[str, PrecisionCurve]:
    """Reads a model folder's ``CURVES_FILE``."""
    if not path.is_file():
        raise InputError(
            f"{path.parent}: has no {path.name}, which holds the validation "
            "precisions. To write it, repeat the training command with "
            "--test_only."
        )
    try:
        return {label: _curve(**c) for label, c in read_json(path).items()}
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(
            f"{path}: is damaged, or holds no precision-recall curves."
        ) from error


def _curve(events: int, **columns: list) -> PrecisionCurve:
    rows = zip(*(columns[name] for name in Point._fields), strict=True)
    points = [Point(float(t), int(hit), int(false)) for t, hit, false in rows]
    return PrecisionCurve(int(events), points)
