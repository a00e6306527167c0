import json
import os

import pytest
import soundfile

from cmt_plugin import SoundEventDetector
from cmt_plugin.audio.reading import AudioWarning
from cmt_plugin.cli.main import main
from cmt_plugin.data.dcase_tables import read_events
from tests.corpora import CLASSES, write_audio
from tests.media import ffmpeg_bytes

BIRD = CLASSES[2]


def labels(path):
    found = read_events(path)
    return {name: [e.label for e in events] for name, events in found.items()}


def test_the_three_formats_agree(detect, tmp_path, capsys):
    detect("in", "--output", "events.tsv", "--plot", "plots")
    detect("in", "--format", "audacity", "--output", "labels")
    detect("in", "--format", "json")

    table = read_events(tmp_path / "events.tsv")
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


def test_a_video_is_heard_and_an_unknown_suffix_named(detect, tmp_path, capsys):
    samples, rate = soundfile.read("in/a/x.wav")
    film = ffmpeg_bytes(samples, rate, "mp4", "aac", "mpeg4")
    (tmp_path / "in/film.mp4").write_bytes(film)
    (tmp_path / "in/bats.wac").touch()
    detect("in", "--output", "events.tsv")
    assert labels(tmp_path / "events.tsv")["film.mp4"] == [BIRD]
    assert "warning: in: left out bats.wac" in capsys.readouterr().err


def test_odd_files_are_named_and_the_rest_done(detect, tmp_path, capsys):
    (tmp_path / "in/gone.wav").symlink_to("nowhere")
    os.mkfifo("in/pipe.wav")
    os.mkfifo("given.wav")
    with pytest.raises(SystemExit, match="gone.wav, pipe.wav, given.wav"):
        detect("in", "given.wav", "--output", "events.tsv")
    assert "in/gone.wav: a link that leads nowhere" in capsys.readouterr().err
    assert labels(tmp_path / "events.tsv").keys() == {"a/x.wav", "b/x.flac"}


def test_a_damaged_tail_is_reported(detect, model_folder, tmp_path, capsys):
    path = tmp_path / "cut.flac"
    write_audio(path, 6, [(0.5, 1.5, BIRD)])
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    detect("cut.flac", "--output", "events.tsv", "--plot", "plots")
    assert labels(tmp_path / "events.tsv") == {"cut.flac": [BIRD]}
    assert f"warning: {path}: damaged after 2." in capsys.readouterr().err
    with pytest.warns(AudioWarning, match="cut.flac: damaged after 2."):
        SoundEventDetector.from_hparams(model_folder).detect_file(path)


def test_a_channel_can_be_picked(detect, tmp_path, capsys):
    samples, rate = soundfile.read("in/a/x.wav")
    soundfile.write("two.wav", samples[:, None] * [1, -1], rate, "FLOAT")
    with pytest.raises(SystemExit, match="Nothing was written"):
        detect("two.wav", "--output", "events.tsv")
    assert "two.wav: its channels cancel" in capsys.readouterr().err
    detect("two.wav", "--channel", "2", "--output", "events.tsv")
    assert labels(tmp_path / "events.tsv") == {"two.wav": [BIRD]}
    assert "warning" not in capsys.readouterr().err
    with pytest.raises(SystemExit, match="two.wav"):
        detect("two.wav", "--channel", "3")
    assert "no channel 3; it has only 2" in capsys.readouterr().err


def test_audio_is_not_overwritten(detect, tmp_path):
    before = (tmp_path / "in/a/x.wav").read_bytes()
    with pytest.raises(SystemExit, match="does not write .wav"):
        detect("in", "--output", "in/a/x.wav")
    assert (tmp_path / "in/a/x.wav").read_bytes() == before


def test_a_runs_folder_is_not_taken_for_its_model(finished):
    with pytest.raises(SystemExit, match="the folder named model"):
        main(["detect", str(finished), "a.wav", "--keep_freed_memory", "False"])
