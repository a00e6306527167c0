"""The figures of the second table, and scoring with other settings."""

from functools import partial

import numpy as np
import pytest
from sed_scores_eval import collar_based, intersection_based, segment_based
from sed_scores_eval.base_modules.precision_recall import (
    average_precision_from_precision_recall_curve,
)
from sed_scores_eval.base_modules.scores import create_score_dataframe
from sklearn.metrics import average_precision_score

from cmt_plugin import Event, InputError
from cmt_plugin.evaluation.metrics import evaluate, evaluate_tags
from cmt_plugin.evaluation.settings import scoring_settings
from cmt_plugin.scores import Scores
from tests.evaluation.test_metrics import CLASSES, perfect, random_system

HALF = {"dtc_threshold": 0.5, "gtc_threshold": 0.5}


def for_library(scores, reference):
    tables = {
        clip: create_score_dataframe(values, times, CLASSES).astype(
            dict.fromkeys(CLASSES, "float32")
        )
        for clip, (times, values) in scores.items()
    }
    return tables, {c: [e[:3] for e in reference[c]] for c in reference}


def segment_means(times, values, length, seconds):
    """As in DCASE 2024, frames count by the time that they share with it."""
    edges = np.r_[np.arange(0, length - 1e-6, seconds), length]
    ends = np.minimum(edges[1:, None], times[1:])
    shared = (ends - np.maximum(edges[:-1, None], times[:-1])).clip(min=0)
    means = shared @ values / shared.sum(1, keepdims=True).clip(min=1e-6)
    return Scores(edges, means.astype(np.float32))


def assert_by_class(metric, expected, overall=np.mean):
    expected = {label: expected[label] for label in CLASSES}
    assert metric.per_class == pytest.approx(expected, abs=1e-9)
    assert metric.overall == pytest.approx(overall(list(expected.values())))


@pytest.mark.parametrize("seed", range(4))
def test_the_figures_behind_the_intersection_f1_are_the_librarys(seed):
    scores, reference = random_system(seed)
    given = for_library(scores, reference)
    _, precision, recall, counts = intersection_based.fscore(
        *given, 0.5, **HALF
    )
    areas = {
        label: average_precision_from_precision_recall_curve(*curve[:2])
        for label, curve in intersection_based.precision_recall_curve(
            *given, **HALF
        ).items()
    }

    metrics = evaluate(scores, CLASSES, reference, 1800).metrics

    assert_by_class(metrics["precision"], precision)
    assert_by_class(metrics["recall"], recall)
    assert_by_class(metrics["average_precision"], areas)
    events = {c: counts[c]["n_ref"] for c in CLASSES}
    assert_by_class(metrics["events"], events, sum)
    rates = {c: 2 * counts[c]["fps"] for c in CLASSES}
    assert_by_class(metrics["false_alarms_per_hour"], rates, sum)


def test_average_precision_of_separate_events_is_scikit_learns():
    rng = np.random.default_rng(0)
    is_event = rng.random(60) < 0.4
    values = np.zeros((120, 1), np.float32)
    values[::2, 0] = 0.1 + rng.random(60) * 0.6 + is_event * 0.3
    events = [Event(2 * k, 2 * k + 1, "a") for k in np.flatnonzero(is_event)]
    scores = {"clip": Scores(np.arange(121.0), values)}
    figures = evaluate(scores, ["a"], {"clip": events}, 120).as_json()
    assert figures["average_precision"] == pytest.approx(
        average_precision_score(is_event, values[::2, 0])
    )


@pytest.mark.parametrize("seed, seconds", [(0, 1), (1, 1), (2, 0.25), (3, 2.5)])
def test_segment_metrics_are_the_librarys(seed, seconds, monkeypatch):
    scores, reference = random_system(seed)
    lengths = {
        clip: max([times[-1], *(e.offset for e in reference[clip])])
        for clip, (times, _) in scores.items()
    }
    for clip, (times, values) in scores.items():
        # The library scores 0 where there is no frame, which must be lowest.
        scores[clip] = Scores(times, values + np.float32(0.001))
    given = *for_library(scores, reference), lengths
    f1, *_ = segment_based.fscore(*given, 0.5, segment_length=seconds)
    means = {
        clip: segment_means(*scores[clip], lengths[clip], seconds)
        for clip in scores
    }
    given = *for_library(means, reference), lengths
    with monkeypatch.context() as patch:
        # The library's area is right only if ties keep their order.
        patch.setattr(np, "argsort", partial(np.argsort, kind="stable"))
        areas, _ = segment_based.auroc(
            *given, segment_length=seconds, max_fpr=0.1
        )

    settings = scoring_settings(segment_seconds=seconds)
    result = evaluate(scores, CLASSES, reference, 60, settings=settings)

    assert_by_class(result.metrics["segment_f1"], f1)
    assert_by_class(result.metrics["mpauc"], areas)


def test_recording_average_precision_is_scikit_learns():
    rng = np.random.default_rng(0)
    values = rng.random((30, 4, 3), np.float32).round(1)
    present = rng.random((30, 3)) < values.max(1) / 2
    scores = {str(n): Scores(np.arange(5.0), v) for n, v in enumerate(values)}
    reference = {
        str(n): [Event(1, 2, c) for c, is_in in zip(CLASSES, row) if is_in]
        for n, row in enumerate(present)
    }
    highest = values.max(1).astype(float)
    expected = average_precision_score(present, highest, average=None)
    metrics = evaluate(scores, CLASSES, reference, 120).metrics
    assert_by_class(
        metrics["recording_average_precision"], dict(zip(CLASSES, expected))
    )


