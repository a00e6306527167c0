"""Putting a model together from the parts that a YAML file names."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from torch import nn

from cmt_plugin.encoders.coarse import CoarseEncoder
from cmt_plugin.encoders.framed import FramedEncoder
from cmt_plugin.errors import InputError, blamed_on
from cmt_plugin.grid import FrameGrid
from cmt_plugin.model.encoder_adapter import EncoderAdapter, NetworkWithEncoder
from cmt_plugin.model.front_ends import (
    COARSE,
    ENCODER,
    ENCODERS,
    FrontEnds,
    named_front_ends,
)
from cmt_plugin.model.model import SoundEventModel

# Few labels are soon learnt by heart from one wide vector for each of them.
_COARSE_DROPOUT = 0.5
_FACTORY = (
    "build_network is a !name: that is called with n_classes, and with an "
    "encoder also with embedding_size and with_features."
)


def build_model(
    classes: Sequence[str],
    grid: FrameGrid,
    features: Any,
    build_network: Callable[..., nn.Module],
    encoder: Any = None,
    fuse_cnn: bool = True,
    train_encoder: bool = False,
    embedding_size: int = 128,
    encoder_dropout: float = 0.25,
    magnitudes: Collection[str] | None = None,
    coarse_encoder: Any = None,
) -> SoundEventModel:
    """Builds a model once its classes are known.

    Arguments
    ---------
    classes : sequence of str
        The names of the outputs.
    grid : FrameGrid
        The time axis.
    features : torch.nn.Module, mapping or None
        A front end, several by name, or None for the waveform itself.
    build_network : callable
        Builds the network from ``n_classes``.
    encoder : torch.nn.Module or callable, optional
        A pretrained encoder, or a function that builds one.
    fuse_cnn : bool
        Whether the network takes the features beside the encoder's output.
    train_encoder : bool
        Whether the encoder is part of the network, and not a front end.
    embedding_size : int
        The width to which the encoder's output is projected.
    encoder_dropout : float
        The share of that output that is dropped in training.
    magnitudes : collection of str, optional
        As for ``FrontEnds``.
    coarse_encoder : FileEncoder or callable, optional
        A frozen encoder that joins the other one, or else the features.

    Returns
    -------
    model : SoundEventModel

    Example
    -------
    >>> from cmt_plugin import CRNN, MelMagnitudes
    >>> grid = FrameGrid(16000, 256, 4, 10.0)
    >>> mels = MelMagnitudes(16000, 2048, 256, 128)
    >>> build_model(["cat", "dog"], grid, mels, CRNN).front_ends.magnitudes
    ['features']
    """
    parts = named_front_ends(features)
    adapter = coarse_adapter = None
    trained: nn.Module = nn.Identity()
    if encoder is not None:
        framed = FramedEncoder(_encoder(encoder), grid, train_encoder)
        parts = parts if fuse_cnn else {}
        parts[ENCODER] = nn.Identity() if train_encoder else framed
        trained = framed if train_encoder else trained
    elif train_encoder:
        raise InputError(
            "--encoder_lr needs an --encoder, other than birdnet or onnx."
        )
    if coarse_encoder is not None:
        parts[COARSE] = coarse = CoarseEncoder(_encoder(coarse_encoder), grid)
        coarse_adapter = EncoderAdapter(
            1, coarse.shape[1], embedding_size, _COARSE_DROPOUT
        )
    if n_encoders := len(parts.keys() & ENCODERS):
        inner = _network(
            build_network,
            n_classes=len(classes),
            embedding_size=n_encoders * embedding_size,
            with_features=len(parts) > n_encoders,
        )
        if encoder is not None:
            adapter = EncoderAdapter(
                framed.n_layers, framed.width, embedding_size, encoder_dropout
            )
        network: nn.Module = NetworkWithEncoder(
            trained, adapter, coarse_adapter, inner, grid.window_frames
        )
    else:
        network = _network(build_network, n_classes=len(classes))
    front_ends = FrontEnds(grid, parts, magnitudes)
    return SoundEventModel(classes, front_ends, network)


def encoder_of(model: nn.Module) -> FramedEncoder | None:
    """A model's pretrained encoder, frozen or trained, if it has one."""
    return encoders_of(model).get(ENCODER)


def encoders_of(model: nn.Module) -> dict[str, Any]:
    """That one and the coarse one, as far as there are any, by their names."""
    kinds = {FramedEncoder: ENCODER, CoarseEncoder: COARSE}
    return {kinds[type(m)]: m for m in model.modules() if type(m) in kinds}


def _network(build_network: Any, **keywords: Any) -> nn.Module:
    with blamed_on("build_network", _FACTORY):
        if isinstance(build_network, nn.Module):
            raise InputError("it is a network, made by !new:.")
        network = build_network(**keywords)
        if not isinstance(network, nn.Module):
            raise InputError(f"it gave {network!r}, not a torch module.")
    return network


def _encoder(encoder: Any) -> Any:
    with blamed_on("The encoder"):
        return encoder if isinstance(encoder, nn.Module) else encoder()
