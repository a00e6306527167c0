"""Which rival wins a trial, and that trials leave a run as it would be."""

import numpy as np
import pytest
import yaml

from cmt_plugin.field.auto.trials import Outcome, Proposal, hold_trials
from tests import runs
from tests.field.auto.test_preset import OPEN
from tests.training.test_processes import torchrun

RULES = {"encoder": "none", "hop_length": 64, "method": "cmt_plus"}
RIVALS = {"encoder": ["whisper"], "hop_length": [32], "method": ["supervised"]}


def decide(gains, noise=0.0, steps=100, first=RULES, rivals=RIVALS):
    """Each value adds its gain to a trial, and noise to the stretches."""
    tried = []

    def propose(won):
        length = {"min_steps_per_epoch": steps, "schedule_epochs": 10}
        return Proposal(first | length | won, rivals)

    def train(values, brief):
        tried.append([(values | brief)[name] for name in RULES])
        figure = 0.4 + sum(gains.get(value, 0) for value in tried[-1])
        swings = noise * len(tried) * np.resize([1, -1], 8)
        return Outcome(figure, figure + swings)

    return hold_trials(propose, train)[0], tried


def test_each_rival_meets_the_best_so_far():
    won, tried = decide({"whisper": 0.1, 32: -0.1, "cmt_plus": -0.05})
    assert won == {"encoder": "whisper", "method": "supervised"}
    assert tried == [
        ["none", 64, "supervised"],
        ["whisper", 64, "supervised"],
        ["whisper", 32, "supervised"],
        ["whisper", 64, "cmt_plus"],
    ]


@pytest.mark.parametrize("gain, noise", [(0.01, 0), (0.1, 0.05)])
def test_a_lead_that_may_be_chance_changes_nothing(gain, noise):
    assert not decide(
        dict.fromkeys(["whisper", 32, "supervised"], gain), noise
    )[0]


def test_the_cnn_need_only_do_as_well():
    first, rivals = RULES | {"encoder": "whisper"}, {"encoder": ["none"]}
    assert decide({}, first=first, rivals=rivals)[0] == {"encoder": "none"}
    assert not decide({"whisper": 0.01}, first=first, rivals=rivals)[0]


def test_a_run_too_brief_to_tell_has_no_trials():
    assert decide({"whisper": 1}, steps=10) == ({}, [])


def test_a_run_with_trials_resumes_and_repeats(own, sources, tmp_path, capsys):
    flags = OPEN | {k: v for k, v in own.items() if k[:4] != "weak"}
    flags |= {
        "encoder_source": sources / "whisper",
        "channels": [2, 2, 2],
        "rnn_size": 4,
        "batch_sizes": [2, 0, 2],
        "min_steps_per_epoch": 10,
        "schedule_epochs": 20,
        "tune_postprocessing": False,
    }
    first, again = tmp_path / "first", tmp_path / "again"
    runs.run(first, **flags, number_of_epochs=1)
    record, said = (first / "auto.yaml").read_text(), capsys.readouterr().err
    tried = [line for line in record.splitlines() if ", so the " in line]
    assert {line.split()[1] for line in tried} >= {"encoder", "method"}
    assert all(line in said for line in tried)
    assert not (first / "cache/trials").exists()

    runs.run(first, **flags, number_of_epochs=2)
    runs.run(again, **flags, number_of_epochs=2, hparams=first / "auto.yaml")
    assert "Trials" not in (again / "auto.yaml").read_text()
    runs.assert_identical(runs.latest_state(again), runs.latest_state(first))
    assert runs.results(first)["method"] == yaml.safe_load(record)["method"]


def test_two_processes_hold_the_trials_together(own, tmp_path):
    flags = {k: v for k, v in own.items() if k[:4] in ("stro", "unla")}
    flags |= {"preset": "auto", "encoder": "none"}
    flags |= {"min_steps_per_epoch": 10, "schedule_epochs": 20}
    done = torchrun(*runs.command(tmp_path, **flags, number_of_epochs=1)[1:])
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("# method cmt_plus has") == 1
    assert runs.results(tmp_path)["epoch"] == 1
