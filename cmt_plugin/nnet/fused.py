"""``GatedBlock.plain_tail`` for the CPU, where memory traffic is its cost.

The plain version writes and keeps about six tensors as large as its input,
each 250 MB in the first block. This one works on a few clips at a time, inside
the cache, keeps only its input and the dropout mask, and recomputes the rest
for the gradient. Activations are handled as [clips, time, frequency, channels].
"""

from typing import Any

import torch
from torch import Tensor, nn

_CHUNK_ELEMENTS = 2**19


def keep_mask(shape: torch.Size, dropout: float) -> Tensor:
    """Draws bytes that are 0 with probability ``dropout``, and else 1."""
    threshold = dropout * 256
    if threshold != int(threshold):
        return torch.empty(shape, dtype=torch.uint8).bernoulli_(1 - dropout)
    # Each 64-bit draw decides eight elements.
    words = torch.empty(shape.numel() // 8 + 1, dtype=torch.int64)
    random_bytes = words.random_(-(2**63), None).view(torch.uint8)
    return random_bytes[: shape.numel()].ge_(int(threshold)).view(shape)


def _chunks(x: Tensor) -> list[slice]:
    size = max(_CHUNK_ELEMENTS // x[0].numel(), 1)
    return [slice(first, first + size) for first in range(0, len(x), size)]


def _channel_sum(x: Tensor) -> Tensor:
    # Long rows first: summing straight to a few channels is not vectorised.
    return x.flatten(0, 1).sum(0).sum(0)


def _statistics(x: Tensor, norm: Any) -> tuple[Tensor, Tensor]:
    """BatchNorm's mean and inverse deviation; updates its running ones."""
    if not norm.training:
        return norm.running_mean, (norm.running_var + norm.eps).rsqrt()
    count = x.numel() // x.shape[-1]
    mean = _channel_sum(x) / count
    squares = [_channel_sum((x[c] - mean).square_()) for c in _chunks(x)]
    variance = torch.stack(squares).sum(0) / count
    norm.running_mean.lerp_(mean, norm.momentum)
    norm.running_var.lerp_(variance * count / max(count - 1, 1), norm.momentum)
    norm.num_batches_tracked += 1
    return mean, (variance + norm.eps).rsqrt()


def _gate_parts(
    normed: Tensor, weight: Tensor, bias: Tensor, context_gating: bool
) -> tuple[Tensor, Tensor]:
    """The gate's two factors, of which the second is the sigmoid."""
    linear = nn.functional.linear(normed, weight, bias)
    if context_gating:
        return normed, linear.sigmoid_()
    return linear, normed.sigmoid()


class FusedTail(torch.autograd.Function):
    """Normalises, gates, drops and pools a ``GatedBlock``'s convolution.

    The block's four parameters are passed beside it, so that they get their
    gradients. Its norm's running statistics are updated.
    """

    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        norm_weight: Tensor,
        norm_bias: Tensor,
        gate_weight: Tensor,
        gate_bias: Tensor,
        block: Any,
        dropout: float,
    ) -> Tensor:
        """Gives the pooled activations."""
        context_gating, pooling = block.context_gating, block.pooling
        mean, inverse_std = _statistics(x, block.norm)
        scale = norm_weight * inverse_std
        shift = norm_bias - mean * scale
        keep = keep_mask(x.shape, dropout) if dropout else None
        clips, time, frequency, channels = x.shape
        pooled = x.new_empty(
            clips, time // pooling[0], frequency // pooling[1], channels
        )
        for chunk in _chunks(x):
            normed = torch.addcmul(shift, x[chunk], scale)
            value, sigmoid = _gate_parts(
                normed, gate_weight, gate_bias, context_gating
            )
            gated = value.mul_(sigmoid)
            if keep is not None:
                gated *= sigmoid.copy_(keep[chunk])
            means = nn.functional.avg_pool2d(gated.movedim(-1, 1), pooling)
            torch.div(means.movedim(1, -1), 1 - dropout, out=pooled[chunk])

        ctx.save_for_backward(
            x, keep, scale, shift, gate_weight, gate_bias, mean, inverse_std
        )
        ctx.settings = block.norm.training, context_gating, dropout, pooling
        return pooled

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, d_pooled: Tensor) -> tuple[Tensor | None, ...]:
        """Gives the gradients of the input and of the four parameters."""
        x, keep, scale, shift, weight, bias, mean, inverse_std = (
            ctx.saved_tensors
        )
        uses_batch_statistics, context_gating, dropout, pooling = ctx.settings
        d_pooled = d_pooled.contiguous()
        d_x = torch.empty_like(x)
        d_weight, d_bias = torch.zeros_like(weight), torch.zeros_like(bias)
        d_scale, d_shift = torch.zeros_like(scale), torch.zeros_like(shift)

        for chunk in _chunks(x):
            normed = torch.addcmul(shift, x[chunk], scale)
            value, sigmoid = _gate_parts(normed, weight, bias, context_gating)
            d_gated = _unpool(d_pooled[chunk] / (1 - dropout), normed, pooling)
            if keep is not None:
                d_gated *= keep[chunk].to(x.dtype)
            d_value = d_gated.mul_(sigmoid)
            d_logit = sigmoid.neg_().add_(1).mul_(value).mul_(d_value)
            d_normed, d_linear = (
                (d_value, d_logit) if context_gating else (d_logit, d_value)
            )
            rows = d_linear.flatten(0, 2)
            d_weight.addmm_(rows.T, normed.flatten(0, 2))
            d_bias += _channel_sum(d_linear)
            d_normed.flatten(0, 2).addmm_(rows, weight)
            d_shift += _channel_sum(d_normed)
            centred = torch.sub(x[chunk], mean, out=normed)
            d_scale += _channel_sum(centred.mul_(d_normed))
            torch.mul(d_normed, scale, out=d_x[chunk])

        if uses_batch_statistics:
            # Every element also moves the batch's mean and variance.
            count = x.numel() // x.shape[-1]
            slope = scale * d_scale * inverse_std.square() / count
            offset = scale * d_shift / count - slope * mean
            for chunk in _chunks(x):
                d_x[chunk].addcmul_(x[chunk], -slope).sub_(offset)
        return d_x, d_scale * inverse_std, d_shift, d_weight, d_bias, None, None


def _unpool(d_pooled: Tensor, like: Tensor, pooling: tuple[int, int]) -> Tensor:
    """Average pooling's gradient."""
    return (
        torch.ops.aten.avg_pool2d_backward(
            d_pooled.movedim(-1, 1),
            like.movedim(-1, 1),
            kernel_size=pooling,
            stride=pooling,
            padding=(0, 0),
            ceil_mode=False,
            count_include_pad=True,
            divisor_override=None,
        )
        .movedim(1, -1)
        .contiguous()
    )
