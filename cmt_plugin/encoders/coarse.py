"""An encoder that says what is heard, but hardly when."""

import math

import numpy as np
import torch
import torchaudio
from torch import Tensor, nn

from cmt_plugin.encoders.framed import as_cached
from cmt_plugin.encoders.model_files import FileEncoder
from cmt_plugin.grid import FrameGrid
from cmt_plugin.nnet.timing import average_steps

# An encoder without a time axis hears each moment up to so many times.
_PIECES_PER_WINDOW = 3


class CoarseEncoder(nn.Module):
    """Maps windows to [B, steps, width], in steps that cover a window evenly.

    The encoder hears pieces of its own length, and each step takes the output
    that is nearest in time. A shorter window is padded with silence.

    Arguments
    ---------
    encoder : FileEncoder
        The pretrained encoder.
    grid : FrameGrid
        The windows.

    Attributes
    ----------
    shape : tuple
        The steps and the width of a window's output.
    """

    def __init__(self, encoder: FileEncoder, grid: FrameGrid) -> None:
        super().__init__()
        self.encoder, rate = encoder, encoder.sample_rate
        self.resample = torchaudio.transforms.Resample(grid.sample_rate, rate)
        self.length = round(encoder.window_seconds * rate)
        whole, step = grid.window_seconds * rate, self.length / encoder.n_steps
        hop = self.length / (1 if encoder.n_steps > 1 else _PIECES_PER_WINDOW)
        last = max(round(whole) - self.length, 0)
        starts = np.linspace(0, last, math.ceil(last / hop) + 1).round()
        self.starts = starts.astype(int).tolist()
        heard_at = starts[:, None] + step * (np.arange(encoder.n_steps) + 0.5)
        n_steps = max(round(whole / min(step, hop)), 1)
        middles = whole * (np.arange(n_steps) + 0.5) / n_steps
        distances = np.abs(middles[:, None] - heard_at.ravel())
        self.nearest = distances.argmin(1).tolist()
        self.shape = min(n_steps, grid.window_frames), encoder.width

    def forward(self, wavs: Tensor) -> Tensor:
        """Encodes whole windows, and rounds as the cache does."""
        wavs = nn.functional.pad(self.resample(wavs), (0, self.length))
        pieces = (wavs.narrow(1, start, self.length) for start in self.starts)
        steps = torch.cat(list(map(self.encoder, pieces)), 1)[:, self.nearest]
        n_steps = self.shape[0]
        return as_cached(
            average_steps(steps, n_steps, len(self.nearest) / n_steps)
        )
