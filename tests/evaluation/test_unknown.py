"""What is unknown counts in no score."""

import numpy as np
import pytest

from cmt_plugin import ClassFilter, Event
from cmt_plugin.data.dcase_tables import reference_rows
from cmt_plugin.data.manifest import Recording
from cmt_plugin.data.score_tables import write_score_table
from cmt_plugin.evaluation.metrics import ALL_METRICS, evaluate, evaluate_tags
from cmt_plugin.evaluation.postprocessing import postprocess
from cmt_plugin.evaluation.stitching import RawScores
from cmt_plugin.evaluation.tuning import tune_filters
from cmt_plugin.field.scoring.saved_output import evaluate_score_folder
from cmt_plugin.files import write_tsv
from cmt_plugin.scores import Scores
from cmt_plugin.training.collector import SplitScores

CLASSES = ["owl", "toad"]
TIMES = np.arange(121) * 2.5


def noisy_system(seed):
    """Four clips of five minutes, with each event after the 25th second."""
    rng = np.random.default_rng(seed)
    scores, reference = {}, {}
    for clip in "abcd":
        values = rng.random((120, 2), dtype=np.float32) * 0.55
        reference[clip] = []
        for first in range(12, 115, 10):
            k = rng.integers(2)
            values[first : first + 3, k] += rng.random() * 0.45
            reference[clip].append(
                Event(*TIMES[[first, first + 3]], CLASSES[k])
            )
        scores[clip] = Scores(TIMES, values)
    return scores, reference


def by_class(result, label):
    return result.as_json()["per_class"][label]


@pytest.mark.parametrize("seed", range(3))
def test_a_class_unknown_in_a_clip_scores_as_without_that_clip(seed):
    scores, reference = noisy_system(seed)
    reference["d"] = [e for e in reference["d"] if e.label == "toad"]
    unknown = {"d": [Event(0, 300, "owl")]}
    masked = evaluate(scores, CLASSES, reference, 1200, unknown=unknown)
    whole = evaluate(scores, CLASSES, reference, 1200)
    del scores["d"]
    without = evaluate(scores, CLASSES, reference, 900)
    assert by_class(masked, "owl") == pytest.approx(by_class(without, "owl"))
    assert by_class(masked, "owl") != pytest.approx(by_class(whole, "owl"))
    assert by_class(masked, "toad") == pytest.approx(by_class(whole, "toad"))


def test_scores_in_an_unknown_stretch_change_nothing():
    scores, reference = noisy_system(0)
    unknown = {clip: [Event(5, 20, "")] for clip in scores}

    def figures(**options):
        return evaluate(scores, CLASSES, reference, 1200, **options).as_json()

    before, unmasked = figures(unknown=unknown), figures()
    for clip in scores.values():
        clip.values[2:8:2] = 1
    assert figures(unknown=unknown) == before and figures() != unmasked


@pytest.mark.parametrize(
    "detected, f1",
    [
        ([(1, 2), (6, 7), (3.9, 5.1)], 1),  # It spills by less than the collar.
        ([(1, 2)], 2 / 3),  # An event in the stretch is still missed.
        ([(1, 2), (6, 7), (9, 10)], 4 / 5),
    ],
)
def test_an_event_list_is_forgiven_only_the_unknown(detected, f1):
    scores = Scores.from_events([Event(*e, "owl") for e in detected], ["owl"])
    reference = {"a": [Event(1, 2, "owl"), Event(6, 7, "owl")]}
    unknown = {"a": [Event(4, 5, "owl"), Event(5.5, 8, "")]}
    wanted = ["collar_f1", "intersection_f1"]
    result = evaluate({"a": scores}, ["owl"], reference, 1, wanted, unknown)
    assert [m.overall for m in result.metrics.values()] == pytest.approx(
        [f1, f1]
    )


def test_an_unknown_tag_is_no_false_alarm():
    scores = dict.fromkeys("ab", np.array([0.9]))
    arguments = scores, ["owl"], {"a": ["owl"], "b": []}
    assert evaluate_tags(*arguments).as_json()["clip_f1"] == 2 / 3
    unknown = {"b": [Event(0, 1, "owl")]}
    assert evaluate_tags(*arguments, unknown).as_json()["clip_f1"] == 1


def test_tuning_ignores_the_unknown():
    events = [Event(t, t + 10, "owl") for t in range(10, 250, 20)]
    frame = np.float32([[0.3 * (t // 10 % 2 and t < 250)] for t in range(600)])
    frame[260::2] = 0.31
    raw = {"a": RawScores(np.arange(601.0), frame, np.ones_like(frame))}
    arguments = raw, ["owl"], {"a": events}, [ClassFilter(1)]
    unknown = {"a": [Event(255, 600, "")]}
    [tuned], [misled] = (
        tune_filters(*arguments, unknown),
        tune_filters(*arguments),
    )
    assert tuned == ClassFilter(1, threshold=tuned.threshold)
    assert tuned.threshold < 0.3 < 0.31 < misled.threshold


def test_a_runs_reference_reproduces_its_figures(tmp_path):
    scores, reference = noisy_system(0)
    unknown = {"a": [Event(1, 20, "")], "b": [Event(0, 300, "owl")]}
    pairs = [
        (
            Recording(c, "", 300, reference[c], unknown=unknown.get(c)),
            RawScores(TIMES, values, values),
        )
        for c, (_, values) in scores.items()
    ]
    scored, filters = SplitScores(CLASSES, pairs), [ClassFilter(1)] * 2
    table, folder = tmp_path / "reference.tsv", tmp_path / "scores"
    write_tsv(table, reference_rows(scored.reference, scored.unknown))
    for clip, raw in scored.strong.items():
        write_score_table(
            folder / f"{clip}.tsv", postprocess(raw, filters), CLASSES
        )
    ours = scored.evaluate_events(filters, ALL_METRICS).as_json()
    again = evaluate_score_folder(folder, table).as_json()
    plain = evaluate(scores, CLASSES, reference, 1200).as_json()
    assert ours["per_class"] == again["per_class"] != plain["per_class"]
