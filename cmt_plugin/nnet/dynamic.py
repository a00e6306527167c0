"""Convolutions whose kernel depends on the clip and the frequency bin."""

from typing import Any

import torch
from torch import Tensor, nn

from cmt_plugin.devices import is_eager_on_cpu
from cmt_plugin.nnet.mixed_kernels import convolve_with_mixed_kernels


class FrequencyDynamicConvolution(nn.Module):
    """FDY (Nam et al., 2022): a per-frequency mixture of 3x3 basis kernels.

    Arguments
    ---------
    in_channels, out_channels : int
        As for ``torch.nn.Conv2d``.
    n_kernels : int
        Number of basis kernels.
    temperature : float
        Softens the softmax that mixes them.
    he_init : bool
        Whether the kernels and the attention start as FDY-SED's do, with He's
        normal weights, which are larger than torch's default.

    Example
    -------
    >>> FrequencyDynamicConvolution(4, 8)(torch.rand(2, 4, 10, 6)).shape
    torch.Size([2, 8, 10, 6])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        n_kernels: int = 4,
        temperature: float = 31.0,
        he_init: bool = False,
    ) -> None:
        super().__init__()
        hidden = max(in_channels // 4, 4)
        self.temperature = temperature
        self.basis = nn.Conv2d(
            in_channels, n_kernels * out_channels, 3, padding=1, bias=False
        )
        self.trunk = nn.Sequential(
            nn.Conv1d(in_channels, hidden, 3, padding=1, bias=False),
            nn.BatchNorm1d(hidden),
            nn.ReLU(),
        )
        self.kernel_attention = nn.Linear(hidden, n_kernels)
        if he_init:
            nn.init.kaiming_normal_(self.basis.weight)
            attention: Any = self.trunk[0], self.kernel_attention
            for layer in attention:
                nn.init.kaiming_normal_(layer.weight, mode="fan_out")
            nn.init.zeros_(self.kernel_attention.bias)

    def forward(self, x: Tensor) -> Tensor:
        """Maps [B, channels, time, frequency] to the same axes."""
        return self._convolve(x, self._context(x))

    def _context(self, x: Tensor) -> Tensor:
        """Describes each frequency bin, [B, frequency, hidden]."""
        return self.trunk(x.mean(2)).mT

    def _convolve(
        self, x: Tensor, context: Tensor, input_gain: Tensor | None = None
    ) -> Tensor:
        """Convolution is linear, so kernels or responses can be mixed."""
        logits = self.kernel_attention(context) / self.temperature
        shares = logits.softmax(-1)
        if is_eager_on_cpu(x) and not torch.is_autocast_enabled("cpu"):
            weight = self.basis.weight
            return convolve_with_mixed_kernels(x, weight, shares, input_gain)
        by_kernel = self._responses(x, input_gain).movedim(1, -1)
        by_kernel = by_kernel.unflatten(-1, (shares.shape[2], -1))
        return (by_kernel * shares[:, None, ..., None]).sum(3).movedim(-1, 1)

    def _responses(self, x: Tensor, input_gain: Tensor | None) -> Tensor:
        if input_gain is None:
            return self.basis(x)
        # A bin's three neighbours all take its gain, so they are laid side by
        # side as channels, and the kernel then spans time alone.
        padded, n_bins = nn.functional.pad(x, (1, 1)), x.shape[3]
        gain = input_gain.mT[:, :, None]
        neighbours = torch.cat(
            [padded[..., k : k + n_bins] * gain for k in range(3)], dim=1
        )
        kernel = torch.cat(self.basis.weight.split(1, dim=3), dim=1)
        return nn.functional.conv2d(neighbours, kernel, padding=(1, 0))


class MultiDimensionalDynamicConvolution(FrequencyDynamicConvolution):
    """MFD: FDY with attentions over input and over output channels too.

    This is our reading of the abstract of Xiao et al. (2023). All three
    attentions are taken at the output's frequency bin.

    Arguments
    ---------
    in_channels, out_channels, n_kernels, temperature, he_init
        As for ``FrequencyDynamicConvolution``.

    Example
    -------
    >>> layer = MultiDimensionalDynamicConvolution(4, 8)
    >>> layer(torch.rand(2, 4, 10, 6)).shape
    torch.Size([2, 8, 10, 6])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        n_kernels: int = 4,
        temperature: float = 31.0,
        he_init: bool = False,
    ) -> None:
        super().__init__(
            in_channels, out_channels, n_kernels, temperature, he_init
        )
        hidden = self.kernel_attention.in_features
        self.input_attention = nn.Linear(hidden, in_channels)
        self.output_attention = nn.Linear(hidden, out_channels)

    def forward(self, x: Tensor) -> Tensor:
        """Maps [B, channels, time, frequency] to the same axes."""
        context = self._context(x)
        input_gain = self.input_attention(context).sigmoid()
        output_gain = self.output_attention(context).sigmoid().mT[:, :, None]
        return self._convolve(x, context, input_gain) * output_gain
