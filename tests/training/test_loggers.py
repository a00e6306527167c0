import pytest

from cmt_plugin.files import read_json
from tests import runs

FILE_LOGGER = "!new:speechbrain.utils.train_logger.FileTrainLogger ['{}']"


def test_every_logger_gets_each_epoch_once(own, tmp_path, capsys):
    events = pytest.importorskip(
        "tensorboard.backend.event_processing.event_accumulator"
    )
    settings = own | runs.BRIEF | {"tensorboard": True, "psds1": "alpha_st=0"}
    settings["train_logger"] = FILE_LOGGER.format(tmp_path / "mine.txt")
    runs.run(tmp_path, **settings)
    results = runs.run(tmp_path, **settings, number_of_epochs=2)

    log = (tmp_path / "train_log.txt").read_text()
    assert log == (tmp_path / "mine.txt").read_text() and log.count("\n") == 2
    curves = read_json(tmp_path / "curves.json")
    board = events.EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    drawn = {e.step: e.value for e in board.Scalars("strong loss/train")}
    expected = {int(e): c["train"]["strong loss"] for e, c in curves.items()}
    assert drawn == pytest.approx(expected) and list(drawn) == [1, 2]
    ranks = {int(e): c["valid"]["average_precision"] for e, c in curves.items()}
    assert ranks[results["epoch"]] == max(ranks.values())
    assert f"of epoch {results['epoch']} is" in capsys.readouterr().out
    assert results["student"]["scoring"] == {"psds1.alpha_st": 0}


def test_a_logger_of_the_usual_file_is_not_doubled(own, tmp_path):
    logger = FILE_LOGGER.format(tmp_path / "train_log.txt")
    runs.run(tmp_path, **own | runs.BRIEF, train_logger=logger)
    assert (tmp_path / "train_log.txt").read_text().count("\n") == 1
