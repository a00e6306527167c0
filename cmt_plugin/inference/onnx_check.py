"""Comparing an exported file's scores with those of its model."""

import numpy as np
from scipy.special import logit

from cmt_plugin.errors import InputError, blamed_on
from cmt_plugin.grid import FrameGrid
from cmt_plugin.inference.detector import Detector
from cmt_plugin.inference.onnx_detector import OnnxDetector

# Thresholds are given to two decimals, so a smaller shift changes no choice.
TOLERANCE = 0.002
# Nearer than this to 0 or 1, single precision blurs the odds.
_SUREST = 0.001


def check_scores(exported: OnnxDetector, original: Detector) -> float:
    """Refuses a file that could move a score of 0.5 by over ``TOLERANCE``.

    A trained model may score the trial's sounds near 0, where any error looks
    small. So their odds are compared, which an error shifts at every level.

    Arguments
    ---------
    exported, original : Detector
        The file, and the model that it came from.

    Returns
    -------
    difference : float
        What the largest shift of the odds would do to a score of 0.5.
    """
    windows = _trial_windows(original.grid)
    length = windows.shape[1]
    windows[0, length // 3 :] = 0
    lengths = [length // 3] + [length] * (len(windows) - 1)
    with blamed_on("onnxruntime could not run the converted model"):
        # Other programs give the graph whole batches, as detection does not.
        parts = (
            exported.run(windows[:1, : lengths[0]]),
            exported.run(windows[1:]),
        )
    converted = map(np.concatenate, zip(*parts))
    shifts = [
        np.abs(_log_odds(ours) - _log_odds(theirs)).max()
        for ours, theirs in zip(converted, original.predict(windows, lengths))
    ]
    difference = float(np.max(shifts)) / 4  # The sigmoid's slope at 0.5
    # Written so that NaN fails too.
    if not difference <= TOLERANCE:
        raise InputError(
            "Converting the model would move a score of 0.5 by up to "
            f"{difference:.2g}, and the limit is {TOLERANCE:g}, so nothing was "
            "written."
        )
    return difference


def _log_odds(scores: np.ndarray) -> np.ndarray:
    return logit(scores.clip(_SUREST, 1 - _SUREST))


def _trial_windows(grid: FrameGrid) -> np.ndarray:
    """A sweep in noise, twice; bursts of noise, faint noise, and silence."""
    noise = np.random.default_rng(0).standard_normal(grid.window_samples)
    progress = np.linspace(0, 1, grid.window_samples)
    sweep = np.sin(np.pi / 2 * grid.window_samples * progress**2)
    sweep = 0.3 * sweep + 0.01 * noise
    bursts = (0.003 + 0.2 * (7 * progress % 1 < 0.3)) * noise
    return np.array([sweep, sweep, bursts, 0.001 * noise, 0 * noise], "f4")
