import resource
import shutil
import signal
import subprocess
import sys

import pytest

from cmt_plugin import InputError
from tests import runs

# Runs the recipe, and kills it at the given call of a function.
KILLER = """
import itertools, os, pydoc, sys
owner, name, fatal, folder, *arguments = sys.argv[1:]
owner, calls = pydoc.locate(owner), itertools.count(1)
original, trainer = getattr(owner, name), os.getpid()
def deadly(*args, **kwargs):
    # Forked loader workers inherit this, and remove folders of their own.
    if os.getpid() == trainer and next(calls) == int(fatal):
        os.kill(trainer, 9)
    return original(*args, **kwargs)
setattr(owner, name, deadly)
sys.path.insert(0, folder)
import train
train.main(arguments)
"""
BRAIN = "cmt_plugin.training.brain.SEDBrain"


def kill_at(owner, name, call, arguments):
    place = [owner, name, str(call), runs.SCRIPT.parent]
    done = subprocess.run([sys.executable, "-c", KILLER, *place, *arguments])
    assert done.returncode == -signal.SIGKILL


@pytest.mark.parametrize(
    "settings, kills",
    [
        (
            {"method": "cmt_plus", "cache_audio": True, "num_workers": 1},
            [
                ("soundfile.SoundFile", "write", 9),  # Preparing
                ("torch", "save", 6),  # In the second checkpoint
                (BRAIN, "on_fit_batch_end", 9),  # In the third epoch
                ("os", "rmdir", 1),  # Clearing up
                ("cmt_plugin.files", "write_rows", 9),  # Writing scores
            ],
        ),
        (
            {
                "method": "temporal_ensembling",
                "ckpt_interval_steps": 1,
                "grad_accumulation_factor": 2,
            },
            [(BRAIN, "on_fit_batch_end", 10)],
        ),
    ],
)
def test_killed_runs_end_bit_identical(settings, kills, own, tmp_path):
    settings = own | settings | {"schedule_epochs": 3}
    whole, killed = tmp_path / "whole", tmp_path / "killed"
    subprocess.run(runs.command(whole, **settings), check=True)

    for kill in kills:
        kill_at(*kill, runs.arguments(killed, **settings))
    subprocess.run(runs.command(killed, **settings), check=True)

    runs.assert_identical(runs.latest_state(killed), runs.latest_state(whole))
    assert runs.results(killed) == runs.results(whole)


@pytest.fixture(scope="module")
def one_epoch(own, tmp_path_factory):
    output = tmp_path_factory.mktemp("one_epoch")
    runs.run(output, **own, number_of_epochs=1)
    return output


@pytest.fixture
def started(one_epoch, tmp_path):
    return shutil.copytree(one_epoch, tmp_path / "run")


def test_more_epochs_continue_the_same_run(started, own, tmp_path):
    runs.run(started, **own, number_of_epochs=4)
    runs.run(tmp_path / "whole", **own, number_of_epochs=4)
    runs.assert_identical(
        runs.latest_state(started), runs.latest_state(tmp_path / "whole")
    )
    assert len(list(started.glob("save/CKPT*"))) <= 2


def test_a_full_disk_leaves_the_last_good_checkpoint(started, own, one_epoch):
    def fill_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    (started / "log.txt").unlink()
    done = subprocess.run(
        runs.command(started, **own),
        preexec_fn=fill_disk,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and "Is the disk full?" in done.stderr
    assert "Traceback" not in done.stderr
    runs.assert_identical(
        runs.latest_state(started), runs.latest_state(one_epoch)
    )


@pytest.mark.parametrize(
    "change, named",
    [
        ({"n_fft": 1024}, "n_fft: was 512, now 1024"),
        ({"network": "fdy"}, "network: was crnn, now fdy"),
        ({"method": "mean_teacher"}, "method: was cmt"),
        ({"strong_tsv": None, "strong_folder": None}, "the classes: was"),
    ],
)
def test_other_settings_are_refused_by_name(change, named, started, own):
    record = (started / "hyperparams.yaml").read_text()
    with pytest.raises(InputError, match=named):
        runs.run(started, **own | change)
    assert (started / "hyperparams.yaml").read_text() == record


def test_other_training_clips_are_noted_in_the_results(started, own):
    results = runs.run(started, **own | {"unlabeled_folder": None})
    assert "have changed since" in results["student"]["notes"][-1]


def test_a_folder_in_use_is_refused(own, tmp_path):
    endless = runs.command(tmp_path, **own, number_of_epochs=10**6)
    with subprocess.Popen(endless, stderr=subprocess.PIPE, text=True) as first:
        try:
            assert any(line.startswith("epoch: 1") for line in first.stderr)
            with pytest.raises(InputError, match="in use by another run"):
                runs.run(tmp_path, **own)
        finally:
            first.kill()


def test_test_only_scores_the_checkpoint(started, own):
    before = runs.results(started)
    (started / "results.json").unlink()
    assert runs.run(started, "--test_only", **own) == before


def test_test_only_needs_a_checkpoint(own, tmp_path):
    with pytest.raises(InputError, match="needs a checkpoint"):
        runs.run(tmp_path, "--test_only", **own)


def test_debugging_does_not_overwrite_a_real_run(started, own):
    with pytest.raises(InputError, match="--debug would overwrite"):
        runs.run(started, "--debug", **own)


def test_a_users_own_model_folder_is_not_replaced(own, tmp_path):
    (tmp_path / "model").mkdir()
    with pytest.raises(InputError, match="would replace its model"):
        runs.run(tmp_path, **own)


def test_a_damaged_checkpoint_is_named(started, own):
    [weights] = started.glob("save/CKPT*/teacher.ckpt")
    weights.write_bytes(weights.read_bytes()[:500])
    with pytest.raises(InputError, match="CKPT.* is damaged"):
        runs.run(started, **own)
