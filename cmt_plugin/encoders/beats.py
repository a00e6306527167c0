"""BEATs (Chen et al., 2023), through SpeechBrain's class."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from speechbrain.lobes.models.beats import BEATs, BEATsConfig
from torch import Tensor, nn

from cmt_plugin.encoders.filterbank import KaldiFilterbank
from cmt_plugin.encoders.transformer import layers_to_keep
from cmt_plugin.errors import InputError

# PretrainedSED's files hold no configuration, and SpeechBrain's defaults are
# not those of any released model.
PRETRAINED_SED_CONFIG = {
    "deep_norm": True,
    "relative_position_embedding": True,
    "gru_rel_pos": True,
    "max_distance": 800,
}
_PRETRAINED_SED_PREFIX = "model.model."
_PRETRAINED_SED_LAYERS = 10
_SHORTEST_SAMPLES = 2800
# Of the filterbank on AudioSet, with samples as 16-bit integers.
_MEAN, _DEVIATION = 15.41663, 6.55582
_WHICH_FILES = (
    "Give --encoder_source PretrainedSED's BEATs_strong_1.pt or one of "
    "Microsoft's checkpoints, such as BEATs_iter3_plus_AS2M.pt."
)


class BEATsEncoder(nn.Module):
    """Maps [B, samples] at 16 kHz to the tokens of its top layer.

    A column of 160 ms has eight tokens, lowest band first. They count as steps
    of 20 ms, as they do in the DCASE baseline and in PretrainedSED's training.
    ``pretrained`` loads one. The arguments describe an untrained one.

    Arguments
    ---------
    config : dict
        Entries of SpeechBrain's ``BEATsConfig``.
    n_layers : int
        How many of the configured layers to keep.
    """

    sample_rate = 16_000
    longest_seconds = 10.0
    step_seconds = 0.02
    # Half of what a filterbank frame has beyond its hop.
    start_seconds = 0.0075

    def __init__(self, config: dict[str, Any], n_layers: int) -> None:
        super().__init__()
        self.architecture = {"config": config, "n_layers": n_layers}
        self.filterbank = KaldiFilterbank(128, window_power=0.85)
        # The residual scale depends on the configured depth, so that stays.
        self.beats = _UntrainedBEATs(config)
        del self.beats.encoder.layers[n_layers:]

    @classmethod
    def pretrained(
        cls, source: str | Path | None, n_layers: int | None = None
    ) -> "BEATsEncoder":
        """Loads Microsoft's or PretrainedSED's checkpoint, strictly.

        Arguments
        ---------
        source : str or pathlib.Path
            The file.
        n_layers : int, optional
            How many layers to keep; by default 10 of PretrainedSED's, and all
            of Microsoft's.

        Returns
        -------
        encoder : BEATsEncoder
        """
        config, weights, usual = _read_checkpoint(source)
        depth = BEATsConfig(config).encoder_layers
        encoder = cls(config, layers_to_keep(n_layers, usual or depth, depth))
        dropped = tuple(
            f"encoder.layers.{n}." for n in range(len(encoder.layers), depth)
        )
        kept = {
            f"beats.{name}": weight
            for name, weight in weights.items()
            if not name.startswith(("predictor.", *dropped))
        }
        try:
            encoder.load_state_dict(kept)
        except RuntimeError as error:
            cause = " ".join(str(error).split())[:300]
            raise InputError(
                f"{source}: the weights do not fit BEATs. {_WHICH_FILES} "
                f"({cause})"
            ) from error
        return encoder

    @property
    def layers(self) -> nn.ModuleList:
        """The transformer's layers, from the lowest."""
        return self.beats.encoder.layers

    def forward(self, wavs: Tensor) -> Tensor:
        """Gives [B, tokens, width]. Padding is taken for audio."""
        missing = max(_SHORTEST_SAMPLES - wavs.shape[1], 0)
        wavs = nn.functional.pad(wavs, (0, missing))
        banks = (self.filterbank(wavs * 2**15) - _MEAN) / (2 * _DEVIATION)
        # The class's own forward makes a GPU wait several times for each clip.
        beats = self.beats
        tokens = beats.patch_embedding(banks[:, None]).flatten(2).mT
        tokens = beats.layer_norm(tokens)
        if beats.post_extract_proj is not None:
            tokens = beats.post_extract_proj(tokens)
        with wavs.device:
            return beats.encoder(tokens)[0]


class _UntrainedBEATs(BEATs):
    """SpeechBrain's class takes a configuration only with weights, by file."""

    def __init__(self, config: dict[str, Any]) -> None:
        plain = {
            "finetuned_model": False,
            "layer_wise_gradient_decay_ratio": 1.0,
        }
        with TemporaryDirectory() as folder:
            path = Path(folder, "config.pt")
            torch.save({"cfg": config | plain, "model": {}}, path)
            super().__init__(str(path), freeze=False)

    def load_state_dict(self, state_dict: Any, **options: Any) -> Any:
        """Accepts the empty weights of the file above."""
        return state_dict and super().load_state_dict(state_dict, **options)


def _read_checkpoint(source: str | Path | None) -> tuple[dict, dict, int]:
    """The configuration, the weights, and the usual depth or 0 for all."""
    if source is None or not Path(source).expanduser().is_file():
        missing = "it needs a file" if source is None else f"no file {source}"
        raise InputError(f"{missing}. {_WHICH_FILES}")
    try:
        content = torch.load(
            Path(source).expanduser(), map_location="cpu", weights_only=True
        )
    # A file of another kind makes the unpickler raise nearly anything.
    except Exception as error:
        raise InputError(
            f"{source}: damaged, or not a checkpoint. {_WHICH_FILES}"
        ) from error
    content = content if isinstance(content, dict) else {}
    if isinstance(content.get("cfg"), dict) and "model" in content:
        known = vars(BEATsConfig())
        config = {k: v for k, v in content["cfg"].items() if k in known}
        return config, content["model"], 0
    weights = {
        name.removeprefix(_PRETRAINED_SED_PREFIX): weight
        for name, weight in content.items()
        if str(name).startswith(_PRETRAINED_SED_PREFIX)
    }
    if not weights:
        raise InputError(f"{source}: not a BEATs checkpoint. {_WHICH_FILES}")
    return dict(PRETRAINED_SED_CONFIG), weights, _PRETRAINED_SED_LAYERS
