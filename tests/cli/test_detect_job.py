"""A job loses nothing: not to a kill, a full disk, a change or its output."""

import os
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch
from filelock import FileLock

from cmt_plugin.cli.main import main
from cmt_plugin.field.archive import ledger, worker
from cmt_plugin.files import read_json
from tests import runs
from tests.corpora import CLASSES, write_audio

# Runs the command, and kills it at the given call of a function.
KILLER = """
import itertools, os, pydoc, sys
from cmt_plugin.field.archive import ledger
from cmt_plugin.cli.main import main
ledger._SECONDS_BETWEEN_COMMITS = 0
owner, name, fatal, *arguments = sys.argv[1:]
owner, calls = pydoc.locate(owner), itertools.count(1)
original = getattr(owner, name)
def deadly(*args, **kwargs):
    if next(calls) == int(fatal):
        os.kill(os.getpid(), 9)
    return original(*args, **kwargs)
setattr(owner, name, deadly)
main(arguments)
"""


@pytest.fixture
def archive(detect):
    for n in range(10):
        events = [(0.5 + t, 1.5 + t, CLASSES[n % 5]) for t in range(0, n, 3)]
        write_audio(Path(f"in/{n}.wav"), 2 + n, events)


@pytest.fixture
def opened(monkeypatch):
    """The names of the files that are decoded."""
    names, source = [], worker.FileSource

    def watched(path, *rest):
        names.append(path.name)
        return source(path, *rest)

    monkeypatch.setattr(worker, "FileSource", watched)
    return names


def visible(folder):
    files = (p for p in Path(folder).rglob("*") if p.is_file())
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in files
        if ".progress" not in str(path)
    }


def flags(folder, form="json", output="events.json"):
    rest = ["--output", f"{folder}/{output}", "--scores", f"{folder}/scores"]
    return ["in", "--format", form, "--confidence", *rest]


@pytest.mark.parametrize(
    "owner, name, call, form, n_left",
    [
        ("cmt_plugin.field.archive.ledger.Ledger", "finish", 6, "json", 7),
        (
            "cmt_plugin.field.labels.event_output.EventOutput",
            "write",
            5,
            "audacity",
            0,
        ),
    ],
)
def test_a_killed_job_ends_as_it_would_have(
    owner, name, call, form, n_left, detect, archive, opened, model_folder
):
    detect(*flags("whole", form, "events"))
    command = ["detect", model_folder, *flags("cut", form, "events")]
    killer = [sys.executable, "-c", KILLER, owner, name, str(call), *command]
    assert subprocess.run(killer).returncode == -signal.SIGKILL
    assert not Path("cut/events").is_file()
    for output in ["--scores", "cut/scores"], ["--events", "cut/events"]:
        with pytest.raises(SystemExit, match="not finished|no such"):
            main(["evaluate", "--reference", "whole/events", *output])

    opened.clear()
    detect(*flags("cut", form, "events"))

    assert visible("cut") == visible("whole")
    assert len(opened) == n_left


@pytest.mark.parametrize(
    "owner, name", [("ledger.Ledger", "finish"), ("clips", "_write")]
)
def test_a_killed_job_ends_with_the_same_channels_and_clips(
    owner, name, detect, model_folder
):
    for n in range(3):
        path = Path(f"in/20240611_0{n}0000.wav")
        write_audio(path, 4, [(1, 2, CLASSES[n])], channels=2)

    def findings(folder):
        more = "--channel=each", "--max_gap=0.2", f"--clips={folder}/clips"
        return [*flags(folder, "csv", "events.csv"), *more]

    detect(*findings("whole"))
    killer = [KILLER, f"cmt_plugin.field.archive.{owner}", name, "4", "detect"]
    command = [sys.executable, "-c", *killer, model_folder, *findings("cut")]
    assert subprocess.run(command).returncode == -signal.SIGKILL
    detect(*findings("cut"))
    assert visible("cut") == visible("whole")


def test_an_interrupt_leaves_the_last_good_table(detect, archive, monkeypatch):
    detect("in", "--format", "json", "--output", "a.json")
    before = Path("a.json").read_bytes()

    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(ledger.Ledger, "finish", interrupt)
    with pytest.raises(SystemExit, match="130"):
        detect(
            "in", "--format", "json", "--output", "a.json", "--threshold", "1"
        )
    assert Path("a.json").read_bytes() == before


@contextmanager
def files_limited_to(n_bytes):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_full_disk_loses_nothing(detect, archive, opened):
    write_audio(Path("in/8 long.wav"), 120)
    detect(*flags("whole"))
    with pytest.raises(SystemExit, match="8 long"), files_limited_to(2**16):
        detect(*flags("cut"))
    opened.clear()
    detect(*flags("cut"))
    assert visible("cut") == visible("whole")
    assert opened == ["8 long.wav", "8.wav", "9.wav", "x.wav", "x.flac"]


def test_new_changed_and_removed_files_are_followed(detect, archive, opened):
    detect("in", "--output", "a.tsv")
    before = os.stat("in/3.wav")
    write_audio(Path("in/3.wav"), 5, [(1, 2, "no")])
    os.utime("in/3.wav", ns=(before.st_atime_ns, before.st_mtime_ns))
    write_audio(Path("in/new.wav"), 2, [(1, 2, "no")])
    os.remove("in/4.wav")
    opened.clear()
    detect("in", "--output", "a.tsv")
    assert opened == ["3.wav", "new.wav"]
    detect("in", "--output", "b.tsv")
    assert Path("a.tsv").read_bytes() == Path("b.tsv").read_bytes()


