"""A model as one ONNX file, from waveforms to probabilities."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import (
    ExitStack,
    contextmanager,
    redirect_stderr,
    redirect_stdout,
)
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor, nn

from cmt_plugin.errors import InputError
from cmt_plugin.files import output_file
from cmt_plugin.inference.onnx_check import check_scores
from cmt_plugin.inference.onnx_detector import (
    INPUT,
    OUTPUTS,
    OnnxDetector,
    metadata_of,
)
from cmt_plugin.inference.pretrained import SoundEventDetector
from cmt_plugin.model.front_ends import COARSE
from cmt_plugin.model.model import SoundEventModel

_OPSET = 18


def export_onnx(detector: SoundEventDetector, path: str | Path) -> float:
    """Converts a model, checks its scores in onnxruntime, and then writes it.

    Arguments
    ---------
    detector : SoundEventDetector
        On the CPU.
    path : str or pathlib.Path
        The file, which is left as it was if the conversion or the check fails.

    Returns
    -------
    difference : float
        The largest difference from torch's scores that the check found.
    """
    if not all(map(find_spec, ("onnx", "onnxruntime", "onnxscript"))):
        raise InputError(
            "Exporting needs the ONNX packages. Install them with: pip install "
            "onnx onnxruntime onnxscript"
        )
    if COARSE in detector.model.front_ends.parts:
        raise InputError(
            "A model with the encoder birdnet or onnx cannot be exported, "
            "since torch does not run that part. Have it teach a small model, "
            "with cmt-sed train --teachers, and export that."
        )
    content = _convert(detector.model.eval(), metadata_of(detector))
    difference = check_scores(OnnxDetector(path, content), detector)
    with output_file(Path(path)) as scratch:
        scratch.write_bytes(content)
    return difference


class _Padded(nn.Module):
    """Pads without a branch, so that one graph serves every length."""

    def __init__(self, model: SoundEventModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, waveforms: Tensor) -> tuple[Tensor | None, ...]:
        """Gives the outputs in the order of ``OUTPUTS``."""
        batch, length = waveforms.shape
        window = self.model.grid.window_samples
        # Too long an input fails here. ONNX's Pad would crop it silently.
        padding = waveforms.new_zeros(batch, window - length)
        wavs = torch.cat([waveforms, padding], 1).view(batch, window)
        prediction = self.model(wavs, torch.full((batch,), length))
        return prediction.frame, prediction.clip


def _convert(model: SoundEventModel, metadata: dict[str, str]) -> bytes:
    from onnx_ir.passes.common import ClearMetadataAndDocStringPass

    example = torch.zeros(3, model.grid.window_samples // 2)
    try:
        with _exporting(), torch.no_grad():
            program = torch.onnx.export(
                _Padded(model).eval(),
                (example,),
                input_names=[INPUT],
                output_names=OUTPUTS,
                dynamic_shapes=[{0: "batch", 1: "samples"}],
                opset_version=_OPSET,
                dynamo=True,
            )
        assert program is not None
        # Each node would carry a stack trace, with the paths of this machine.
        ClearMetadataAndDocStringPass()(program.model)
        program.model.metadata_props.update(metadata)
        return program.model_proto.SerializeToString()
    # A model may hold the user's own code, which can raise anything.
    except Exception as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(
            f"torch could not convert the model to ONNX: {cause}"
        ) from error


@contextmanager
def _exporting() -> Iterator[None]:
    """Hides the exporter's progress and remarks, and turns off fused layers."""
    mha = torch.backends.mha
    with ExitStack() as stack, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        stack.enter_context(redirect_stdout(io.StringIO()))
        stack.enter_context(redirect_stderr(io.StringIO()))
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable(logging.ERROR)
        # ONNX has no counterpart of torch's one-piece transformer layer.
        stack.callback(mha.set_fastpath_enabled, mha.get_fastpath_enabled())
        mha.set_fastpath_enabled(False)
        yield
