"""From waveforms to a network's inputs, in two steps: extract, then scale."""

from collections.abc import Collection, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from cmt_plugin.errors import InputError, blamed_on
from cmt_plugin.grid import FrameGrid
from cmt_plugin.nnet.features import scaled_decibels
from cmt_plugin.nnet.timing import samples_per_step

FEATURES, ENCODER, COARSE = "features", "encoder", "coarse_encoder"
# These name both a front end and the keyword of ``build_model`` that gives it.
ENCODERS = ENCODER, COARSE
_CONTRACT = (
    "A front end maps waveforms, [batch, samples], to [batch, steps, width]."
)
# One tensor if there is one front end, and else each one's by its name.
NetworkInput = Tensor | dict[str, Tensor]


class FrontEnds(nn.Module):
    """A model's fixed functions of the waveform. They are never trained.

    Arguments
    ---------
    grid : FrameGrid
        The window that each of them is given.
    parts : mapping
        The modules by name. ``torch.nn.Identity`` passes the waveform on.
    magnitudes : collection of str, optional
        The names of those whose outputs become scaled decibels. By default,
        ``gives_magnitudes`` decides.
    """

    def __init__(
        self,
        grid: FrameGrid,
        parts: Mapping[str, nn.Module],
        magnitudes: Collection[str] | None = None,
    ) -> None:
        super().__init__()
        self.grid = grid
        self.parts = nn.ModuleDict(parts).requires_grad_(False).eval()
        if magnitudes is None:
            magnitudes = [
                name
                for name, part in parts.items()
                if gives_magnitudes(name, part, grid)
            ]
        self.magnitudes = list(magnitudes)

    def train(self, mode: bool = True) -> "FrontEnds":
        """Stays in evaluation mode, so that the outputs never vary."""
        return super().train(False)

    @torch.no_grad()
    def extract(
        self, wavs: Tensor | None, ready: Mapping[str, Tensor] | None = None
    ) -> dict[str, Tensor]:
        """Runs each front end on whole windows, unless its output is ready."""
        inputs = {}
        for name, part in self.parts.items():
            if ready and name in ready:
                inputs[name] = ready[name].float()
            else:
                assert wavs is not None
                with torch.autocast(wavs.device.type, enabled=False):
                    inputs[name] = part(wavs).float()
        return inputs

    def scale(
        self, inputs: Mapping[str, Tensor], n_samples: Tensor
    ) -> NetworkInput:
        """Turns magnitudes into scaled decibels, and passes on the rest."""
        scaled = dict(inputs)
        for name in self.magnitudes:
            step = samples_per_step(self.grid, inputs[name].shape[1])
            scaled[name] = scaled_decibels(inputs[name], n_samples // step + 1)
        return scaled if len(scaled) > 1 else scaled.popitem()[1]

    def are_audible(self, wavs: Tensor, scaled: NetworkInput) -> Tensor:
        """For each window, whether it is more than digital silence."""
        if not self.magnitudes:
            return wavs.abs().amax(1) > 0
        if isinstance(scaled, dict):
            scaled = scaled[self.magnitudes[0]]
        return scaled.amax((1, 2)) > -1


def named_front_ends(features: Any) -> dict[str, nn.Module]:
    """Reads the setting ``features``: a module, several by name, or null."""
    named = features if isinstance(features, Mapping) else {FEATURES: features}
    for name, part in named.items():
        if not isinstance(part, nn.Module | None):
            raise InputError(
                f"The front end {name} must be a torch module, built with "
                f"!new:, not {part!r}."
            )
    return {n: nn.Identity() if p is None else p for n, p in named.items()}


def gives_magnitudes(name: str, part: nn.Module, grid: FrameGrid) -> bool:
    """Whether a front end's outputs are magnitudes, to turn into decibels.

    Arguments
    ---------
    name : str
        Its name, for an error message.
    part : torch.nn.Module
        The front end. Its attribute ``gives_magnitudes`` decides, if it has
        one. Otherwise its outputs for noise must never be negative.
    grid : FrameGrid
        Gives the length of that noise.

    Returns
    -------
    gives_magnitudes : bool
    """
    if name in ENCODERS or isinstance(part, nn.Identity):
        return False
    noise = torch.randn(
        3, grid.window_samples, generator=torch.Generator().manual_seed(0)
    )
    wavs = noise * torch.tensor([[0.3], [1e-3], [1e-6]])
    declared = getattr(part, "gives_magnitudes", None)
    with blamed_on(f"The front end {name}", _CONTRACT), torch.no_grad():
        output = part(wavs)
        if not isinstance(output, Tensor):
            raise InputError(f"it returned a {type(output).__name__}.")
        if output.dim() != 3 or len(output) != len(wavs):
            raise InputError(f"it returned {list(output.shape)}.")
    return bool((output >= 0).all()) if declared is None else declared
