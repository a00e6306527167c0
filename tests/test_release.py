"""What users made with release 0aa6bc1, frozen in tests/release."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from speechbrain.utils.checkpoints import Checkpointer

from cmt_plugin import SoundEventDetector
from tests import runs
from tests.corpora import chirp

RELEASE = Path(__file__).with_name("release")
OLD_YAML = RELEASE / "recipe/hparams/cmt.yaml"


@pytest.mark.parametrize("network", ["fdy", "mfd"])
def test_a_model_folder_gives_its_stored_scores(network):
    stored = json.loads((RELEASE / network / "chirp.json").read_text())
    detector = SoundEventDetector.from_hparams(RELEASE / network / "model")
    [scores] = detector.score_batch(chirp())
    np.testing.assert_allclose(scores.timestamps, stored["timestamps"])
    np.testing.assert_allclose(scores.values, stored["values"], atol=1e-4)


@pytest.mark.parametrize("method", ["cmt_plus", "temporal_ensembling"])
def test_a_half_finished_run_ends_as_it_would_have(method, own, tmp_path):
    if method == "temporal_ensembling":
        own = {k: v for k, v in own.items() if not k.startswith("valid")}
    output = shutil.copytree(RELEASE / method / "run", tmp_path / "run")

    results = runs.run(output, **own, method=method)

    assert (output / "train_log.txt").read_text().count("epoch: ") == 2
    assert "changed" not in " ".join(results["student"]["notes"])
    for checkpoint in Checkpointer(output / "save").list_checkpoints():
        assert checkpoint.meta.get("release_rules", True)
    assert "average_precision" not in (output / "train_log.txt").read_text()
    ours = runs.latest_state(output)
    theirs = torch.load(RELEASE / method / "finished.pt")
    assert ours.keys() == theirs.keys()
    for name in ours.keys() - {"method"}:
        # BatchNorm cancels these biases, so Adam moves them by rounding noise.
        for key in list(ours[name]):
            if key.endswith(("convolution.bias", "running_mean")):
                del ours[name][key], theirs[name][key]
        torch.testing.assert_close(ours[name], theirs[name], atol=2e-4, rtol=0)


@pytest.fixture(scope="module")
def present(own, tmp_path_factory):
    output = tmp_path_factory.mktemp("present")
    runs.run(output, **own, method="cmt_plus")
    return output


def test_the_old_yaml_trains_the_same_model(present, own, tmp_path):
    runs.run(tmp_path, **own, method="cmt_plus", hparams=OLD_YAML)
    runs.assert_identical(
        runs.latest_state(tmp_path), runs.latest_state(present)
    )
    assert runs.results(tmp_path) == runs.results(present)


@pytest.mark.parametrize("hparams", ["hparams/cmt.yaml", runs.HPARAMS])
def test_the_old_script_trains_the_same_model(hparams, present, own, tmp_path):
    arguments = runs.arguments(
        tmp_path, **own, method="cmt_plus", hparams=hparams
    )
    script = RELEASE / "recipe/train.py"
    subprocess.run([sys.executable, "-B", script, *arguments], check=True)
    ours, theirs = (
        SoundEventDetector.from_hparams(run / "model").score_batch(chirp())[0]
        for run in (tmp_path, present)
    )
    np.testing.assert_array_equal(ours.values, theirs.values)
    assert runs.results(tmp_path) == runs.results(present)
