"""Times the recipe's own Brain, from waveforms to the teacher's update.

Flags that are not listed here go to the recipe: --method, --network, --preset,
--device, --precision, --compile, --keep_freed_memory and so on.
"""

import argparse
import json
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any
from unittest import mock

import speechbrain as sb
import torch
from measure import median_seconds, peak_memory_gb
from noise_corpus import write_noise_corpus

from cmt_plugin import Prediction
from cmt_plugin.errors import exit_on_input_error
from cmt_plugin.packaged import import_recipe

SIZES = {"strong": 24, "weak": 24, "unlabeled": 48, "valid": 2}


def ready_brain(
    folder: Path, flags: list[str], rate: int, channels: int
) -> Any:
    """The Brain that train.py would fit on ten classes of 10 s clips."""
    train = import_recipe("train")
    write_noise_corpus(folder / "data", SIZES, (10 * rate, channels), rate)
    paths = [f"--data_folder={folder}/data", f"--output_folder={folder}/run"]
    stop = mock.patch.object(
        train.SEDBrain, "fit", autospec=True, side_effect=InterruptedError
    )
    with stop as fit, suppress(InterruptedError):
        train.main(["hparams/cmt.yaml", *paths, *flags])
    brain, _, train_set, _ = fit.call_args.args
    brain.train_set = train_set
    brain.on_fit_start()
    brain.modules.train()
    return brain


def step(brain: Any, batch: dict) -> None:
    """One training step, to the end of the device's work."""
    brain.step += 1
    brain.fit_batch(batch)
    _finish(brain)


def method_seconds(brain: Any, batch: dict) -> float:
    """The pseudo-labels, the loss and its gradient, the EMA and the monitor."""
    with torch.no_grad(), brain.training_ctx:
        outputs = brain.compute_forward(batch, sb.Stage.TRAIN)
    outputs.student = Prediction(*(t.requires_grad_() for t in outputs.student))

    def work() -> None:
        """All of a step that is neither features, networks nor optimiser."""
        outputs.losses.clear()
        loss = brain.compute_objectives(outputs, batch, sb.Stage.TRAIN)
        loss.backward()
        brain.optimizer_step += 1
        brain.on_fit_batch_end(batch, outputs, loss, should_step=True)
        _finish(brain)

    return median_seconds(work, warmup=2, repeats=20)


def waiting_share(brain: Any) -> float:
    """The share of an epoch spent waiting for batches, the first included."""
    start, working = time.perf_counter(), 0.0
    for batch in brain.train_set:
        arrived = time.perf_counter()
        step(brain, batch)
        working += time.perf_counter() - arrived
    return 1 - working / (time.perf_counter() - start)


def _finish(brain: Any) -> None:
    if brain.device_type == "cuda":
        torch.cuda.synchronize()


def main() -> None:
    """Prints the figures."""
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--warmup", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument(
        "--epoch", action="store_true", help="also time an epoch's data loading"
    )
    parser.add_argument("--audio_rate", type=int, default=44100)
    parser.add_argument("--audio_channels", type=int, default=2)
    parser.add_argument("--json", action="store_true")
    options, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        audio = options.audio_rate, options.audio_channels
        brain = ready_brain(Path(folder), flags, *audio)
        loader = brain.train_set
        rows = next(iter(brain.streams.sampler))
        batch = loader.collate_fn([loader.dataset[row] for row in rows])
        seconds = median_seconds(
            lambda: step(brain, batch), options.warmup, options.repeats
        )
        figures = {
            "seconds_per_step": seconds,
            "peak_memory_gb": peak_memory_gb(),
            "method_share": method_seconds(brain, batch) / seconds,
            "parameters": sum(
                p.numel() for p in brain.networks["student"].parameters()
            ),
        }
        if brain.device_type == "cuda":
            figures["peak_gpu_gb"] = torch.cuda.max_memory_allocated() / 1e9
        if options.epoch:
            figures["waiting_share"] = waiting_share(brain)
    lines = (f"{name}: {value:.4g}" for name, value in figures.items())
    print(json.dumps(figures) if options.json else "\n".join(lines))


if __name__ == "__main__":
    with exit_on_input_error():
        main()
