"""Any encoder's output, on a model's frames."""

import math

import torch
import torchaudio
from torch import Tensor, nn

from cmt_plugin.devices import is_eager_on_cpu
from cmt_plugin.errors import InputError, blamed_on
from cmt_plugin.grid import FrameGrid
from cmt_plugin.nnet.timing import average_steps

_CONTRACT = (
    "An encoder maps waveforms, [batch, samples], to [batch, steps, width] or "
    "to [batch, steps, layers, width]."
)
POSITION_CODE = "position_code"
_N_NOISES = 16
_LARGEST_HALF = torch.finfo(torch.float16).max


class FramedEncoder(nn.Module):
    """Maps windows to [B, frames, layers * width] with an encoder.

    The encoder always runs in evaluation mode, so it has no dropout. It may
    have these attributes: ``sample_rate``, to which the audio is resampled;
    ``longest_seconds``, above which a window is encoded in pieces; and
    ``step_seconds`` and ``start_seconds``, the length of a step and the start
    of the first, if its steps do not cover the audio evenly. If its
    ``has_position_code`` is true, ``measure_position_code`` takes effect.
    Its ``layers``, from the lowest, get falling rates when it is fine-tuned.
    Its ``architecture`` holds keywords that build it with no file or download,
    which the model folder then stores.

    Arguments
    ---------
    encoder : torch.nn.Module
        Maps [B, samples] to [B, steps, width] or [B, steps, layers, width].
    grid : FrameGrid
        The windows and their frames.
    is_trained : bool
        Whether it is fine-tuned, and so never cached or rounded.

    Example
    -------
    >>> samples_as_steps = nn.Unflatten(1, (-1, 320))
    >>> framed = FramedEncoder(samples_as_steps, FrameGrid(16000, 256, 4, 10.0))
    >>> framed(torch.zeros(2, 160000)).shape
    torch.Size([2, 156, 320])
    """

    position_code: Tensor

    def __init__(
        self, encoder: nn.Module, grid: FrameGrid, is_trained: bool = False
    ) -> None:
        super().__init__()
        self.is_trained = is_trained
        self.encoder, self.grid = encoder.eval(), grid
        self.rate = getattr(encoder, "sample_rate", grid.sample_rate)
        self.resample = torchaudio.transforms.Resample(
            grid.sample_rate, self.rate
        )
        longest = getattr(encoder, "longest_seconds", grid.window_seconds)
        self.piece_frames = grid.window_frames
        if grid.window_seconds > longest:
            most = max(math.floor(longest / grid.frame_seconds), 1)
            n_pieces = math.ceil(grid.window_frames / most)
            self.piece_frames = math.ceil(grid.window_frames / n_pieces)
        silence = torch.zeros(
            1, round(min(grid.window_seconds, longest) * self.rate)
        )
        with blamed_on("The encoder", _CONTRACT), torch.no_grad():
            _, _, self.n_layers, self.width = self._steps(silence).shape
        has_code = getattr(encoder, "has_position_code", False)
        self.shape = grid.window_frames, self.n_layers * self.width
        self.register_buffer(POSITION_CODE, torch.zeros(self.shape * has_code))

    @torch.no_grad()
    def measure_position_code(self) -> None:
        """Takes each frame's mean output for steady noise off all outputs.

        Otherwise a network with few labels learns where their events were.
        """
        if self.position_code.dim():
            noises = _steady_noises(self.grid).to(self.position_code.device)
            self.position_code.zero_()
            for noise in noises.split(1):
                self.position_code += self._frames(noise)[0] / len(noises)

    def train(self, mode: bool = True) -> "FramedEncoder":
        """Stays in evaluation mode."""
        return super().train(False)

    def forward(self, wavs: Tensor) -> Tensor:
        """Encodes whole windows. If frozen, rounds as the cache does."""
        if self.is_trained:
            return self._frames(wavs) - self.position_code
        # One at a time, not even rounding depends on the rest of the batch.
        clips = wavs.split(1) if is_eager_on_cpu(wavs) else [wavs]
        frames = torch.cat([self._frames(clip) for clip in clips])
        return as_cached(frames - self.position_code)

    def _frames(self, wavs: Tensor) -> Tensor:
        grid = self.grid
        with torch.autocast(wavs.device.type, enabled=False):
            wavs = self.resample(wavs)
        if self.piece_frames == grid.window_frames:
            return self._piece(wavs, grid.window_frames)
        per_frame = grid.frame_seconds * self.rate
        length = math.floor(self.piece_frames * per_frame)
        wavs = nn.functional.pad(wavs, (0, length))
        starts = range(0, grid.window_frames, self.piece_frames)
        pieces = [
            self._piece(
                wavs.narrow(1, round(first * per_frame), length),
                self.piece_frames,
            )
            for first in starts
        ]
        return torch.cat(pieces, 1)[:, : grid.window_frames]

    def _piece(self, wavs: Tensor, n_frames: int) -> Tensor:
        steps = self._steps(wavs).flatten(2).float()
        even = wavs.shape[1] / self.rate / steps.shape[1]
        step = getattr(self.encoder, "step_seconds", even)
        first = -getattr(self.encoder, "start_seconds", 0.0) / step
        per_frame = self.grid.frame_seconds / step
        return average_steps(steps, n_frames, per_frame, first)

    def _steps(self, wavs: Tensor) -> Tensor:
        steps = self.encoder(wavs)
        if not isinstance(steps, Tensor):
            raise InputError(f"it returned a {type(steps).__name__}.")
        if steps.dim() not in (3, 4) or steps.shape[0] != wavs.shape[0]:
            raise InputError(f"it returned {list(steps.shape)} for one clip.")
        return steps if steps.dim() == 4 else steps[:, :, None]


def as_cached(outputs: Tensor) -> Tensor:
    """Rounds to half precision, so that a cache changes no result."""
    return outputs.clamp(-_LARGEST_HALF, _LARGEST_HALF).half().float()


def _steady_noises(grid: FrameGrid) -> Tensor:
    """Windows of noise, from white to brown and from -60 to -20 dB."""
    generator = torch.Generator().manual_seed(0)
    white = torch.randn(_N_NOISES, grid.window_samples, generator=generator)
    slopes, levels = torch.rand(2, _N_NOISES, 1, generator=generator)
    hertz = torch.fft.rfftfreq(grid.window_samples, 1 / grid.sample_rate)
    spectra = torch.fft.rfft(white) / hertz.clamp(min=20) ** slopes
    noises = torch.fft.irfft(spectra, grid.window_samples)
    return noises / noises.std(1, keepdim=True) * 10 ** (2 * levels - 3)
