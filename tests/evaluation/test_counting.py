"""Events that touch stay apart, and merging or splitting them costs."""

import json

import numpy as np
import pytest
from scipy import optimize

from cmt_plugin import ClassFilter, Event
from cmt_plugin.cli.main import main
from cmt_plugin.evaluation.metrics import evaluate
from cmt_plugin.evaluation.postprocessing import median_filters, postprocess
from cmt_plugin.evaluation.stitching import RawScores
from cmt_plugin.evaluation.tuning import tune_filters
from cmt_plugin.events import merge_overlaps
from cmt_plugin.files import write_tsv
from cmt_plugin.scores import Scores, true_runs
from tests.corpora import STRONG_HEADER

DCASE = "psds1 collar_f1 intersection_f1 precision recall".split()


def figures(curve, events):
    scores = Scores(np.arange(len(curve) + 1) / 10, np.float32(curve)[:, None])
    reference = {"a": [Event(*times, "owl") for times in events]}
    return evaluate({"a": scores}, ["owl"], reference, 10.0).as_json()


@pytest.mark.parametrize(
    "levels, found, f1",
    [
        ([1] * 9 + [0] + [1] * 10, 2, 1.0),
        ([1] * 20, 1, 0.0),
        ([1] * 4 + [0] + [1] * 4 + [0] + [1] * 10, 3, 0.4),
    ],
)
def test_merges_and_splits_cost_only_in_the_event_f1(levels, found, f1):
    result = figures([0] * 10 + levels + [0] * 10, [(1, 2), (2, 3)])
    assert (result["events"], result["found"]) == (2, found)
    assert result["event_f1"] == pytest.approx(f1)
    assert result["intersection_f1"] == 1


def test_the_event_ap_is_full_if_one_threshold_finds_all():
    """At higher thresholds, the detections are too short."""
    curve = np.concatenate(
        [np.r_[0, n * np.hanning(12)] for n in (1, 0.9, 0.8)]
    )
    events = [(0.2 + 1.3 * n, 1.2 + 1.3 * n) for n in range(3)]
    assert figures(curve, events)["event_average_precision"] == 1
    missed = figures(np.r_[curve, 0, 0, 0, 2 / 3, 0], [*events, (6, 7)])
    assert missed["event_average_precision"] == pytest.approx(3 / 4 * 3 / 4)


@pytest.mark.parametrize("seed", range(10))
def test_the_event_f1_is_that_of_the_best_matching(seed):
    rng = np.random.default_rng(seed)
    edges = np.cumsum(rng.integers(2, 12, 60))
    spans = np.c_[edges[:-1], edges[1:]][rng.random(59) < 0.7]
    curve = np.zeros(edges[-1] + 5)
    for first, stop in spans + rng.integers(-1, 2, spans.shape):
        curve[first:stop] = rng.random()
    result = figures(curve, spans / 10)

    detected = true_runs(curve > 0.5)
    errors = np.abs(detected[:, None] - spans).max(2)
    fits = 3 * errors <= np.diff(spans).ravel()
    hits = fits[optimize.linear_sum_assignment(fits, maximize=True)].sum()
    assert hits > 0 and result["found"] == len(detected)
    assert result["event_f1"] == pytest.approx(2 * hits / sum(fits.shape))

    joined = merge_overlaps(Event(*span, "") for span in spans / 10)
    as_dcase = figures(curve, [event[:2] for event in joined])
    assert as_dcase["events"] < result["events"] == len(spans)
    assert [result[n] for n in DCASE] == [as_dcase[n] for n in DCASE]


