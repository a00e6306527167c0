import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from cmt_plugin import InputError
from tests import runs


def torchrun(*command):
    port = runs.free_port()
    launcher = [sys.executable, "-m", "torch.distributed.run"]
    options = ["--nproc_per_node=2", "--master_addr=127.0.0.1"]
    return subprocess.run(
        [*launcher, *options, f"--master_port={port}", *command],
        env=os.environ | runs.LOOPBACK,
        capture_output=True,
        text=True,
        timeout=240,
    )


@pytest.mark.parametrize("method", ["cmt_plus", "temporal_ensembling"])
def test_two_processes_train_as_one(method, own, tmp_path):
    script = Path(__file__).with_name("recording_run.py")
    arguments = runs.arguments(tmp_path, **own, method=method)

    done = torchrun(script, tmp_path, runs.SCRIPT.parent, *arguments)

    assert done.returncode == 0, done.stderr
    first, second = (torch.load(tmp_path / f"rank{r}.pt") for r in (0, 1))
    assert [first["preparations"], second["preparations"]] == [1, 0]
    assert len(first["batches"]) == 12
    for ours, theirs in zip(first["batches"], second["batches"]):
        assert not set(ours) & set(theirs)
    assert first["steps"] == second["steps"] == 11
    assert bool(first["teacher"]) == (method == "cmt_plus") and first["method"]
    for shared in "teacher", "method":
        runs.assert_identical(first[shared], second[shared])
    assert len(first["scored"]) == len(second["scored"]) == 5
    assert len(first["scored"] | second["scored"]) == 10
    assert "gloo" not in "".join(first["threads"] + second["threads"])

    results = runs.results(tmp_path)
    assert results["clips"]["scored"] == 10
    assert runs.run(tmp_path, "--test_only", **own, method=method) == results
    with pytest.raises(InputError, match="number of processes: was 2, now 1"):
        runs.run(tmp_path, **own, method=method)
