"""Makes an ONNX file of YAMNet that takes waveforms, for --encoder onnx.

It reads Qualcomm's ONNX build of YAMNet, which begins at the spectrogram, and
keeps layers 12 and 14. The result takes 10 s at 16 kHz, in steps of 160 ms.
"""

import argparse
from pathlib import Path

import onnx
import torch
import torchaudio
from torch import Tensor, nn

RATE, SECONDS = 16_000, 10
_N_FFT, _WINDOW, _HOP = 512, 400, 160
_KEPT_CONVOLUTIONS = 23, 27


class Yamnet(nn.Module):
    """YAMNet's features and convolutions, over a whole window at once."""

    bands: Tensor

    def __init__(self, source: Path) -> None:
        super().__init__()
        graph = onnx.load(source).graph
        weights = {
            w.name: torch.tensor(onnx.numpy_helper.to_array(w))
            for w in graph.initializer
        }
        self.layers = nn.ModuleList()
        for node in (node for node in graph.node if node.op_type == "Conv"):
            given = {
                a.name: onnx.helper.get_attribute_value(a)
                for a in node.attribute
            }
            weight = weights[node.input[1].removesuffix("_qdq")]
            n_out, n_in, size, _ = weight.shape
            convolution = nn.Conv2d(
                n_in * given["group"],
                n_out,
                size,
                given["strides"],
                groups=given["group"],
            )
            convolution.load_state_dict(
                {"weight": weight, "bias": weights[node.input[2]]}
            )
            top, left, bottom, right = given["pads"]
            padding = nn.ZeroPad2d((left, right, top, bottom))
            self.layers.append(nn.Sequential(padding, convolution, nn.ReLU()))
        bands = torchaudio.functional.melscale_fbanks(
            _N_FFT // 2 + 1, 125, 7500, 64, RATE
        )
        self.register_buffer("bands", bands)
        angles = torch.outer(torch.arange(len(bands)), torch.arange(_WINDOW))
        angles = angles * 2 * torch.pi / _N_FFT
        basis = torch.cat([angles.cos(), angles.sin()])
        self.fourier = nn.Conv1d(1, len(basis), _WINDOW, _HOP, bias=False)
        self.fourier.weight.data[:, 0] = basis * torch.hann_window(_WINDOW)

    def forward(self, wavs: Tensor) -> Tensor:
        """Maps [B, samples] to [B, steps, 1536]."""
        real, imaginary = self.fourier(wavs[:, None]).mT.chunk(2, 2)
        magnitudes = (real.square() + imaginary.square()).sqrt()
        x, kept = (magnitudes @ self.bands + 0.001).log()[:, None], []
        for number, layer in enumerate(self.layers, 1):
            x = layer(x)
            if number in _KEPT_CONVOLUTIONS:
                kept.append(x.mean(3).mT)
        fine, coarse = kept
        return torch.cat([fine, coarse.repeat_interleave(2, 1)], 2)


def main() -> None:
    """Converts the file."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("output", type=Path)
    options = parser.parse_args()
    torch.onnx.export(
        Yamnet(options.source).eval(),
        (torch.zeros(1, SECONDS * RATE),),
        options.output,
        external_data=False,
    )


if __name__ == "__main__":
    main()
