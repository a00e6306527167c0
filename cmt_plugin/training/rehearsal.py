"""A rehearsal before the first step, so that a broken part costs seconds."""

import copy
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import speechbrain as sb
import torch
from speechbrain.augment.freq_domain import Warping
from torch import Tensor
from torch.utils.data import default_collate

from cmt_plugin.errors import InputError, blamed_on
from cmt_plugin.model.exportable import ExportableModel
from cmt_plugin.model.folder import load_model, save_model
from cmt_plugin.model.front_ends import ENCODERS
from cmt_plugin.model.model import SoundEventModel, as_prediction
from cmt_plugin.nnet.features import MelMagnitudes
from cmt_plugin.nnet.timing import samples_per_step
from cmt_plugin.semisup.prediction_check import PredictionCheck
from cmt_plugin.training.views import StillAugmentations

logger = logging.getLogger(__name__)

_NETWORK = (
    "A network maps its input and relative lengths to probabilities, [batch, "
    "frames, classes], with or without the clip's, [batch, classes]."
)
_EXPORT = (
    "A model is rebuilt from its YAML and its state dict, so any other state "
    "must be a parameter or a persistent buffer."
)
_DRAWS = 8


@torch.no_grad()
def try_model(exportable: ExportableModel) -> None:
    """Runs a model on noise, exports it, and runs what was exported.

    Arguments
    ---------
    exportable : ExportableModel
        The model, still on the CPU.
    """
    model = exportable.model
    wavs = _noise(2, model.grid.window_samples) * torch.tensor([[0.1], [0.01]])
    outputs = []
    hook = model.network.register_forward_hook(
        lambda module, inputs, output: outputs.append(
            as_prediction(output, len(model.classes))
        )
    )
    with blamed_on("The network", _NETWORK):
        prediction = model.eval()(wavs)
        PredictionCheck("network")(outputs[0], None)
        if not any(w.requires_grad for w in model.network.parameters()):
            raise InputError("it has no weights to train.")
    hook.remove()
    _describe_surprises(model, outputs[0])
    with TemporaryDirectory() as folder, torch.random.fork_rng(devices=[]):
        with blamed_on("The trial export"):
            save_model(Path(folder, "model"), exportable, model.network, [])
        with blamed_on("The trial export", _EXPORT):
            rebuilt = load_model(Path(folder, "model"))(wavs)
            if not torch.allclose(rebuilt.frame, prediction.frame, atol=1e-4):
                raise InputError("the exported model gives other scores.")


def try_step(brain: Any, dataset: Any) -> None:
    """Takes a few clips to a gradient, and leaves the Brain as it was.

    Arguments
    ---------
    brain : SEDBrain
        The recipe's Brain, before it has begun to fit.
    dataset : WindowDataset
        Its training windows. They are read from audio, and not from a cache.
    """
    parts = brain.modules, brain.method
    states = [copy.deepcopy(part.state_dict()) for part in parts]
    keys = {*dataset.pipeline.output_mapping, "sig"} - {*ENCODERS}
    with dataset.output_keys_as(sorted(keys)):
        batch = default_collate(
            [dataset[n] for n in brain.streams.few_positions()]
        )
    brain.modules.train()
    with blamed_on("The augmentation"):
        views = brain.make_views(batch, sb.Stage.TRAIN)
        maker, view = brain.views, views.student
        first = view if isinstance(view, Tensor) else next(iter(view.values()))
        for augmentations, like in (
            (maker.waveform_augment, batch["sig"].to(brain.device)),
            (maker.feature_augment, first),
        ):
            step = samples_per_step(maker.grid, like.shape[1])
            _refuse_movement(
                augmentations, like, maker.grid.frame_samples / step
            )
    blamed = blamed_on("The network", _NETWORK)
    with _refusing_unscaled_rnns(brain), blamed, brain.training_ctx:
        outputs = brain.compute_forward(batch, sb.Stage.TRAIN)
        PredictionCheck("network")(outputs.student, None)
    with blamed_on("A loss or labeler"), brain.training_ctx:
        loss = brain.compute_objectives(outputs, batch, sb.Stage.TRAIN)
    with blamed_on("The network's gradient"):
        loss.backward()
    brain.modules.zero_grad()
    for part, state in zip(parts, states):
        part.load_state_dict(state)


@contextmanager
def _refusing_unscaled_rnns(brain: Any) -> Iterator[None]:
    """Under autocast cuDNN computes in float16, whatever was asked for."""
    autocasts = []
    hooks = [
        module.register_forward_pre_hook(
            lambda *_: autocasts.append(torch.is_autocast_enabled("cuda"))
        )
        for module in brain.networks["student"].modules()
        if isinstance(module, torch.nn.RNNBase)
    ]
    yield
    for hook in hooks:
        hook.remove()
    if any(autocasts) and not brain.scaler.is_enabled():
        raise InputError(
            "With --precision bf16, the network's RNN runs in float16 "
            "without loss scaling, so small gradients become zero. Use fp16, "
            'or run the RNN inside torch.autocast("cuda", enabled=False).'
        )


def _describe_surprises(model: SoundEventModel, output: Any) -> None:
    grid, n_frames = model.grid, output.frame.shape[1]
    if abs(n_frames - grid.window_frames) > 1:
        logger.warning(
            f"Warning: the network gives {n_frames} frames for a window, and "
            f"the labels have {grid.window_frames}. Its frames are taken to "
            "cover the window evenly, and are averaged to the labels'. To "
            "score on its own frames, set hop_length and time_pooling."
        )
    for name, part in model.front_ends.parts.items():
        is_own = name not in ENCODERS and not isinstance(part, MelMagnitudes)
        if is_own and name in model.front_ends.magnitudes:
            logger.info(
                f"The front end {name} is never negative, so the network gets "
                "it in scaled decibels. To prevent that, give it the attribute "
                "gives_magnitudes = False."
            )
        if is_own and list(part.parameters()):
            logger.warning(
                f"Warning: the front end {name} has weights, and front ends "
                "are not trained. To train it, make it part of the network."
            )


def _refuse_movement(
    augmentations: StillAugmentations, like: Tensor, steps_per_frame: float
) -> None:
    """Finds a shift by where noise best matches its augmented self."""
    x = 0.1 * _noise(*like.shape).to(like.device)
    n_steps = x.shape[1]
    for module in augmentations:
        inner = getattr(module, "augmentations", {}).values()
        moves = any(isinstance(m, Warping) for m in (module, *inner))
        for _ in range(_DRAWS):
            y = StillAugmentations(module)(x, x.new_ones(len(x)))
            ours, theirs = (
                torch.fft.rfft(z[0] - z[0].mean(), dim=0) for z in (x, y)
            )
            match = torch.fft.irfft(ours.conj() * theirs, n_steps, dim=0)
            best, lag = match.view(n_steps, -1).sum(1).abs().max(0)
            is_clear = best > 0.5 * x[0].norm() * (y[0] - y[0].mean()).norm()
            distance = min(int(lag), n_steps - int(lag))
            moves |= bool(is_clear) and distance >= steps_per_frame
        if moves:
            raise InputError(
                f"{type(module).__name__} moves sounds in time, and the labels "
                "would stay behind. Use --time_shift, which moves both."
            )


def _noise(*shape: int) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))
