import json
from types import SimpleNamespace

import numpy as np
import pytest

from cmt_plugin import InputError, SoundEventDetector
from cmt_plugin.evaluation.metrics import evaluate
from cmt_plugin.evaluation.precision import (
    CURVES_FILE,
    Point,
    PrecisionCurve,
    write_curves,
)
from cmt_plugin.inference import thresholds
from cmt_plugin.inference.thresholds import thresholds_for_precision
from cmt_plugin.scores import Scores
from tests import runs
from tests.evaluation.test_metrics import CLASSES, random_system


def read_curves(path):
    detector = SimpleNamespace(_folder=path.parent)
    stored = SoundEventDetector.precision_curves(detector)
    return thresholds.read_curves(stored, path.parent)


def counts_at(threshold, label, scores, reference):
    """Events found and false alarms, when the scores are really thresholded."""
    decided = {
        clip: Scores(times, np.float32(values > threshold))
        for clip, (times, values) in scores.items()
    }
    wanted = ["events", "recall", "false_alarms_per_hour"]
    metrics = evaluate(decided, CLASSES, reference, 3600, wanted).metrics
    events, recall, false = (metrics[n].per_class[label] for n in wanted)
    return round(events * recall), round(false)


@pytest.mark.parametrize("seed, wanted", [(0, 0.5), (1, 0.8), (3, 1.0)])
def test_no_threshold_finds_more_at_that_precision(seed, wanted, tmp_path):
    system = random_system(seed)
    result = evaluate(system[0], CLASSES, system[1], 60, ["average_precision"])
    curves = result.metrics["average_precision"].precision_curves
    write_curves(tmp_path / CURVES_FILE, curves)
    curves = read_curves(tmp_path / CURVES_FILE)
    label = max(CLASSES, key=lambda c: curves[c].events)

    chosen = thresholds_for_precision(curves, CLASSES, wanted).by_class[label]

    for point in curves[label].points:
        assert counts_at(point.threshold, label, *system) == point[1:]
    levels = np.unique(np.concatenate([s.values for s in system[0].values()]))
    tried = [counts_at(level, label, *system) for level in levels]
    precise = [(tp, -fp) for tp, fp in tried if tp and tp / (tp + fp) >= wanted]
    found, false = counts_at(chosen, label, *system)
    assert (found, -false) == max(precise)


def test_a_threshold_is_in_the_middle_of_those_that_do_the_same():
    scores = np.array([0, 0.25, 0.5, 0.75, np.inf])
    found, false = np.array([[0, 3, 3, 3, 0], [1, 2, 0, 0, 0]])
    assert PrecisionCurve.of(3, scores, found, false).points == [(0.5, 3, 0)]


def test_each_doubt_is_said():
    curves = {
        "sure": PrecisionCurve(20, [Point(0.6, 19, 1)]),
        "rare": PrecisionCurve(9, [Point(0.1, 9, 0)]),
        "unfound": PrecisionCurve(20),
        "short": PrecisionCurve(20, [Point(0.7, 6, 4), Point(0.2, 9, 9)]),
        "thin": PrecisionCurve(20, [Point(0.9, 2, 0), Point(0.2, 9, 9)]),
    }
    thresholds, notes = thresholds_for_precision(curves, [*curves, "new"], 0.9)
    assert list(thresholds.values()) == [0.6, 0.5, 0.5, 0.7, 0.9, 0.5]
    assert [note.partition(": ")[2] for note in notes] == [
        "rare (9), new (0).",
        "unfound.",
        "short (0.60).",
        "thin (2).",
    ]


@pytest.mark.parametrize("text", [None, "{", "[]", '{"a": {"events": 1}}'])
def test_missing_or_damaged_curves_are_named(text, tmp_path):
    if text:
        (tmp_path / CURVES_FILE).write_text(text)
    with pytest.raises(InputError, match=CURVES_FILE):
        read_curves(tmp_path / CURVES_FILE)


@pytest.mark.parametrize("found, false_alarms", [(0, 0), (-1, 3), (2, -2)])
def test_impossible_counts_are_damage(found, false_alarms, tmp_path):
    def read(*counts):
        columns = zip(("threshold", "found", "false_alarms"), (0.5, *counts))
        curve = {"events": 20} | {name: [value] for name, value in columns}
        (tmp_path / CURVES_FILE).write_text(json.dumps({"owl": curve}))
        return read_curves(tmp_path / CURVES_FILE)

    assert read(1, 0)["owl"].points == [(0.5, 1, 0)]
    with pytest.raises(InputError, match="is damaged"):
        read(found, false_alarms)


def test_a_runs_model_keeps_its_validation_curves(finished):
    figures = runs.results(finished)["validation"]["exported"]["metrics"]
    curves = read_curves(finished / "model" / CURVES_FILE)
    assert list(curves) == list(figures["per_class"])
    for label, (events, points) in curves.items():
        assert events == figures["per_class"][label]["events"]
        found = np.diff([0, *(point.found for point in points)])
        area = found @ [point.precision for point in points] / events
        assert area == pytest.approx(
            figures["per_class"][label]["average_precision"]
        )
