"""What detect writes, and that it reads back."""

import json
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from cmt_plugin import Event, SoundEventDetector
from cmt_plugin.cli.main import main
from cmt_plugin.data import tables
from cmt_plugin.data.score_tables import read_score_table, write_score_table
from cmt_plugin.evaluation import precision
from cmt_plugin.field.archive.pictures import PeakScores
from cmt_plugin.field.labels.reading import LabelReader
from cmt_plugin.scores import Scores
from tests.corpora import CLASSES, write_audio

BIRD = CLASSES[2]


def read(path):
    labels = LabelReader().read(Path(path), as_detections=True)
    clips = labels.clips | labels.tracks
    return sorted(event for clip in clips.values() for event in clip.events)


@pytest.mark.parametrize(
    "form, output",
    [("tsv", "a.tsv"), ("raven", "a.txt"), ("raven", "a"), ("audacity", "a")],
)
def test_confidences_read_back_from_every_format(form, output, detect):
    detect("in", "--format", "json", "--output", "a.json")
    detect("in", "--format", form, "--output", output, "--confidence")
    expected, found = read("a.json"), read(output)
    assert [event[:3] for event in found] == [e[:3] for e in expected] != []
    scores = [event.confidence for event in expected]
    assert [e.confidence for e in found] == pytest.approx(scores, abs=5e-4)
    assert Path(output).is_dir() == (output == "a")


@pytest.mark.parametrize(
    "flags, expected",
    [
        (["--threshold", "no=1"], {BIRD}),
        (["--threshold", "1,no=0.5"], {"no"}),
        (["--threshold", '1,"(1, 2)=0"'], {"(1, 2)"}),
        (["--classes", f"{BIRD},007"], {BIRD}),
    ],
)
def test_thresholds_and_classes_can_be_chosen(flags, expected, detect):
    detect("in", "--output", "a.tsv", *flags)
    assert {event.label for event in read("a.tsv")} == expected


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--threshold", "owl=0.3"], "no class 'owl'"),
        (["--classes", "owl"], "no class 'owl'"),
        (["--threshold", "no=30"], "neither a score"),
        (["--threshold", "0,3"], "twice"),
        (["--target_precision", "0.9"], "has no precision_recall.json"),
        (["--output", "in"], "a folder"),
        (["--format", "audacity"], "give a folder"),
    ],
)
def test_a_mistaken_flag_is_explained(flags, message, detect):
    with pytest.raises(SystemExit, match=message):
        detect("in", *flags)


def test_a_wanted_precision_sets_thresholds(detect, model_folder, capsys):
    model = Path(shutil.copytree(model_folder, "model"))
    points = [precision.Point(1.0, 12, 0), precision.Point(0.5, 20, 20)]
    curves = {"no": precision.PrecisionCurve(20, points)}
    precision.write_curves(model / precision.CURVES_FILE, curves)
    for wanted, expected in ("0.4", {BIRD, "no"}), ("0.9", {BIRD}):
        flags = "--output", "a.tsv", "--target_precision", wanted
        detect("in", *flags, model=model)
        assert {event.label for event in read("a.tsv")} == expected
    assert "Too few validation events" in capsys.readouterr().err


def test_score_tables_are_the_detectors_and_can_be_scored(
    detect, model_folder, capsys, monkeypatch
):
    detect("in", "--scores", "scores", "--output", "a.tsv")
    # The limit for label files does not hold for these.
    monkeypatch.setattr(tables, "MAX_TABLE_BYTES", 500)
    classes, scores = read_score_table(Path("scores/a/x.tsv"))
    detector = SoundEventDetector.from_hparams(model_folder)
    expected = detector.score_file("in/a/x.wav")
    assert classes == detector.classes
    np.testing.assert_allclose(scores.values, expected.values, atol=1e-6)
    main(["evaluate", "--reference", "a.tsv", "--scores", "scores", "--json"])
    assert json.loads(capsys.readouterr().out)["intersection_f1"] == 1


def test_another_threshold_needs_no_network(detect, monkeypatch):
    write_audio(Path("in/long.wav"), 150, [(130.5, 132, BIRD)])
    flags = "--threshold", "0.05", "--confidence", "--output"
    detect("in", *flags, "expected.tsv")
    detect("in", "--scores", "scores", "--output", "a.tsv")
    assert read("a.tsv") != read("expected.tsv")
    monkeypatch.setattr(SoundEventDetector, "predict", None)
    detect("in", "--scores", "scores", *flags, "a.tsv")
    assert read("a.tsv") == read("expected.tsv")


def test_writing_scores_takes_memory_for_one_block(tmp_path):
    values = np.random.default_rng(0).random((10_000, 20), dtype=np.float32)
    peaks = []
    for n in 4_000, 10_000:
        scores = Scores(np.arange(n + 1.0), values[:n])
        tracemalloc.start()
        write_score_table(
            tmp_path / "a.tsv", scores, list("abcdefghijklmnopqrst")
        )
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_a_plots_scores_stay_few_and_keep_every_peak():
    values = np.zeros((100_000, 1), np.float32)
    values[[7, 61_234, 99_999]] = 1
    peaks = PeakScores()
    for block in Scores(np.arange(100_001.0), values).blocks(2048):
        peaks.add(block)
    assert len(peaks.result().values) <= 2400
    events = peaks.result().events(["owl"])
    for event, frame in zip(events, [7, 61_234, 99_999], strict=True):
        assert event.onset <= frame < event.offset <= event.onset + 64


def test_a_long_files_plot_has_close_ups(detect, monkeypatch):
    write_audio(Path("long.wav"), 200, [(30, 31, BIRD), (150, 151, "NA")])
    calls = []
    monkeypatch.setattr(
        "cmt_plugin.plots.detection._draw_close_up",
        lambda axes, number, event, around: calls.append((event, around)),
    )
    detect("long.wav", "--plot", "plots", "--classes", f"{BIRD},NA")
    for (event, around), expected in zip(
        calls, [Event(30, 31, BIRD), Event(150, 151, "NA")], strict=True
    ):
        assert event.label == expected.label
        times = np.linspace(around.start, around.end, len(around.decibels))
        loud = times[around.decibels.max(1) > around.decibels.max() - 6]
        assert loud[[0, -1]] == pytest.approx(expected[:2], abs=0.1)
