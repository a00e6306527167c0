"""From waveforms to what the student and the teacher see."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from cmt_plugin.errors import InputError
from cmt_plugin.grid import FrameGrid
from cmt_plugin.model.front_ends import (
    FrontEnds,
    NetworkInput,
    named_front_ends,
)
from cmt_plugin.model.model import takes_two_arguments
from cmt_plugin.nnet.augment import Clips, add_labeled_sound
from cmt_plugin.semisup.prediction import Views


class ViewMaker(nn.Module):
    """Runs the front ends once, and in training augments around them.

    Arguments
    ---------
    grid : FrameGrid
        Relates samples to frames.
    features : torch.nn.Module, mapping or None
        The front ends, until the Brain sets ``front_ends`` to its model's.
    shared : sequence of SharedAugmentation
        Augmentations that move or mix content, and its labels with it.
    noise : torch.nn.Module
        Changes the first input for each view, before magnitudes are scaled.
    waveform_augment : torch.nn.Module or sequence of them, optional
        Changes the waveforms, once for both views.
    feature_augment : torch.nn.Module or sequence of them, optional
        Changes the first input for each view, as the network would get it.
    add_events : float
        The share of batches in which the student hears a strong clip in each
        unlabelled one, and the teacher does not.
    """

    def __init__(
        self,
        grid: FrameGrid,
        features: Any,
        shared: Sequence[nn.Module],
        noise: nn.Module,
        waveform_augment: Any = None,
        feature_augment: Any = None,
        add_events: float = 0.0,
    ) -> None:
        super().__init__()
        self.grid = grid
        self.front_ends = FrontEnds(grid, named_front_ends(features))
        self.shared = nn.ModuleList(shared)
        self.noise, self.add_events = noise, add_events
        self.waveform_augment = StillAugmentations(waveform_augment)
        self.feature_augment = StillAugmentations(feature_augment)

    def forward(
        self, batch: Mapping[str, Tensor], strong: slice, weak: slice
    ) -> Views:
        """Makes the views, whose ``labels`` are ``Clips``."""
        wavs, n_samples = batch.get("sig"), batch["n_samples"]
        if self.training and self.waveform_augment:
            shares = n_samples / self.grid.window_samples
            wavs = self.waveform_augment(wavs, shares)
        clips = Clips(
            self.front_ends.extract(wavs, ready=batch),
            n_samples,
            batch["frame_targets"],
            batch["clip_targets"],
            strong,
            weak,
            self.front_ends.magnitudes,
            batch.get("bags"),
        )
        if not self.training:
            view = self.front_ends.scale(clips.inputs, n_samples)
            return Views(
                view, view, clips, self.grid.relative_lengths(n_samples)
            )
        for augmentation in self.shared:
            clips = augmentation(clips)
        lengths = self.grid.relative_lengths(clips.n_samples)
        heard, added = clips, None
        n_unlabeled = len(batch.get("unlabeled", ()))
        can_add = self.add_events and n_unlabeled and strong.stop
        if can_add and torch.rand(()) < self.add_events:
            heard, added = add_labeled_sound(clips, n_unlabeled, lengths)
        noised = [self._noised(each) for each in (heard, clips)]
        student = self._view(noised[0], clips.n_samples, lengths)
        if noised[0] is noised[1] and not self.feature_augment:
            return Views(student, student, clips, lengths)
        teacher = self._view(noised[1], clips.n_samples, lengths)
        return Views(student, teacher, clips, lengths, added=added)

    def _noised(self, clips: Clips) -> dict[str, Tensor]:
        """The inputs with noise; the very same ones if there is none."""
        name, values = next(iter(clips.inputs.items()))
        wants_magnitudes = getattr(self.noise, "needs_magnitudes", False)
        if wants_magnitudes and name not in clips.magnitudes:
            return clips.inputs
        noised = self.noise(values)
        return (
            clips.inputs if noised is values else clips.inputs | {name: noised}
        )

    def _view(
        self, inputs: dict[str, Tensor], n_samples: Tensor, lengths: Tensor
    ) -> NetworkInput:
        view = self.front_ends.scale(inputs, n_samples)
        if isinstance(view, Tensor):
            return self.feature_augment(view, lengths)
        name = next(iter(view))
        return view | {name: self.feature_augment(view[name], lengths)}


class StillAugmentations(nn.ModuleList):
    """Augmentations that leave time in place, such as SpeechBrain's.

    Each gets a batch, and its relative lengths if it takes a second argument.

    Arguments
    ---------
    modules : torch.nn.Module or sequence of them, optional
        They are applied in order.
    """

    def __init__(self, modules: Any = None) -> None:
        if modules is not None and not isinstance(modules, Sequence):
            modules = [modules]
        super().__init__(modules)

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        """Augments a copy, since some of SpeechBrain's work in place."""
        for module in self:
            copy = x.clone()
            takes_lengths = takes_two_arguments(module)
            result = module(copy, lengths) if takes_lengths else module(copy)
            result = result[0] if isinstance(result, tuple) else result
            if result.shape != x.shape:
                raise InputError(
                    f"{type(module).__name__} turned {list(x.shape)} into "
                    f"{list(result.shape)}, so the labels would no longer fit."
                )
            x = result
        return x
