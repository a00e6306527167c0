import json

import numpy as np
import pytest
import torch

from cmt_plugin import FrameGrid, InputError, Prediction, SoundEventDetector
from cmt_plugin.data.manifest import Corpus
from cmt_plugin.data.windows import WindowReader, training_windows
from cmt_plugin.files import write_tsv
from cmt_plugin.nnet.augment import Clips
from cmt_plugin.training.distillation import MixUnlabeled, SoftLabelLoss
from tests import runs
from tests.corpora import CLASSES, STRONG_HEADER, write_audio

GRID = FrameGrid(8000, 256, 2, 2.0)


def soft_targets(output):
    """Each unlabelled stretch, and the targets of its first window."""
    corpus = Corpus.load(output / "manifests")
    reader = WindowReader(GRID, corpus.classes)
    for r in corpus.splits["unlabeled"]:
        yield r, reader.targets(training_windows([r], GRID)[0])[0].numpy()


@pytest.fixture(scope="module")
def other(own, tmp_path_factory):
    """A model at another rate and with other frames, of two classes."""
    output = tmp_path_factory.mktemp("other")
    hearing = {"sample_rate": 11025, "hop_length": 200, "window_seconds": 3.0}
    runs.run(output, **own, **hearing, classes="007,no", lr=0.03)
    return output / "model"


def test_the_targets_are_the_mean_of_those_who_know_the_class(
    own, finished, other, tmp_path
):
    folders = finished / "model", other
    runs.run(tmp_path, "--teachers", *map(str, folders), **own, **runs.BRIEF)

    teachers = [SoundEventDetector.from_hparams(f) for f in folders]
    highest = []
    for r, targets in soft_targets(tmp_path):
        # Many instants of each of the first frames
        times = (np.arange(18 * 64) + 0.5) / 1000
        columns = {label: [] for label in CLASSES}
        for teacher in teachers:
            edges, values = teacher.score_file(r.original or r.wav)
            sampled = values[edges.searchsorted(times) - 1]
            means = sampled.reshape(18, 64, -1).mean(1)
            for label, column in zip(teacher.classes, means.T):
                columns[label].append(column)
        expected = np.array([np.mean(each, 0) for each in columns.values()]).T
        np.testing.assert_allclose(targets[:18], expected, atol=0.035)
        highest.append(targets.max())
    assert len(highest) == 10 and max(highest) > 0.8


def test_a_student_learns_what_only_its_teacher_can_tell(
    own, finished, tmp_path
):
    """Its own labels cover a hundredth of a second, of audio with no tone."""
    rows = [("a.wav", n / 4, n / 4 + 0.01, c) for n, c in enumerate(CLASSES)]
    write_audio(tmp_path / "a.wav", 2)
    write_tsv(tmp_path / "a.tsv", [STRONG_HEADER, *rows])
    data = {
        n: v for n, v in own.items() if not n.startswith(("strong", "weak"))
    }
    settings = data | {
        "strong_tsv": tmp_path / "a.tsv",
        "lr": 0.03,
        "dropout": 0,
    }
    settings |= {"min_steps_per_epoch": 150, "batch_sizes": [1, 0, 6]}

    taught = runs.run(tmp_path / "a", **settings, teachers=finished / "model")
    alone = runs.run(tmp_path / "b", **settings, method="supervised")

    assert taught["method"] == "distillation"
    assert taught["exported"]["metrics"]["intersection_f1"] > 0.8
    assert alone["exported"]["metrics"]["intersection_f1"] < 0.4


def test_a_class_that_no_teacher_knows_is_unknown(own, other, tmp_path, capsys):
    runs.run(tmp_path, **own, **runs.BRIEF, teachers=other)
    assert "No teacher knows (1, 2), " in capsys.readouterr().err
    for _, targets in soft_targets(tmp_path):
        assert np.isnan(targets[0]).tolist() == [True, False, True, True, False]


def test_only_part_of_a_long_archive_is_scored(own, finished, tmp_path):
    write_audio(
        tmp_path / "long/a.mp3", 80, [(0.5, 1.5, "007"), (40.5, 41.5, "no")]
    )
    settings = own | runs.BRIEF | {"unlabeled_folder": tmp_path / "long"}
    runs.run(
        tmp_path / "run",
        **settings,
        teachers=finished / "model",
        max_unlabeled=8,
    )
    (first, early), (second, late) = soft_targets(tmp_path / "run")
    assert np.allclose([first.span, second.span], [(0, 8), (40, 48)], atol=0.1)
    assert [CLASSES[t[16].argmax()] for t in (early, late)] == ["007", "no"]


def test_what_a_teacher_trained_on_is_not_tested_on(own, finished, tmp_path):
    tested = {
        "test_tsv": own["strong_tsv"],
        "test_folder": own["strong_folder"],
    }
    data = {n: v for n, v in own.items() if not n.startswith("strong")}
    with pytest.raises(InputError, match="has trained on every test clip"):
        runs.run(tmp_path, **data | tested, teachers=finished / "model")


