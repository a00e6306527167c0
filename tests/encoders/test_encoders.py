import shutil
import sys

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from speechbrain.lobes.models.beats import BEATs

from cmt_plugin import (
    ASTEncoder,
    BEATsEncoder,
    FrameGrid,
    InputError,
    WhisperEncoder,
)
from cmt_plugin.encoders.framed import FramedEncoder
from cmt_plugin.encoders.whisper_spectrogram import WhisperSpectrogram

KINDS = {"whisper": WhisperEncoder, "ast": ASTEncoder, "beats": BEATsEncoder}


@pytest.fixture(autouse=True)
def without_gradient():
    with torch.no_grad():
        yield


def audio(seconds):
    time = torch.arange(round(seconds * 16000)) / 16000
    sweep = torch.sin(2 * torch.pi * 120 * time**2) * (time % 1 < 0.5)
    return (0.2 * sweep + 0.01 * torch.randn_like(time))[None]


def framed(kind, sources, grid):
    encoder = KINDS[kind].pretrained(sources / kind)
    return FramedEncoder(encoder, grid).requires_grad_(False)


def test_whisper_tiny_equals_transformers_on_30_seconds():
    wavs = audio(30)
    features = transformers.WhisperFeatureExtractor()(
        wavs[0].numpy(), sampling_rate=16000, return_tensors="pt"
    ).input_features
    model = transformers.WhisperModel.from_pretrained("openai/whisper-tiny")
    layers = model.encoder(features, output_hidden_states=True).hidden_states

    ours = WhisperEncoder.pretrained().eval()

    torch.testing.assert_close(ours.log_mels(wavs), features, atol=1e-3, rtol=0)
    expected = torch.stack(layers[1:3], 2)
    torch.testing.assert_close(ours(wavs), expected, atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize("speed", [1 / 8, 12])
def test_a_fitted_spectrogram_is_whispers_own_at_another_speed(speed):
    wavs = audio(1)
    fitted = WhisperSpectrogram(80, round(16000 * speed), 160)
    torch.testing.assert_close(fitted(wavs), WhisperSpectrogram()(wavs))


def test_a_narrow_band_fills_the_spectrogram():
    fitted = WhisperSpectrogram(80, 250_000, 50, 40_000, 60_000)
    tones = torch.tensor([[40_500], [59_500]]) * torch.arange(5000) / 250_000
    bands = fitted(torch.sin(2 * torch.pi * tones)).mean(2).argmax(1)
    assert bands[0] < 5 and bands[1] > 74 and fitted.bands.any(0).all()


def test_ast_equals_transformers(sources):
    wavs = audio(10)
    features = transformers.ASTFeatureExtractor()(
        wavs[0].numpy(), sampling_rate=16000, return_tensors="pt"
    )
    model = transformers.ASTModel.from_pretrained(sources / "ast")
    tokens = model(**features).last_hidden_state[:, 2:]
    ours = ASTEncoder.pretrained(sources / "ast").eval()(wavs)
    expected = tokens.view(1, 12, 101, -1).mean(1)
    torch.testing.assert_close(ours, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("file, n_layers", [("beats", 12), ("strong.pt", 10)])
def test_both_beats_files_equal_speechbrains_class(
    file, n_layers, sources, small_pretrained_sed
):
    wavs = audio(10)
    theirs = BEATs(str(sources / "beats"), output_all_hiddens=True)
    layers = theirs(wavs, torch.ones(1))[0]
    ours = BEATsEncoder.pretrained(sources / file).eval()(wavs)
    assert ours.shape == (1, 496, 16)
    torch.testing.assert_close(ours, layers[n_layers].transpose(0, 1))


@pytest.mark.parametrize(
    "kind, tolerance", [("whisper", 0.03), ("ast", 0.08), ("beats", 0.17)]
)
@pytest.mark.parametrize("rate, seconds", [(16000, 10), (8000, 33)])
def test_a_click_shows_where_it_is(kind, tolerance, rate, seconds, sources):
    grid = FrameGrid(rate, rate // 25, 1, seconds)
    encoder = framed(kind, sources, grid)
    background = 1e-3 * torch.randn(1, grid.window_samples)
    quiet = encoder(background)
    for share in 0.031, 0.417, 0.969:
        wavs, at = background.clone(), round(share * grid.window_samples)
        wavs[0, at] = 0.9
        change = (encoder(wavs) - quiet)[0].norm(dim=1)
        assert len(change) == grid.window_frames
        weights = (change - change.amax() / 2).clamp(min=0)
        centres = (torch.arange(len(change)) + 0.5) * grid.frame_seconds
        found = (weights * centres).sum() / weights.sum()
        assert found == pytest.approx(at / rate, abs=tolerance)


@pytest.mark.parametrize("kind", KINDS)
def test_neither_the_batch_nor_training_mode_changes_a_clip(kind, sources):
    encoder = framed(kind, sources, FrameGrid(16000, 256, 4, 2.0)).train()
    quiet, loud = 1e-3 * audio(2), 4 * audio(2).flip(1)
    both = torch.cat([quiet, loud])
    assert torch.equal(encoder(both)[:1], encoder(quiet))
    # A GPU, and an encoder that is trained, take the batch whole.
    inner = encoder.encoder
    torch.testing.assert_close(inner(both)[:1], inner(quiet), atol=1e-4, rtol=0)


@pytest.mark.parametrize("kind", KINDS)
def test_a_very_short_window_works(kind, sources):
    grid = FrameGrid(16000, 64, 1, 0.01)
    frames = framed(kind, sources, grid)(audio(0.01))
    assert frames.shape[1] == 3 and frames.isfinite().all()


@pytest.mark.parametrize(
    "kind, source, message",
    [
        ("whisper", "ast", "holds a audio-spectrogram-transformer model"),
        ("whisper", "beats", "is a file. Give the folder"),
        ("ast", "absent", "could not load .*--encoder_source"),
        ("beats", "absent", "no file .*BEATs_strong_1.pt"),
        ("beats", "ast/config.json", "not a checkpoint"),
        ("beats", "strong.pt", "the weights do not fit BEATs"),
    ],
)
def test_a_wrong_source_gets_one_message(
    kind, source, message, sources, monkeypatch
):
    config = "cmt_plugin.encoders.beats.PRETRAINED_SED_CONFIG"
    monkeypatch.setattr(config, {"encoder_layers": 1})
    with pytest.raises(InputError, match=message):
        KINDS[kind].pretrained(sources / source)


def test_a_missing_weight_is_refused(sources, tmp_path):
    folder = shutil.copytree(sources / "whisper", tmp_path / "whisper")
    weights = load_file(folder / "model.safetensors")
    del weights["model.encoder.layers.1.fc1.bias"]
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    with pytest.raises(InputError, match="lacks weights: .*layers.1.fc1.bias"):
        WhisperEncoder.pretrained(folder)


def test_a_missing_extra_is_named(sources, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match="pip install 'transformers"):
        WhisperEncoder.pretrained(sources / "whisper")


def test_whispers_position_code_is_taken_off():
    encoder = FramedEncoder(
        WhisperEncoder.pretrained(), FrameGrid(16000, 256, 4, 2.0)
    )

    def pattern():
        """What differs from frame to frame, and is the same in other noise."""
        first, second = encoder(0.02 * torch.randn(2, 32000))
        return ((first - first.mean(0)) * (second - second.mean(0))).mean()

    before = pattern()
    encoder.measure_position_code()
    assert pattern() < before / 3
