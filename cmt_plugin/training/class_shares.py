"""How often each class occurs in the labels, and so in a batch."""

from collections.abc import Sequence

import numpy as np
import torch

from cmt_plugin.data.windows import Window, WindowReader
from cmt_plugin.errors import InputError
from cmt_plugin.grid import FrameGrid
from cmt_plugin.semisup.summary import TrainingSummary


def class_frequencies(
    strong: Sequence[Window],
    weak: Sequence[Window],
    classes: Sequence[str],
    grid: FrameGrid,
) -> TrainingSummary:
    """Finds each class's share of the clips and frames in which it is known.

    Arguments
    ---------
    strong : sequence of Window
        The strongly labelled windows.
    weak : sequence of Window
        The weakly labelled recordings that fit one window.
    classes : sequence of str
        The order of the shares.
    grid : FrameGrid
        The windows' frames.

    Returns
    -------
    summary : TrainingSummary
        It counts no unlabelled clips.
    """
    reader = WindowReader(grid, classes)
    # Marks lie where a class was suspected, so they overstate its share.
    strong = [w for w in strong if not w.recording.marked] or strong
    # Present, and known, for each class.
    clips, frames = np.zeros((2, 2, len(classes)))
    for window in (*strong, *weak):
        frame, clip = (targets.numpy() for targets in reader.targets(window))
        clips += [clip > 0.5, ~np.isnan(clip)]
        if window.recording.events is not None:
            whole = grid.count_samples(window.recording.duration)
            real = frame[: grid.count_frames(whole)]
            frames += [(real > 0.5).sum(0), (~np.isnan(real)).sum(0)]
    clip_shares, frame_shares = (
        torch.from_numpy(present / known.clip(min=1)).float()
        for present, known in (clips, frames)
    )
    return TrainingSummary(
        clip_shares,
        frame_shares if strong else None,
        n_frames=grid.window_frames,
    )


def batch_frequencies(
    labelled: TrainingSummary,
    unlabeled: float | Sequence[float],
    unlabeled_share: float,
) -> TrainingSummary:
    """The shares in batches whose unlabelled clips have other frequencies.

    Arguments
    ---------
    labelled : TrainingSummary
        The shares in the labelled clips.
    unlabeled : float or sequence of float
        The share of unlabelled clips that hold a class: one, or one for each.
    unlabeled_share : float
        The share of a batch that is unlabelled.

    Returns
    -------
    summary : TrainingSummary
        Where a class is present, it fills as many frames as in the labels.
    """
    own, given = labelled.clip_shares, torch.tensor(unlabeled).float()
    if given.dim() and len(given) != len(own):
        raise InputError(
            f"--unlabeled_frequencies has {len(given)} shares for {len(own)} "
            "classes. Give one, or one for each class in sorted order."
        )
    clip, frame = own.lerp(given, unlabeled_share), labelled.frame_shares
    if frame is not None:
        frame = frame * clip / own.clamp(min=1e-9)
    return labelled._replace(clip_shares=clip, frame_shares=frame)
