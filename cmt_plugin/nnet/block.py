"""One block of the CRNN's convolutional front."""

import torch
from torch import Tensor, nn

from cmt_plugin.devices import is_eager_on_cpu
from cmt_plugin.nnet.fused import FusedTail


class GatedBlock(nn.Module):
    """A convolution, then BatchNorm, a gate, dropout and average pooling.

    Arguments
    ---------
    convolution : torch.nn.Module
        Keeps the size of the time and frequency axes.
    channels : int
        How many channels the convolution gives.
    pooling : (int, int)
        The pooling size over time and frequency.
    dropout : float
        The share of activations dropped in training.
    context_gating : bool
        Gate as ``x * sigmoid(linear(x))``, not ``linear(x) * sigmoid(x)``.

    Example
    -------
    >>> block = GatedBlock(nn.Conv2d(1, 4, 3, padding=1), 4, (1, 2), 0.5)
    >>> block(torch.rand(2, 1, 10, 8)).shape
    torch.Size([2, 4, 10, 4])
    """

    def __init__(
        self,
        convolution: nn.Module,
        channels: int,
        pooling: tuple[int, int],
        dropout: float,
        context_gating: bool = False,
    ) -> None:
        super().__init__()
        self.convolution = convolution
        self.norm = nn.BatchNorm2d(channels, eps=1e-3, momentum=0.99)
        self.gate = nn.Linear(channels, channels)
        self.pooling = pooling
        self.dropout = dropout
        self.context_gating = context_gating

    def forward(self, x: Tensor) -> Tensor:
        """Maps [B, channels, time, frequency] to the same axes."""
        x = self.convolution(x)
        dropout = self.dropout if self.training else 0.0
        if not (is_eager_on_cpu(x) and x.dtype == self.gate.weight.dtype):
            return self.plain_tail(x, dropout)
        x, norm, gate = x.movedim(1, -1).contiguous(), self.norm, self.gate
        weights = norm.weight, norm.bias, gate.weight, gate.bias
        with torch.autocast("cpu", enabled=False):
            return FusedTail.apply(x, *weights, self, dropout).movedim(-1, 1)

    def plain_tail(self, x: Tensor, dropout: float) -> Tensor:
        """All that follows the convolution, in torch's own operations."""
        x = self.norm(x)
        linear = self.gate(x.movedim(1, -1)).movedim(-1, 1)
        x = (
            x * linear.sigmoid()
            if self.context_gating
            else linear * x.sigmoid()
        )
        x = nn.functional.dropout(x, dropout)
        return nn.functional.avg_pool2d(x, self.pooling)
