"""What users stored with earlier versions, frozen in tests/stored."""

import json
import shutil

import numpy as np
import pytest
import torch

from cmt_plugin import SoundEventDetector
from cmt_plugin.cli.main import main
from tests import runs
from tests.corpora import STORED, chirp, write_plain_corpus

MODELS = [
    "format_1/crnn/model",
    "format_1/fdy/model",
    "format_1/mfd/model",
    "format_2/cmt_plus/run/model",
    "format_2/auto/run/model",
    "format_2/whisper/model",
    "format_2/own_parts/model",
]
AUTO = dict.fromkeys(runs.TINY.keys() - {"device", "keep_freed_memory"})
AUTO |= runs.BRIEF | {"encoder": "none", "channels": [2, 2, 2], "rnn_size": 4}


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return write_plain_corpus(tmp_path_factory.mktemp("stored"))


@pytest.fixture
def stored_run(own, plain, tmp_path):
    """Copies a run that has done one epoch. Gives it with its flags."""

    def copy(name):
        flags = {
            "format_1/cmt_plus": own | {"method": "cmt_plus"},
            "format_1/temporal_ensembling": own
            | {"method": "temporal_ensembling"}
            | dict.fromkeys(["valid_tsv", "valid_folder"]),
            "format_2/cmt_plus": plain
            | {"method": "cmt_plus", "valid_share": 0.25},
            "format_2/auto": plain | AUTO,
        }[name]
        return shutil.copytree(STORED / name / "run", tmp_path / "run"), flags

    return copy


@pytest.mark.parametrize("name", MODELS)
def test_a_model_folder_gives_its_stored_scores(name):
    scores_file = STORED.joinpath(*name.split("/")[:2], "chirp.json")
    stored = json.loads(scores_file.read_text())
    detector = SoundEventDetector.from_hparams(STORED / name)
    [scores] = detector.score_batch(chirp())
    np.testing.assert_allclose(scores.timestamps, stored["timestamps"])
    np.testing.assert_allclose(scores.values, stored["values"], atol=1e-4)


@pytest.mark.parametrize(
    "name", ["format_1/temporal_ensembling", "format_2/cmt_plus"]
)
def test_a_half_finished_run_ends_as_it_would_have(name, stored_run):
    output, flags = stored_run(name)

    results = runs.run(output, **flags)

    assert (output / "train_log.txt").read_text().count("epoch: ") == 2
    assert "changed" not in " ".join(results["student"]["notes"])
    ours = runs.latest_state(output)
    theirs = torch.load(STORED / name / "finished.pt")
    assert ours.keys() == theirs.keys()
    for network in ours.keys() - {"method"}:
        # BatchNorm cancels these biases, so Adam moves them by rounding noise.
        for key in list(ours[network]):
            if key.endswith(("convolution.bias", "running_mean")):
                del ours[network][key], theirs[network][key]
        torch.testing.assert_close(
            ours[network], theirs[network], atol=2e-4, rtol=0
        )


def test_format_1s_cmt_plus_goes_on_by_todays_rules(stored_run):
    output, flags = stored_run("format_1/cmt_plus")
    # That format's figure is an F1, which must not compete with today's.
    [meta] = output.glob("save/CKPT*/CKPT.yaml")
    meta.write_text(
        meta.read_text().replace("selection: 0.0", "selection: 9.0")
    )
    assert runs.run(output, "--test_only", **flags)["epoch"] == 1

    results = runs.run(output, **flags)

    assert results["epoch"] == 2
    assert "changed" not in " ".join(results["student"]["notes"])
    ours = runs.latest_state(output)
    limits = ours["method"]["consistency.labeler.limits"]
    assert limits.tolist() == pytest.approx([0.2, 0.7])
    # Six steps under the limits move the weights only a little differently.
    theirs = torch.load(STORED / "format_1/cmt_plus/finished.pt")["student"]
    name = "classifier.weight"
    torch.testing.assert_close(
        ours["student"][name], theirs[name], atol=2e-3, rtol=0
    )


@pytest.mark.parametrize("switches", [[], ["--test_only"]])
@pytest.mark.parametrize("name", ["format_2/cmt_plus", "format_2/auto"])
def test_a_finished_run_gives_its_figures_again(name, switches, stored_run):
    output, flags = stored_run(name)
    before = runs.results(output)["student"]
    results = runs.run(output, *switches, **flags, number_of_epochs=1)
    for metric in "psds1", "intersection_f1", "average_precision":
        assert results["student"][metric] == pytest.approx(before[metric])


def test_a_stored_run_and_its_repeat_compare_as_one_group(
    stored_run, tmp_path, capsys
):
    stored, flags = stored_run("format_2/cmt_plus")
    runs.run(tmp_path / "new", **flags, number_of_epochs=1)
    capsys.readouterr()
    main(["compare", str(stored), str(tmp_path / "new"), "--json"])
    [group] = json.loads(capsys.readouterr().out)["groups"]
    assert len(group["runs"]) == 2
