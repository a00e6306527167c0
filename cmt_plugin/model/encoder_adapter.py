"""The trained layers between an encoder and a network."""

import torch
from torch import Tensor, nn

from cmt_plugin.devices import is_eager_on_cpu
from cmt_plugin.model.front_ends import COARSE, ENCODER, NetworkInput
from cmt_plugin.nnet.fused import keep_mask
from cmt_plugin.nnet.timing import fit_frames


class EncoderAdapter(nn.Module):
    """Standardises an encoder's layers, mixes them, and projects the mix.

    Arguments
    ---------
    n_layers, width : int
        The encoder's output, which is [B, frames, n_layers * width].
    size : int
        The width of the projection.
    dropout : float
        The share of the mix that is dropped in training.

    Example
    -------
    >>> EncoderAdapter(2, 384, 128, 0.25)(torch.rand(3, 156, 768)).shape
    torch.Size([3, 156, 128])
    """

    def __init__(
        self, n_layers: int, width: int, size: int, dropout: float
    ) -> None:
        super().__init__()
        if not 0 <= dropout < 1:
            raise ValueError(f"encoder_dropout must be below 1: {dropout}.")
        self.dropout = dropout
        # Layers, and channels within one, differ in scale a hundredfold.
        self.norm = nn.BatchNorm1d(n_layers * width, affine=False)
        self.mix = nn.Parameter(
            torch.zeros(n_layers), requires_grad=n_layers > 1
        )
        self.projection = nn.Sequential(
            nn.Linear(width, size), nn.LayerNorm(size), nn.GELU()
        )

    def forward(self, frames: Tensor) -> Tensor:
        """Gives [B, frames, size]."""
        layers = self.norm(frames.flatten(0, 1)).chunk(len(self.mix), 1)
        shares = self.mix.softmax(0)
        mixed = layers[0] * shares[0]
        for layer, share in zip(layers[1:], shares[1:]):
            mixed = mixed.addcmul(layer, share)
        return self.projection(self._drop(mixed)).unflatten(0, frames.shape[:2])

    def _drop(self, x: Tensor) -> Tensor:
        if self.training and is_eager_on_cpu(x):
            # Torch's own draws would take a quarter of a step.
            keep = keep_mask(x.shape, self.dropout).to(x.dtype)
            return x * keep.div_(1 - self.dropout)
        return nn.functional.dropout(x, self.dropout, self.training)


class NetworkWithEncoder(nn.Module):
    """Hands a network its encoders' adapted outputs, after its other inputs.

    Arguments
    ---------
    encoder : torch.nn.Module
        The encoder if it is trained. A frozen one is a front end, and this is
        then ``torch.nn.Identity``.
    adapter, coarse_adapter : EncoderAdapter or None
        They follow the encoder and the coarse one, if the model has those.
    network : torch.nn.Module
        Called with the features or None, the lengths, and the embeddings.
    n_frames : int
        The frames in a window, over which the coarse steps are spread.
    """

    def __init__(
        self,
        encoder: nn.Module,
        adapter: EncoderAdapter | None,
        coarse_adapter: EncoderAdapter | None,
        network: nn.Module,
        n_frames: int,
    ) -> None:
        super().__init__()
        self.encoder, self.adapter, self.network = encoder, adapter, network
        self.coarse_adapter, self.n_frames = coarse_adapter, n_frames

    def forward(self, inputs: NetworkInput, lengths: Tensor | None) -> object:
        """Gives what the network gives."""
        others = dict(inputs) if isinstance(inputs, dict) else {ENCODER: inputs}
        embeddings = []
        if self.adapter:
            embeddings.append(self.adapter(self.encoder(others.pop(ENCODER))))
        if self.coarse_adapter:
            steps = self.coarse_adapter(others.pop(COARSE))
            embeddings.append(fit_frames(steps, self.n_frames))
        features = next(iter(others.values()), None)
        return self.network(
            others if len(others) > 1 else features,
            lengths,
            torch.cat(embeddings, 2),
        )
