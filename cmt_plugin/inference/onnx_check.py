"""Comparing an ONNX graph's scores with those of the model it came from."""

import numpy as np
import torch
from torch import Tensor

from cmt_plugin.errors import InputError, blamed_on
from cmt_plugin.grid import FrameGrid
from cmt_plugin.model.model import SoundEventModel

INPUT, OUTPUTS = "waveforms", ["frame", "clip"]
TOLERANCE = 1e-4


@torch.no_grad()
def check_scores(content: bytes, model: SoundEventModel) -> float:
    """Refuses a graph whose scores are not the model's, within ``TOLERANCE``.

    Arguments
    ---------
    content : bytes
        The ONNX file's content.
    model : SoundEventModel
        On the CPU, in evaluation mode.

    Returns
    -------
    difference : float
        The largest, over batches of several sizes and lengths.
    """
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    windows = _trial_windows(model.grid)
    batches = windows, windows[:1, : windows.shape[1] // 3]
    with blamed_on("onnxruntime could not run the converted model"):
        session = onnxruntime.InferenceSession(
            content, options, providers=["CPUExecutionProvider"]
        )
        results = [session.run(OUTPUTS, {INPUT: b.numpy()}) for b in batches]
    gaps = [
        np.abs(converted - getattr(prediction, name).numpy()).max()
        for prediction, outputs in zip(map(model, batches), results)
        for name, converted in zip(OUTPUTS, outputs)
    ]
    difference = float(np.max(gaps))
    # Written so that NaN fails too.
    if not difference <= TOLERANCE:
        raise InputError(
            f"The converted model's scores differ from torch's by "
            f"{difference:.2g}, and the limit is {TOLERANCE:g}, so nothing was "
            "written."
        )
    return difference


def _trial_windows(grid: FrameGrid) -> Tensor:
    """A sweep in noise, bursts of noise, faint noise, and silence."""
    generator = torch.Generator().manual_seed(0)
    noise = torch.randn(3, grid.window_samples, generator=generator)
    progress = torch.linspace(0, 1, grid.window_samples, dtype=torch.float64)
    sweep = (torch.pi / 2 * grid.window_samples * progress.square()).sin()
    bursts = (7 * progress).frac() < 0.3
    return torch.stack(
        [
            0.3 * sweep.float() + 0.01 * noise[0],
            (0.003 + 0.2 * bursts) * noise[1],
            0.001 * noise[2],
            torch.zeros(grid.window_samples),
        ]
    )
