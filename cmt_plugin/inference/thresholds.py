"""Thresholds for a wanted precision, from a model's validation curves."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from cmt_plugin.errors import InputError
from cmt_plugin.evaluation.precision import CURVES_FILE, Point, PrecisionCurve
from cmt_plugin.evaluation.report import note_on
from cmt_plugin.scores import THRESHOLD

# A precision that rests on fewer events or detections is mostly luck.
MIN_COUNT = 10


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


def read_curves(stored: Any, model: Path) -> dict[str, PrecisionCurve]:
    """Reads what ``Detector.precision_curves`` gave for a model."""
    if stored is None:
        raise InputError(
            f"{model}: has no {CURVES_FILE}, which holds the validation "
            "precisions. To write it, repeat the training command with "
            "--test_only, and then any export."
        )
    try:
        return {label: _curve(**curve) for label, curve in stored.items()}
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(
            f"{model}: its {CURVES_FILE} is damaged, or holds no "
            "precision-recall curves."
        ) from error


def _curve(events: int, **columns: list) -> PrecisionCurve:
    rows = zip(*(columns[name] for name in Point._fields), strict=True)
    points = [Point(float(t), int(hit), int(false)) for t, hit, false in rows]
    if not all(p.found > 0 <= p.false_alarms for p in points):
        raise ValueError("A point's counts are impossible.")
    return PrecisionCurve(int(events), points)
