"""The convolutional recurrent network of DCASE task 4."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from cmt_plugin.errors import InputError
from cmt_plugin.nnet.block import GatedBlock
from cmt_plugin.nnet.features import scaled_by_band
from cmt_plugin.nnet.timing import fit_frames
from cmt_plugin.semisup.prediction import Prediction, real_frames


def plain_convolution(in_channels: int, out_channels: int) -> nn.Module:
    """A 3x3 convolution that keeps the input's size."""
    return nn.Conv2d(in_channels, out_channels, 3, padding=1)


class CRNN(nn.Module):
    """Gated convolutions, a bidirectional RNN, and attention over time.

    The defaults are the DCASE 2023 baseline's.

    Arguments
    ---------
    n_classes : int
        Number of sound classes.
    n_mels : int
        Bands in the input.
    channels, time_pooling, frequency_pooling : sequence of int
        One value for each block.
    convolution : callable
        Builds the convolutions after the first, from their channel counts.
    context_gating : bool
        Gate as ``x * sigmoid(linear(x))``, not ``linear(x) * sigmoid(x)``.
    rnn_class : callable
        ``torch.nn.GRU`` or ``torch.nn.LSTM``.
    rnn_size, rnn_layers : int
        The RNN's width, each way, and depth.
    dropout : float
        The share dropped in each block and after the RNN.
    initial_probability : float
        About what the untrained network outputs. Starting near the share of
        active frames spares a short run its first few hundred steps.
    embedding_size : int
        The width of an encoder's embeddings, which join the CNN's output.
    with_features : bool
        If false there is no CNN, and the RNN hears the embeddings alone.
    scale_bands : bool
        Whether each band of a clip is first scaled to [0, 1], as in FDY-SED.
    attention : bool
        If false there is no clip output, and the model pools the frames by
        their own probabilities. Attention is shared out among the classes, so
        one class must attend to the background, and may learn to fire there.

    Example
    -------
    >>> network = CRNN(n_classes=10)
    >>> sum(weights.numel() for weights in network.parameters())
    1112420
    >>> clip, frame = network(torch.zeros(1, 626, 128))
    >>> clip.shape, frame.shape
    (torch.Size([1, 10]), torch.Size([1, 156, 10]))
    """

    def __init__(
        self,
        n_classes: int,
        n_mels: int = 128,
        channels: Sequence[int] = (16, 32, 64, 128, 128, 128, 128),
        time_pooling: Sequence[int] = (2, 2, 1, 1, 1, 1, 1),
        frequency_pooling: Sequence[int] = (2, 2, 2, 2, 2, 2, 2),
        convolution: Callable[[int, int], nn.Module] = plain_convolution,
        context_gating: bool = False,
        rnn_class: Callable[..., nn.Module] = nn.GRU,
        rnn_size: int = 128,
        rnn_layers: int = 2,
        dropout: float = 0.5,
        initial_probability: float = 0.5,
        embedding_size: int = 0,
        with_features: bool = True,
        scale_bands: bool = False,
        attention: bool = True,
    ) -> None:
        super().__init__()
        n_bands = n_mels // math.prod(frequency_pooling)
        if not len(channels) == len(time_pooling) == len(frequency_pooling):
            raise InputError(
                "channels, time_pooling and frequency_pooling need one value "
                "for each block."
            )
        if n_bands == 0:
            raise InputError(
                f"frequency_pooling leaves none of {n_mels} bands."
            )
        if not 0 <= dropout < 1:
            raise InputError(f"dropout must be from 0 to below 1: {dropout}.")

        self.scale_bands = scale_bands
        self.blocks = nn.Sequential()
        if with_features:
            convolutions = [plain_convolution(1, channels[0])]
            convolutions += map(convolution, channels, channels[1:])
            poolings = zip(time_pooling, frequency_pooling)
            for block in zip(convolutions, channels, poolings):
                self.blocks.append(GatedBlock(*block, dropout, context_gating))
        self.rnn = rnn_class(
            with_features * n_bands * channels[-1] + embedding_size,
            rnn_size,
            rnn_layers,
            batch_first=True,
            bidirectional=True,
        )
        self.dropout = nn.Dropout(dropout)
        self.classifier = nn.Linear(2 * rnn_size, n_classes)
        log_odds = torch.tensor(initial_probability).logit(eps=1e-6)
        self.classifier.bias.data.add_(log_odds)
        self.attention = (
            nn.Linear(2 * rnn_size, n_classes) if attention else None
        )

    def forward(
        self,
        features: Tensor | None,
        lengths: Tensor | None = None,
        embeddings: Tensor | None = None,
    ) -> Prediction:
        """Gives each frame's and each clip's probabilities.

        Arguments
        ---------
        features : torch.Tensor or None
            [B, columns, bands], or None if an encoder is used alone.
        lengths : torch.Tensor or None
            The share of each clip that is not padding, [B].
        embeddings : torch.Tensor, optional
            An encoder's projected output, [B, frames, size].

        Returns
        -------
        prediction : Prediction
            [B, classes] for clips, and [B, frames, classes] for frames.
        """
        if self.scale_bands and features is not None:
            features = scaled_by_band(features, lengths)
        x = self._frames(features, embeddings)
        # Autocast runs cuDNN's RNNs in float16 even for bf16, whose loss is not
        # scaled, so small gradients would vanish. And in half precision a
        # sigmoid reaches exactly 1, so the loss would blow up.
        with torch.autocast(x.device.type, enabled=False):
            x, _ = self.rnn(x.to(self.classifier.weight.dtype))
            x = self.dropout(x)
            frame = self.classifier(x).sigmoid()
            if self.attention is None:
                return Prediction(frame=frame)
            weights = _frame_weights(self.attention(x))
            weights = weights * real_frames(frame, lengths)
            clip = (frame * weights).sum(1) / weights.sum(1)
        return Prediction(clip.clamp(max=1), frame)

    def _frames(
        self, features: Tensor | None, embeddings: Tensor | None
    ) -> Tensor:
        if features is None:
            assert embeddings is not None
            return embeddings
        # Adding the channel axis last puts every block in channels-last layout.
        x = self.blocks(features[..., None].movedim(-1, 1))
        x = x.movedim(1, -1).flatten(2)
        if embeddings is None:
            return x
        return torch.cat([fit_frames(x, embeddings.shape[1]), embeddings], 2)


def _frame_weights(logits: Tensor) -> Tensor:
    # A softmax over a single class would weight all frames alike.
    weights = logits.softmax(-1) if logits.shape[-1] > 1 else logits.sigmoid()
    return weights.clamp(min=1e-7)
