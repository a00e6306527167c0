"""Encoders that another runtime runs, from a TFLite or an ONNX file."""

import logging
from collections.abc import Callable
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from cmt_plugin.errors import InputError, blamed_on

logger = logging.getLogger(__name__)

_BIRDNET_RATE, _BIRDNET_SECONDS = 48_000, 3.0
_BIRDNET_LICENCE = (
    "BirdNET's licence, CC BY-NC-SA 4.0, forbids commercial use. The model "
    "that you train holds BirdNET's weights, so the licence binds it too."
)


class FileEncoder(nn.Module):
    """Maps [B, samples] of its own window to [B, steps, width], on the CPU.

    It holds its file's bytes as a weight, so a model folder needs no other
    file. Each subclass's ``pretrained`` loads one.

    Arguments
    ---------
    n_bytes : int
        The file's size.
    sample_rate : int
        The rate that it takes.
    window_seconds : float
        The length that it takes.
    n_steps, width : int
        Its output for that length.
    """

    content: Tensor

    def __init__(
        self,
        n_bytes: int,
        sample_rate: int,
        window_seconds: float,
        n_steps: int,
        width: int,
    ) -> None:
        super().__init__()
        self.architecture = {
            "n_bytes": n_bytes,
            "sample_rate": sample_rate,
            "window_seconds": window_seconds,
            "n_steps": n_steps,
            "width": width,
        }
        self.sample_rate, self.window_seconds = sample_rate, window_seconds
        self.n_steps, self.width = n_steps, width
        self.register_buffer("content", torch.zeros(n_bytes, dtype=torch.uint8))

    @staticmethod
    def open(content: bytes) -> Callable[[np.ndarray], np.ndarray]:
        """Gives the function from one window, [1, samples], to its output."""
        raise NotImplementedError

    @classmethod
    def holding(
        cls, content: bytes, sample_rate: int, window_seconds: float
    ) -> "FileEncoder":
        """Tries a file on noise, which shows its output's shape."""
        shape = 1, round(window_seconds * sample_rate)
        noise = np.random.default_rng(0).normal(0, 0.1, shape).astype("f4")
        steps = _as_steps(cls.open(content)(noise))
        encoder = cls(len(content), sample_rate, window_seconds, *steps.shape)
        encoder.content.numpy()[:] = np.frombuffer(content, np.uint8)
        return encoder

    def forward(self, wavs: Tensor) -> Tensor:
        """Runs one window at a time, since a file may fix its batch's size."""
        windows = wavs.float().cpu().contiguous().numpy()[:, None]
        steps = np.stack([_as_steps(self._run(window)) for window in windows])
        return torch.from_numpy(steps).to(wavs.device)

    @cached_property
    def _run(self) -> Callable[[np.ndarray], np.ndarray]:
        return self.open(self.content.cpu().numpy().tobytes())


class BirdNETEncoder(FileEncoder):
    """BirdNET's embedding of 3 s. Its licence forbids commercial use."""

    @classmethod
    def pretrained(cls, source: str | Path | None) -> FileEncoder:
        """Reads BirdNET's TFLite file, and cuts off its classifier."""
        path = _required(source, "BirdNET_GLOBAL_6K_V2.4_Model_FP32.tflite")
        schema = _runtime("ai_edge_litert.schema_py_generated", "birdnet")
        builder = _runtime("flatbuffers", "birdnet").Builder()
        content = path.read_bytes()
        if not schema.Model.ModelBufferHasIdentifier(content.ljust(8), 0):
            raise InputError(f"{path} is not a TFLite file.")
        with blamed_on(str(path), "It must be BirdNET 2.4's audio model."):
            model = schema.ModelT.InitFromPackedBuf(content, 0)
            graph = model.subgraphs[0]
            classifier = graph.operators.pop()
            kind = model.operatorCodes[classifier.opcodeIndex].builtinCode
            if kind != schema.BuiltinOperator.FULLY_CONNECTED:
                raise InputError("it does not end with a classifier.")
            graph.outputs, model.signatureDefs = classifier.inputs[:1], None
            builder.Finish(model.Pack(builder), b"TFL3")
            cut = bytes(builder.Output())
            encoder = cls.holding(cut, _BIRDNET_RATE, _BIRDNET_SECONDS)
        logger.warning(_BIRDNET_LICENCE)
        return encoder

    @staticmethod
    def open(content: bytes) -> Callable[[np.ndarray], np.ndarray]:
        """Starts LiteRT's interpreter."""
        interpreter = _runtime("ai_edge_litert.interpreter", "birdnet")
        model = interpreter.Interpreter(
            model_content=content, num_threads=torch.get_num_threads()
        )
        model.allocate_tensors()
        [audio], [output] = (
            model.get_input_details(),
            model.get_output_details(),
        )

        def run(window: np.ndarray) -> np.ndarray:
            """Gives the embedding."""
            model.set_tensor(audio["index"], window)
            model.invoke()
            return model.get_tensor(output["index"])

        return run


