import math

import numpy as np
import pytest
import torch
from scipy.ndimage import median_filter

from cmt_plugin import (
    ConfidentConsistencyLoss,
    ConfidentPseudoLabeler,
    MSEConsistencyLoss,
    Prediction,
)


def worked_example():
    frames = [
        [0.8, 0.9, 0.3, 0.7, 0.2, 0.1, 0.6, 0.1],
        [0.9, 0.9, 0.9, 0.2, 0.1, 0.1, 0.1, 0.1],
    ]
    teacher = Prediction(torch.tensor([[0.9, 0.4]]), torch.tensor([frames]).mT)
    student = Prediction(torch.tensor([[0.6, 0.5]]), torch.full((1, 8, 2), 0.5))
    return student, teacher


def test_the_worked_examples_labels_and_weights():
    labels = ConfidentPseudoLabeler(median_frames=3)(worked_example()[1])
    assert labels.clip.tolist() == [[1, 0]]
    assert labels.clip_weight[0].tolist() == pytest.approx([0.9, 0])
    assert labels.frame[0].T.tolist() == [[1, 1, 1, 0, 0, 0, 0, 0], [0] * 8]
    assert labels.frame_weight[0].T.flatten().tolist() == pytest.approx(
        [0.72, 0.81, 0.27] + [0] * 13
    )


def test_added_sound_joins_the_teachers_targets():
    """The classes: in both, the teacher's, added, neither, and two unknown."""
    student = Prediction(clip=torch.full((1, 6), 0.6))
    teacher = Prediction(clip=torch.tensor([[0.9, 0.9, 0.1, 0.1, 0.9, 0.1]]))
    added = Prediction(clip=torch.tensor([[1, 0, 1, 0, math.nan, math.nan]]))
    confident = ConfidentConsistencyLoss(ConfidentPseudoLabeler())
    assert confident(student, teacher, None, added).item() == pytest.approx(
        -math.log(0.6) * (1 + 0.9 + 1 + 0 + 0.9 + 0) / 6
    )
    squared = MSEConsistencyLoss()(student, teacher, None, added).item()
    assert squared == pytest.approx((0.16 + 0.09 + 0.16 + 0.25 + 0.09 + 0) / 6)


def test_the_worked_examples_losses():
    student, teacher = worked_example()
    loss = ConfidentConsistencyLoss(ConfidentPseudoLabeler(median_frames=3))
    clip_term = loss(Prediction(clip=student.clip), teacher)
    frame_term = loss(Prediction(frame=student.frame), teacher)
    assert clip_term.item() == pytest.approx(0.229872, abs=1e-6)
    assert frame_term.item() == pytest.approx(0.077979, abs=1e-6)
    assert loss(student, teacher).item() == pytest.approx(0.307851, abs=1e-6)


def cross_entropy(target, probability):
    return -math.log(probability if target else 1 - probability)


def loss_by_loops(student, teacher, n_real, thresholds, lengths):
    """Equations 3 to 8, one number at a time."""
    total = 0.0
    for b, n in enumerate(n_real):
        for k, length in enumerate(lengths):
            clip, present = 1.0, True
            if teacher.clip is not None:
                clip = teacher.clip[b, k].item()
                present = clip > thresholds[0]
                cost = cross_entropy(present, student.clip[b, k].item())
                total += clip * present * cost / len(lengths)
            if teacher.frame is not None:
                frames = teacher.frame[b, :n, k].numpy()
                active = (present * (frames > thresholds[1])).astype(float)
                # In two dimensions SciPy reflects more than once correctly.
                labels = median_filter(active[:, None], (length, 1))[:, 0]
                for t, label in enumerate(labels):
                    cost = cross_entropy(label, student.frame[b, t, k].item())
                    total += frames[t] * clip * label * cost / n / len(lengths)
    return total / len(n_real)


def random_pair(n_clips, n_frames, n_classes):
    return [
        Prediction(
            torch.rand(n_clips, n_classes, dtype=torch.float64),
            torch.rand(n_clips, n_frames, n_classes, dtype=torch.float64),
        )
        for _ in range(2)
    ]


@pytest.mark.parametrize("without", [None, "clip", "frame"])
@pytest.mark.parametrize("seed", range(15))
def test_the_loss_equals_loops_over_scipys_median_filter(seed, without):
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    n_clips, n_frames, n_classes = rng.integers(1, [5, 40, 6]).tolist()
    pair = random_pair(n_clips, n_frames, n_classes)
    if without:
        pair = [prediction._replace(**{without: None}) for prediction in pair]
    n_real = rng.integers(1, n_frames + 1, n_clips)
    widest = 2 * n_real.min() + 1
    lengths = (2 * rng.integers(0, widest, n_classes) + 1).tolist()
    thresholds = rng.uniform(0.2, 0.7, 2).tolist()
    loss = ConfidentConsistencyLoss(
        ConfidentPseudoLabeler(*thresholds, lengths)
    )

    value = loss(*pair, torch.tensor(n_real / n_frames)).item()

    expected = loss_by_loops(*pair, n_real, thresholds, lengths)
    assert value == pytest.approx(expected, abs=1e-12)


def test_the_squared_difference_follows_its_formula():
    student, teacher = random_pair(2, 10, 3)
    frames = (student.frame - teacher.frame).square()
    expected = (student.clip - teacher.clip).square().mean()
    expected += (frames[0].mean() + frames[1, :4].mean()) / 2
    value = MSEConsistencyLoss()(student, teacher, torch.tensor([1.0, 0.4]))
    assert value.item() == pytest.approx(expected.item())


