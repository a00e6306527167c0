"""cmt-sed train hands the recipe all that the user meant."""

from pathlib import Path

import pytest

from cmt_plugin import InputError
from cmt_plugin.data.manifest import Corpus
from cmt_plugin.field.training import train
from cmt_plugin.files import write_tsv
from tests import runs
from tests.corpora import STRONG_HEADER, write_audio


@pytest.fixture
def labels(tmp_path, monkeypatch):
    """Labels four stereo clips in the home folder, which is the working one."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))

    def write(label="no", folder=tmp_path / "birds"):
        for n in range(4):
            write_audio(folder / f"{n}.wav", 2, [(0.5, 1.5, "no")], channels=2)
        rows = [(f"{n}.wav", 0.5, 1.5, label) for n in range(4)]
        write_tsv(folder / "a.tsv", [STRONG_HEADER, *rows])
        return folder / "a.tsv"

    return write


def classes(run):
    return Corpus.load(Path(run, "manifests")).classes


@pytest.mark.parametrize("run", [runs.run, runs.run_recipe])
@pytest.mark.parametrize(
    "words", [["second.yaml"], ["-lr", "0.1"], ["--debug", "False"]]
)
def test_a_stray_word_is_refused(words, run, tmp_path):
    with pytest.raises(InputError, match=f"Unexpected argument: .*{words[-1]}"):
        run(tmp_path, *words)


def test_another_channel_is_refused(labels):
    flags = runs.BRIEF | {"strong_tsv": labels()}
    runs.run(Path("run"), **flags, channel=1)
    with pytest.raises(InputError, match="channel: was 1, now 2"):
        runs.run(Path("run"), **flags, channel=2, number_of_epochs=2)


@pytest.mark.parametrize("preset", ["small", "auto"])
def test_a_runs_yaml_reads_the_labels_again(preset, labels):
    flags = {"preset": preset, "encoder": "none", "prepare_only": True}
    runs.run(Path("run"), strong_tsv=labels(), **flags)
    labels("owl")
    train(["run/hyperparams.yaml", "--output_folder", "again"])
    assert (classes("run"), classes("again")) == (["no"], ["owl"])


def test_a_file_may_build_its_paths_from_references(labels):
    labels()
    Path("mine.yaml").write_text(
        "root: ~/birds\nlabels_tsv: !ref <root>/a.tsv\n"
        "strong_tsv: !ref <labels_tsv>\noutput_folder: !ref ~/runs/<seed>"
    )
    train(["mine.yaml", "--preset", "small", "--prepare_only"])
    assert classes("runs/1") == ["no"] and not Path("~").exists()


def test_double_spaces_survive_in_long_paths(labels, tmp_path):
    folder = tmp_path / "  ".join(["many  words"] * 12)
    runs.run(
        folder / "run", strong_tsv=labels(folder=folder), prepare_only=True
    )
    assert classes(folder / "run") == ["no"]


def test_a_list_of_folders_ends_in_a_message(labels):
    Path("mine.yaml").write_text(
        f"strong_tsv: {labels()}\nunlabeled_folder: [a, b]"
    )
    with pytest.raises(InputError, match="no such folder"):
        train(["mine.yaml"])
