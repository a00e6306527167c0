"""The Audio Spectrogram Transformer (Gong et al., 2021), frame by frame."""

from pathlib import Path

import torch
from torch import Tensor, nn

from cmt_plugin.encoders.filterbank import KaldiFilterbank
from cmt_plugin.encoders.transformer import (
    hub_name,
    layer_weights,
    layers_to_keep,
    load_pretrained,
    transformer_layers,
)

_PATCH = 16
# Of the filterbank on AudioSet.
_MEAN, _DEVIATION = -4.2677393, 4.5689974


class ASTEncoder(nn.Module):
    """Maps [B, samples] at 16 kHz to the mean token of each column of patches.

    ``pretrained`` loads one. The arguments describe an untrained one.

    Arguments
    ---------
    n_layers, width, n_heads, hidden : int
        The number of layers, and each one's sizes.
    n_columns, n_mels : int
        The size of the filterbank, to which audio is padded.
    frequency_stride, time_stride : int
        The distances between patches.
    eps : float
        Of the layer norms.
    mean, deviation : float
        Of the filterbank, on the audio that it was trained on.

    Example
    -------
    >>> ASTEncoder(1, 16, 2, 32)(torch.zeros(1, 160000)).shape
    torch.Size([1, 101, 16])
    """

    sample_rate = 16_000

    def __init__(
        self,
        n_layers: int,
        width: int,
        n_heads: int,
        hidden: int,
        n_columns: int = 1024,
        n_mels: int = 128,
        frequency_stride: int = 10,
        time_stride: int = 10,
        eps: float = 1e-12,
        mean: float = _MEAN,
        deviation: float = _DEVIATION,
    ) -> None:
        super().__init__()
        self.architecture = {
            "n_layers": n_layers,
            "width": width,
            "n_heads": n_heads,
            "hidden": hidden,
            "n_columns": n_columns,
            "n_mels": n_mels,
            "frequency_stride": frequency_stride,
            "time_stride": time_stride,
            "eps": eps,
            "mean": mean,
            "deviation": deviation,
        }
        self.n_columns, self.mean, self.deviation = n_columns, mean, deviation
        self.filterbank = KaldiFilterbank(n_mels, window_power=1)
        self.longest_seconds = n_columns / 100
        self.step_seconds = time_stride / 100
        # A patch's 16 filterbank frames, of 25 ms every 10, span 175 ms.
        self.start_seconds = (0.175 - self.step_seconds) / 2
        strides = frequency_stride, time_stride
        self.stem = nn.Conv2d(1, width, _PATCH, strides)
        n_patches = self.stem(torch.zeros(1, n_mels, n_columns))[0].numel()
        self.summary_tokens = nn.Parameter(torch.zeros(1, 2, width))
        self.positions = nn.Parameter(torch.zeros(1, 2 + n_patches, width))
        self.layers = transformer_layers(n_layers, width, n_heads, hidden, eps)
        self.norm = nn.LayerNorm(width, eps)

    @classmethod
    def pretrained(
        cls, source: str | Path | None = None, n_layers: int | None = None
    ) -> "ASTEncoder":
        """Loads weights through ``transformers``.

        Arguments
        ---------
        source : str or pathlib.Path, optional
            A name on the hub, or a folder; by default the AudioSet model.
        n_layers : int, optional
            How many layers to keep; by default all.

        Returns
        -------
        encoder : ASTEncoder
        """
        source = source or "MIT/ast-finetuned-audioset-10-10-0.4593"
        theirs = load_pretrained(source, "audio-spectrogram-transformer")
        config, depth = theirs.config, len(theirs.layers)
        ours = cls(
            layers_to_keep(n_layers, depth, depth),
            config.hidden_size,
            config.num_attention_heads,
            config.intermediate_size,
            config.max_length,
            config.num_mel_bins,
            config.frequency_stride,
            config.time_stride,
            config.layer_norm_eps,
            *_statistics(source),
        )
        start = theirs.embeddings
        ours.stem.load_state_dict(
            start.patch_embeddings.projection.state_dict()
        )
        ours.norm.load_state_dict(theirs.layernorm.state_dict())
        with torch.no_grad():
            tokens = torch.cat([start.cls_token, start.distillation_token], 1)
            ours.summary_tokens.copy_(tokens)
            ours.positions.copy_(start.position_embeddings)
        for layer, original in zip(ours.layers, theirs.layers):
            attention = original.attention
            weights = layer_weights(
                [attention.q_proj, attention.k_proj, attention.v_proj],
                out_proj=attention.o_proj,
                norm1=original.layernorm_before,
                norm2=original.layernorm_after,
                linear1=original.mlp.fc1,
                linear2=original.mlp.fc2,
            )
            layer.load_state_dict(weights)
        return ours

    def forward(self, wavs: Tensor) -> Tensor:
        """Gives [B, steps, width]; the steps go on over the padding."""
        banks = self.filterbank(wavs)
        missing = self.n_columns - banks.shape[1]
        banks = nn.functional.pad(banks, (0, 0, 0, missing))
        banks = (banks - self.mean) / (2 * self.deviation)
        patches = self.stem(banks.mT[:, None])  # [B, width, bands, columns]
        summaries = self.summary_tokens.expand(wavs.shape[0], -1, -1)
        x = torch.cat([summaries, patches.flatten(2).mT], 1) + self.positions
        for layer in self.layers:
            x = layer(x)
        return self.norm(x[:, 2:]).unflatten(1, patches.shape[2:]).mean(1)


def _statistics(source: str | Path) -> tuple[float, float]:
    """The mean and the deviation that a checkpoint states, or AudioSet's."""
    from transformers import ASTFeatureExtractor

    folder = Path(source)
    if folder.is_dir() and not (folder / "preprocessor_config.json").exists():
        return _MEAN, _DEVIATION
    stated, _ = ASTFeatureExtractor.get_feature_extractor_dict(hub_name(source))
    if not stated.get("do_normalize", True):
        return 0.0, 0.5
    return stated.get("mean", _MEAN), stated.get("std", _DEVIATION)
