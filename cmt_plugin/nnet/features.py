"""The DCASE task 4 features, in two halves: augmentation fits between."""

from typing import Any

import torch
import torchaudio
from torch import Tensor, nn

from cmt_plugin.devices import is_eager_on_cpu
from cmt_plugin.errors import InputError
from cmt_plugin.nnet.spectrum import banded_spectra
from cmt_plugin.semisup.prediction import real_frames

_MAGNITUDE_FLOOR = 1e-5
_EMPTY_BAND = 1e-4
_DECIBEL_RANGE = (-50.0, 80.0)
# That floor sinks for a faint clip, which would otherwise be all floor.
_LEAST_DECIBELS_KEPT, _SILENT_MAGNITUDE = 30.0, 1e-20


class MelMagnitudes(nn.Module):
    """A magnitude mel spectrogram with a symmetric Hamming window.

    Arguments
    ---------
    sample_rate : int
        Samples per second.
    n_fft : int
        Samples per analysis window.
    hop_length : int
        Samples between columns.
    n_mels : int
        Number of bands.
    f_min, f_max : float
        The hertz between which they lie; by default up to half of the rate.
    noise_quantile : float
        Above 0, each band is divided by this quantile of its values over the
        window. That evens out steady noise, and any sound that lasts as long.

    Example
    -------
    >>> MelMagnitudes(16000, 2048, 256, 128)(torch.zeros(2, 160000)).shape
    torch.Size([2, 626, 128])
    """

    window: Tensor
    bands: Tensor

    def __init__(
        self,
        sample_rate: int,
        n_fft: int,
        hop_length: int,
        n_mels: int,
        f_min: float = 0,
        f_max: float | None = None,
        noise_quantile: float = 0.0,
    ) -> None:
        super().__init__()
        top = band_top(sample_rate, f_min, f_max)
        if not 0 <= noise_quantile < 1:
            raise InputError("noise_quantile must be from 0 to below 1.")
        self.settings: dict[str, Any] = {
            "sample_rate": sample_rate,
            "n_fft": n_fft,
            "hop_length": hop_length,
            "n_mels": n_mels,
            "f_min": f_min,
            "f_max": f_max,
            "noise_quantile": noise_quantile,
        }
        window = torch.hamming_window(n_fft, periodic=False)
        bands = torchaudio.functional.melscale_fbanks(
            n_fft // 2 + 1, f_min, top, n_mels, sample_rate
        )
        self.register_buffer("window", window, persistent=False)
        self.register_buffer("bands", bands, persistent=False)

    @torch.no_grad()
    def forward(self, wavs: Tensor) -> Tensor:
        """Turns [B, samples] into [B, columns, bands], in float32."""
        # A few clips at a time stay in a CPU's cache.
        chunks = (
            wavs.float().split(4) if is_eager_on_cpu(wavs) else [wavs.float()]
        )
        with torch.autocast(wavs.device.type, enabled=False):
            return torch.cat([self._transform(chunk) for chunk in chunks])

    def _transform(self, wavs: Tensor) -> Tensor:
        hop_length = self.settings["hop_length"]
        mels = banded_spectra(wavs, self.window, hop_length, self.bands, 1)
        quantile = self.settings["noise_quantile"]
        return over_background(mels, quantile) if quantile else mels


def band_top(sample_rate: int, f_min: float, f_max: float | None) -> float:
    """Gives ``f_max`` or its default, and refuses a band beyond the rate."""
    top = sample_rate // 2 if f_max is None else f_max
    if not 0 <= f_min < top <= (sample_rate + 1) // 2:
        raise InputError(
            f"f_min and f_max must rise within 0 to {sample_rate // 2} Hz, "
            f"half of the sample rate, and are {f_min} and {top}."
        )
    return top


def over_background(mels: Tensor, quantile: float) -> Tensor:
    """Divides each band by a quantile of its columns that are not silent.

    Arguments
    ---------
    mels : torch.Tensor
        Magnitudes, [B, columns, bands].
    quantile : float
        From 0 to below 1.

    Returns
    -------
    ratios : torch.Tensor
        Of the same shape. Padding stays 0.

    Example
    -------
    >>> mels = torch.tensor([2.0, 4.0, 12.0, 0.0, 0.0]).view(1, 5, 1)
    >>> over_background(mels, 0.5).flatten()
    tensor([0.5000, 1.0000, 3.0000, 0.0000, 0.0000])
    """
    # Silent columns sort first. ONNX has no quantile.
    n_columns = mels.shape[1]
    n_heard = (mels.sum(2, keepdim=True) > 0).sum(1, keepdim=True)
    rank = n_columns - n_heard + (quantile * n_heard).long()
    rank = rank.clamp(max=n_columns - 1).expand(-1, -1, mels.shape[2])
    background = mels.sort(1).values.gather(1, rank)
    # A band with next to nothing in it would be raised to the others' level.
    least = _EMPTY_BAND * background.amax(2, keepdim=True) + _MAGNITUDE_FLOOR
    return mels / background.maximum(least)


def scaled_decibels(mels: Tensor, n_columns: Tensor) -> Tensor:
    """Takes decibels and scales each clip's real columns to [-1, 1].

    Arguments
    ---------
    mels : torch.Tensor
        Magnitudes, [B, columns, bands].
    n_columns : torch.Tensor
        How many columns of each clip are not padding, [B].

    Returns
    -------
    features : torch.Tensor
        Of the same shape, with -1 on padding.

    Example
    -------
    >>> mels = torch.tensor([1.0, 10.0, 100.0, 0.0]).view(1, 4, 1)
    >>> scaled_decibels(mels, torch.tensor([3])).flatten()
    tensor([-1.,  0.,  1., -1.])
    """
    floor, ceiling = _DECIBEL_RANGE
    decibels = mels.clamp(min=_SILENT_MAGNITUDE).log10_().mul_(20)
    decibels.clamp_(max=ceiling)
    columns = torch.arange(mels.shape[1], device=mels.device)
    padding = (columns >= n_columns[:, None])[..., None]
    low = decibels.masked_fill_(padding, torch.inf).amin((1, 2), keepdim=True)
    high = decibels.masked_fill_(padding, -torch.inf).amax((1, 2), keepdim=True)
    low = low.maximum((high - _LEAST_DECIBELS_KEPT).clamp(max=floor))
    scaled = (
        (decibels - low).clamp_(min=0).div_(high - low + 1e-8).mul_(2).sub_(1)
    )
    return scaled.masked_fill_(padding, -1)


def scaled_by_band(features: Tensor, lengths: Tensor | None) -> Tensor:
    """Scales each band of each clip to [0, 1], over its real columns.

    Arguments
    ---------
    features : torch.Tensor
        [B, columns, bands].
    lengths : torch.Tensor, optional
        SpeechBrain's relative lengths, [B].

    Returns
    -------
    features : torch.Tensor
        Of the same shape, with 0 on padding.

    Example
    -------
    >>> features = torch.tensor([[[2.0, 0], [4, 1], [3, 0], [-9, -9]]])
    >>> scaled_by_band(features, torch.tensor([0.75]))[0].T
    tensor([[0.0000, 1.0000, 0.5000, 0.0000],
            [0.0000, 1.0000, 0.0000, 0.0000]])
    """
    real = real_frames(features, lengths)
    low = features.where(real, torch.inf).amin(1, keepdim=True)
    high = features.where(real, -torch.inf).amax(1, keepdim=True)
    return ((features - low) / (high - low + 1e-8)).where(real, 0)
