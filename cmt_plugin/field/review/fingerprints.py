"""A coarse description of how an entry sounds, by which repeats are found."""

import numpy as np
import torch

from cmt_plugin.field.review.entries import Entry
from cmt_plugin.field.review.media import spectrogram

_BANDS, _STEPS = 24, 16
FINGERPRINT_SHAPE = 2, _BANDS * _STEPS
_BACKGROUND_QUANTILE = 0.2


def fingerprint(entry: Entry, samples: np.ndarray) -> np.ndarray:
    """Describes an entry's event and its whole stretch, whatever their level.

    Arguments
    ---------
    entry : Entry
        Where the event lies.
    samples : numpy.ndarray
        Its stretch.

    Returns
    -------
    fingerprint : numpy.ndarray
        Two coarse spectrograms of what rises above the background, as centred
        unit vectors, so that their dot products are correlations.
    """
    magnitudes = spectrogram(samples)
    edges = np.linspace(0, len(magnitudes) ** 0.5, _BANDS + 1) ** 2
    bands = np.add.reduceat(magnitudes, edges[:-1].astype(int)) ** (1 / 3)
    bands -= np.quantile(bands, _BACKGROUND_QUANTILE, axis=1, keepdims=True)
    steps_a_second = (bands.shape[1] - 1) / (entry.end - entry.start)
    first, last = (
        int((time - entry.start) * steps_a_second) for time in entry.event[:2]
    )
    whole = torch.from_numpy(bands)
    views = torch.stack(
        [
            torch.nn.functional.adaptive_avg_pool1d(part, _STEPS).flatten()
            for part in (whole[:, first : last + 1], whole)
        ]
    )
    centred = views - views.mean(1, keepdim=True)
    return torch.nn.functional.normalize(centred).numpy()