LOSSES = {
    "confident": lambda: ConfidentConsistencyLoss(ConfidentPseudoLabeler()),
    "squared": MSEConsistencyLoss,
}


@pytest.fixture(params=LOSSES)
def loss(request):
    return LOSSES[request.param]()


def test_only_the_students_real_frames_get_a_gradient(loss):
    student, teacher = random_pair(4, 30, 5)
    for output in (*student, *teacher):
        output.requires_grad_()
    loss(student, teacher, torch.full((4,), 0.5)).backward()
    assert teacher.clip.grad is teacher.frame.grad is None
    assert student.clip.grad.any() and student.frame.grad[:, :15].any()
    assert not student.frame.grad[:, 15:].any()


def test_saturated_half_precision_outputs_give_a_finite_loss(loss):
    zeros = torch.zeros(2, 9, 3, dtype=torch.bfloat16)
    with torch.autocast("cpu", torch.bfloat16):
        value = loss(Prediction(frame=zeros), Prediction(frame=zeros + 1))
    assert value.dtype == torch.float32 and 0 < value < math.inf


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda p: p._replace(clip=p.clip * 9 - 4), "logits"),
        (lambda p: p._replace(frame=p.frame.mT), "swapped"),
        (lambda p: Prediction(p.clip[:, :2], p.frame[..., :2]), "same clips"),
        (lambda p: Prediction(), "empty"),
        (lambda p: p.clip, "must be a Prediction"),
    ],
)
@pytest.mark.parametrize("side", [0, 1])
def test_misuse_gets_a_clear_message(loss, side, change, message):
    pair = random_pair(2, 10, 3)
    pair[side] = change(pair[side])
    with pytest.raises((ValueError, TypeError), match=message):
        loss(*pair)


def test_absolute_lengths_are_refused(loss):
    with pytest.raises(ValueError, match="relative"):
        loss(*random_pair(2, 10, 3), torch.tensor([10, 4]))


@pytest.mark.parametrize("lengths", [4, [3, 6], 0, -3, 2.5])
def test_a_filter_length_must_be_odd(lengths):
    with pytest.raises(ValueError, match="odd"):
        ConfidentPseudoLabeler(median_frames=lengths)


def test_there_must_be_a_filter_length_for_each_class():
    with pytest.raises(ValueError, match="2 lengths.*3 classes"):
        ConfidentPseudoLabeler(median_frames=[3, 5])(random_pair(2, 10, 3)[0])


def test_an_accelerators_values_are_read_on_the_first_call_only(loss):
    """Meta tensors have no values, so reading one would raise."""
    pair = random_pair(2, 10, 3)
    loss(*pair)
    on_meta = [Prediction(*(t.to("meta") for t in p)) for p in pair]
    assert loss(*on_meta, torch.ones(2, device="meta")).is_meta


@pytest.mark.parametrize(
    "off, frames, weights",
    [
        (
            {"median_frames": 1},
            [[1, 1, 0, 1, 0, 0, 1, 0], [0] * 8],
            [[0.72, 0.81, 0, 0.63, 0, 0, 0.54, 0], [0] * 8],
        ),
        (
            {"clip_gate": False},
            [[1, 1, 1, 0, 0, 0, 0, 0]] * 2,
            [[0.72, 0.81, 0.27] + [0] * 5, [0.36] * 3 + [0] * 5],
        ),
        (
            {"confidence_weights": False},
            [[1, 1, 1, 0, 0, 0, 0, 0], [0] * 8],
            [[1] * 8] * 2,
        ),
    ],
)
def test_each_part_of_cmt_can_be_switched_off(off, frames, weights):
    _, teacher = worked_example()
    labels = ConfidentPseudoLabeler(**{"median_frames": 3} | off)(teacher)
    assert labels.frame[0].T.tolist() == frames
    np.testing.assert_allclose(labels.frame_weight[0].T, weights, atol=1e-6)
    clip_weights = [1, 1] if "confidence_weights" in off else [0.9, 0]
    np.testing.assert_allclose(labels.clip_weight[0], clip_weights)


@pytest.mark.parametrize("threshold", [0.1, 0.6])
@pytest.mark.parametrize("level, shape", [("clip", [9]), ("frame", [3, 7])])
def test_single_labels_cost_the_weighted_likelihood(level, shape, threshold):
    torch.manual_seed(0)
    ours, theirs = (2 * torch.randn(2, *shape, 5)).log_softmax(-1)
    student, teacher = (Prediction(**{level: x}) for x in (ours, theirs))
    sureness, winners = theirs.exp().flatten(0, -2).max(1)
    costs = torch.nn.NLLLoss(reduction="none")(ours.flatten(0, -2), winners)
    expected = (costs * sureness * (sureness > threshold)).mean()
    labeler = ConfidentPseudoLabeler(threshold, threshold, median_frames=1)

    confident = ConfidentConsistencyLoss(labeler, single_label=True)
    squared = MSEConsistencyLoss(single_label=True)

    assert confident(student, teacher) == pytest.approx(expected) != 0
    assert squared(student, teacher) == pytest.approx(
        (ours.exp() - theirs.exp()).square().mean()
    )


def test_log_softmax_outputs_are_never_sent_through_a_sigmoid(loss):
    outputs = Prediction(torch.randn(4, 3).log_softmax(1))
    with pytest.raises(ValueError, match="single_label=True") as refusal:
        loss(outputs, outputs)
    assert "sigmoid" not in str(refusal.value)
    probabilities = Prediction(outputs.clip.exp())
    with pytest.raises(ValueError, match="must come from a log-softmax"):
        MSEConsistencyLoss(single_label=True)(probabilities, probabilities)
