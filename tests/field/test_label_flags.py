"""Training on labels as people have them."""

import pytest

from cmt_plugin.data.manifest import Corpus
from cmt_plugin.field.scoring.saved_output import evaluate_score_folder
from tests import runs
from tests.corpora import write_audio

RAVEN = "Selection\tView\tBegin Time (s)\tEnd Time (s)\t007\tNotes\tType\n"


@pytest.fixture
def survey(tmp_path):
    """One long stereo recording, labelled in a Raven table and in soft rows."""
    folder = tmp_path / "a=b <c> (d)"
    events = [(t + 0.5, t + 1.5, "no") for t in range(0, 12, 2)]
    write_audio(folder / "pond.wav", 12, events, channels=2)
    write_audio(folder / "hall.wav", 1.5, channels=2)
    rows = [f"{a}\tS\t{a}\t{b}\tfrog\t\tsong\n" for a, b, _ in events]
    raven = folder / "pond.Table.1.selections.txt"
    raven.write_text(RAVEN + "".join(rows) + "99\tS\t11.7\t11.9\n")
    soft = "filename,onset,offset,event_label,confidence\n"
    soft += "hall.wav,0,1,owl,0.8\nhall.wav,0,1,car,0.1\n"
    (folder / "soft.csv").write_text(soft)
    return [str(raven), str(folder / "soft.csv")]


def test_a_run_on_partial_labels_is_reproduced_and_continued(survey, tmp_path):
    output = tmp_path / "run"
    flags = {"label_column": "007", "channel": 2, "classes": "no,(a)"}
    flags |= {"rename_classes": "frog=no,owl=(a)", **runs.BRIEF}
    figures = runs.run(output, "--strong_tsv", *survey, **flags)["student"]

    corpus = Corpus.load(output / "manifests")
    assert corpus.classes == ["(a)", "no"]
    assert [r.id for r in corpus.validation] == ["pond@10s"]
    assert {e.label for e in corpus.validation[0].unknown} == {"", "(a)"}
    scores = output / "scores"
    again = evaluate_score_folder(scores / "student", scores / "reference.tsv")
    assert again.as_json()["per_class"] == figures["per_class"]
    assert "unknown_class" in (scores / "reference.tsv").read_text()

    runs.run(output, "--strong_tsv", *survey, **flags, number_of_epochs=2)
    assert Corpus.load(output / "manifests").splits == corpus.splits


@pytest.mark.parametrize("name", ["no", "(1, 2)", "<seed>: #b"])
def test_a_flags_text_stays_text(name, tmp_path):
    write_audio(tmp_path / "a.wav", 6)
    (tmp_path / "a.txt").write_text("1\t2\n4\t5\n")
    flags = {"strong_tsv": tmp_path / "a.txt", "class_name": name}
    runs.run(tmp_path / "run", **flags, prepare_only=True)
    assert Corpus.load(tmp_path / "run/manifests").classes == [name]
