"""Times the DCASE 2023 baseline's own training step, from a checkout of it.

Check out commit f7dc296, its state in 2023.
Its trainer, network and configuration run unchanged. Lightning, and libraries
that only its evaluation uses, are replaced by blanks, which can only help it.
"""

import argparse
import json
import sys
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import MagicMock

import torch
import yaml
from measure import median_seconds, peak_memory_gb

UNUSED = (
    "codecarbon",
    "desed_task.evaluation.evaluation_measures",
    "local.utils",
    "pytorch_lightning",
    "torchmetrics",
)


class BlankLightningModule(torch.nn.Module):
    """The two members of Lightning's module that the step uses."""

    def __init__(self) -> None:
        super().__init__()
        self.hparams: dict = {}

    def log(self, *args: Any, **kwargs: Any) -> None:
        """Discards a figure."""


def build_trainer(checkout: Path) -> Any:
    """The baseline's task object, with its default configuration."""
    recipe = checkout / "recipes/dcase2023_task4_baseline"
    sys.path[:0] = [str(checkout), str(recipe)]
    for name in UNUSED:
        sys.modules[name] = MagicMock(LightningModule=BlankLightningModule)
    config = yaml.safe_load((recipe / "confs/default.yaml").read_bytes())
    student = import_module("desed_task.nnet.CRNN").CRNN(**config["net"])
    optimiser = torch.optim.Adam(student.parameters(), config["opt"]["lr"])
    warmup = import_module("desed_task.utils.schedulers").ExponentialWarmup
    return import_module("local.sed_trainer").SEDTask4(
        config,
        SimpleNamespace(labels=range(10)),
        student,
        optimiser,
        scheduler={"scheduler": warmup(optimiser, 1e-3, 50 * 118)},
    )


def main() -> None:
    """Prints the figures as JSON."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--warmup", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    is_cuda = options.device.startswith("cuda")
    trainer = build_trainer(options.checkout).to(options.device)
    labels = (torch.rand(48, 10, 156) < 0.1).float()
    audio = torch.randn(48, 160_000) / 20

    def step() -> None:
        """The calls that Lightning makes, in its order."""
        batch = audio.to(options.device), labels.to(options.device, copy=True)
        loss = trainer.training_step((*batch, None), 0)
        trainer.on_before_zero_grad()
        trainer.opt.zero_grad()
        loss.backward()
        trainer.opt.step()
        trainer.scheduler["scheduler"].step()
        if is_cuda:
            torch.cuda.synchronize()

    seconds = median_seconds(step, options.warmup, options.repeats)
    size = sum(p.numel() for p in trainer.sed_student.parameters())
    figures = {"seconds_per_step": seconds, "peak_memory_gb": peak_memory_gb()}
    if is_cuda:
        figures["peak_gpu_gb"] = torch.cuda.max_memory_allocated() / 1e9
    print(json.dumps(figures | {"parameters": size}))


if __name__ == "__main__":
    main()
