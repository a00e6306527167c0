"""Pseudo-labels that let no class grow more frequent than expected."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from cmt_plugin.semisup.median import BinaryMedianFilter
from cmt_plugin.semisup.prediction import (
    Prediction,
    full_precision,
    real_frames,
)
from cmt_plugin.semisup.prediction_check import PredictionCheck
from cmt_plugin.semisup.processes import sum_over_processes
from cmt_plugin.semisup.pseudo_labels import PseudoLabels
from cmt_plugin.semisup.summary import TrainingSummary

# Candidate thresholds, evenly spaced in log-odds.
_LOG_ODDS = (-10.0, 10.0, 401)
# A batch's labelled clips alone supply this share of a class's positives.
_SUREST_SHARE = 0.1


class MatchedThreshold(nn.Module):
    """Per class, the threshold that a given share of recent scores exceeds.

    Arguments
    ---------
    shares : torch.Tensor
        Those shares, [K]. A class whose share is 0 gets the threshold 0.5.
    memory : float
        The number of batches over which old scores fade.

    Example
    -------
    >>> threshold = MatchedThreshold(torch.tensor([0.25]), memory=20)
    >>> scores = torch.tensor([[0.1], [0.2], [0.3], [0.4]])
    >>> (scores > threshold(scores, torch.tensor(True))).flatten()
    tensor([False, False, False,  True])
    """

    shares: Tensor
    candidates: Tensor
    histogram: Tensor

    def __init__(self, shares: Tensor, memory: float) -> None:
        super().__init__()
        candidates = torch.linspace(*_LOG_ODDS).sigmoid()
        histogram = torch.zeros(len(candidates) + 1, len(shares))
        self.register_buffer("shares", shares.float(), persistent=False)
        self.register_buffer("candidates", candidates, persistent=False)
        self.register_buffer("histogram", histogram)
        self.kept = 1 - 1 / memory

    def forward(self, scores: Tensor, counted: Tensor) -> Tensor:
        """Gives [K] thresholds; in training, first counts [..., K] scores."""
        if self.training:
            bins = torch.bucketize(scores.contiguous(), self.candidates)
            ones = counted.expand_as(scores).float()
            counts = torch.zeros_like(self.histogram).scatter_add_(
                0, bins.flatten(0, -2), ones.flatten(0, -2)
            )
            self.histogram.mul_(self.kept).add_(sum_over_processes(counts))
        return self.shifted(0)

    def shifted(self, margin: float) -> Tensor:
        """The thresholds with each share p moved by margin · min(p, 1 - p)."""
        return self.exceeded_by(
            self.shares + margin * self.shares.minimum(1 - self.shares)
        )

    def exceeded_by(self, shares: Tensor) -> Tensor:
        """The thresholds for other shares, [K], of the same scores."""
        total = self.histogram.sum(0)
        above = total - self.histogram.cumsum(0)[:-1]
        lowest = (above[:-1] > shares * total).sum(0)
        return self.candidates[lowest].where(self.shares * total > 0, 0.5)


class MatchedPseudoLabeler(nn.Module):
    """The labeler of ``cmt_plus``: CMT's cleaning, with negatives that count.

    Thresholds are matched per class. A class that scores near its clip
    threshold has weight 0 in that clip, and every other target has weight 1.
    A class is marked only where the teacher is also sure of it, so it may be
    far rarer in the unlabelled data. Call ``adapt_to`` first.

    Arguments
    ---------
    median_frames : int or sequence of int
        The median filter's odd length, or one for each class.
    memory : float
        The number of batches over which the teacher's old scores fade.
    doubt_margins : (float, float)
        How many clips are in doubt above the threshold, and how many below, as
        shares of the class's positives, or of its negatives if they are fewer.
    confidence_limits : (float, float) or None
        Shares of the score that the class's surest clips get. A clip is a
        negative up to the first, and can be a positive only above the second.
        With None, every class is marked as often as in the labels.

    Example
    -------
    >>> labeler = MatchedPseudoLabeler()
    >>> labeler.adapt_to(TrainingSummary(clip_shares=torch.tensor([0.5])))
    >>> scores = torch.tensor([[0.1], [0.75], [0.8], [0.85], [0.9], [0.95]])
    >>> labeler(Prediction(clip=scores)).clip.flatten()
    tensor([0., 0., 0., 0., 1., 1.])
    """

    # The hints in pseudo_labels.png.
    advice = {
        "share": "below 1: rarer there, or unsure",
        "recall": "near 0: lower confidence_limits",
    }
    limits: Tensor | None

    def __init__(
        self,
        median_frames: int | Sequence[int] = 7,
        memory: float = 20,
        doubt_margins: Sequence[float] = (0.3, 0.4),
        confidence_limits: Sequence[float] | None = (0.2, 0.7),
    ) -> None:
        super().__init__()
        if memory < 1:
            raise ValueError(f"memory must be at least 1 batch, not {memory}.")
        if len(doubt_margins) != 2 or not all(
            0 <= m < 1 for m in doubt_margins
        ):
            raise ValueError(
                "doubt_margins must be two shares, from 0 to below 1, not "
                f"{doubt_margins}."
            )
        limits = None
        if confidence_limits is not None:
            limits = torch.tensor(confidence_limits, dtype=torch.float32)
            if limits.shape != (2,) or not 0 <= limits[0] <= limits[1] < 1:
                raise ValueError(
                    "confidence_limits must be two rising shares, not "
                    f"{confidence_limits}."
                )
        self.register_buffer("limits", limits)
        self.memory = memory
        self.doubt_margins = doubt_margins
        self.median_filter = BinaryMedianFilter(median_frames)
        self.check = PredictionCheck("teacher")
        self.adapt_to(TrainingSummary(clip_shares=torch.zeros(0)))

    def adapt_to(self, summary: TrainingSummary) -> None:
        """Takes the frequencies to match."""
        clip, frame = summary.clip_shares, summary.frame_shares
        self.clip_threshold = MatchedThreshold(clip, self.memory)
        self.frame_threshold = MatchedThreshold(
            torch.zeros_like(clip) if frame is None else frame, self.memory
        )

    @torch.no_grad()
    def forward(
        self, teacher: Prediction, lengths: Tensor | None = None
    ) -> PseudoLabels:
        """Labels a batch; see ``ConfidentPseudoLabeler.forward``."""
        self.check(teacher, lengths)
        self._check_classes(teacher)
        clip_label = frame_label = clip_weight = frame_weight = None
        if teacher.clip is not None:
            clip = full_precision(teacher.clip)
            clip_label, clip_weight = self._label_clips(clip)
        if teacher.frame is not None:
            real = real_frames(teacher.frame, lengths)
            frame = full_precision(teacher.frame).masked_fill(~real, 0)
            if clip_label is not None:
                frame = frame * clip_label[:, None]
            active = frame > self._frame_thresholds(frame, real, clip_label)
            smoothed = self.median_filter(active, real.sum(1))
            frame_label = smoothed.to(frame.dtype)
            frame_weight = real.to(frame.dtype).expand_as(frame)
            if clip_weight is not None:
                frame_weight = frame_weight * clip_weight[:, None]
        return PseudoLabels(clip_label, frame_label, clip_weight, frame_weight)

    def _label_clips(self, clip: Tensor) -> tuple[Tensor, Tensor]:
        threshold = self.clip_threshold(clip, torch.ones_like(clip))
        above, below = self.doubt_margins
        strict = self.clip_threshold.shifted(-above)
        loose = self.clip_threshold.shifted(below)
        if self.limits is not None:
            # Fixed limits would teach a class that starts timid to stay silent.
            shares = _SUREST_SHARE * self.clip_threshold.shares
            surest = self.clip_threshold.exceeded_by(shares)
            loose = loose.maximum(self.limits[0] * surest)
            threshold = strict = strict.maximum(self.limits[1] * surest)
        is_certain = (clip > strict) | (clip <= loose)
        return (clip > threshold).to(clip.dtype), is_certain.to(clip.dtype)

    def _frame_thresholds(
        self, frame: Tensor, real: Tensor, clip_label: Tensor | None
    ) -> Tensor:
        matched = self.frame_threshold
        if self.limits is None or clip_label is None:
            return matched(frame, real)
        # However few clips are marked, their events keep the labels' lengths.
        matched(frame, real * clip_label[:, None])
        within_clips = matched.shares / self.clip_threshold.shares.clamp(1e-9)
        return matched.exceeded_by(within_clips)

    def _check_classes(self, teacher: Prediction) -> None:
        known = len(self.clip_threshold.shares)
        for output in teacher:
            if output is not None and output.shape[-1] != known:
                raise ValueError(
                    f"The teacher gives {output.shape[-1]} classes, but the "
                    f"labeler knows the frequencies of {known}. Call "
                    "adapt_to(TrainingSummary(...)) before training."
                )