class OnnxEncoder(FileEncoder):
    """Any ONNX file from waveforms, [batch, samples], to embeddings."""

    @classmethod
    def pretrained(
        cls,
        source: str | Path | None,
        sample_rate: int | None,
        window_seconds: float | None,
        output: str | None = None,
    ) -> FileEncoder:
        """Reads a file, and any weights that it keeps beside it.

        Arguments
        ---------
        source : str or pathlib.Path
            The file.
        sample_rate, window_seconds
            The audio that it takes.
        output : str, optional
            Which of several outputs to use; by default, "embedding".

        Returns
        -------
        encoder : OnnxEncoder
        """
        path, onnx = _required(source, "an .onnx file"), _runtime("onnx")
        if not (sample_rate and window_seconds):
            raise InputError(
                f"{path} does not say what audio it takes. Give "
                "--encoder_sample_rate and --encoder_window_seconds."
            )
        contract = (
            f"It must map {window_seconds:g} s at {sample_rate:,} Hz, [batch, "
            "samples], to [batch, width] or [batch, steps, ..., width]."
        )
        with blamed_on(str(path), contract):
            model = onnx.load(path)
            names = [each.name for each in model.graph.output]
            wanted = output or ("embedding" if len(names) > 1 else names[0])
            if wanted not in names:
                raise InputError(
                    f"give --encoder_output one of: {', '.join(names)}."
                )
            kept = model.graph.output[names.index(wanted)]
            del model.graph.output[:]
            model.graph.output.append(kept)
            content = model.SerializeToString()
            return cls.holding(content, sample_rate, window_seconds)

    @staticmethod
    def open(content: bytes) -> Callable[[np.ndarray], np.ndarray]:
        """Starts an onnxruntime session."""
        runtime = _runtime("onnxruntime")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        session = runtime.InferenceSession(
            content, options, providers=["CPUExecutionProvider"]
        )
        name = session.get_inputs()[0].name
        return lambda window: session.run(None, {name: window})[0]


def _as_steps(output: np.ndarray) -> np.ndarray:
    """One window's output as [steps, width], averaged over any other axes."""
    if output.ndim < 2 or len(output) != 1:
        raise InputError(f"it returned {list(output.shape)} for one window.")
    steps = np.atleast_2d(output[0]).astype(np.float32)
    # Models that scale by the loudest sample give NaN for silence.
    return np.nan_to_num(steps.reshape(len(steps), -1, steps.shape[-1]).mean(1))


def _required(source: str | Path | None, example: str) -> Path:
    if source is None or not Path(source).is_file():
        problem = f"{source}: no such file. " if source else ""
        raise InputError(
            f"{problem}Give --encoder_source the path of {example}."
        )
    return Path(source)


def _runtime(module: str, extra: str = "onnx") -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"The encoder needs {module.partition('.')[0]}. In cmt-sed's "
            f"folder, install it with: pip install '.[{extra}]'"
        ) from error
