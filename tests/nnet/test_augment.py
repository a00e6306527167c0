import pytest
import torch

from cmt_plugin import FrameGrid
from cmt_plugin.nnet.augment import (
    Clips,
    FilterAugment,
    Mixup,
    TimeMask,
    TimeShift,
    add_labeled_sound,
)

GRID = FrameGrid(100, 10, 2, 4.0)


def labelled_by_its_own_energy():
    """Band k is 1 above its floor exactly where class k is active."""
    frames = (torch.rand(9, 20, 3) > 0.5).float()
    frames[:, 0] = 0
    frames[1, 10:] = 0
    mels = 1 + torch.cat([frames.repeat_interleave(2, 1), frames[:, :1]], 1)
    n_samples = torch.tensor([400, 200, *[400] * 7])
    tags = frames.mean(1)
    rows = slice(0, 3), slice(3, 6)
    return Clips({"mels": mels}, n_samples, frames, tags, *rows, ["mels"])


@pytest.mark.parametrize(
    "augment", [Mixup(1, 5.0), TimeShift(GRID, 7), TimeMask(GRID, 7)]
)
def test_labels_follow_the_audio(augment):
    before = labelled_by_its_own_energy()
    untouched = before.inputs["mels"].clone()
    after = augment(before)
    assert torch.equal(before.inputs["mels"], untouched)
    assert not torch.equal(after.inputs["mels"], untouched)
    torch.testing.assert_close(
        after.inputs["mels"][:, :40:2] - 1, after.frame_targets
    )


@pytest.mark.parametrize(
    "augment", [Mixup(1, 5.0), TimeShift(GRID, 7), TimeMask(GRID, 7)]
)
def test_inputs_of_every_rate_follow_the_labels(augment):
    batch = labelled_by_its_own_energy()
    mels, frames = batch.inputs["mels"], batch.frame_targets
    inputs = {
        "mels": mels,
        "embeddings": 1 + frames,
        "other": 1 + frames.repeat_interleave(5, 1),
        "waveform": 1 + frames[..., 0].repeat_interleave(20, 1),
    }
    after = augment(batch._replace(inputs=inputs, magnitudes=list(inputs)))
    assert not torch.equal(after.frame_targets, frames)
    for name, steps in ("mels", 2), ("embeddings", 1), ("other", 5):
        values = after.inputs[name][:, : 20 * steps : steps]
        torch.testing.assert_close(values - 1, after.frame_targets)
    values = after.inputs["waveform"][:, ::20]
    torch.testing.assert_close(values - 1, after.frame_targets[..., 0])


def test_mixup_stays_within_each_labelled_stream():
    batch = labelled_by_its_own_energy()
    mixed = Mixup(1, 5.0)(batch)
    for rows in batch.strong, batch.weak:
        torch.testing.assert_close(
            mixed.inputs["mels"][rows].sum(0), batch.inputs["mels"][rows].sum(0)
        )
    torch.testing.assert_close(mixed.clip_targets, mixed.frame_targets.mean(1))
    assert torch.equal(mixed.inputs["mels"][6:], batch.inputs["mels"][6:])


def test_a_shift_moves_nothing_into_the_padding():
    batch = labelled_by_its_own_energy()
    for _ in range(10):
        assert not TimeShift(GRID, 7)(batch).frame_targets[1, 10:].any()


@pytest.mark.parametrize("kind", [TimeShift, TimeMask])
def test_unlabelled_clips_can_be_left_as_they_are(kind):
    batch = labelled_by_its_own_energy()
    after = kind(GRID, 7, labeled_only=True)(batch)
    assert torch.equal(after.inputs["mels"][6:], batch.inputs["mels"][6:])
    assert not torch.equal(after.inputs["mels"][:6], batch.inputs["mels"][:6])


def test_filter_augment_draws_two_to_five_ranges_within_its_gains():
    decibels = 20 * FilterAugment()(torch.ones(500, 1, 64))[:, 0].log10()
    n_ranges = (decibels.diff() != 0).sum(1) + 1
    assert n_ranges.unique().tolist() == [2, 3, 4, 5]
    assert -4.501 < decibels.min() < -4.4 and 5.9 < decibels.max() < 6.001


def test_a_mask_can_be_kept_to_the_strong_clips():
    before = labelled_by_its_own_energy()
    after = TimeMask(GRID, 7, strong_only=True)(before)
    assert not torch.equal(after.inputs["mels"][:3], before.inputs["mels"][:3])
    assert torch.equal(after.inputs["mels"][3:], before.inputs["mels"][3:])


def test_added_sound_comes_with_its_labels():
    before = labelled_by_its_own_energy()
    before.inputs["mels"][6:] = 1
    before.n_samples[8] = 100
    lengths = GRID.relative_lengths(before.n_samples)
    after, added = add_labeled_sound(before, 3, lengths)
    gained = (after.inputs["mels"] - before.inputs["mels"])[:, :40:2] > 0
    gained[8, 5:] = False  # Padding
    assert gained[6:].any((1, 2)).all() and not gained[:6].any()
    assert torch.equal(added.frame, gained.float())
    assert torch.equal(added.clip, gained.any(1).float())


@pytest.mark.parametrize("seed", range(5))
def test_mixup_keeps_corpora_with_different_classes_apart(seed):
    torch.manual_seed(seed)
    frames = torch.rand(12, 20, 2)
    frames[::2, :, 0] = frames[1::2, :, 1] = torch.nan
    inputs, n_samples = {"mels": torch.rand(12, 41, 3)}, torch.full([12], 400)
    rows = slice(0, 6), slice(6, 12)
    before = Clips(inputs, n_samples, frames, frames.mean(1), *rows, ["mels"])
    after = Mixup(1, 5.0)(before)
    assert torch.equal(after.frame_targets.isnan(), frames.isnan())
    assert torch.equal(after.clip_targets.isnan(), frames[:, 0].isnan())
    assert not torch.equal(after.inputs["mels"], inputs["mels"])