@pytest.mark.parametrize(
    "rows, n_events",
    [
        ([(1, 1.7), (1.7, 2.4), (2.4, 3.1)], 3),
        ([(1, 2), (2, 3)], 2),
        ([(0.1, 0.1 + 0.2), (0.3, 0.5)], 2),  # Apart but for rounding
        ([(1, 1.8), (1.7, 2.4)], 1),
        ([(n / 2, n / 2 + 0.5) for n in range(12)], 12),
        ([(n, n + 1) for n in range(12)], 1),
        ([(0, 3, 0.9), (3, 6, 0.8), (6, 7.2, 0.7)], 1),
        ([(0, 1.3, 0.9), (1.3, 2, 0.8), (2, 2.9, 0.7)], 3),
    ],
)
def test_only_overlaps_and_fixed_segments_merge(
    rows, n_events, tmp_path, capsys
):
    header = [*STRONG_HEADER, "confidence"][: 2 + len(rows[0])]
    lines = [("a.wav", *row[:2], "owl", *row[2:]) for row in rows]
    write_tsv(tmp_path / "found.tsv", [header, *lines])
    write_tsv(tmp_path / "true.tsv", [STRONG_HEADER, *(x[:4] for x in lines)])
    flags = "--reference", tmp_path / "true.tsv", "--events"
    main(["evaluate", *map(str, flags), str(tmp_path / "found.tsv"), "--json"])
    result = json.loads(capsys.readouterr().out)
    assert result["found"] == n_events
    assert result["intersection_f1"] == result["collar_f1"] == 1
    if len(rows[0]) == 2:
        assert (result["events"], result["event_f1"]) == (n_events, 1)


def test_instants_in_quick_succession_stay_apart(tmp_path, capsys):
    rows = [("a.wav", time, time, "hat") for time in (1.0, 1.03, 1.5)]
    write_tsv(table := tmp_path / "hits.tsv", [STRONG_HEADER, *rows])
    flags = f"--reference={table}", f"--events={table}", "--point_seconds=0.05"
    main(["evaluate", *flags, "--json"])
    assert json.loads(capsys.readouterr().out)["events"] == 3


def tuned(frame, events, standard, separate_events=True):
    frame = np.float32(frame)
    raw = RawScores(np.arange(len(frame) + 1) / 20, frame, np.ones_like(frame))
    clips, classes = list("abcdefghij"), sorted({e.label for e in events})
    filters = tune_filters(
        dict.fromkeys(clips, raw),
        classes,
        dict.fromkeys(clips, events),
        standard,
        separate_events=separate_events,
    )
    return postprocess(raw, filters).events(classes)


def test_tuning_parts_events_at_a_shallow_dip():
    """No threshold finds the faint events and parts the loud ones."""
    levels = np.outer([0.9, 0.9, 0.9, 0.4, 0.4], [1] * 13 + [0.6])
    curve = np.pad(levels.ravel(), 20)[:, None]
    events = [Event(*(np.r_[20, 34] + 14 * n) / 20, "owl") for n in range(5)]
    assert len(tuned(curve, events, [ClassFilter(1)], False)) < 5
    assert len(tuned(curve, events, [ClassFilter(1)])) == 5


def test_tuning_drops_blips_without_closing_pauses():
    curve = np.pad(np.resize([0.9] * 13 + [0], 70), 40)[:, None]
    curve[[5, 6, 20, 130, 131]] = 0.9
    events = [Event(2 + 0.7 * n, 2.65 + 0.7 * n, "owl") for n in range(5)]
    found = tuned(curve, events, [ClassFilter(1)])
    np.testing.assert_allclose([e[:2] for e in found], [e[:2] for e in events])


@pytest.mark.parametrize("length", [3, 9])
def test_the_least_length_drops_just_the_shorter_runs(length):
    curve = np.float32(np.random.default_rng(0).random(400) < 0.85)
    curve[[0, -1]] = 0
    kept = ClassFilter(1, min_frames=length)(curve, curve) > 0.5
    runs = true_runs(curve > 0)
    assert np.array_equal(true_runs(kept), runs[np.diff(runs)[:, 0] >= length])


@pytest.mark.parametrize("seed", range(3))
def test_exclusive_classes_never_overlap_once_tuned(seed):
    rng, events = np.random.default_rng(seed), []
    frame = rng.uniform(0, 0.7, (240, 3))
    for n in range(24):
        k, length = n % 3, [3, 6, 10][n % 3]
        frame[10 * n : 10 * n + length + 2, k] += 0.3
        events.append(Event(n / 2, n / 2 + length / 20, "abc"[k]))
    found = tuned(frame, events, median_filters(3, "abc", exclusive=True))
    assert len(found) > 10
    assert all(a.offset <= b.onset for a, b in zip(found, found[1:]))