@pytest.mark.parametrize("change", ["weights", "filters", "threshold"])
def test_a_changed_model_or_setting_starts_afresh(
    change, detect, model_folder, opened, capsys
):
    model, more = Path(shutil.copytree(model_folder, "model")), []
    detect("in", "--output", "a.tsv", model=model)
    if change == "weights":
        weights = torch.load(model / "model.ckpt")
        weights["classifier.bias"] -= 50
        torch.save(weights, model / "model.ckpt")
    elif change == "filters":
        text = (model / "hyperparams.yaml").read_text("utf-8")
        text = text.replace("median_frames: ", "median_frames: 10")
        (model / "hyperparams.yaml").write_text(text, "utf-8")
    else:
        more = ["--threshold", "1"]
    before = Path("a.tsv").read_bytes()
    detect("in", "--output", "a.tsv", *more, model=model)
    assert "starts afresh" in capsys.readouterr().err and len(opened) == 4
    detect("in", "--output", "b.tsv", *more, model=model)
    assert before != Path("a.tsv").read_bytes() == Path("b.tsv").read_bytes()
    assert not list(Path().glob("*.kept*"))


def test_files_of_earlier_settings_are_named(detect, capsys):
    detect("in", "--format", "audacity", "--output", "out")
    os.remove("in/b/x.flac")
    detect("in", "--format", "audacity", "--output", "out", "--threshold", "1")
    assert "another model or setting" in capsys.readouterr().err


@pytest.mark.parametrize(
    "arguments, name",
    [
        (["--output", "out/a.tsv"], "out/a.tsv"),
        (["--format", "audacity", "--output", "out"], "out/a/x.txt"),
        (["--scores", "out"], "out/a/x.tsv"),
    ],
)
def test_a_file_that_detect_did_not_write_is_kept(
    arguments, name, detect, capsys
):
    path = Path(name)
    path.parent.mkdir(parents=True)
    path.write_text("by hand")
    detect("in", *arguments)
    assert f"kept as {path.name}.kept" in capsys.readouterr().err
    ours = path.read_bytes()
    path.write_bytes(ours + b"corrected")
    detect("in", *arguments, "--threshold", "0.5001")
    assert Path(f"{name}.kept").read_text() == "by hand"
    assert Path(f"{name}.kept-2").read_bytes() == ours + b"corrected"


def test_a_file_that_has_become_unreadable_leaves_the_table(detect):
    detect("in", "--output", "a.tsv")
    Path("in/a/x.wav").write_text("not audio")
    with pytest.raises(SystemExit, match="a/x.wav"):
        detect("in", "--output", "a.tsv")
    assert "a/x.wav" not in Path("a.tsv").read_text("utf-8")


def test_a_job_that_is_running_is_not_joined(detect):
    with (
        FileLock(".a.tsv.progress/lock"),
        pytest.raises(SystemExit, match="in use"),
    ):
        detect("in", "--output", "a.tsv")


def test_damaged_progress_is_explained(detect):
    detect("in", "--output", "a.tsv")
    Path(".a.tsv.progress/finished.sqlite").write_text("damage" * 999)
    with pytest.raises(SystemExit, match="Delete this folder"):
        detect("in", "--output", "a.tsv")


def test_shards_share_out_the_files(detect, archive, capsys):
    def rows(*more):
        detect("in", *more)
        return capsys.readouterr().out.splitlines()[1:]

    shards = [rows("--shard", f"{n}/3") for n in (1, 2, 3)]
    assert all(shards) and sorted(sum(shards, [])) == sorted(rows())
    write_audio(Path("in/0 new.wav"), 1)
    assert set(rows("--shard", "2/3")) >= set(shards[1])


def test_two_processes_write_one_table(detect, archive, model_folder):
    Path("in/1 bad.wav").write_text("not audio")
    with pytest.raises(SystemExit):
        detect(*flags("one"))
    group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(runs.free_port())}
    group |= runs.LOOPBACK | {"WORLD_SIZE": "2"}
    threads = {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    command = [sys.executable, "-m", "cmt_plugin.cli", "detect", model_folder]
    processes = [
        subprocess.Popen(
            [*command, *flags("two"), "--device", "cpu"],
            env=os.environ | group | threads | {"RANK": n, "LOCAL_RANK": n},
            stderr=subprocess.PIPE,
            text=True,
        )
        for n in "01"
    ]
    first, second = (p.communicate(timeout=300)[1] for p in processes)
    assert [process.returncode for process in processes] == [1, 0]
    assert "Could not use 1 bad.wav" in first
    assert ("not readable" in first) != ("not readable" in second)
    assert visible("two").keys() == visible("one").keys()
    one, two = (read_json(Path(f"{n}/events.json")) for n in ("one", "two"))
    assert list(one) == list(two)
    # A window's place in its batch changes the rounding.
    for name, events in one.items():
        assert two[name] == [pytest.approx(e, abs=2e-6) for e in events]