def test_a_ranking_needs_negatives_and_a_class_without_scores_gets_zero():
    dog, owl = Event(1, 2, "dog"), Event(1, 2, "owl")
    scores = perfect(["dog"], {"a": [dog], "b": [dog]})
    reference = {"a": [dog, owl], "b": [dog]}
    figures = evaluate(scores, ["dog"], reference, 4).as_json()
    name = "recording_average_precision"
    assert figures["per_class"]["dog"][name] is None
    notes = " ".join(figures["notes"])
    assert "in every recording, or in none: dog." in notes
    assert "nor a false alarm: owl." in notes
    missed = figures["per_class"]["owl"]
    assert missed[name] == missed["mpauc"] == missed["average_precision"] == 0


def test_an_empty_hour_counts_every_class_in_clips_known_to_be_empty():
    dog, cat = Event(1, 2, "dog"), Event(1, 2, "cat")
    detected = {"bark": [cat], "unsure": [dog]}
    detected["quiet"] = [dog, cat, Event(5, 6, "dog")]
    reference = {"bark": [dog], "unsure": [], "quiet": []}
    figures = evaluate(
        perfect(["cat", "dog"], detected),
        ["cat", "dog"],
        reference,
        5400,
        unknown={"unsure": [Event(0, 9, "")]},
        lengths=dict.fromkeys(reference, 1800),
    ).as_json()
    assert figures["false_alarms_per_empty_hour"] == 6
    assert figures["per_class"]["dog"]["false_alarms_per_empty_hour"] == 4


def test_other_settings_give_the_librarys_figures_and_are_recorded():
    scores, reference = random_system(1)
    given = for_library(scores, reference)
    psds, *_ = intersection_based.psds(
        *given,
        dict.fromkeys(scores, 600.0),
        dtc_threshold=0.4,
        gtc_threshold=0.2,
        cttc_threshold=0.6,
        alpha_ct=0.01,
        alpha_st=0.5,
        max_efpr=30,
    )
    f1, *_ = collar_based.fscore(
        *given, 0.5, onset_collar=0.4, offset_collar=0.1, offset_collar_rate=0.5
    )
    settings = scoring_settings(
        "dtc=.4,gtc=.2,cttc=.6,alpha_ct=.01,alpha_st=.5,max_efpr=30",
        collars={"onset": 0.4, "offset": 0.1, "offset_share": 0.5},
    )
    result = evaluate(scores, CLASSES, reference, 3600, settings=settings)
    assert result.metrics["psds1"].overall == pytest.approx(psds)
    assert_by_class(result.metrics["collar_f1"], f1)
    assert result.as_json()["scoring"]["psds1.max_efpr"] == 30
    assert "collars.onset=0.4" in result.notes[-1]


@pytest.mark.parametrize(
    "flag, value",
    [
        ("psds1", "dtc=70"),
        ("psds1", "dtc=.1,dtc=.2"),
        ("psds2", "alpha=1"),
        ("psds2", {"max_efpr": 0}),
        ("collars", 0.1),
        ("collars", "onset=inf"),
        ("collars", "onset=wide"),
        ("segment_seconds", 0),
    ],
)
def test_a_setting_that_means_nothing_is_refused(flag, value):
    with pytest.raises(InputError, match=f"--{flag}"):
        scoring_settings(**{flag: value})


@pytest.mark.parametrize("found", ["", "a", "ab"])
def test_a_note_says_when_only_the_spread_makes_psds_zero(found):
    reference = {"clip": [Event(1, 2, label) for label in CLASSES]}
    scores = perfect(CLASSES, {"clip": [Event(1, 2, c) for c in found]})
    result = evaluate(scores, CLASSES, reference, 3600, ["psds1"])
    notes = [n for n in result.notes if "spread" in n]
    assert [n[-6:] for n in notes] == (["0.333."] if found == "a" else [])


def test_weak_labels_give_a_recording_average_precision_only_if_wanted():
    rng = np.random.default_rng(0)
    values = rng.random((30, 3)).round(1)
    present = rng.random((30, 3)) < values
    scores = {str(n): row for n, row in enumerate(values)}
    tags = {str(n): list(np.array(CLASSES)[p]) for n, p in enumerate(present)}
    name = "recording_average_precision"
    expected = average_precision_score(present, values, average=None)
    metrics = evaluate_tags(scores, CLASSES, tags, wanted=[name]).metrics
    assert_by_class(metrics[name], dict(zip(CLASSES, expected)))
    assert list(evaluate_tags(scores, CLASSES, tags).metrics) == ["clip_f1"]


@pytest.mark.parametrize("seed", range(6))
def test_wide_collars_give_the_best_matching(seed):
    """Each event then fits several detections, and long ones fit the most."""
    scores, reference = random_system(seed)
    f1, *_ = collar_based.fscore(
        *for_library(scores, reference),
        0.5,
        onset_collar=2.5,
        offset_collar=0.1,
        offset_collar_rate=3,
    )
    settings = scoring_settings(collars="onset=2.5,offset=.1,offset_share=3")
    result = evaluate(scores, CLASSES, reference, 60, settings=settings)
    assert_by_class(result.metrics["collar_f1"], f1)


def test_a_wide_collar_does_not_reach_into_the_next_clip():
    reference = {"a": [], "b": [Event(0, 0.5, "dog")]}
    scores = perfect(["dog"], {"a": [Event(9.5, 10, "dog")], "b": []})
    settings = scoring_settings(collars="onset=2,offset=2")
    result = evaluate(scores, ["dog"], reference, 20, settings=settings)
    assert result.metrics["collar_f1"].overall == 0
