"""The DCASE task 4 features, in two halves: augmentation fits between."""

import torch
import torchaudio
from torch import Tensor, nn

from cmt_plugin.semisup.prediction import Prediction

_MAGNITUDE_FLOOR = 1e-5
_DECIBEL_RANGE = (-50.0, 80.0)


class MelMagnitudes(nn.Module):
    """A magnitude mel spectrogram with a symmetric Hamming window.

    Arguments
    ---------
    sample_rate : int
        Samples per second. The bands reach half of it.
    n_fft : int
        Samples per analysis window.
    hop_length : int
        Samples between columns.
    n_mels : int
        Number of bands.

    Example
    -------
    >>> MelMagnitudes(16000, 2048, 256, 128)(torch.zeros(2, 160000)).shape
    torch.Size([2, 626, 128])
    """

    window: Tensor
    bands: Tensor

    def __init__(
        self, sample_rate: int, n_fft: int, hop_length: int, n_mels: int
    ) -> None:
        super().__init__()
        self.settings = {
            "sample_rate": sample_rate,
            "n_fft": n_fft,
            "hop_length": hop_length,
            "n_mels": n_mels,
        }
        window = torch.hamming_window(n_fft, periodic=False)
        bands = torchaudio.functional.melscale_fbanks(
            n_fft // 2 + 1, 0, sample_rate // 2, n_mels, sample_rate
        )
        self.register_buffer("window", window, persistent=False)
        self.register_buffer("bands", bands, persistent=False)

    @torch.no_grad()
    def forward(self, wavs: Tensor) -> Tensor:
        """Turns [B, samples] into [B, columns, bands], in float32."""
        # A few clips at a time stay in a CPU's cache.
        chunks = wavs.float().split(4 if wavs.is_cpu else len(wavs))
        with torch.autocast(wavs.device.type, enabled=False):
            return torch.cat([self._transform(chunk) for chunk in chunks])

    def _transform(self, wavs: Tensor) -> Tensor:
        spectrum = torch.stft(
            wavs,
            len(self.window),
            self.settings["hop_length"],
            window=self.window,
            return_complex=True,
        ).mT
        # MelSpectrogram gives the same, but its complex abs() is slow.
        power = spectrum.real.square().addcmul_(spectrum.imag, spectrum.imag)
        return power.sqrt_() @ self.bands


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
    decibels = mels.clamp(min=_MAGNITUDE_FLOOR).log10_().mul_(20)
    decibels.clamp_(*_DECIBEL_RANGE)
    columns = torch.arange(mels.shape[1], device=mels.device)
    padding = (columns >= n_columns[:, None])[..., None]
    low = decibels.masked_fill_(padding, torch.inf).amin((1, 2), keepdim=True)
    high = decibels.masked_fill_(padding, -torch.inf).amax((1, 2), keepdim=True)
    scaled = (decibels - low).div_(high - low + 1e-8).mul_(2).sub_(1)
    return scaled.masked_fill_(padding, -1)


def mute_silence(prediction: Prediction, features: Tensor) -> Prediction:
    """Zeroes the outputs for silent clips, which no training set covers."""
    heard = features.amax((1, 2)) > -1
    return Prediction(
        *(
            p if p is None else (p.movedim(0, -1) * heard).movedim(-1, 0)
            for p in prediction
        )
    )
