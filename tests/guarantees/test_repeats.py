"""A repeated command never passes off old work as new."""

import builtins
import errno
import json
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from cmt_plugin import InputError
from tests.corpora import write_audio
from tests.guarantees.conftest import contents, manifest, save, table, train

NETWORK = """
import torch
class Net(torch.nn.Linear):
    def __init__(self, n_classes):
        super().__init__(16, n_classes)
    def forward(self, x):
        return super().forward(x).sigmoid()
"""


def forget(*keys):
    """Makes the run's records those of a version without these entries."""
    for path in Path("run").glob("save/*/CKPT.yaml"):
        meta = yaml.safe_load(path.read_text())
        path.write_text(yaml.dump({k: meta[k] for k in meta.keys() - keys}))
    record = json.loads(Path("run/settings.json").read_text())
    kept = {k: v for k, v in record.items() if not k.startswith(keys)}
    save("run/settings.json", json.dumps(kept))


@pytest.mark.parametrize("is_older", [False, True])
@pytest.mark.parametrize(
    "correct, named",
    [
        (lambda: table("a.tsv", range(4), 1.2), "labels of strong clips: 0, 1"),
        (lambda: table("v.tsv", [10, 11], 1.2), "labels of valid clips: 10"),
        (lambda: write_audio(Path("2.wav"), 2), "audio in strong clips: 2"),
        (lambda: table("a.tsv", range(5)), "new strong clips: 4"),
    ],
)
def test_a_finished_run_refuses_corrected_data(correct, named, is_older):
    flags = {"strong_tsv": table("a.tsv", range(4))}
    flags["valid_tsv"] = table("v.tsv", [10, 11])
    train(**flags)
    if is_older:
        forget("data", "data_changes")
        train(**flags)
    before = contents("run")
    correct()
    with pytest.raises(InputError, match=f"(?s)new --output_folder.*{named}"):
        train(**flags)
    assert contents("run") == before


def test_a_run_at_its_limit_of_steps_is_finished():
    flags = {"number_of_epochs": 5, "optimizer_step_limit": 2}
    train(**flags, strong_tsv=table("a.tsv", range(4)))
    with pytest.raises(InputError, match="finished run"):
        train(**flags, strong_tsv=table("a.tsv", range(5)))


def test_going_on_with_corrected_labels_exports_what_learnt_them():
    flags = {"valid_tsv": table("v.tsv", [10, 11])}
    train(**flags, strong_tsv=table("a.tsv", range(4)))
    [meta] = Path("run").glob("save/CKPT*/CKPT.yaml")
    meta.write_text(meta.read_text() + "selection: 99.0\n")
    flags |= {
        "strong_tsv": table("a.tsv", range(4), 1.2),
        "number_of_epochs": 2,
    }
    results = train(**flags)
    assert results["epoch"] == 2
    assert train(**flags) == results


@pytest.mark.parametrize("is_older", [False, True])
def test_an_edit_to_a_users_network_is_refused(is_older, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])
    module = f"edited_net_{is_older}"
    save(f"{module}.py", NETWORK)
    flags = {"strong_tsv": table("a.tsv", range(4))}
    flags["build_network"] = f"!name:{module}.Net"
    train(**flags)
    save(f"{module}.py", NETWORK + "# A comment changes nothing.")
    train(**flags)
    if is_older:
        forget("own code")
    before = contents("run")
    save(f"{module}.py", NETWORK.replace("forward(x)", "forward(-x)"))
    for switches in [], ["--test_only"]:
        with pytest.raises(InputError, match=f"{module}.py: was"):
            train(*switches, **flags)
    assert contents("run") == before


@pytest.mark.parametrize(
    "first, then",
    [
        ({}, {"max_grad_norm": 0.5}),
        ({"max_grad_norm": 0.5}, {}),
        ({}, {"precision": "bf16"}),
    ],
)
def test_a_changed_run_option_is_refused(first, then):
    labels = table("a.tsv", range(4))
    train(strong_tsv=labels, **first)
    with pytest.raises(InputError, match=f"{next(iter(first | then))}: was"):
        train(strong_tsv=labels, number_of_epochs=2, **then)
    train("--test_only", strong_tsv=labels, **then)


def test_another_model_to_start_from_is_refused():
    labels = table("a.tsv", range(4))
    train(output="first", strong_tsv=labels)
    train(strong_tsv=labels, init_from="first/model")
    shutil.rmtree("first")
    train(output="first", strong_tsv=labels, lr=0.01)
    with pytest.raises(InputError, match="init_from: was"):
        train(strong_tsv=labels, init_from="first/model")


def test_a_passing_read_error_is_not_remembered(monkeypatch):
    flags = {"strong_tsv": table("a.tsv", range(4)), "prepare_only": True}
    flags["valid_tsv"], opened = table("v.tsv", [10]), open

    def faulty(path, *arguments, **keywords):
        if str(path).endswith("2.wav"):
            raise OSError(errno.EIO, "Input/output error")
        return opened(path, *arguments, **keywords)

    with monkeypatch.context() as patch:
        patch.setattr(builtins, "open", faulty)
        train(**flags)
    assert list(manifest("strong")) == ["0", "1", "3"]
    train(**flags)
    assert list(manifest("strong")) == ["0", "1", "2", "3"]
