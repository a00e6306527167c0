import json
import math
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from cmt_plugin import InputError, SoundEventDetector
from cmt_plugin.cli.main import main
from cmt_plugin.data.score_tables import read_score_table
from cmt_plugin.evaluation.metrics import ALL_METRICS
from cmt_plugin.files import write_tsv
from tests import runs
from tests.corpora import CLASSES, STRONG_HEADER

METRICS = {"psds1", "psds2", "collar_f1", "intersection_f1"}


def only(own, *splits):
    return {k: v for k, v in own.items() if k.split("_")[0] in splits}


def test_a_run_learns_and_leaves_its_results(finished):
    results = runs.results(finished)
    assert results["method"] == "cmt"
    assert results["corpus"] == "a=b #1: <c> 2-1"
    assert results["clips"] == {"listed": 10, "scored": 10}
    exported = results["exported"]["metrics"]
    for figures in results["student"], results["teacher"], exported:
        assert figures.keys() == {*METRICS, *ALL_METRICS, "per_class", "notes"}
        assert list(figures["per_class"]) == CLASSES
    assert results["student"]["intersection_f1"] > 0.5
    for plot in "psd_roc.png", "pseudo_labels.png", "curves.png":
        assert (finished / plot).read_bytes().startswith(b"\x89PNG")
    log = (finished / "train_log.txt").read_text()
    for term in "strong", "weak", "consistency":
        assert log.count(f"train {term} loss") == 2


@pytest.mark.parametrize(
    "method, network, state",
    [
        ("mean_teacher", "crnn", {"student", "teacher"}),
        ("cmt_plus", "fdy", {"student", "teacher", "method"}),
        ("pi_model", "mfd", {"student"}),
        ("temporal_ensembling", "crnn", {"student", "method"}),
        ("supervised", "crnn", {"student"}),
    ],
)
def test_every_method_and_network_trains(method, network, state, own, tmp_path):
    results = runs.run(tmp_path, **own, method=method, network=network)
    assert runs.latest_state(tmp_path).keys() == state
    assert ("teacher" in results) == ("teacher" in state)
    log = (tmp_path / "train_log.txt").read_text()
    assert ("consistency loss" in log) == (method != "supervised")
    detector = SoundEventDetector.from_hparams(tmp_path / "model")
    assert detector.score_batch(torch.rand(1, 9000))[0].values.shape == (18, 5)


@pytest.mark.parametrize(
    "splits, scored, selected_on",
    [
        (["strong"], "valid", "intersection_f1"),
        (["weak"], "valid_weak", "clip_f1"),
        (["weak", "unlabeled", "test"], "test", "clip_f1"),
    ],
)
def test_any_stream_may_be_absent(splits, scored, selected_on, own, tmp_path):
    results = runs.run(tmp_path, **only(own, *splits))
    assert results["split"] == scored
    notes = " ".join(results["student"]["notes"])
    assert ("these are validation results" in notes) == (scored != "test")
    assert (results["student"]["psds1"] is None) == (scored == "valid_weak")
    assert f"valid {selected_on}" in (tmp_path / "train_log.txt").read_text()


def test_one_class_and_missing_test_clips_are_explained(own, tmp_path):
    rows = [(f"{n}.wav", 0.3, 1, "only") for n in range(12)]
    write_tsv(tmp_path / "one.tsv", [STRONG_HEADER, *rows])
    tables = dict.fromkeys(["strong_tsv", "test_tsv"], tmp_path / "one.tsv")
    results = runs.run(tmp_path, **only(own, "strong", "test") | tables)
    figures = results["student"]
    assert results["clips"] == {"listed": 12, "scored": 10}
    assert [name for name in METRICS if figures[name] is None] == ["psds2"]
    assert "psds2 is null" in figures["notes"][0]
    assert "do not compare with published" in figures["notes"][-1]


def test_preparing_prints_a_report_and_leaves_the_data(own, tmp_path, capsys):
    def listing():
        files = own["strong_tsv"].parent.rglob("*")
        return {path: path.stat().st_mtime_ns for path in files}

    before = listing()
    assert (
        runs.run(tmp_path, **own, prepare_only=True, cache_audio=True) is None
    )
    report = capsys.readouterr().out
    assert "listed  found  hours" in report and "Grünspecht $x^$" in report
    assert listing() == before


def test_bf16_learns(own, tmp_path):
    results = runs.run(
        tmp_path,
        **own,
        precision="bf16",
        eval_precision="bf16",
        method="supervised",
        min_steps_per_epoch=100,
        lr=0.03,
        dropout=0,
    )
    assert results["student"]["intersection_f1"] > 0.5


