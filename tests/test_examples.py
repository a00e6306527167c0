import importlib
import runpy
import sys
from pathlib import Path

import pytest
import torch
from hyperpyyaml import load_hyperpyyaml
from torch.nn.utils import parameters_to_vector

TAGGING = Path(__file__).parents[1] / "examples/tagging"
ROUTES = ["with_brain", "with_losses"]


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(TAGGING)


@pytest.mark.parametrize("script", ["supervised", *ROUTES])
def test_each_script_learns(script, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [script, str(TAGGING / "tagging.yaml")])
    runpy.run_path(str(TAGGING / f"{script}.py"), run_name="__main__")
    assert float(capsys.readouterr().out.split()[-1]) > 0.9


@pytest.mark.parametrize("route", ROUTES)
def test_unlabelled_data_changes_the_student_through_the_loss(route):
    from supervised import fit, tones

    labelled, some, others = tones(16), tones(16, False), tones(16, False)

    def student(unlabelled, weight):
        text = (TAGGING / "tagging.yaml").read_text()
        changes = {"consistency_weight": weight, "number_of_epochs": 1}
        hparams = load_hyperpyyaml(text, changes)
        build_brain = importlib.import_module(route).build_brain
        fit(build_brain(hparams, {"device": "cpu"}), labelled, unlabelled)
        return parameters_to_vector(hparams["encoder"].parameters())

    assert torch.allclose(student(some, 0), student(others, 0), atol=1e-6)
    assert not torch.allclose(student(some, 1), student(others, 1), atol=1e-3)
