"""A continued run is the same experiment, whatever happened to its data."""

import shutil

import pytest
from speechbrain.utils.checkpoints import Checkpointer

from cmt_plugin import InputError
from cmt_plugin.data.manifest import Corpus
from cmt_plugin.files import write_tsv
from tests import runs
from tests.corpora import CLASSES, STRONG_HEADER, write_audio


@pytest.fixture
def table(tmp_path):
    """Writes a table of numbered clips, and any audio that is new."""

    def write(name, numbers, offset=1.5):
        rows = [(f"{n}.wav", 0.5, offset, CLASSES[n % 2]) for n in numbers]
        for file, *event in rows:
            if not (tmp_path / file).exists():
                write_audio(tmp_path / file, 2, [event])
        write_tsv(tmp_path / name, [STRONG_HEADER, *rows])
        return tmp_path / name

    return write


@pytest.fixture
def run(tmp_path):
    def go(*switches, epochs=1, **flags):
        flags = runs.BRIEF | {"number_of_epochs": epochs} | flags
        return runs.run(tmp_path / "run", *switches, **flags, valid_share=0.25)

    return go


def names(folder, split):
    return {r.id for r in Corpus.load(folder / "run/manifests").splits[split]}


def notes(results):
    return " ".join(results["student"]["notes"])


def test_added_recordings_move_no_clip(table, run, tmp_path):
    run(strong_tsv=table("strong.tsv", range(8)))
    held = names(tmp_path, "valid")
    results = run(strong_tsv=table("strong.tsv", range(20)), epochs=2)
    assert len(held) == 2 and names(tmp_path, "valid") == held
    assert len(names(tmp_path, "strong")) == 18
    assert "validation set has changed" not in notes(results)


def test_trained_clips_in_a_test_table_are_named_and_left_out(
    table, run, tmp_path
):
    flags = {"valid_tsv": table("valid.tsv", [10, 11])}
    run(**flags, strong_tsv=table("strong.tsv", range(4)))
    shutil.copy(tmp_path / "1.wav", tmp_path / "21.wav")
    flags["strong_tsv"] = table("strong.tsv", [2, 3])

    results = run("--test_only", **flags, test_tsv=table("t.tsv", [0, 20, 21]))

    assert results["clips"] == {"listed": 3, "scored": 1}
    assert "test clips that this run has trained on: 0, 21." in notes(results)
    with pytest.raises(InputError, match="trained on every test clip"):
        run("--test_only", **flags, test_tsv=table("t.tsv", [0]))


def test_a_new_validation_set_is_not_compared_with_the_old_best(
    table, run, tmp_path
):
    flags = {"strong_tsv": table("strong.tsv", range(4))}
    run(**flags, valid_tsv=table("valid.tsv", [10, 11]))
    [meta] = tmp_path.glob("run/save/CKPT*/CKPT.yaml")
    meta.write_text(meta.read_text() + "selection: 99.0\n")

    results = run(**flags, valid_tsv=table("valid.tsv", [12, 13]), epochs=2)

    assert "validation set has changed" in notes(results)
    [kept] = Checkpointer(tmp_path / "run/save").list_checkpoints()
    assert kept.meta["epoch"] == 2


def test_labels_that_a_finished_run_refused_are_still_unseen(table, run):
    flags = {"valid_tsv": table("valid.tsv", [10, 11])}
    run(**flags, strong_tsv=table("strong.tsv", range(4)))
    flags["strong_tsv"] = table("strong.tsv", range(6), offset=1.2)
    with pytest.raises(InputError, match="finished run"):
        run(**flags)
    flags["strong_tsv"] = table("strong.tsv", range(4))
    results = run("--test_only", **flags, test_tsv=table("t.tsv", [4, 5]))
    assert results["clips"]["scored"] == 2


def test_another_test_set_loses_no_result(table, run, tmp_path):
    flags = {"strong_tsv": table("strong.tsv", range(8))}
    first = run(**flags, test_tsv=table("a.tsv", [10, 11]))
    for _ in range(2):
        second = run("--test_only", **flags, test_tsv=table("b.tsv", [12]))
    [earlier] = tmp_path.glob("run/earlier/*")
    assert runs.results(earlier) == first and second["clips"]["scored"] == 1
    assert (earlier / "scores/student/10.tsv").exists()
    assert (tmp_path / "run/scores/student/12.tsv").exists()
