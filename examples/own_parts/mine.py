"""One part of each kind that the recipe takes from its users."""

from typing import Any

import torch
from torch import Tensor, nn

from cmt_plugin import Prediction, PseudoLabels, mean_over_clips


class Net(nn.Module):
    """A network: features, [B, steps, n_mels], to frame probabilities."""

    def __init__(self, n_classes: int, n_mels: int, width: int = 32) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv1d(n_mels, width, 5, padding=2),
            nn.ReLU(),
            nn.Conv1d(width, n_classes, 1),
        )

    def forward(self, features: Tensor, lengths: Tensor) -> Prediction:
        """Leaves the clip output to be pooled from the frames."""
        return Prediction(frame=self.layers(features.mT).mT.sigmoid())


class LogSpectrum(nn.Module):
    """A front end: waveforms, [B, samples], to features, [B, steps, bands]."""

    def __init__(self, n_bands: int, hop_length: int) -> None:
        super().__init__()
        self.n_bands, self.hop_length = n_bands, hop_length

    def forward(self, wavs: Tensor) -> Tensor:
        """These are signed, so the network gets them as they are."""
        window = torch.hann_window(512, device=wavs.device)
        spectrum = torch.stft(
            wavs, 512, self.hop_length, window=window, return_complex=True
        )
        bands = torch.adaptive_avg_pool1d(spectrum.abs().mT, [self.n_bands])
        return (bands + 1e-3).log()


class RandomGain(nn.Module):
    """An augmentation: a batch to another of the same shape and timing."""

    def forward(self, wavs: Tensor, lengths: Tensor) -> Tensor:
        """Gives each clip its own level."""
        return wavs * torch.empty_like(wavs[:, :1]).uniform_(0.5, 2)


class SureLabeler(nn.Module):
    """A labeler: the teacher's probabilities to targets and their weights."""

    def __init__(self, margin: float = 0.3) -> None:
        super().__init__()
        self.margin = margin

    def forward(self, teacher: Prediction, lengths: Tensor) -> PseudoLabels:
        """Keeps the positives and the negatives that are far from 0.5."""
        assert teacher.clip is not None and teacher.frame is not None
        return PseudoLabels(
            clip=teacher.clip.round(),
            frame=teacher.frame.round(),
            clip_weight=((teacher.clip - 0.5).abs() > self.margin).float(),
            frame_weight=((teacher.frame - 0.5).abs() > self.margin).float(),
        )


def flicker_loss(outputs: Any, weight: float) -> Tensor:
    """A loss term: how much the student's output changes between frames."""
    frame = outputs.student.frame
    changes = frame.diff(dim=1, prepend=frame[:, :1]).square()
    return weight * mean_over_clips(changes, outputs.views.lengths)
