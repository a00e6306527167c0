import numpy as np
import pytest

from cmt_plugin.evaluation.postprocessing import (
    ClassFilter,
    median_filters,
    postprocess,
)
from cmt_plugin.evaluation.stitching import RawScores
from cmt_plugin.evaluation.tuning import tune_filters
from cmt_plugin.events import Event


def test_tuning_suits_each_class_and_leaves_rare_ones():
    """Clicks vanish under the standard filter; the timid hum has holes."""
    frame = np.zeros((200, 3), dtype=np.float32)
    frame[20:23, 0] = 0.9
    frame[40:160, 1] = np.resize([0.3] * 6 + [0] * 4, 120)
    raw = RawScores(np.arange(201) / 20, frame, np.ones_like(frame))
    events = [Event(1, 1.15, "click"), Event(2, 8, "hum")]
    clips, classes = list("abcdefghijkl"), ["click", "hum", "rare"]
    standard = median_filters(7, classes)

    tuned = tune_filters(
        dict.fromkeys(clips, raw),
        classes,
        dict.fromkeys(clips, events),
        standard,
    )

    found = postprocess(raw, tuned).events(classes)
    click, *pieces = found
    assert click[:3] == events[0][:3]
    assert sum(piece.offset - piece.onset for piece in pieces) > 0.7 * 6
    assert tuned[2] == standard[2]


def tuned_for(curves, events):
    """A class's filter and detections, from curves of 20 frames a second."""
    raw = {}
    for number, curve in enumerate(curves):
        frame = np.float32(curve)[:, None]
        times = np.arange(len(frame) + 1) / 20
        raw[str(number)] = RawScores(times, frame, np.ones_like(frame))
    reference = {
        clip: [Event(*e, "owl") for e in es] for clip, es in zip(raw, events)
    }
    filters = tune_filters(raw, ["owl"], reference, [ClassFilter()])
    found = [postprocess(r, filters).events(["owl"]) for r in raw.values()]
    return filters[0], sum(found, [])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("loudest", [0.15, 1.0])
def test_a_class_that_was_not_learnt_is_not_detected(loudest, seed, caplog):
    noise = np.random.default_rng(seed).random((40, 20)) ** 4 * loudest
    curves = noise.repeat(10, axis=1)
    events = [[(3, 3.5)]] * 13 + [[]] * 27
    assert tuned_for(curves, events)[1] == []
    assert "owl was not learnt" in caplog.text


@pytest.mark.parametrize("n_helped, changes", [(1, False), (15, True)])
def test_a_filter_must_gain_more_than_the_noise(n_helped, changes):
    """Only a shorter filter than the standard one finds the brief events."""
    brief = np.random.default_rng(0).permutation(30) < n_helped
    lengths = np.where(brief, 3, 20)
    curves = [np.repeat([0, 0.9, 0], [20, n, 60 - n]) for n in lengths]
    events = [[(1, 1 + n / 20)] for n in lengths]
    tuned, _ = tuned_for(curves, events)
    assert (tuned.median_frames != 7) == changes


@pytest.mark.parametrize("n_events, n_mended", [(2, 0), (6, 6)])
def test_few_events_move_a_threshold_that_plainly_fails(n_events, n_mended):
    """At 0.5, each detection is too long: a miss and a false alarm."""
    curves = [np.repeat([0, 0.9, 0.7, 0], [20, 10, 40, 20])] * n_events
    events = [[(1, 1.5)]] * n_events
    tuned, found = tuned_for(curves, events)
    assert sum(event[:2] == (1, 1.5) for event in found) == n_mended
    assert tuned.median_frames == 7


def test_few_events_keep_a_threshold_that_errs_once():
    right = np.repeat([0, 0.9, 0], [20, 10, 20])
    curves, events = [right] * 6 + [right * 0.7], [[(1, 1.5)]] * 6 + [[]]
    assert tuned_for(curves, events)[0] == ClassFilter()


def test_filters_follow_events_of_a_single_frame():
    curves = [np.repeat([0, 0.9, 0], [20, 1, 20])] * 12
    _, found = tuned_for(curves, [[(1, 1.05)]] * 12)
    assert [event[:2] for event in found] == [(1, 1.05)] * 12


def test_filters_follow_events_of_a_minute():
    holes = np.resize([0.9] * 80 + [0] * 70, 1130)
    curves = [np.pad(holes, 400)] * 12
    _, found = tuned_for(curves, [[(20, 76.5)]] * 12)
    assert len(found) == 12
