"""The lower layers of Whisper's encoder, on audio of its own length."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from cmt_plugin.encoders.transformer import (
    layer_weights,
    layers_to_keep,
    load_pretrained,
    transformer_layers,
)
from cmt_plugin.encoders.whisper_spectrogram import WhisperSpectrogram

_MOST_STEPS = 1500


class WhisperEncoder(nn.Module):
    """Maps [B, samples] to each layer's output, for each pair of columns.

    By default it hears as it was trained: 16 kHz audio, in steps of 20 ms.
    ``pretrained`` loads one. The arguments describe an untrained one.

    Arguments
    ---------
    n_layers, width, n_heads, hidden : int
        The number of layers, and each one's sizes.
    n_mels : int
        Bands in the features.
    spectrogram : mapping, optional
        The arguments of a ``WhisperSpectrogram``, for another band or scale.

    Example
    -------
    >>> WhisperEncoder(2, 32, 2, 64)(torch.zeros(1, 16000)).shape
    torch.Size([1, 50, 2, 32])
    """

    sample_rate = 16_000
    has_position_code = True
    positions: Tensor

    def __init__(
        self,
        n_layers: int,
        width: int,
        n_heads: int,
        hidden: int,
        n_mels: int = 80,
        spectrogram: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self.architecture = {
            "n_layers": n_layers,
            "width": width,
            "n_heads": n_heads,
            "hidden": hidden,
            "n_mels": n_mels,
            "spectrogram": spectrogram,
        }
        self.log_mels = WhisperSpectrogram(n_mels, **spectrogram or {})
        self.sample_rate = self.log_mels.sample_rate
        self.step_seconds = 2 * self.log_mels.hop_length / self.sample_rate
        self.longest_seconds = _MOST_STEPS * self.step_seconds
        # Whisper's first step is centred on the first sample. Other steps are
        # moved onto frames, since averaging two would blur short pauses.
        self.n_skipped = self.log_mels.hop_length if spectrogram else 0
        self.start_seconds = 0.0 if spectrogram else -self.step_seconds / 2
        self.stem = nn.Sequential(
            nn.Conv1d(n_mels, width, 3, padding=1),
            nn.GELU(),
            nn.Conv1d(width, width, 3, stride=2, padding=1),
            nn.GELU(),
        )
        self.layers = transformer_layers(n_layers, width, n_heads, hidden)
        self.register_buffer("positions", torch.zeros(_MOST_STEPS, width))

    @classmethod
    def pretrained(
        cls,
        source: str | Path | None = None,
        n_layers: int | None = None,
        spectrogram: Mapping[str, Any] | None = None,
    ) -> "WhisperEncoder":
        """Loads weights through ``transformers``.

        Arguments
        ---------
        source : str or pathlib.Path, optional
            A name on the hub, or a folder; by default openai/whisper-tiny.
        n_layers : int, optional
            How many layers to keep; by default the lower half.
        spectrogram : mapping, optional
            As for the class.

        Returns
        -------
        encoder : WhisperEncoder
        """
        source = source or "openai/whisper-tiny"
        theirs = load_pretrained(source, "whisper", decoder_layers=0).encoder
        config, depth = theirs.config, len(theirs.layers)
        ours = cls(
            layers_to_keep(n_layers, (depth + 1) // 2, depth),
            config.d_model,
            config.encoder_attention_heads,
            config.encoder_ffn_dim,
            config.num_mel_bins,
            spectrogram,
        )
        ours.stem[0].load_state_dict(theirs.conv1.state_dict())
        ours.stem[2].load_state_dict(theirs.conv2.state_dict())
        ours.positions = theirs.embed_positions.weight.detach().clone()
        for layer, original in zip(ours.layers, theirs.layers):
            attention = original.self_attn
            weights = layer_weights(
                [attention.q_proj, attention.k_proj, attention.v_proj],
                out_proj=attention.out_proj,
                norm1=original.self_attn_layer_norm,
                norm2=original.final_layer_norm,
                linear1=original.fc1,
                linear2=original.fc2,
            )
            layer.load_state_dict(weights)
        return ours

    def forward(self, wavs: Tensor) -> Tensor:
        """Gives [B, steps, layers, width]."""
        x = self.stem(self.log_mels(wavs[:, self.n_skipped :])).mT
        x = x + self.positions[: x.shape[1]]
        outputs = []
        for layer in self.layers:
            x = layer(x)
            outputs.append(x)
        return torch.stack(outputs, 2)
