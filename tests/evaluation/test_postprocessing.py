import numpy as np
import pytest
from scipy.ndimage import median_filter

from cmt_plugin import ClassFilter
from cmt_plugin.evaluation.boxes import find_boxes
from cmt_plugin.evaluation.postprocessing import median_filters, postprocess
from cmt_plugin.evaluation.stitching import RawScores


def random_curves(seed, count=2):
    return np.random.default_rng(seed).random((count, 60), dtype=np.float32)


def test_each_class_gets_scipys_median_filter_of_its_own_length():
    frame = random_curves(0).T
    raw = RawScores(np.arange(61.0), frame, frame)
    ours = postprocess(raw, median_filters([1, 9], ["a", "b"])).values
    assert (ours[:, 0] == frame[:, 0]).all()
    assert (ours[:, 1] == median_filter(frame[:, 1], 9)).all()


def test_a_masked_frame_scores_no_more_than_its_clip():
    frame, clip = random_curves(1)
    masked = ClassFilter(1, clip_mask=True)(frame, clip)
    assert ((masked > 0.5) == (frame > 0.5) & (clip > 0.5)).all()


def test_a_class_threshold_moves_to_a_half_and_keeps_the_order():
    frame, clip = random_curves(2)
    moved = ClassFilter(1, threshold=0.2)(frame, clip)
    assert ((moved > 0.5) == (frame > 0.2)).all()
    assert (moved.argsort() == frame.argsort()).all()


@pytest.mark.parametrize("seed", range(10))
def test_unjoined_boxes_run_from_maxima_to_minima_of_the_step(seed):
    curve, step = random_curves(seed)[0].astype(float), 1 + seed % 4
    padded = np.pad(curve, step)
    change = [
        padded[t + step : t + 2 * step].mean() - padded[t : t + step].mean()
        for t in range(61)
    ]
    around = list(zip([-9, *change], change, [*change[1:], 9]))
    onsets = [t for t, (a, b, c) in enumerate(around) if a < b > c]
    offsets = [t for t, (a, b, c) in enumerate(around) if a > b < c]
    boxes = find_boxes(curve, step, margin=0)
    assert boxes.T.tolist() == [onsets, offsets]


def test_a_box_keeps_its_extent_at_every_threshold():
    curve = np.repeat([0, 0.5, 0.9, 0.7, 0, 0.2, 0], [6, 4, 4, 4, 9, 8, 6])
    boxed = ClassFilter(1, box_frames=4)(curve, curve)
    expected = np.repeat([0, 0.7, 0, 0.2, 0], [6, 12, 9, 8, 6])
    np.testing.assert_allclose(boxed, expected, atol=1e-6)
