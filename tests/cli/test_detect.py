import json

import pytest

from cmt_plugin.cli.main import main
from cmt_plugin.data.labels import open_labels, strong_labels
from tests.corpora import CLASSES, write_audio

BIRD = CLASSES[2]


@pytest.fixture
def detect(model_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_audio(tmp_path / "in/a/x.wav", 2, [(0.5, 1.5, BIRD)])
    write_audio(tmp_path / "in/b/x.flac", 2, [(0.5, 1.5, "no")])

    def run(*arguments):
        fixed = [str(model_folder), "--keep_freed_memory", "False"]
        main(["detect", fixed[0], *arguments, *fixed[1:]])

    return run


def labels(path):
    found = strong_labels(open_labels(path))
    return {name: [e.label for e in events] for name, events in found.items()}


def test_the_three_formats_agree(detect, tmp_path, capsys):
    detect("in", "--output", "events.tsv", "--plot", "plots")
    detect("in", "--format", "audacity", "--output", "labels")
    detect("in", "--format", "json")

    table = strong_labels(open_labels(tmp_path / "events.tsv"))
    [(onset, offset, label, _)] = table["a/x.wav"]
    assert (onset, offset) == pytest.approx((0.5, 1.5), abs=0.2)
    track = (tmp_path / "labels/a/x.txt").read_text(encoding="utf-8")
    assert track == f"{onset:.6f}\t{offset:.6f}\t{BIRD}\n"
    [event] = json.loads(capsys.readouterr().out)["a/x.wav"]
    assert event.pop("confidence") > 0.5
    assert event == {"onset": onset, "offset": offset, "label": label}
    assert (tmp_path / "plots/b/x.png").read_bytes().startswith(b"\x89PNG")


def test_files_without_events_stay_in_the_table(detect, tmp_path):
    detect("in", "--threshold", "1", "--output", "events.tsv")
    assert labels(tmp_path / "events.tsv") == {"a/x.wav": [], "b/x.flac": []}


def test_files_of_one_name_are_told_apart(detect, tmp_path):
    write_audio(tmp_path / "in/b/x.wav", 2, [(0.5, 1.5, "007")])
    detect("in/a/x.wav", "in/b/x.wav", "--output", "events.tsv")
    assert labels(tmp_path / "events.tsv") == {
        "a/x.wav": [BIRD],
        "b/x.wav": ["007"],
    }


def test_an_unreadable_file_is_named_and_the_rest_done(
    detect, tmp_path, capsys
):
    (tmp_path / "in/a/bad.wav").write_text("not audio")
    with pytest.raises(SystemExit, match="a/bad.wav, gone.wav"):
        detect("in", "gone.wav", "--output", "events.tsv")
    assert "bad.wav: not readable as audio" in capsys.readouterr().err
    assert labels(tmp_path / "events.tsv") == {
        "a/x.wav": [BIRD],
        "b/x.flac": ["no"],
    }


def test_audio_is_not_overwritten(detect, tmp_path):
    before = (tmp_path / "in/a/x.wav").read_bytes()
    with pytest.raises(SystemExit, match="an audio file's name"):
        detect("in", "--output", "in/a/x.wav")
    assert (tmp_path / "in/a/x.wav").read_bytes() == before


def test_a_runs_folder_is_not_taken_for_its_model(finished):
    with pytest.raises(SystemExit, match="the folder named model"):
        main(["detect", str(finished), "a.wav", "--keep_freed_memory", "False"])
