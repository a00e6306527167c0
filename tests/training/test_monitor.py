import json
from types import SimpleNamespace

import pytest
import torch

from cmt_plugin import (
    ConfidentPseudoLabeler,
    Prediction,
    TrainingSummary,
    Views,
)
from cmt_plugin.semisup.brain import Outputs
from cmt_plugin.training.monitor import PseudoLabelMonitor


def test_the_figures_of_a_case_counted_by_hand(tmp_path):
    # One class in two clips: the first is present and the second gated off.
    scores = torch.tensor([0.8, 0.9, 0.3, 0.7, 0.2, 0.1, 0.6, 0.1])
    teacher = Prediction(
        torch.tensor([[0.9], [0.4]]), scores.repeat(2, 1)[..., None]
    )
    frames = torch.zeros(2, 8, 1)
    frames[0, :4] = 1
    truth = SimpleNamespace(frame_targets=frames, clip_targets=frames.amax(1))
    lengths = torch.tensor([1.0, 0.5])
    labeler = ConfidentPseudoLabeler(median_frames=3)
    summary = TrainingSummary(torch.tensor([0.5]))
    monitor = PseudoLabelMonitor(labeler, ["dog"], summary, tmp_path)

    labeler(teacher, lengths)
    monitor.count_training_batch(lengths)
    outputs = Outputs(Views(None, None, truth, lengths), teacher, teacher)
    monitor.count_validation_batch(outputs, torch.tensor([True, True]))
    monitor.end_epoch(1, may_warn=False)

    history = json.loads((tmp_path / "pseudo_labels.json").read_text())
    figures = {name: value for name, [value] in history["epochs"]["1"].items()}
    assert figures == pytest.approx(
        {
            "clip_share": 1 / 2,
            "frame_share": 3 / 12,
            "clip_weight": 0.9,
            "frame_weight": (0.72 + 0.81 + 0.27) / 3,
            "clip_precision": 1,
            "clip_recall": 1,
            "raw_precision": 3 / 7,
            "raw_recall": 3 / 4,
            "gated_precision": 3 / 4,
            "gated_recall": 3 / 4,
            "final_precision": 1,
            "final_recall": 3 / 4,
        },
        abs=1e-5,
    )
