"""The best epoch is kept, and the better network is exported."""

import pytest
import torch
from speechbrain.utils.checkpoints import Checkpointer

from cmt_plugin.model.folder import load_model
from cmt_plugin.training.collector import SplitScores
from tests import runs
from train import SEDBrain


@pytest.mark.parametrize("better", ["student", "teacher"])
def test_the_better_network_of_the_best_epoch_is_exported(
    better, own, tmp_path, monkeypatch
):
    # Four epochs' figures, and then the student's and the teacher's.
    figures = iter([0.3, 0.6, 0.1, 0.4, 0.5, 0.2 + 0.6 * (better == "teacher")])
    # F1 at 0.5 is highest in the third epoch, which must not count.
    f1 = iter([0, 0, 0.9, 0, 0, 0])
    monkeypatch.setattr(
        SplitScores,
        "figures",
        lambda *_: {
            "average_precision": next(figures),
            "intersection_f1": next(f1),
        },
    )
    weights, end = {}, SEDBrain.on_stage_end

    def remember(brain, stage, loss, epoch=None):
        state = brain.networks[better].state_dict()
        weights[epoch] = {name: w.clone() for name, w in state.items()}
        end(brain, stage, loss, epoch)

    monkeypatch.setattr(SEDBrain, "on_stage_end", remember)

    results = runs.run(tmp_path, **own, **runs.BRIEF, number_of_epochs=4)

    kept = Checkpointer(tmp_path / "save").list_checkpoints()
    assert sorted(c.meta["epoch"] for c in kept) == [2, 4]
    assert results["exported"]["source"] == better
    exported = load_model(tmp_path / "model").network.state_dict()
    runs.assert_identical(exported, weights[2])
    assert not torch.equal(
        exported["classifier.weight"], weights[4]["classifier.weight"]
    )
