"""Times FDY-SED's own training step, from a checkout of it.

Its loop, network and configuration run unchanged. Libraries that only its
evaluation uses are replaced by blanks.
"""

import argparse
import json
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

import torch
from measure import median_seconds, peak_memory_gb

UNUSED = ("pytorch_lightning", "utils.evaluation_measures")


def main() -> None:
    """Prints the figures as JSON."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--warmup", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    os.chdir(options.checkout)
    sys.path.insert(0, os.getcwd())
    sys.modules.update({name: MagicMock() for name in UNUSED})
    theirs: Any = import_module("main")
    configs, _, setup, features = theirs.get_configs("configs/config.yaml")
    setup["device"] = "cpu"
    student, teacher = theirs.get_models(configs, setup, False)
    optimiser = torch.optim.Adam(student.parameters())
    labels = (torch.rand(48, 10, 156) < 0.1).float()
    setup |= {
        "net": student,
        "ema_net": teacher,
        "feat_ext": theirs.setmelspectrogram(features),
        "scaler": theirs.get_scaler(configs["scaler"]),
        "criterion_class": torch.nn.BCELoss(),
        "criterion_cons": torch.nn.MSELoss(),
        "optimizer": optimiser,
        "scheduler": theirs.ExponentialWarmup(optimiser, 1e-3, 50 * 118),
        "trainloader": [(torch.randn(48, 160_000) / 20, labels, None, None)],
    }
    seconds = median_seconds(
        lambda: theirs.train(setup), options.warmup, options.repeats
    )
    size = sum(weights.numel() for weights in student.parameters())
    figures = {"seconds_per_step": seconds, "peak_memory_gb": peak_memory_gb()}
    print(json.dumps(figures | {"parameters": size}))


if __name__ == "__main__":
    main()
