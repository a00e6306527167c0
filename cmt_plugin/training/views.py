"""From waveforms to what the student and the teacher see."""

from collections.abc import Mapping, Sequence

from torch import Tensor, nn

from cmt_plugin.grid import FrameGrid
from cmt_plugin.nnet.augment import MelBatch
from cmt_plugin.nnet.features import scaled_decibels
from cmt_plugin.semisup.prediction import Views


class ViewMaker(nn.Module):
    """Computes features once, and in training noises them twice.

    Arguments
    ---------
    grid : FrameGrid
        Relates samples to frames.
    features : torch.nn.Module
        Gives mel magnitudes.
    shared : sequence of torch.nn.Module
        Augmentations that move or mix content, and its labels with it.
    noise : torch.nn.Module
        The augmentation that is drawn for each view.
    """

    def __init__(
        self,
        grid: FrameGrid,
        features: nn.Module,
        shared: Sequence[nn.Module],
        noise: nn.Module,
    ) -> None:
        super().__init__()
        self.grid = grid
        self.features = features
        self.shared = nn.Sequential(*shared)
        self.noise = noise

    def forward(
        self, batch: Mapping[str, Tensor], strong: slice, weak: slice
    ) -> Views:
        """Makes the views, whose ``labels`` are a ``MelBatch``."""
        content = MelBatch(
            self.features(batch["sig"]),
            batch["n_samples"],
            batch["frame_targets"],
            batch["clip_targets"],
            strong,
            weak,
        )
        student = teacher = content.mels
        if self.training:
            content = self.shared(content)
            student = self.noise(content.mels)
            teacher = self.noise(content.mels)
        n_columns = self.grid.count_columns(content.n_samples)
        view = scaled_decibels(student, n_columns)
        return Views(
            view,
            view if teacher is student else scaled_decibels(teacher, n_columns),
            content,
            self.grid.count_frames(content.n_samples) / self.grid.window_frames,
        )
