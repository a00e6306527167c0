import numpy as np
import pytest
import torch
from scipy.ndimage import median_filter

from cmt_plugin import MatchedPseudoLabeler, Prediction, TrainingSummary
from cmt_plugin.semisup.matched import MatchedThreshold

CLIP_SHARES = torch.tensor([0.2, 0.5, 0.8])
FRAME_SHARES = torch.tensor([0.05, 0.1, 0.3])


def labeler(median_frames=1, frame_shares=FRAME_SHARES, limits=None):
    made = MatchedPseudoLabeler(median_frames, confidence_limits=limits)
    made.adapt_to(TrainingSummary(CLIP_SHARES, frame_shares))
    return made


def timid_teacher(n_clips=2000):
    return Prediction(
        torch.rand(n_clips, 3) / 3, torch.rand(n_clips, 20, 3) / 3
    )


def test_thresholds_are_the_quantiles_of_fading_batches():
    threshold = MatchedThreshold(CLIP_SHARES, memory=2)
    old, new = torch.rand(4000, 3) / 2, torch.rand(4000, 3)
    threshold(old, torch.tensor(True))
    found = threshold(new, torch.tensor(True))
    # With a memory of 2, the newer batch counts twice as much.
    scores = torch.cat([old, new, new]).numpy()
    expected = [np.quantile(s, 1 - p) for s, p in zip(scores.T, CLIP_SHARES)]
    assert found.tolist() == pytest.approx(expected, abs=0.015)


def test_classes_become_as_frequent_as_in_the_labels_despite_padding():
    labels = labeler()(timid_teacher(), torch.full((2000,), 0.5))
    assert torch.allclose(labels.clip.mean(0), CLIP_SHARES, atol=0.03)
    real = labels.frame[:, :10]
    assert torch.allclose(real.mean((0, 1)), FRAME_SHARES, atol=0.03)
    assert not labels.frame[:, 10:].any()
    assert (labels.frame_weight[:, :10] == labels.clip_weight[:, None]).all()
    assert not labels.frame_weight[:, 10:].any()


def test_clips_that_rank_near_the_threshold_have_no_weight():
    teacher = timid_teacher()
    weights = labeler()(teacher).clip_weight
    share_above = (teacher.clip[:, None] > teacher.clip).float().mean(0)
    # From p - 0.3 m to p + 0.4 m, where m is the lesser of p and 1 - p.
    expected = [(0.14, 0.28), (0.35, 0.7), (0.74, 0.88)]
    for ranks, weight, band in zip(share_above.T, weights.T, expected):
        skipped = ranks[weight == 0]
        assert skipped.aminmax() == pytest.approx(band, abs=0.04)
        inside = (ranks >= skipped.min()) & (ranks <= skipped.max())
        assert torch.equal(weight, (~inside).float())


def test_without_margins_every_target_has_weight_one():
    made = MatchedPseudoLabeler(doubt_margins=(0, 0), confidence_limits=None)
    made.adapt_to(TrainingSummary(CLIP_SHARES, FRAME_SHARES))
    labels = made(timid_teacher())
    assert (labels.clip_weight == 1).all() and (labels.frame_weight == 1).all()


@pytest.mark.parametrize("margins", [(0.3,), (-0.1, 0.4), (30, 40)])
def test_margins_must_be_two_shares(margins):
    with pytest.raises(ValueError, match="doubt_margins"):
        MatchedPseudoLabeler(doubt_margins=margins)


def test_frames_are_gated_and_then_median_filtered():
    teacher = timid_teacher(50)
    rough, smooth = labeler(1)(teacher), labeler(5)(teacher)
    assert (rough.frame <= rough.clip[:, None]).all()
    expected = median_filter(rough.frame.numpy(), (1, 5, 1))
    assert expected.any() and (smooth.frame.numpy() == expected).all()


def test_without_frame_labels_the_frame_threshold_is_a_half():
    frame = torch.rand(4, 20, 3)
    labels = labeler(frame_shares=None)(Prediction(frame=frame))
    assert torch.equal(labels.frame.bool(), frame > 0.5)


def test_evaluation_uses_the_saved_thresholds_and_leaves_them():
    trained, restored = labeler(), labeler().eval()
    teacher = timid_teacher()
    expected = trained(teacher)
    restored.load_state_dict(trained.state_dict())
    restored(Prediction(torch.ones(9000, 3), torch.ones(9000, 20, 3)))
    assert torch.equal(restored(teacher).frame, expected.frame)


def test_it_asks_for_the_frequencies():
    with pytest.raises(ValueError, match="adapt_to"):
        MatchedPseudoLabeler()(timid_teacher(2))


@pytest.mark.parametrize("boldness", [1, 0.15])
def test_in_mostly_empty_audio_just_what_is_there_is_marked(boldness):
    present = torch.rand(4000, 3) < CLIP_SHARES / 4
    clip = torch.where(present, 0.85, 0.0) + 0.15 * torch.rand(4000, 3)
    teacher = Prediction(boldness * clip, torch.rand(4000, 20, 3))
    labels = labeler(limits=(0.2, 0.7))(teacher)
    assert torch.equal(labels.clip.bool(), present) and labels.clip_weight.all()
    lengths = labels.frame.mean(1).sum(0) / present.sum(0)
    assert torch.allclose(lengths, FRAME_SHARES / CLIP_SHARES, atol=0.02)
    assert (labeler()(teacher).clip.sum(0) > 3 * present.sum(0)).all()


def test_a_sure_teacher_cannot_make_a_class_grow():
    teacher = Prediction(0.7 + 0.3 * torch.rand(4000, 3))
    marked = labeler(limits=(0.2, 0.7))(teacher).clip.mean(0)
    assert marked.tolist() == pytest.approx([0.14, 0.35, 0.74], abs=0.03)


def test_a_high_rank_between_the_limits_has_no_weight():
    scores = [0.01] * 94 + [0.9] * 3 + [0.15, 0.5, 0.9]
    clip = torch.tensor(scores)[:, None].expand(-1, 3)
    labels = labeler(limits=(0.2, 0.7))(Prediction(clip))
    assert labels.clip[-3:, 0].tolist() == [0, 0, 1]
    assert labels.clip_weight[-3:, 0].tolist() == [1, 0, 1]
