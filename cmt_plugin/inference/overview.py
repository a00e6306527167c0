"""A spectrogram of a whole file that is small however long the file is."""

import math
from pathlib import Path

import numpy as np
import torch

from cmt_plugin.data.audio import AudioReader
from cmt_plugin.grid import count_samples
from cmt_plugin.nnet.features import MelMagnitudes

_MOST_COLUMNS = 1200
_COLUMNS_PER_BLOCK = 2048


def overview(
    path: Path, duration: float, features: MelMagnitudes
) -> np.ndarray:
    """Decibels, [columns, bands]; a column holds the loudest of its stretch."""
    rate, hop, n_fft, n_mels = (
        features.settings[name]
        for name in ("sample_rate", "hop_length", "n_fft", "n_mels")
    )
    n_columns = math.ceil(count_samples(duration, rate) / hop)
    width = min(n_columns, _MOST_COLUMNS)
    loudest = np.zeros((width, n_mels), dtype=np.float32)
    with AudioReader(path, rate) as reader:
        for first in range(0, n_columns, _COLUMNS_PER_BLOCK):
            columns = np.arange(
                first, min(first + _COLUMNS_PER_BLOCK, n_columns)
            )
            samples = reader.read(first * hop, (columns[-1] + 1) * hop)
            block = torch.from_numpy(np.pad(samples, (0, n_fft)))
            mels = features(block[None].to(features.window.device))[0]
            mels = mels[: len(columns)].cpu().numpy()
            np.maximum.at(loudest, columns * width // n_columns, mels)
    return 20 * np.log10(loudest.clip(min=1e-5))
