import numpy as np
import pytest
from sed_scores_eval import collar_based, intersection_based
from sed_scores_eval.base_modules.scores import create_score_dataframe

from cmt_plugin.data.dcase_tables import read_events
from cmt_plugin.evaluation.metrics import evaluate, evaluate_tags
from cmt_plugin.events import Event, clip_id, merge_overlaps
from cmt_plugin.field.labels.durations import read_durations
from cmt_plugin.scores import Scores

CLASSES = ["a", "b", "c"]


def random_system(seed):
    """Noisy scores with ties, and events both on and off the frame edges."""
    rng = np.random.default_rng(seed)
    scores, reference = {}, {}
    for clip in map(str, range(6)):
        n_frames = rng.integers(1, 80)
        times = np.arange(n_frames + 1) / 10
        events = []
        for label in CLASSES:
            for _ in range(rng.integers(clip == "0", 6)):
                onset = round(rng.uniform(0, times[-1]), rng.integers(1, 4))
                length = round(rng.uniform(0.1, 1.2), rng.integers(1, 4))
                events.append(Event(onset, round(onset + length, 3), label))
        reference[clip] = merge_overlaps(events)
        values = rng.uniform(0, 0.6, (n_frames, 3))
        for onset, offset, label, _ in reference[clip]:
            span = slice(int(onset * 10), int(offset * 10))
            values[span, CLASSES.index(label)] += rng.uniform(0, 0.6)
        values = values.round(1 + seed % 3).astype(np.float32)
        scores[clip] = Scores(times, values)
    return scores, reference


@pytest.mark.parametrize("seed", range(12))
def test_every_metric_equals_the_librarys_own_counting(seed):
    scores, reference = random_system(seed)
    tables = {
        clip: create_score_dataframe(values, times, CLASSES).astype(
            dict.fromkeys(CLASSES, "float32")
        )
        for clip, (times, values) in scores.items()
    }
    truth = {clip: [e[:3] for e in reference[clip]] for clip in reference}
    # Long enough for many false alarms to fall within the curve.
    hours = dict.fromkeys(scores, 600.0)
    psds = {"scores": tables, "ground_truth": truth, "audio_durations": hours}
    expected = {
        "psds1": intersection_based.psds(
            **psds, dtc_threshold=0.7, gtc_threshold=0.7, alpha_st=1
        )[:2],
        "psds2": intersection_based.psds(
            **psds,
            dtc_threshold=0.1,
            gtc_threshold=0.1,
            cttc_threshold=0.3,
            alpha_ct=0.5,
            alpha_st=1,
        )[:2],
    }
    f1s = {
        "collar_f1": collar_based.fscore(
            tables,
            truth,
            0.5,
            onset_collar=0.2,
            offset_collar=0.2,
            offset_collar_rate=0.2,
        )[0],
        "intersection_f1": intersection_based.fscore(
            tables, truth, 0.5, dtc_threshold=0.5, gtc_threshold=0.5
        )[0],
    }
    expected |= {name: (f1["macro_average"], f1) for name, f1 in f1s.items()}

    metrics = evaluate(scores, CLASSES, reference, 3600.0).metrics

    for name, (overall, per_class) in expected.items():
        assert metrics[name].overall == pytest.approx(overall, abs=1e-9), name
        assert metrics[name].per_class == pytest.approx(
            {label: per_class[label] for label in CLASSES}, abs=1e-9
        )


def test_the_dcase_baselines_scores_give_its_known_psds(reference_data):
    tables = reference_data / "desed/metadata/validation"
    stored = np.load(reference_data / "desed/baseline/scores.npz")
    scores = {
        clip_id(str(clip)): Scores(stored["timestamps"], values)
        for clip, values in zip(stored["clip_ids"], stored["scores"])
    }
    labels = read_events(tables / "validation.tsv")
    reference = {clip_id(name): merge_overlaps(e) for name, e in labels.items()}
    seconds = sum(read_durations(tables / "validation_durations.tsv").values())

    result = evaluate(scores, list(stored["classes"]), reference, seconds)

    assert result.metrics["psds1"].overall == pytest.approx(0.3345, abs=1e-4)
    assert result.metrics["psds2"].overall == pytest.approx(0.5281, abs=1e-4)


def perfect(classes, reference):
    return {c: Scores.from_events(e, classes) for c, e in reference.items()}


@pytest.mark.parametrize("n_classes", [1, 300])
def test_psds2_is_null_with_a_reason_and_the_rest_are_given(n_classes):
    classes = [f"class {k}" for k in range(n_classes)]
    reference = {label: [Event(1, 2, label)] for label in classes}
    result = evaluate(perfect(classes, reference), classes, reference, 3600)
    figures = result.as_json()
    assert figures["psds2"] is None
    assert f"there are {n_classes}" in figures["notes"][0]
    assert figures["psds1"] == figures["collar_f1"] == 1


def test_classes_on_one_side_only_are_named():
    reference = {"clip": [Event(1, 2, "dog"), Event(3, 4, "owl")]}
    scores = perfect(["cat", "dog"], {"clip": [Event(1, 2, "dog")]})
    figures = evaluate(scores, ["cat", "dog"], reference, 10).as_json()
    assert figures["collar_f1"] == figures["intersection_f1"] == 0.5
    assert figures["per_class"]["owl"]["psds1"] == 0
    assert ["cat" in figures["notes"][0], "owl" in figures["notes"][1]] == [
        1,
        1,
    ]


def test_without_reference_events_every_metric_is_null():
    scores = perfect(["dog"], {"clip": [Event(1, 2, "dog")]})
    figures = evaluate(scores, ["dog"], {"clip": []}, 10).as_json()
    assert figures["psds1"] is figures["collar_f1"] is None
    assert "without reference events" in figures["notes"][-1]


def test_a_false_alarm_in_a_clip_without_events_counts():
    reference = {"bark": [Event(1, 2, "dog")], "quiet": []}
    scores = perfect(["dog"], dict.fromkeys(reference, reference["bark"]))
    result = evaluate(scores, ["dog"], reference, 20)
    assert result.metrics["collar_f1"].overall == pytest.approx(2 / 3)


def test_clip_f1_follows_its_formula():
    scores = {"1": [0.9, 0.9], "2": [0.9, 0.1], "3": [0.1, 0.1]}
    reference = {"1": ["a"], "2": ["a", "b"], "3": ["a"]}
    arrays = {clip: np.array(values) for clip, values in scores.items()}
    metric = evaluate_tags(arrays, ["a", "b"], reference).metrics["clip_f1"]
    assert metric.per_class == {"a": 0.8, "b": 0.0}
    assert metric.overall == 0.4
