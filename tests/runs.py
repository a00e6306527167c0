"""Running the recipe at a size that takes a second."""

import json
import sys
from pathlib import Path

import torch

SCRIPT = Path(__file__).parents[1] / "recipes/DESED/train.py"
TINY = {
    "preset": "small",
    "sample_rate": 8000,
    "window_seconds": 2.0,
    "n_fft": 512,
    "hop_length": 256,
    "n_mels": 16,
    "channels": [4, 8],
    "time_pooling": [2, 1],
    "frequency_pooling": [2, 2],
    "rnn_size": 8,
    "batch_sizes": [2, 2, 2],
    "min_steps_per_epoch": 6,
    "schedule_epochs": 2,
    "mixup": 0.5,
    "time_shift": 5,
    "time_mask": 3,
    "num_workers": 0,
    "keep_freed_memory": False,
    "device": "cpu",
}


def arguments(output, *switches, **settings):
    settings = TINY | {"output_folder": output} | settings
    pairs = [(f"--{k}", str(v)) for k, v in settings.items() if v is not None]
    return ["hparams/cmt.yaml", "--noprogressbar", *switches, *sum(pairs, ())]


def command(output, *switches, **settings):
    return [sys.executable, SCRIPT, *arguments(output, *switches, **settings)]


def run(output, *switches, **settings):
    """Runs in this process, and gives the results, if there are any."""
    import train

    train.main(arguments(output, *switches, **settings))
    return results(output) if (output / "results.json").exists() else None


def results(output):
    return json.loads((output / "results.json").read_text(encoding="utf-8"))


def latest_state(output):
    """The networks and the method's state in the newest checkpoint."""
    from speechbrain.utils.checkpoints import Checkpointer

    files = Checkpointer(output / "save").find_checkpoint().paramfiles
    names = files.keys() & {"student", "teacher", "method"}
    return {name: torch.load(files[name]) for name in names}


def assert_identical(ours, theirs):
    torch.testing.assert_close(ours, theirs, atol=0, rtol=0)
