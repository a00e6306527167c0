import warnings

import pytest
import torch

from cmt_plugin import SoundEventDetector
from cmt_plugin.training.brain import SEDBrain
from tests import runs

pytestmark = pytest.mark.skipif(
    not torch.cuda.is_available(), reason="needs a CUDA device"
)


@pytest.mark.parametrize("switches", [[], ["--compile"]])
@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
def test_a_model_trained_on_a_gpu_runs_on_the_cpu(
    precision, switches, own, tmp_path
):
    runs.run(tmp_path, *switches, **own, device="cuda", precision=precision)
    detector = SoundEventDetector.from_hparams(
        tmp_path / "model", run_opts={"device": "cpu"}
    )
    assert (detector.score_batch(torch.rand(16000))[0].values <= 1).all()


@pytest.mark.parametrize("method", ["cmt", "cmt_plus", "temporal_ensembling"])
def test_a_step_waits_for_the_device_once(method, own, tmp_path, monkeypatch):
    waits, fit_batch = [], SEDBrain.fit_batch

    def counted(brain, batch):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            loss = fit_batch(brain, batch)
            torch.cuda.set_sync_debug_mode("default")
        waits.append(sum("synchronizing" in str(w.message) for w in caught))
        return loss

    monkeypatch.setattr(SEDBrain, "fit_batch", counted)
    runs.run(tmp_path, **own, device="cuda", method=method)
    # The first step also checks that the outputs are probabilities.
    assert set(waits[1:]) == {1}
