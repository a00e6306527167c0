import numpy as np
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


def test_the_bands_lie_in_the_range_that_is_asked():
    wavs = torch.randn(2, 8000)
    stock = torchaudio.transforms.MelSpectrogram(
        96000,
        1024,
        hop_length=256,
        f_min=20_000,
        f_max=40_000,
        n_mels=32,
        window_fn=lambda n: torch.hamming_window(n, periodic=False),
        power=1,
    )
    ours = MelMagnitudes(96000, 1024, 256, 32, 20_000, 40_000)(wavs)
    torch.testing.assert_close(ours, stock(wavs).mT, rtol=1e-4, atol=1e-4)


def test_each_band_is_divided_by_its_median_without_the_padding():
    wavs = torch.nn.functional.pad(torch.randn(1, 5120), (0, 9000))
    plain = MelMagnitudes(8000, 256, 128, 16)(wavs)[0].numpy()
    evened = MelMagnitudes(8000, 256, 128, 16, noise_quantile=0.5)(wavs)[0]
    medians = np.quantile(plain[plain.any(1)], 0.5, axis=0, method="higher")
    np.testing.assert_allclose(evened, plain / medians, rtol=1e-5)
