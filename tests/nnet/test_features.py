import torch
import torchaudio

from cmt_plugin import MelMagnitudes
from cmt_plugin.nnet.features import scaled_decibels


def test_features_equal_torchaudios_with_the_baselines_settings():
    wavs = torch.randn(6, 16000) * torch.logspace(-5, 1, 16000)
    mels = torchaudio.transforms.MelSpectrogram(
        16000,
        n_fft=2048,
        hop_length=256,
        f_max=8000,
        n_mels=128,
        window_fn=torch.hamming_window,
        wkwargs={"periodic": False},
        power=1,
    )(wavs).mT
    decibels = (20 * mels.clamp(min=1e-5).log10()).clamp(-50, 80)
    low, high = decibels.flatten(1).aminmax(dim=1)
    expected = (decibels.permute(1, 2, 0) - low) / (high - low + 1e-8) * 2 - 1

    ours = MelMagnitudes(16000, 2048, 256, 128)(wavs)

    features = scaled_decibels(ours, torch.full((6,), 63))
    torch.testing.assert_close(
        features, expected.permute(2, 0, 1), atol=1e-4, rtol=0
    )


def test_padding_does_not_change_the_scaling():
    mels = torch.rand(1, 30, 8) + 0.1
    padded = torch.cat([mels, torch.zeros(1, 20, 8)], dim=1)
    n_columns = torch.tensor([30])
    assert torch.equal(
        scaled_decibels(padded, n_columns)[:, :30],
        scaled_decibels(mels, n_columns),
    )


def test_silence_stays_finite():
    assert (
        scaled_decibels(torch.zeros(1, 5, 4), torch.tensor([5])) == -1
    ).all()
