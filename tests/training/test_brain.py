import pytest
import speechbrain as sb
import torch
import train
from torch.nn.functional import binary_cross_entropy

from cmt_plugin.training.experiment import Experiment
from tests import runs


@pytest.fixture
def build(own, tmp_path):
    def brain(**settings):
        output = tmp_path / str(len(list(tmp_path.iterdir())))
        experiment = Experiment(
            runs.arguments(output, **own, **settings), runs.SCRIPT
        )
        return train.build_brain(experiment, train.prepare(experiment))

    return brain


def first_batch(brain):
    return next(iter(brain.train_set))


def test_the_supervised_losses_leave_out_padding_and_other_streams(build):
    brain = build(clip_loss_on_strong=False, mixup=0)
    batch = first_batch(brain)
    batch["n_samples"][:2] = torch.tensor([16_000, 5_000])
    outputs = brain.compute_forward(batch, sb.Stage.TRAIN)
    (clip, frame), labels = outputs.student, outputs.views.labels

    losses = brain.supervised_losses(outputs.student, outputs.views)

    whole = binary_cross_entropy(frame[0], labels.frame_targets[0])
    short = binary_cross_entropy(frame[1, :10], labels.frame_targets[1, :10])
    weak = binary_cross_entropy(clip[2:4], batch["clip_targets"][2:4])
    torch.testing.assert_close(
        losses, {"strong": (whole + short) / 2, "weak": weak}
    )


def test_views_share_their_content_and_differ_in_their_noise(build):
    quiet, noisy = build(filter_augment=0), build(filter_augment=1)
    batch = first_batch(quiet)
    plain = quiet.make_views(batch, sb.Stage.VALID)
    moved = quiet.make_views(batch, sb.Stage.TRAIN)
    noised = noisy.make_views(batch, sb.Stage.TRAIN)
    assert not torch.equal(moved.student, plain.student)
    assert torch.equal(moved.student, moved.teacher)
    assert not torch.equal(noised.student, noised.teacher)
    assert torch.equal(
        noisy.make_views(batch, sb.Stage.VALID).student, plain.student
    )


def test_every_method_gets_the_same_labelled_batches(build):
    alone, taught = build(method="supervised"), build(method="cmt")
    labelled = [batch[:4] for batch in taught.train_set.streams]
    assert list(alone.train_set.streams) == labelled


def test_the_summary_gives_the_labels_frequencies(build):
    loader = build().train_set
    labelled = [loader.dataset[n] for n in range(loader.first_unlabeled)]
    tags = torch.stack([item["clip_targets"] for item in labelled])
    torch.testing.assert_close(loader.summary.clip_shares, tags.mean(0))
    strong = labelled[:-8]
    n_frames = sum((item["n_samples"] // 256 + 1) // 2 for item in strong)
    active = sum(item["frame_targets"].sum(0) for item in strong)
    torch.testing.assert_close(loader.summary.frame_shares, active / n_frames)
