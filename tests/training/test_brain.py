import pytest
import speechbrain as sb
import torch
from torch.nn.functional import binary_cross_entropy

from cmt_plugin import InputError


def first_batch(brain):
    return next(iter(brain.train_set))


def test_the_supervised_losses_leave_out_padding_and_other_streams(build_brain):
    brain = build_brain(clip_loss_on_strong=False, mixup=0)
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


def test_views_share_their_content_and_differ_in_their_noise(build_brain):
    quiet, noisy = build_brain(filter_augment=0), build_brain(filter_augment=1)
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


def test_every_method_gets_the_same_labelled_batches(build_brain):
    alone, taught = build_brain(method="supervised"), build_brain(method="cmt")
    labelled = [batch[:4] for batch in taught.streams.sampler]
    assert list(alone.streams.sampler) == labelled


def test_the_summary_gives_the_labels_frequencies(build_brain):
    brain = build_brain()
    streams, dataset = brain.streams, brain.train_set.dataset
    labelled = [dataset[n] for n in range(streams.first_unlabeled)]
    tags = torch.stack([item["clip_targets"] for item in labelled])
    torch.testing.assert_close(streams.summary.clip_shares, tags.mean(0))
    strong = labelled[:-8]
    n_frames = sum((item["n_samples"] // 256 + 1) // 2 for item in strong)
    active = sum(item["frame_targets"].sum(0) for item in strong)
    torch.testing.assert_close(streams.summary.frame_shares, active / n_frames)


def test_rarer_unlabelled_classes_lower_the_shares_to_match(build_brain):
    labelled = build_brain().streams.summary
    rarer = (labelled.clip_shares / 5).tolist()
    brain = build_brain(method="cmt_plus", unlabeled_frequencies=rarer)
    strong, weak, unlabelled = brain.streams.sampler.batch_sizes
    scale = (strong + weak + unlabelled / 5) / (strong + weak + unlabelled)
    labeler = brain.method.consistency.labeler
    torch.testing.assert_close(
        (labeler.clip_threshold.shares, labeler.frame_threshold.shares),
        (scale * labelled.clip_shares, scale * labelled.frame_shares),
    )


@pytest.mark.parametrize(
    "shares, cause", [([0.1] * 40, "40 shares for"), (25, "from 0 to 1")]
)
def test_frequencies_that_cannot_be_are_refused(shares, cause, build_brain):
    with pytest.raises(InputError, match=cause):
        build_brain(method="cmt_plus", unlabeled_frequencies=shares)


def test_the_trial_step_leaves_no_trace(build_brain):
    brain = build_brain(method="cmt_plus")
    state = brain.method.state_dict()
    del state["consistency.labeler.limits"]  # A setting, and no count
    assert state and not any(buffer.any() for buffer in state.values())
    for network in brain.networks.values():
        assert network.blocks[0].norm.num_batches_tracked == 0
        assert all(weight.grad is None for weight in network.parameters())


def test_bf16_runs_the_network_in_bf16_and_gives_fp32s_gradient(build_brain):
    def gradient(precision):
        brain = build_brain(precision=precision, dropout=0)
        student, batch, types = (
            brain.networks["student"],
            first_batch(brain),
            [],
        )
        student.blocks.register_forward_hook(
            lambda *c: types.append(c[2].dtype)
        )
        brain.on_fit_start()
        brain.modules.train()
        # The first of two batches keeps its gradient.
        brain.step, brain.grad_accumulation_factor = 1, 2
        brain.fit_batch(batch)
        return types, torch.cat(
            [w.grad.flatten() for w in student.parameters()]
        )

    (types, ours), (_, exact) = gradient("bf16"), gradient("fp32")
    assert types == [torch.bfloat16]
    assert 0 < (ours - exact).norm() < 0.05 * exact.norm()


def test_fdy_seds_settings_reach_the_network_and_the_loss(build_brain):
    settings = {"network": "fdy", "he_init": True, "scale_bands": True}
    brain = build_brain(**settings, channels=[32, 64], weak_loss_weight=0.5)
    network, heard = brain.networks["student"], []
    basis = network.blocks[1].convolution.basis.weight
    assert basis.std().item() == pytest.approx((2 / (32 * 9)) ** 0.5, rel=0.02)
    network.blocks.register_forward_pre_hook(lambda _, x: heard.append(x[0]))
    outputs = brain.compute_forward(first_batch(brain), sb.Stage.TRAIN)
    assert heard[0].amin(2).eq(0).all() and heard[0].amax(2).gt(0.999).all()
    tags = outputs.views.labels.clip_targets[:4]
    whole = binary_cross_entropy(outputs.student.clip[:4], tags)
    losses = brain.supervised_losses(outputs.student, outputs.views)
    torch.testing.assert_close(losses["weak"], whole / 2)
