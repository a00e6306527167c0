import os
import resource
import shutil
import signal
import subprocess

import pytest

from cmt_plugin import InputError
from tests import runs
from tests.corpora import STORED


@pytest.mark.parametrize(
    "settings, kills",
    [
        (
            {"method": "cmt_plus", "cache_audio": True, "num_workers": 1},
            [
                ("soundfile.SoundFile", "write", 9),  # Preparing
                ("torch", "save", 6),  # In the second checkpoint
                (runs.BRAIN, "on_fit_batch_end", 9),  # In the third epoch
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
            [(runs.BRAIN, "on_fit_batch_end", 10)],
        ),
    ],
)
def test_killed_runs_end_bit_identical(settings, kills, own, tmp_path):
    settings = own | settings | {"schedule_epochs": 3}
    whole, killed = tmp_path / "whole", tmp_path / "killed"
    subprocess.run(runs.command(whole, **settings), check=True)

    for kill in kills:
        runs.kill_at(*kill, runs.arguments(killed, **settings))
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


@pytest.mark.parametrize(
    "spare, unwritten", [(-1000, "the model"), (1000, "a checkpoint")]
)
def test_a_full_disk_leaves_the_last_good_checkpoint(
    spare, unwritten, started, own, one_epoch
):
    # The trial export comes first, and is smaller than the optimiser's state.
    limit = (started / "model/model.ckpt").stat().st_size + spare

    def fill_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    # More epochs read more of the lossy audio, whose copy would fail first.
    subprocess.run(runs.command(started, **own, prepare_only=True), check=True)
    (started / "log.txt").unlink()
    done = subprocess.run(
        runs.command(started, **own),
        preexec_fn=fill_disk,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and "Is the disk full?" in done.stderr
    assert f"could not write {unwritten}" in done.stderr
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


def test_nor_does_debugging_that_a_file_asks_for(started, own, tmp_path):
    (mine := tmp_path / "mine.yaml").write_text("debug: True")
    with pytest.raises(InputError, match="--debug would overwrite"):
        runs.run(started, **own, hparams=mine)


def test_a_files_accumulation_of_gradients_must_be_kept(own, tmp_path):
    (mine := tmp_path / "mine.yaml").write_text("grad_accumulation_factor: 2")
    runs.run(tmp_path / "run", **own, hparams=mine, number_of_epochs=1)
    mine.write_text("grad_accumulation_factor: 3")
    with pytest.raises(InputError, match="accumulation_factor: was 2, now 3"):
        runs.run(tmp_path / "run", **own, hparams=mine)


def test_a_users_own_model_folder_is_not_replaced(own, tmp_path):
    (tmp_path / "model").mkdir()
    with pytest.raises(InputError, match="would replace its model"):
        runs.run(tmp_path, **own)


def test_a_damaged_checkpoint_is_named(started, own):
    [weights] = started.glob("save/CKPT*/teacher.ckpt")
    weights.write_bytes(weights.read_bytes()[:500])
    with pytest.raises(InputError, match="CKPT.* is damaged"):
        runs.run(started, **own)


@pytest.mark.parametrize(
    "old, new, named",
    [
        (
            "gating: !applyref:operator.ne",
            "gating: !applyref:operator.eq",
            "gating",
        ),
        ("alpha: 0.2", "alpha: 0.4", "views.shared.0.alpha: was the default"),
        ("optim.Adam", "optim.AdamW", "opt_class: was !name:torch.optim.Adam,"),
        ("torch.nn.GRU", "torch.nn.RNN", "rnn_class"),
    ],
)
@pytest.mark.parametrize("released", [False, True])
def test_an_edit_deep_in_the_yaml_is_refused_by_name(
    old, new, named, released, one_epoch, own, tmp_path
):
    frozen = STORED / "format_1/cmt_plus/run"
    run = shutil.copytree(frozen if released else one_epoch, tmp_path / "run")
    edited = tmp_path / "edited.yaml"
    edited.write_text(runs.HPARAMS.read_text().replace(old, new))
    method = "cmt_plus" if released else "cmt"
    with pytest.raises(InputError, match=named):
        runs.run(run, **own, hparams=edited, method=method)


def test_an_edit_to_what_was_not_chosen_is_no_change(started, own, tmp_path):
    text = runs.HPARAMS.read_text().replace("full: 128", "full: 99")
    (tmp_path / "edited.yaml").write_text(
        text.replace("plus: 1.0", "plus: 9.0")
    )
    before = runs.results(started)
    flags = {"hparams": tmp_path / "edited.yaml", "number_of_epochs": 1}
    assert runs.run(started, **own, **flags) == before
    assert not (started / "earlier").exists()


def test_ctrl_c_prints_no_traceback(own, tmp_path):
    endless = runs.command(
        tmp_path, **own, number_of_epochs=10**6, num_workers=1
    )
    with subprocess.Popen(
        endless,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A shell ignores the signal for jobs that it runs in the background.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        assert any(line.startswith("epoch: 1") for line in run.stderr)
        os.killpg(run.pid, signal.SIGINT)
        rest = run.stderr.read()
    assert run.returncode == 130
    assert "Interrupted" in rest and "Traceback" not in rest


@pytest.mark.parametrize("program", [runs.command, runs.recipe_command])
def test_ctrl_c_during_the_imports_prints_no_traceback(program, tmp_path):
    (tmp_path / "torch.py").write_text("raise KeyboardInterrupt")
    done = subprocess.run(
        program(tmp_path),
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode != 0 and done.stderr == "\nInterrupted.\n"