def test_a_students_stretches_are_no_cuts_for_a_later_run(
    own, finished, tmp_path
):
    rows = [(f"{n}.wav", 0.5, 1.5, "no") for n in range(4)]
    for name, *event in rows:
        write_audio(tmp_path / "audio" / name, 12, [event])
    write_tsv(table := tmp_path / "audio/a.tsv", [STRONG_HEADER, *rows])
    data = runs.BRIEF | {"strong_tsv": table, "unlabeled_folder": table.parent}
    runs.run(tmp_path / "small", **data, teachers=finished / "model")
    runs.run(tmp_path / "later", **data, init_from=tmp_path / "small/model")
    held = [
        [
            (r.id, r.span)
            for r in Corpus.load(tmp_path / n / "manifests").validation
        ]
        for n in ("small", "later")
    ]
    assert held[0] == held[1] != []


def test_entries_may_overlap_and_a_low_rate_is_left_out(finished, tmp_path):
    write_audio(tmp_path / "long.wav", 30)
    write_audio(tmp_path / "low.wav", 2, rate=1000)
    for name in "strong", "valid":
        write_audio(tmp_path / f"{name}.wav", 2, [(0.5, 1.5, "no")])
        entry = {"wav": f"{name}.wav", "events": [[0.5, 1.5, "no"]]}
        (tmp_path / f"{name}.json").write_text(json.dumps({name: entry}))
    entries = {name: {"wav": f"{name}.wav"} for name in ("long", "low")}
    entries["part"] = {"wav": "long.wav", "start": 3, "duration": 4}
    (tmp_path / "unlabeled.json").write_text(json.dumps(entries))
    settings = {"manifest_folder": tmp_path, "teachers": finished / "model"}

    runs.run(tmp_path / "run", **settings, **runs.BRIEF)

    corpus = Corpus.load(tmp_path / "run/manifests")
    assert [r.start for r in corpus.splits["unlabeled"]] == [
        0,
        3,
        7.5,
        15,
        22.5,
    ]
    [repair] = corpus.repairs
    assert repair.file == "low" and "too low for a teacher" in repair.what


def test_preparing_scores_nothing(own, finished, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(SoundEventDetector, "predict", None)
    runs.run(tmp_path, **own, teachers=finished / "model", prepare_only=True)
    assert "unlabeled" in capsys.readouterr().out


def test_a_continued_run_needs_no_new_scores(
    own, finished, tmp_path, monkeypatch
):
    settings = own | {"teachers": finished / "model"}
    runs.run(tmp_path / "whole", **settings)
    runs.run(tmp_path / "parts", **settings, number_of_epochs=1)
    monkeypatch.setattr(SoundEventDetector, "predict", None)
    runs.run(tmp_path / "parts", **settings)
    runs.assert_identical(
        runs.latest_state(tmp_path / "parts"),
        runs.latest_state(tmp_path / "whole"),
    )


def test_auto_makes_a_student_without_an_encoder_or_trials(
    own, finished, tmp_path
):
    open_settings = dict.fromkeys(["preset", "hop_length"])
    settings = (
        own | runs.BRIEF | open_settings | {"teachers": finished / "model"}
    )
    runs.run(
        tmp_path, **settings | {"min_steps_per_epoch": 200}, number_of_epochs=1
    )
    record = (tmp_path / "auto.yaml").read_text()
    assert 'encoder: "none"' in record and "Trials" not in record


@pytest.mark.parametrize(
    "changes, cause",
    [
        ({"method": "cmt_plus"}, "would not use the --teachers"),
        ({"unlabeled_folder": None}, "needs an --unlabeled_folder"),
        ({"teachers": "nowhere"}, "nowhere: no such folder"),
        ({"classes": "NA"}, "its classes, 007, no, are not in the labels"),
        ({"teachers": None, "method": "distillation"}, "these have none: site"),
    ],
)
def test_a_mistake_is_named(changes, cause, own, other, tmp_path):
    with pytest.raises(InputError, match=cause):
        runs.run(tmp_path, **own | {"teachers": other} | changes)


def test_the_loss_is_cross_entropy_with_the_higher_target():
    student, teacher, added = (
        Prediction(frame=f) for f in torch.rand(3, 2, 5, 4)
    )
    target = torch.maximum(teacher.frame, added.frame)[1]
    expected = torch.nn.functional.binary_cross_entropy(
        student.frame[1], target
    )
    loss = SoftLabelLoss()(student, teacher, torch.tensor([0.0, 1.0]), added)
    torch.testing.assert_close(loss, expected)


def test_a_mix_is_labelled_with_all_that_it_holds():
    own_class = torch.eye(9)[:, None]
    lengths, rows = torch.ones(9, dtype=torch.long), (slice(0, 1), slice(1, 2))
    batch = Clips({"x": own_class}, lengths, own_class, None, *rows)
    mixed = MixUnlabeled()(batch)
    assert torch.equal(mixed.frame_targets > 0, mixed.inputs["x"] > 0)
    assert torch.equal(mixed.inputs["x"][:2], own_class[:2])
    assert (
        mixed.frame_targets[2:, :, :2].sum()
        == 0
        < mixed.frame_targets.sum() - 9
    )
