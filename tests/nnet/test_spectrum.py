import numpy as np
import pytest
import torch

from cmt_plugin.nnet.spectrum import banded_spectra


@pytest.mark.parametrize("is_exporting", [False, True])
@pytest.mark.parametrize(
    "n_fft, hop", [(400, 160), (1024, 1024), (2048, 706), (62, 7), (45, 64)]
)
def test_the_bands_are_sums_of_numpys_bins(
    n_fft, hop, is_exporting, monkeypatch
):
    monkeypatch.setattr(torch.onnx, "is_in_onnx_export", lambda: is_exporting)
    wavs, window = torch.randn(2, 5000), torch.rand(n_fft)
    bands = torch.rand(n_fft // 2 + 1, 5)
    padded = np.pad(wavs.double(), [(0, 0), (n_fft // 2,) * 2], "reflect")
    spans = np.lib.stride_tricks.sliding_window_view(padded, n_fft, 1)
    magnitudes = np.abs(np.fft.rfft(spans[:, ::hop] * window.numpy()))

    for power in 1, 2:
        ours = banded_spectra(wavs, window, hop, bands, power)
        expected = magnitudes**power @ bands.numpy()
        np.testing.assert_allclose(ours, expected, rtol=1e-5)
