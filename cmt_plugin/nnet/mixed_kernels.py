"""A convolution whose kernel is mixed anew for each clip and frequency bin.

Mixing the kernels first takes a quarter of the products that mixing four
responses does. All the mixed kernels would fill gigabytes, so they are made a
clip at a time, and again for the gradient.
"""

from typing import Any

import torch
from torch import Tensor, nn


def convolve_with_mixed_kernels(
    x: Tensor, basis: Tensor, shares: Tensor, input_gain: Tensor | None = None
) -> Tensor:
    """Convolves each clip and bin with its own mixture of 3x3 kernels.

    Arguments
    ---------
    x : torch.Tensor
        [B, channels, time, frequency].
    basis : torch.Tensor
        The kernels, as the weight of a ``Conv2d`` that stacks their outputs.
    shares : torch.Tensor
        Each kernel's share, [B, frequency, kernels].
    input_gain : torch.Tensor, optional
        Scales the input as each output bin sees it, [B, frequency, channels].

    Returns
    -------
    y : torch.Tensor
        [B, output channels, time, frequency], in channels-last layout.

    Example
    -------
    >>> x, basis = torch.rand(2, 3, 5, 4), torch.rand(2 * 6, 3, 3, 3)
    >>> first = torch.tensor([1.0, 0.0]).expand(2, 4, 2)
    >>> y = convolve_with_mixed_kernels(x, basis, first)
    >>> torch.allclose(y, nn.functional.conv2d(x, basis[:6], padding=1))
    True
    """
    by_kernel = basis.unflatten(0, (shares.shape[2], -1))
    # [step in time, kernel, step in frequency and input, output]
    taps = by_kernel.permute(3, 0, 4, 2, 1).flatten(2, 3).contiguous()
    y = _MixedKernels.apply(x.permute(0, 3, 2, 1), taps, shares, input_gain)
    return y.movedim(-1, 1)


class _MixedKernels(torch.autograd.Function):
    """Maps [B, frequency, time, channels] to [B, time, frequency, channels]."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, taps: Tensor, shares: Tensor, gain: Tensor | None
    ) -> Tensor:
        """Adds up one batched product for each step in time."""
        ctx.save_for_backward(x, taps, shares, gain)
        n_clips, n_bins, n_steps, _ = x.shape
        y = x.new_empty(n_clips, n_steps, n_bins, taps.shape[3])
        for clip in range(n_clips):
            rows = _neighbours(x[clip])
            if gain is not None:
                rows *= gain[clip].repeat(1, 3)[:, None]
            total = x.new_zeros(n_bins, n_steps, taps.shape[3])
            for step, tap in enumerate(taps):
                seen = rows[:, step : step + n_steps]
                total.baddbmm_(seen, _mixed(shares[clip], tap))
            y[clip] = total.transpose(0, 1)
        return y

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, y_grad: Tensor) -> tuple[Tensor | None, ...]:
        """Gives the gradients of all four inputs."""
        x, taps, shares, gain = ctx.saved_tensors
        x_grad, taps_grad, shares_grad = map(
            torch.zeros_like, (x, taps, shares)
        )
        gain_grad = None if gain is None else torch.zeros_like(gain)
        n_clips, n_bins, n_steps, _ = x.shape
        for clip in range(n_clips):
            rows = plain = _neighbours(x[clip])
            if gain is not None:
                rows = plain * (gains := gain[clip].repeat(1, 3)[:, None])
            grad = y_grad[clip].transpose(0, 1).contiguous()
            rows_grad = torch.zeros_like(rows)
            for step, tap in enumerate(taps):
                span = slice(step, step + n_steps)
                rows_grad[:, span] += grad @ _mixed(shares[clip], tap).mT
                kernel_grad = (rows[:, span].mT @ grad).flatten(1)
                taps_grad[step].flatten(1).addmm_(shares[clip].T, kernel_grad)
                shares_grad[clip].addmm_(kernel_grad, tap.flatten(1).T)
            if gain_grad is not None:
                by_bin = (rows_grad * plain).sum(1)
                gain_grad[clip] = by_bin.view(n_bins, 3, -1).sum(1)
                rows_grad *= gains
            below, own, above = rows_grad[:, 1:-1].chunk(3, dim=2)
            x_grad[clip] = own
            x_grad[clip, :-1] += below[1:]
            x_grad[clip, 1:] += above[:-1]
        return x_grad, taps_grad, shares_grad, gain_grad


def _neighbours(clip: Tensor) -> Tensor:
    """Each bin beside the two around it, [frequency, time + 2, 3 channels]."""
    padded = nn.functional.pad(clip, (0, 0, 1, 1, 1, 1))
    return torch.cat([padded[:-2], padded[1:-1], padded[2:]], dim=2)


def _mixed(shares: Tensor, tap: Tensor) -> Tensor:
    """Each bin's kernel for one step in time, [frequency, inputs, outputs]."""
    return (shares @ tap.flatten(1)).unflatten(1, tap.shape[1:])
