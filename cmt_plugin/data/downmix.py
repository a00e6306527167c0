"""Making one channel of several, and noticing when they cancel."""

import numpy as np

# A sample of the frames is enough, and a prime step falls in with no rhythm.
_STEP = 61
# Unrelated channels average to 1/N of their power. This is 6 dB less again.
_CANCELLED_SHARE = 0.25
_FEWEST_SAMPLED = 16
CANCELLING = "its channels cancel when averaged; pick one with --channel"


class Downmix:
    """Averages the channels of each block, or picks one.

    Arguments
    ---------
    n_channels : int
        How many channels the blocks have.
    channel : int, optional
        The one to pick, counted from 1.

    Example
    -------
    >>> downmix = Downmix(2)
    >>> left = np.sin(np.arange(8000, dtype=np.float32))
    >>> bool(downmix(np.stack([left, -left], axis=1)).any())
    False
    >>> downmix.cancels
    True
    """

    def __init__(self, n_channels: int, channel: int | None = None) -> None:
        self.channel = 1 if n_channels == 1 else channel
        self.weights = np.full(n_channels, 1 / n_channels, dtype=np.float32)
        self.mixed_power = self.unrelated_power = 0.0

    def __call__(self, block: np.ndarray) -> np.ndarray:
        """Turns [frames, channels] into [frames]."""
        if self.channel:
            return np.ascontiguousarray(block[:, self.channel - 1])
        if len(block) >= _FEWEST_SAMPLED:
            step = _STEP if len(block) >= _STEP * _FEWEST_SAMPLED else 1
            sampled = block[::step].T.astype(np.float64, order="C")
            # A recorder's constant offset is not sound.
            sampled -= sampled.mean(1, keepdims=True)
            self.mixed_power += step * np.square(sampled.sum(0)).sum()
            self.unrelated_power += step * np.square(sampled).sum()
        if block.shape[1] == 2:
            return block[:, 0] / 2 + block[:, 1] / 2  # Faster, and the same.
        return np.einsum("fc,c->f", block, self.weights)

    @property
    def cancels(self) -> bool:
        """Whether averaging has removed most of the sound so far."""
        return bool(self.mixed_power < _CANCELLED_SHARE * self.unrelated_power)
