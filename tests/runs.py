"""Running the recipe at a size that takes a second."""

import json
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import numpy as np
import torch

import train as recipe
from cmt_plugin import SoundEventDetector
from cmt_plugin.data.manifest import Corpus
from cmt_plugin.data.score_tables import read_score_table
from cmt_plugin.field.training import train
from cmt_plugin.hparams.settings import Settings

SCRIPT = Path(__file__).parents[1] / "recipes/DESED/train.py"
HPARAMS = SCRIPT.parent / "hparams/cmt.yaml"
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
BRIEF = {
    "schedule_epochs": 1,
    "min_steps_per_epoch": 2,
    "tune_postprocessing": False,
}
PLOTS = (
    "cmt_plugin.training.monitor.plot_pseudo_labels",
    "cmt_plugin.training.results.plot_psd_roc",
    "cmt_plugin.training.loggers.plot_curves",
)
LOOPBACK = {"GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1]}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def arguments(output, *switches, hparams="hparams/cmt.yaml", **settings):
    settings = TINY | {"output_folder": output} | settings
    pairs = [(f"--{k}", str(v)) for k, v in settings.items() if v is not None]
    return [str(hparams), "--noprogressbar", *switches, *sum(pairs, ())]


def command(output, *switches, **settings):
    words = arguments(output, *switches, **settings)
    return [sys.executable, "-m", "cmt_plugin.cli", "train", *words]


def recipe_command(output, *switches, **settings):
    return [sys.executable, SCRIPT, *arguments(output, *switches, **settings)]


def run(output, *switches, whole=False, main=train, **settings):
    """Runs cmt-sed train in this process, and gives any results.

    Unless ``whole``, it leaves out the plots, which take most of the time.
    """
    with ExitStack() as stack:
        for name in () if whole else PLOTS:
            stack.enter_context(mock.patch(name))
        main(arguments(output, *switches, **settings))
    return results(output) if (output / "results.json").exists() else None


def run_recipe(output, *switches, **settings):
    """The same with train.py alone."""
    return run(output, *switches, main=recipe.main, **settings)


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


def assert_detector_agrees(output):
    """The exported model gives the scores that its run wrote."""
    detector = SoundEventDetector.from_hparams(output / "model")
    corpus = Corpus.load(output / "manifests")
    assert detector.classes == corpus.classes
    for recording in corpus.splits[corpus.scored_split]:
        table = output / "scores/exported" / f"{recording.id}.tsv"
        _, theirs = read_score_table(table)
        ours = detector.score_file(recording.original or recording.wav)
        assert (ours.timestamps == theirs.timestamps).all()
        assert ours.values.std() > 0
        np.testing.assert_allclose(ours.values, theirs.values, atol=1e-5)


# Runs the recipe, and kills it at the given call of a function.
KILLER = """
import itertools, os, pydoc, sys
owner, name, fatal, folder, *arguments = sys.argv[1:]
sys.path.insert(0, folder)
owner, calls = pydoc.locate(owner), itertools.count(1)
original, trainer = getattr(owner, name), os.getpid()
def deadly(*args, **kwargs):
    # Forked loader workers inherit this, and remove folders of their own.
    if os.getpid() == trainer and next(calls) == int(fatal):
        os.kill(trainer, 9)
    return original(*args, **kwargs)
setattr(owner, name, deadly)
from cmt_plugin.field.training import train
train(arguments)
"""
BRAIN = "train.SEDBrain"


def kill_at(owner, name, call, arguments):
    place = [owner, name, str(call), SCRIPT.parent]
    done = subprocess.run([sys.executable, "-c", KILLER, *place, *arguments])
    assert done.returncode == -signal.SIGKILL, f"{name} was not reached"


def settings(file=HPARAMS, **flags):
    return Settings(HPARAMS, str(file), {n: [str(v)] for n, v in flags.items()})
