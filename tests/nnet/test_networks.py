import copy

import pytest
import torch
from scipy import stats
from torch import nn

from cmt_plugin import (
    CRNN,
    FrequencyDynamicConvolution,
    MultiDimensionalDynamicConvolution,
)
from cmt_plugin.nnet import fused
from cmt_plugin.nnet.block import GatedBlock


def plain_forward(block, x, keep=1):
    """A block as the DCASE baseline defines it, in torch's own layers."""
    x = block.norm(block.convolution(x.contiguous()))
    linear = block.gate(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
    x = x * linear.sigmoid() if block.context_gating else linear * x.sigmoid()
    return nn.functional.avg_pool2d(x * keep, block.pooling)


def gradients(module, output, *inputs):
    directions = torch.linspace(-1, 2, output.numel()).view(output.shape)
    wanted = [*inputs, *module.parameters()]
    return torch.autograd.grad((output * directions).sum(), wanted)


@pytest.mark.parametrize("dropout", [0, 0.5, 0.3])
@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("context_gating", [False, True])
def test_a_block_equals_the_plain_one(
    context_gating, training, dropout, monkeypatch
):
    monkeypatch.setattr(fused, "_CHUNK_ELEMENTS", 900)
    convolution = nn.Conv2d(3, 4, 3, padding=1)
    block = GatedBlock(convolution, 4, (2, 2), dropout, context_gating)
    for values in block.norm.weight, block.norm.bias, block.norm.running_mean:
        nn.init.normal_(values)
    plain = copy.deepcopy(block.double().train(training))
    x = torch.randn(5, 3, 11, 9, dtype=torch.float64, requires_grad=True)
    keep = 1
    torch.manual_seed(1)
    if training and dropout:
        mask = fused.keep_mask(torch.Size([5, 11, 9, 4]), dropout)
        keep = mask.permute(0, 3, 1, 2).double() / (1 - dropout)

    torch.manual_seed(1)
    ours, theirs = block(x), plain_forward(plain, x, keep)

    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(block.state_dict(), plain.state_dict())
    torch.testing.assert_close(
        gradients(block, ours, x), gradients(plain, theirs, x)
    )


@pytest.mark.parametrize("dropout", [0, 0.4])
@pytest.mark.parametrize("context_gating", [False, True])
def test_the_tail_that_gpus_run_equals_the_plain_block(context_gating, dropout):
    convolution = nn.Conv2d(3, 4, 3, padding=1)
    block = GatedBlock(convolution, 4, (2, 2), dropout, context_gating).double()
    plain = copy.deepcopy(block)
    x = torch.randn(5, 3, 11, 9, dtype=torch.float64, requires_grad=True)
    # Torch draws a mask in memory order, and the gate leaves channels last.
    ones = torch.ones(5, 11, 9, 4).double().permute(0, 3, 1, 2)
    torch.manual_seed(1)
    keep = nn.functional.dropout(
        ones.contiguous() if context_gating else ones, dropout
    )

    torch.manual_seed(1)
    ours = block.plain_tail(block.convolution(x), dropout)

    theirs = plain_forward(plain, x, keep)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(block.state_dict(), plain.state_dict())
    torch.testing.assert_close(
        gradients(block, ours, x), gradients(plain, theirs, x)
    )


def test_the_whole_network_equals_a_plain_one_in_single_precision(monkeypatch):
    network, features = CRNN(10, dropout=0), torch.rand(4, 80, 128) * 2 - 1

    def run():
        clip, frame = network(features)
        output = torch.cat([clip[:, None], frame], dim=1)
        flat = [g.flatten() for g in gradients(network, output)]
        return output, torch.cat(flat)

    output, gradient = run()
    monkeypatch.setattr(GatedBlock, "forward", plain_forward)
    plain_output, plain_gradient = run()
    torch.testing.assert_close(output, plain_output, atol=1e-5, rtol=0)
    assert (gradient - plain_gradient).norm() < 1e-4 * plain_gradient.norm()


@pytest.mark.parametrize("dropout", [0.5, 0.25, 0.3])
def test_dropout_masks_are_independent_bernoulli_draws(dropout):
    mask = fused.keep_mask(torch.Size([40_000, 8]), dropout).long()
    patterns = (mask << torch.arange(8)).sum(1).bincount(minlength=256)
    kept = torch.tensor(
        [pattern.bit_count() for pattern in range(256)]
    ).double()
    expected = 40_000 * (1 - dropout) ** kept * dropout ** (8 - kept)
    assert stats.chisquare(patterns, expected).pvalue > 1e-3
    assert not torch.equal(mask, fused.keep_mask(mask.shape, dropout))


def test_the_default_network_has_the_baselines_size():
    assert sum(p.numel() for p in CRNN(10).parameters()) == 1_112_420


def test_the_clip_output_is_an_attention_mean_of_the_real_frames():
    network = CRNN(3).eval()
    logits = []
    network.attention.register_forward_hook(
        lambda *call: logits.append(call[2])
    )
    clip, frame = network(torch.rand(1, 40, 128), torch.tensor([0.6]))
    weights = logits[0][0, :6].softmax(1)
    expected = (frame[0, :6] * weights).sum(0) / weights.sum(0)
    torch.testing.assert_close(clip[0], expected)


def test_outputs_stay_single_precision_under_autocast():
    network = CRNN(3)
    nn.init.constant_(network.classifier.bias, 8)
    with torch.autocast("cpu", torch.bfloat16):
        clip, frame = network(torch.rand(2, 40, 128))
    assert clip.dtype == frame.dtype == torch.float32 and frame.max() < 1


@pytest.mark.parametrize("rnn_class", [nn.GRU, nn.LSTM])
def test_autocast_does_not_round_the_rnn_or_its_gradient(rnn_class):
    network = CRNN(
        3, rnn_class=rnn_class, dropout=0, embedding_size=8, with_features=False
    )
    x = torch.randn(2, 20, 8, requires_grad=True)

    def gradient(mixed):
        with torch.autocast("cpu", torch.bfloat16, enabled=mixed):
            clip, _ = network(None, None, x)
        return torch.autograd.grad(1e-6 * clip.sum(), x)[0]

    assert torch.equal(gradient(mixed=True), gradient(mixed=False))


@pytest.mark.parametrize(
    "kind", [FrequencyDynamicConvolution, MultiDimensionalDynamicConvolution]
)
def test_a_dynamic_convolution_equals_a_loop_over_frequency_bins(kind):
    layer = kind(3, 5, temperature=0.7).double()
    x = torch.randn(2, 3, 6, 7, dtype=torch.float64)
    context = layer.trunk(x.mean(2))
    basis = layer.basis.weight.view(4, 5, 3, 3, 3)
    padded = nn.functional.pad(x, (1, 1, 1, 1))
    expected = torch.empty(2, 5, 6, 7, dtype=torch.float64)
    for clip in range(2):
        for f in range(7):
            here = context[clip, :, f]
            shares = (layer.kernel_attention(here) / 0.7).softmax(0)
            kernel = torch.einsum("n,noitf->oitf", shares, basis)
            if kind is MultiDimensionalDynamicConvolution:
                inputs = layer.input_attention(here).sigmoid()
                outputs = layer.output_attention(here).sigmoid()
                kernel = torch.einsum("o,i,oitf->oitf", outputs, inputs, kernel)
            strip = padded[clip, :, :, f : f + 3]
            expected[clip, :, :, f] = torch.conv2d(strip, kernel)[..., 0]
    torch.testing.assert_close(layer(x), expected)


@pytest.mark.parametrize("n_bins", [1, 5])
@pytest.mark.parametrize(
    "layer", [FrequencyDynamicConvolution, MultiDimensionalDynamicConvolution]
)
def test_mixing_kernels_equals_mixing_responses(layer, n_bins, monkeypatch):
    layer = layer(3, 4, temperature=0.1).double()
    x = torch.randn(2, 3, 6, n_bins, dtype=torch.double, requires_grad=True)
    cost, results = torch.randn(2, 4, 6, n_bins), []
    for is_plain in False, True:
        monkeypatch.setattr(
            torch.compiler, "is_compiling", lambda p=is_plain: p
        )
        y, inputs = layer(x), [x, *layer.parameters()]
        results.append([y, *torch.autograd.grad((y * cost).sum(), inputs)])
    torch.testing.assert_close(*results)
