"""The preset auto, through the recipe."""

import pytest
import yaml

from cmt_plugin import InputError, SoundEventDetector
from cmt_plugin.files import read_json
from tests import runs
from tests.corpora import write_audio

OPEN = dict.fromkeys(runs.TINY.keys() - {"device", "keep_freed_memory"})
QUICK = OPEN | runs.BRIEF | {"encoder": "none", "channels": [2, 2, 2]}


def test_a_run_keeps_its_choices_and_can_be_repeated(own, tmp_path, capsys):
    first, again = tmp_path / "first", tmp_path / "again"
    write_audio(tmp_path / "more/a.wav", 3)
    settings = own | QUICK | {"unlabeled_folder": tmp_path / "more"}
    runs.run(first, **settings | {"preset": "auto"})
    record = (first / "auto.yaml").read_text()
    assert record in capsys.readouterr().err
    chosen = yaml.safe_load(record)
    assert chosen["method"] == runs.results(first)["method"] == "supervised"
    grid = SoundEventDetector.from_hparams(first / "model").model.grid
    assert grid.hop_length == chosen["hop_length"]
    assert grid.window_seconds == chosen["window_seconds"] != 10
    runs.assert_detector_agrees(first)

    runs.run(again, **settings, hparams=first / "auto.yaml")
    runs.assert_identical(runs.latest_state(again), runs.latest_state(first))

    # With this much unlabelled audio, a new run would choose another method.
    write_audio(tmp_path / "more/b.wav", 100)
    runs.run(first, **settings | {"preset": "auto"}, number_of_epochs=2)
    assert (first / "auto.yaml").read_text() == record
    assert (first / "train_log.txt").read_text().count("epoch: ") == 2


def test_a_copy_of_the_recipes_file_gives_only_its_changes(own, tmp_path):
    text = runs.HPARAMS.read_text("utf-8")
    (tmp_path / "copy.yaml").write_text(text.replace("f_min: 0", "f_min: 77"))
    settings = own | QUICK | {"preset": "auto", "prepare_only": True}
    runs.run(tmp_path / "run", **settings, hparams=tmp_path / "copy.yaml")
    recorded = read_json(tmp_path / "run/settings.json")
    assert (recorded["features.f_min"], recorded["method"]) == (77, "cmt_plus")


def test_a_given_setting_need_not_fit_the_defaults(own, tmp_path):
    settings = own | QUICK | {"preset": "auto", "window_seconds": 0.1}
    runs.run(tmp_path, **settings | {"hop_length": 32}, prepare_only=True)
    assert read_json(tmp_path / "settings.json")["grid.window_seconds"] == 0.1


@pytest.mark.parametrize("preset", ["small", "auto"])
def test_ultrasound_is_heard_or_refused(preset, reference_data, tmp_path):
    table = reference_data / "cases/ultrasound/events.tsv"
    flags = {"preset": preset, "strong_tsv": table, "prepare_only": True}
    # Its one recording is too little to train on, which is found later.
    cause = (
        "spared for validation" if preset == "auto" else "raise --sample_rate"
    )
    with pytest.raises(InputError, match=cause):
        runs.run(tmp_path, **OPEN | flags)
