"""Short-time spectra in bands, for torch and for an exported graph."""

import math

import numpy as np
import torch
from torch import Tensor, nn


def banded_spectra(
    wavs: Tensor, window: Tensor, hop_length: int, bands: Tensor, power: int
) -> Tensor:
    """Sums the bins of a centred STFT into bands.

    Arguments
    ---------
    wavs : torch.Tensor
        Audio, [B, samples].
    window : torch.Tensor
        The analysis window, as long as the FFT.
    hop_length : int
        Samples between columns.
    bands : torch.Tensor
        Each bin's weight in each band, [bins, bands].
    power : int
        1 to sum magnitudes, or 2 to sum their squares.

    Returns
    -------
    spectra : torch.Tensor
        [B, columns, bands].
    """
    if torch.onnx.is_in_onnx_export():
        squares, bins = squares_by_products(wavs, window, hop_length)
        # A few bins come twice.
        shares = torch.tensor(1 / np.bincount(bins)[bins, None]).float()
        bands = bands[torch.tensor(bins)] * shares
    else:
        spectrum = torch.stft(
            wavs, len(window), hop_length, window=window, return_complex=True
        ).mT
        # A complex abs() gives the same, but is slow.
        squares = spectrum.real.square().addcmul_(spectrum.imag, spectrum.imag)
    return (squares if power == 2 else squares.sqrt_()) @ bands


def squares_by_products(
    wavs: Tensor, window: Tensor, hop_length: int
) -> tuple[Tensor, np.ndarray]:
    """An STFT's squared magnitudes, from one step of Cooley and Tukey's FFT.

    onnxruntime's own STFT is slow. Unless its length is a power of two, it is
    also wrong in the fourth digit, which drowns the faint bins.

    Arguments
    ---------
    wavs, window, hop_length
        As for ``banded_spectra``.

    Returns
    -------
    squares : torch.Tensor
        [B, columns, outputs].
    bins : numpy.ndarray
        The bin that each output is.
    """
    n_fft = len(window)
    width = max(n for n in range(1, math.isqrt(n_fft) + 1) if n_fft % n == 0)
    height = n_fft // width
    # For real audio, the other half of the residues mirrors these.
    residues = np.arange(height // 2 + 1)[:, None]
    bins = residues + height * np.arange(width)
    down = np.exp(-2j * np.pi * residues * np.arange(height) / height)
    across = np.exp(-2j * np.pi * bins[:, None] * np.c_[:width] / n_fft)

    def real_rows(factors: np.ndarray) -> Tensor:
        """Each row's real part, and then its imaginary part."""
        parts = np.stack([factors.real, factors.imag], 1)
        return torch.tensor(parts, dtype=torch.float32).flatten(1, 2)

    columns = _columns(wavs, n_fft, hop_length) * window
    partial = real_rows(down).view(-1, height) @ columns.view(-1, height, width)
    partial = partial.view(-1, len(residues), 2 * width).transpose(0, 1)
    real = partial @ real_rows(across.conj())
    imaginary = partial @ real_rows(1j * across.conj())
    squares = (real * real + imaginary * imaginary).transpose(0, 1)
    folded = np.minimum(bins, n_fft - bins).ravel()
    return squares.reshape(*columns.shape[:2], -1), folded


def _columns(wavs: Tensor, n_fft: int, hop_length: int) -> Tensor:
    """What ``unfold`` would give, by slices, since ONNX's Gather is slow."""
    wavs = nn.functional.pad(wavs, (n_fft // 2, n_fft // 2), "reflect")
    n_columns = (wavs.shape[1] - n_fft) // hop_length + 1
    starts = range(0, n_fft, hop_length)
    missing = (n_columns + len(starts) - 1) * hop_length - wavs.shape[1]
    hops = nn.functional.pad(wavs, (0, missing)).unflatten(1, (-1, hop_length))
    parts = [
        hops[:, number : number + n_columns, : n_fft - start]
        for number, start in enumerate(starts)
    ]
    return torch.cat(parts, 2)
