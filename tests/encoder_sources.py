"""Small encoders with random weights, saved as their publishers save them."""

import pytest
import torch
from speechbrain.lobes.models import beats

from cmt_plugin.encoders import beats as our_beats

SMALL_BEATS = our_beats.PRETRAINED_SED_CONFIG | {
    "embed_dim": 8,
    "encoder_embed_dim": 16,
    "encoder_ffn_embed_dim": 16,
    "encoder_attention_heads": 2,
    "conv_pos": 4,
    "conv_pos_groups": 2,
}


def randomised(model):
    """Untrained norms and biases are all alike, which would hide a swap."""
    for weight in model.parameters():
        weight.data += 0.05 * torch.randn_like(weight)
    return model.eval()


@pytest.fixture(scope="session")
def sources(tmp_path_factory):
    import transformers  # It takes seconds, which most tests can spare.

    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("encoders")
    whisper = transformers.WhisperConfig(
        d_model=16,
        encoder_layers=4,
        decoder_layers=1,
        encoder_attention_heads=2,
        decoder_attention_heads=2,
        encoder_ffn_dim=32,
        decoder_ffn_dim=8,
    )
    ast = transformers.ASTConfig(
        hidden_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=32,
    )
    for name, model in [
        ("whisper", transformers.WhisperForConditionalGeneration(whisper)),
        ("ast", transformers.ASTForAudioClassification(ast)),
    ]:
        randomised(model).save_pretrained(folder / name)

    config = SMALL_BEATS | {"finetuned_model": True}
    with pytest.MonkeyPatch.context() as patch:
        built = beats.BEATsConfig(config)
        patch.setattr(beats, "BEATsConfig", lambda _: built)
        weights = randomised(beats.BEATs()).state_dict()
    # The published files have the older names of weight normalisation.
    weights = {
        name.replace("parametrizations.weight.original0", "weight_g").replace(
            "parametrizations.weight.original1", "weight_v"
        ): weight
        for name, weight in weights.items()
    }
    torch.save({"cfg": config, "model": weights}, folder / "beats")
    bare = {
        f"model.model.{name}": weight
        for name, weight in weights.items()
        if not name.startswith("predictor")
    }
    torch.save(bare | {"strong_head.bias": torch.ones(3)}, folder / "strong.pt")
    return folder


@pytest.fixture
def small_pretrained_sed(monkeypatch):
    monkeypatch.setattr(our_beats, "PRETRAINED_SED_CONFIG", SMALL_BEATS)