def test_a_whole_number_of_hops_gives_scores_that_evaluate_reads(
    own, tmp_path, capsys
):
    grid = {"hop_length": 250, "time_pooling": [1, 1]}
    results = runs.run(tmp_path, **own, **runs.BRIEF, **grid)
    _, scores = read_score_table(tmp_path / "scores/student/site 0/0.tsv")
    assert scores.timestamps.tolist() == [n / 32 for n in range(65)]
    capsys.readouterr()
    files = tmp_path / "scores"
    main(
        [
            "evaluate",
            "--json",
            f"--reference={files}/reference.tsv",
            f"--scores={files}/student",
        ]
    )
    assert json.loads(capsys.readouterr().out) == results["student"]
    assert len((files / "student/site 0/0.tsv").read_text().splitlines()) == 65


def test_a_stream_that_no_batch_draws_gets_a_warning(own, tmp_path):
    runs.run(tmp_path, **own, **runs.BRIEF, batch_sizes=[0, 2, 2], mixup=50)
    log = (tmp_path / "log.txt").read_text()
    assert "draws no strong clips" in log and "mixup takes a share" in log
    with pytest.raises(InputError, match="batch_sizes takes"):
        runs.run(tmp_path / "other", **own, batch_sizes=[2, -2, 2])


def test_runaway_pseudo_labels_raise_a_warning(own, finished, tmp_path):
    runs.run(tmp_path, **own, clip_threshold=0, frame_threshold=0)
    assert "mark 100% of frames" in (tmp_path / "log.txt").read_text()
    history = json.loads((tmp_path / "pseudo_labels.json").read_text())
    last = history["epochs"]["2"]
    assert last["frame_share"] == last["final_recall"] == [1] * 5
    assert last["clip_recall"] == [1] * 5
    assert "collapsing" not in (finished / "log.txt").read_text()


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"data_folder": "nowhere"}, "nowhere: no such folder"),
        ({"data_folder": Path(__file__).parent}, "not in DESED's layout"),
        ({"data_folder": ""}, "takes one path"),
        ({"strong_folder": "."}, "needs a --strong_tsv"),
        ({"method": "cmtt"}, "'cmtt' is not one of: cmt, cmt_plus"),
        ({"epochs": 3}, "--epochs is not a setting"),
        ({"strong_real": "no"}, "takes True or False"),
        ({"lr": "fast"}, "--lr takes a number"),
        ({"pseudo_label_median_frames": 4}, "odd"),
        ({"ema_decay": 2}, "--ema_decay takes a share"),
        ({"time_shift": 1.5}, "takes whole numbers"),
        ({"data_folder": "(1, 2)"}, r"\(1, 2\): no such folder"),
        ({"device": "gpu"}, "--device takes a name such as cpu"),
        ({"precision": "fp16"}, "fp16 needs a GPU"),
    ],
)
def test_a_mistake_is_named_and_no_demo_runs(settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        runs.run(tmp_path, **settings)
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize("program", [runs.command, runs.recipe_command])
def test_a_mistake_ends_in_one_message(program, tmp_path):
    command = program(tmp_path, data_folder="007")
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr == "error: --data_folder 007: no such folder.\n"


def test_the_demo_runs_without_the_field_tool(tmp_path):
    script = ["-X", "importtime", runs.SCRIPT, "hparams/cmt.yaml"]
    flags = ["--debug", "--demo_size=0.05"]
    done = subprocess.run(
        [sys.executable, *script, *flags],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
    )
    imported = set(re.findall(r"\| +cmt_plugin\.(\w+)", done.stderr))
    assert "semisup" in imported
    assert not imported & {"field", "audio", "inference", "cli"}
    printed = done.stdout
    assert "This is a demo" in printed and "--data_folder" in printed
    assert (tmp_path / "results/demo/small-cmt-crnn/1/model").exists()


def test_a_users_data_gets_the_baselines_setting():
    hparams = runs.settings(data_folder="dataset")
    network = hparams["build_network"](n_classes=10)
    assert hparams["output_folder"] == "results/dataset/full-cmt-crnn/1"
    assert sum(p.numel() for p in network.parameters()) == 1_112_420
    assert hparams["grid"].window_frames == 156
    assert hparams["batch_sizes"] == [12, 12, 24]
    assert hparams["chosen_method"].weight == 0.2
    rates = [hparams["schedule"].learning_rate(e) for e in (10, 50, 200)]
    assert rates == pytest.approx([1e-3 * math.exp(-5 * 0.8**2), 1e-3, 1e-3])
