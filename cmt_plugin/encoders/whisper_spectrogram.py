"""Any band at any time scale, in the shape that Whisper knows."""

import math

import torch
import torchaudio
from scipy.fft import next_fast_len
from torch import Tensor, nn

from cmt_plugin.nnet.features import band_top, over_background
from cmt_plugin.nnet.spectrum import banded_spectra

_OWN_TOP, _OWN_BINS, _COLUMNS_PER_WINDOW = 8000, 200, 2.5
_OWN_WINDOW = 2 * _OWN_BINS
# The power at which evened noise is put: that of a quiet room in its training.
_BACKGROUND_POWER = 1e-4


class WhisperSpectrogram(nn.Module):
    """Slaney mel bands, stretched so that ``f_max`` stands where 8 kHz would.

    The defaults give Whisper's own features.

    Arguments
    ---------
    n_mels, sample_rate, hop_length, f_min, f_max, noise_quantile
        As for ``MelMagnitudes``. The analysis window spans 2.5 columns.

    Example
    -------
    >>> bats = WhisperSpectrogram(80, 256_000, 256, 20_000, 120_000)
    >>> bats(torch.rand(1, 25_600)).shape
    torch.Size([1, 80, 100])
    """

    window: Tensor
    bands: Tensor

    def __init__(
        self,
        n_mels: int = 80,
        sample_rate: int = 16_000,
        hop_length: int = 160,
        f_min: float = 0,
        f_max: float | None = None,
        noise_quantile: float = 0.0,
    ) -> None:
        super().__init__()
        top = band_top(sample_rate, f_min, f_max)
        self.sample_rate, self.hop_length = sample_rate, hop_length
        self.noise_quantile = noise_quantile
        length = max(round(_COLUMNS_PER_WINDOW * hop_length), 4)
        # Padding gives the band as many bins as Whisper's, so none is empty.
        n_fft = max(length, math.ceil(_OWN_BINS * sample_rate / (top - f_min)))
        self.n_fft = 2 * next_fast_len(math.ceil(n_fft / 2), real=True)
        stretch = _OWN_TOP / top
        bands = torchaudio.functional.melscale_fbanks(
            self.n_fft // 2 + 1,
            f_min * stretch,
            _OWN_TOP,
            n_mels,
            round(sample_rate * stretch),
            "slaney",
            "slaney",
        )
        # A sound then has the level that it would have at Whisper's own scale.
        bands *= _OWN_WINDOW**2 / (length * self.n_fft)
        self.register_buffer("bands", bands, persistent=False)
        spare = self.n_fft - length
        window = nn.functional.pad(
            torch.hann_window(length), (spare // 2, spare - spare // 2)
        )
        self.register_buffer("window", window, persistent=False)

    def forward(self, wavs: Tensor) -> Tensor:
        """Gives [B, bands, columns], floored for each clip."""
        wavs = nn.functional.pad(wavs, (0, max(self.n_fft - wavs.shape[1], 0)))
        with torch.autocast(wavs.device.type, enabled=False):
            mels = banded_spectra(
                wavs, self.window, self.hop_length, self.bands, 2
            )[:, :-1]
            if self.noise_quantile:
                ratios = over_background(mels.sqrt(), self.noise_quantile)
                mels = _BACKGROUND_POWER * ratios.square()
            logs = mels.mT.clamp(min=1e-10).log10()
        return (logs.maximum(logs.amax((1, 2), keepdim=True) - 8) + 4) / 4
