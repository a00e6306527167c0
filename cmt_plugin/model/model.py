"""The one path from waveforms to a prediction."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from cmt_plugin.errors import InputError
from cmt_plugin.grid import FrameGrid
from cmt_plugin.model.front_ends import FrontEnds, NetworkInput
from cmt_plugin.nnet.timing import fit_frames
from cmt_plugin.semisup.prediction import (
    Prediction,
    full_precision,
    real_frames,
)


class SoundEventModel(nn.Module):
    """Maps windows of audio to probabilities, in training and in detection.

    Arguments
    ---------
    classes : sequence of str
        The names of the outputs.
    front_ends : FrontEnds
        The fixed part, which knows the time axis.
    network : torch.nn.Module
        The trained part.

    Example
    -------
    >>> from cmt_plugin import CRNN, MelMagnitudes
    >>> grid = FrameGrid(16000, 256, 4, 10.0)
    >>> mels = FrontEnds(
    ...     grid, {"features": MelMagnitudes(16000, 2048, 256, 128)}
    ... )
    >>> model = SoundEventModel(["cat", "dog"], mels, CRNN(n_classes=2))
    >>> model(torch.rand(3, 48000)).frame.shape
    torch.Size([3, 156, 2])
    """

    def __init__(
        self, classes: Sequence[str], front_ends: FrontEnds, network: nn.Module
    ) -> None:
        super().__init__()
        self.classes = list(classes)
        self.front_ends = front_ends
        self.network = network
        self.takes_lengths = takes_two_arguments(network)

    @property
    def grid(self) -> FrameGrid:
        """The time axis of the input and the output."""
        return self.front_ends.grid

    def forward(
        self, wavs: Tensor, n_samples: Tensor | None = None
    ) -> Prediction:
        """Scores windows.

        Arguments
        ---------
        wavs : torch.Tensor
            Mono audio of up to one window, padded with zeros, [B, samples].
        n_samples : torch.Tensor, optional
            How many samples of each are not padding, [B].

        Returns
        -------
        prediction : Prediction
            [B, K] and [B, ``grid.window_frames``, K].
        """
        missing = self.grid.window_samples - wavs.shape[1]
        if missing < 0:
            raise InputError(
                f"The model takes up to {self.grid.window_samples} samples. "
                "SoundEventDetector slides it over longer audio."
            )
        if n_samples is None:
            n_samples = torch.full_like(
                wavs[:, 0], wavs.shape[1], dtype=torch.long
            )
        wavs = nn.functional.pad(wavs, (0, missing)) if missing else wavs
        inputs = self.front_ends.scale(self.front_ends.extract(wavs), n_samples)
        lengths = self.grid.relative_lengths(n_samples)
        prediction = self.predict(self.network, inputs, lengths)
        return self.mute_silence(prediction, wavs, inputs)

    def predict(
        self, network: nn.Module, inputs: NetworkInput, lengths: Tensor | None
    ) -> Prediction:
        """Runs the network, or its teacher, and fits the output to the grid.

        Arguments
        ---------
        network : torch.nn.Module
            This model's network, or a copy of it.
        inputs : torch.Tensor or dict
            The front ends' scaled outputs.
        lengths : torch.Tensor or None
            The share of each clip that is not padding, [B].

        Returns
        -------
        prediction : Prediction
            Its frames are those of a whole window.
        """
        arguments = (inputs, lengths) if self.takes_lengths else (inputs,)
        clip, frame = as_prediction(network(*arguments), len(self.classes))
        assert frame is not None
        grid = self.grid
        per_frame = frame.shape[1] * grid.frame_samples / grid.window_samples
        frame = full_precision(frame)
        if frame.shape[1] != grid.window_frames:
            fitted = fit_frames(frame, grid.window_frames, per_frame)
            # Rounding must not lift a mean of probabilities above 1.
            frame = fitted.minimum(frame.detach().amax())
        if clip is None:
            clip = self_weighted_mean(frame * real_frames(frame, lengths), 1)
        return Prediction(full_precision(clip), frame)

    def mute_silence(
        self, prediction: Any, wavs: Tensor, inputs: NetworkInput
    ) -> Prediction:
        """Zeroes the outputs for silence, which no training set covers."""
        audible = self.front_ends.are_audible(wavs, inputs)[:, None]
        return Prediction(
            prediction.clip * audible, prediction.frame * audible[..., None]
        )


def as_prediction(output: Any, n_classes: int) -> Prediction:
    """Reads a network's frame output, alone or with a clip output."""
    outputs = output if isinstance(output, tuple | list) else [output]
    tensors = [x for x in outputs if x is not None]
    by_axes = {x.dim(): x for x in tensors if isinstance(x, Tensor)}
    fits = 3 in by_axes and all(
        axes in (2, 3) and x.shape[-1] == n_classes
        for axes, x in by_axes.items()
    )
    if not fits or len(by_axes) != len(tensors):
        found = (
            list(x.shape) if isinstance(x, Tensor) else f"a {type(x).__name__}"
            for x in tensors
        )
        raise InputError(
            f"it returned {' and '.join(map(str, found)) or 'nothing'}, "
            f"for {n_classes} classes."
        )
    return Prediction(by_axes.get(2), by_axes[3])


def self_weighted_mean(probabilities: Tensor, axis: int) -> Tensor:
    """Pools so that the likeliest count most (the linear softmax).

    Example
    -------
    >>> self_weighted_mean(torch.tensor([0.0, 0.0, 0.8]), 0)
    tensor(0.8000)
    """
    total = probabilities.sum(axis).clamp(min=1e-7)
    return probabilities.square().sum(axis) / total


def takes_two_arguments(module: nn.Module) -> bool:
    """Whether a module's ``forward`` has room for lengths after its input."""
    try:
        inspect.signature(module.forward).bind(None, None)
    except TypeError:
        return False
    return True
