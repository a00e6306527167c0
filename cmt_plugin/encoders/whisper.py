"""The lower layers of Whisper's encoder, on audio of its own length."""

from pathlib import Path

import torch
import torchaudio
from torch import Tensor, nn

from cmt_plugin.encoders.transformer import (
    layer_weights,
    layers_to_keep,
    load_pretrained,
    transformer_layers,
)

_N_FFT, _HOP = 400, 160


class WhisperEncoder(nn.Module):
    """Maps [B, samples] at 16 kHz to each layer's output, every 20 ms.

    ``pretrained`` loads one. The arguments describe an untrained one.

    Arguments
    ---------
    n_layers, width, n_heads, hidden : int
        The number of layers, and each one's sizes.
    n_mels : int
        Bands in the features.

    Example
    -------
    >>> WhisperEncoder(2, 32, 2, 64)(torch.zeros(1, 16000)).shape
    torch.Size([1, 50, 2, 32])
    """

    sample_rate = 16_000
    longest_seconds = 30.0
    step_seconds = 0.02
    # The first step is centred on the first sample.
    start_seconds = -0.01
    has_position_code = True
    window: Tensor
    bands: Tensor
    positions: Tensor

    def __init__(
        self,
        n_layers: int,
        width: int,
        n_heads: int,
        hidden: int,
        n_mels: int = 80,
    ) -> None:
        super().__init__()
        self.architecture = {
            "n_layers": n_layers,
            "width": width,
            "n_heads": n_heads,
            "hidden": hidden,
            "n_mels": n_mels,
        }
        self.stem = nn.Sequential(
            nn.Conv1d(n_mels, width, 3, padding=1),
            nn.GELU(),
            nn.Conv1d(width, width, 3, stride=2, padding=1),
            nn.GELU(),
        )
        self.layers = transformer_layers(n_layers, width, n_heads, hidden)
        bands = torchaudio.functional.melscale_fbanks(
            _N_FFT // 2 + 1, 0, 8000, n_mels, 16_000, "slaney", "slaney"
        )
        self.register_buffer("positions", torch.zeros(1500, width))
        self.register_buffer("bands", bands, persistent=False)
        window = torch.hann_window(_N_FFT)
        self.register_buffer("window", window, persistent=False)

    @classmethod
    def pretrained(
        cls, source: str | Path | None = None, n_layers: int | None = None
    ) -> "WhisperEncoder":
        """Loads weights through ``transformers``.

        Arguments
        ---------
        source : str or pathlib.Path, optional
            A name on the hub, or a folder; by default openai/whisper-tiny.
        n_layers : int, optional
            How many layers to keep; by default the lower half.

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
        x = self.stem(self.log_mels(wavs)).mT
        x = x + self.positions[: x.shape[1]]
        outputs = []
        for layer in self.layers:
            x = layer(x)
            outputs.append(x)
        return torch.stack(outputs, 2)

    def log_mels(self, wavs: Tensor) -> Tensor:
        """Whisper's features, [B, bands, columns], floored for each clip."""
        wavs = nn.functional.pad(wavs, (0, max(_N_FFT - wavs.shape[1], 0)))
        with torch.autocast(wavs.device.type, enabled=False):
            spectrum = torch.stft(
                wavs, _N_FFT, _HOP, window=self.window, return_complex=True
            )[..., :-1]
            power = spectrum.real.square() + spectrum.imag.square()
            logs = (self.bands.T @ power).clamp(min=1e-10).log10()
        return (logs.maximum(logs.amax((1, 2), keepdim=True) - 8) + 4) / 4
