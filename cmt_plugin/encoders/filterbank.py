"""Kaldi's log-mel filterbank, for a whole batch at once.

torchaudio's takes one clip, and copies its filters to the device at each call.
"""

import torch
from torch import Tensor, nn
from torchaudio.compliance import kaldi

_RATE, _FRAME, _HOP, _N_FFT = 16_000, 400, 160, 512
_PREEMPHASIS = 0.97


class KaldiFilterbank(nn.Module):
    """Maps [B, samples] at 16 kHz to [B, columns, n_mels], 10 ms apart.

    Arguments
    ---------
    n_mels : int
        The number of bands.
    window_power : float
        Raises the Hann window: 1 is Kaldi's "hanning", and 0.85 its "povey".

    Example
    -------
    >>> KaldiFilterbank(128, 0.85)(torch.rand(2, 16000)).shape
    torch.Size([2, 98, 128])
    """

    window: Tensor
    bands: Tensor

    def __init__(self, n_mels: int, window_power: float) -> None:
        super().__init__()
        window = torch.hann_window(_FRAME, periodic=False) ** window_power
        bands, _ = kaldi.get_mel_banks(n_mels, _N_FFT, _RATE, 20, 0, 0, 0, 1.0)
        self.register_buffer("window", window, persistent=False)
        self.register_buffer("bands", bands.T, persistent=False)

    def forward(self, wavs: Tensor) -> Tensor:
        """Stays in single precision, since the powers would overflow half."""
        wavs = nn.functional.pad(wavs, (0, max(_FRAME - wavs.shape[1], 0)))
        frames = wavs.unfold(1, _FRAME, _HOP)
        frames = frames - frames.mean(2, keepdim=True)
        earlier = torch.cat([frames[..., :1], frames[..., :-1]], 2)
        frames = (frames - _PREEMPHASIS * earlier) * self.window
        power = torch.fft.rfft(frames, _N_FFT)[..., :-1].abs().square()
        with torch.autocast(wavs.device.type, enabled=False):
            mels = power @ self.bands
        return mels.clamp(min=torch.finfo(mels.dtype).eps).log()
