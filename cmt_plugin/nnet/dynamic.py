"""Convolutions whose kernel depends on the clip and the frequency bin."""

import torch
from torch import Tensor, nn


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

    def forward(self, x: Tensor) -> Tensor:
        """Maps [B, channels, time, frequency] to the same axes."""
        return self._mix(self.basis(x), self._context(x))

    def _context(self, x: Tensor) -> Tensor:
        """Describes each frequency bin, [B, frequency, hidden]."""
        return self.trunk(x.mean(2)).mT

    def _mix(self, responses: Tensor, context: Tensor) -> Tensor:
        """Convolution is linear, so mixing responses mixes the kernels."""
        logits = self.kernel_attention(context) / self.temperature
        shares = logits.softmax(-1)[:, None, :, :, None]  # [B, 1, F, n, 1]
        by_kernel = responses.movedim(1, -1).unflatten(
            -1, (shares.shape[3], -1)
        )
        return (by_kernel * shares).sum(3).movedim(-1, 1)


class MultiDimensionalDynamicConvolution(FrequencyDynamicConvolution):
    """MFD: FDY with attentions over input and over output channels too.

    This is our reading of the abstract of Xiao et al. (2023). All three
    attentions are taken at the output's frequency bin. The arguments are FDY's.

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
    ) -> None:
        super().__init__(in_channels, out_channels, n_kernels, temperature)
        hidden = self.kernel_attention.in_features
        self.input_attention = nn.Linear(hidden, in_channels)
        self.output_attention = nn.Linear(hidden, out_channels)

    def forward(self, x: Tensor) -> Tensor:
        """Maps [B, channels, time, frequency] to the same axes."""
        context = self._context(x)
        input_gain = self.input_attention(context).sigmoid().mT[:, :, None]
        output_gain = self.output_attention(context).sigmoid().mT[:, :, None]
        # A bin's three neighbours all take its gain, so they are laid side by
        # side as channels, and the kernel then spans time alone.
        padded, n_bins = nn.functional.pad(x, (1, 1)), x.shape[3]
        neighbours = torch.cat(
            [padded[..., k : k + n_bins] * input_gain for k in range(3)], dim=1
        )
        kernel = torch.cat(self.basis.weight.split(1, dim=3), dim=1)
        responses = nn.functional.conv2d(neighbours, kernel, padding=(1, 0))
        return self._mix(responses, context) * output_gain
