"""Runs on a GPU, or on the stand-in that test_stand_in.py provides."""

import copy
import warnings
from collections import defaultdict
from contextlib import contextmanager, nullcontext
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import speechbrain as sb
import torch

from cmt_plugin import InputError, SoundEventDetector
from cmt_plugin.data.manifest import Corpus
from cmt_plugin.data.score_tables import read_score_table
from tests import runs
from train import SEDBrain, main

pytestmark = pytest.mark.skipif(
    not torch.cuda.is_available(), reason="needs a CUDA device"
)

# Every method, network, encoder and precision is in at least one.
CASES = [
    ("cmt", "crnn", "none", "fp32", {"grad_accumulation_factor": 2}),
    ("cmt_plus", "fdy", "whisper", "fp16", {}),
    ("mean_teacher", "mfd", "beats", "bf16", {"encoder_lr": 1e-3}),
    ("pi_model", "crnn", "none", "bf16", {"preset": "full"}),
    ("temporal_ensembling", "crnn", "ast", "fp32", {"cache_encoder": False}),
    ("supervised", "mfd", "none", "fp16", {"eval_precision": "fp16"}),
]
# Normalisation, or a softmax, cancels these, so their gradient may be zero.
CANCELLED = ("convolution.bias", "k_proj.bias")


@pytest.fixture
def waits(request):
    """Lists the operations in a block that make the host wait."""

    @contextmanager
    def on_a_gpu():
        found = []
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            try:
                yield found
            finally:
                torch.cuda.set_sync_debug_mode("default")
        found += (
            f"{w.filename}:{w.lineno}"
            for w in caught
            if "called a synchronizing" in str(w.message)
        )

    @contextmanager
    def on_the_stand_in():
        recorded.clear()
        yield (found := [])
        found += recorded

    recorded = getattr(request.config, "stand_in_waits", None)
    return on_a_gpu if recorded is None else on_the_stand_in


@pytest.fixture
def seen(waits, monkeypatch):
    """Each step's waits and gradients, and the state around each ``fit``."""
    seen = SimpleNamespace(waits=[], gradients=defaultdict(list), states=[])

    def state(brain):
        parts = brain.modules, brain.method, brain.optimizer
        states = [part.state_dict() for part in parts]
        counts = brain.optimizer_step, brain.scaler.get_scale()
        return copy.deepcopy([*states[:2], states[2]["state"], counts])

    class WatchedBrain(SEDBrain):
        def on_fit_start(self):
            super().on_fit_start()
            seen.states.append(state(self))

        def fit(self, *arguments):
            super().fit(*arguments)
            seen.states.append(state(self))

        def fit_batch(self, batch):
            with waits() as found:
                loss = super().fit_batch(batch)
            # The first steps check the outputs' values, and set up the scaler.
            if self.step > self.grad_accumulation_factor:
                seen.waits.append(found)
            return loss

        def optimizers_step(self):
            for name, weight in self.networks["student"].named_parameters():
                if weight.requires_grad:
                    assert weight.grad is not None, name
                    seen.gradients[name].append(weight.grad.abs().max())
            super().optimizers_step()

    monkeypatch.setattr("train.main", partial(main, brain_class=WatchedBrain))
    return seen


@pytest.fixture(scope="module")
def few(own):
    splits = "strong", "weak", "unlabeled"
    return {k: v for k, v in own.items() if k.startswith(splits)}


def assert_detectors_agree(output, tolerance):
    recording = Corpus.load(output / "manifests").splits["valid"][0]
    _, written = read_score_table(
        output / f"scores/exported/{recording.id}.tsv"
    )
    assert written.values.std() > 0
    for device in "cuda:0", "cpu":
        detector = SoundEventDetector.from_hparams(
            output / "model", run_opts={"device": device}
        )
        scores = detector.score_file(recording.wav)
        np.testing.assert_allclose(
            scores.values, written.values, atol=tolerance
        )


@pytest.mark.parametrize("method, network, encoder, precision, more", CASES)
def test_a_run_trains_resumes_exports_and_detects(
    method, network, encoder, precision, more, few, seen, request, tmp_path
):
    settings = (
        few
        | runs.BRIEF
        | more
        | {
            "device": "cuda",
            "method": method,
            "network": network,
            "encoder": encoder,
            "precision": precision,
            "min_steps_per_epoch": 4,
        }
    )
    if encoder != "none":
        settings["encoder_source"] = (
            request.getfixturevalue("sources") / encoder
        )

    runs.run(tmp_path, **settings)
    runs.run(tmp_path, **settings, number_of_epochs=2)

    _, stopped, resumed, ended = seen.states
    runs.assert_identical(resumed, stopped)
    assert ended[-1][0] > stopped[-1][0] > 0
    assert {len(found) for found in seen.waits} == {1}, seen.waits
    for name, largest in seen.gradients.items():
        # In fp16, some steps overflow while the scaler finds its scale.
        learns = any(0 < float(value) < np.inf for value in largest)
        assert learns or name.endswith(CANCELLED), name
    # A GPU's convolutions round more coarsely than the CPU's.
    assert_detectors_agree(tmp_path, 5e-3)


def test_a_student_is_taught_on_the_device(few, seen, tmp_path):
    settings = few | runs.BRIEF | {"device": "cuda", "min_steps_per_epoch": 4}
    runs.run(tmp_path / "large", **settings)
    runs.run(tmp_path / "small", **settings, teachers=tmp_path / "large/model")
    assert {len(found) for found in seen.waits} == {1}, seen.waits
    assert_detectors_agree(tmp_path / "small", 5e-3)


def test_a_compiled_run_exports_a_plain_model(few, tmp_path):
    runs.run(tmp_path, "--compile", **few | runs.BRIEF, device="cuda")
    assert_detectors_agree(tmp_path, 5e-3)


def test_bf16_keeps_the_unlabelled_clips_small_gradient(build_brain, caplog):
    brain = build_brain(device="cuda", precision="bf16", method="mean_teacher")
    batch, norms = next(iter(brain.train_set)), []
    # About what a frame weighs early in the ramp, at the published size.
    for weight in 1, 2**-20:
        torch.manual_seed(0)
        np.random.seed(0)
        brain.modules.train().zero_grad()
        with brain.training_ctx:
            outputs = brain.compute_forward(batch, sb.Stage.TRAIN)
            brain.compute_objectives(outputs, batch, sb.Stage.TRAIN)
        (weight * outputs.losses["consistency"]).backward()
        first = next(brain.networks["student"].parameters())
        norms.append(float(first.grad.norm()) / weight)
    assert norms[1] == pytest.approx(norms[0], rel=0.05) and norms[0] > 0


class PlainRNN(torch.nn.Module):
    def __init__(self, n_classes):
        super().__init__()
        self.rnn = torch.nn.GRU(
            runs.TINY["n_mels"], n_classes, batch_first=True
        )

    def forward(self, features):
        return self.rnn(features)[0].float().sigmoid()


@pytest.mark.parametrize(
    "is_own, precision, is_refused",
    [(True, "bf16", True), (True, "fp16", False), (False, "bf16", False)],
)
def test_an_rnn_without_loss_scaling_is_refused(
    is_own, precision, is_refused, build_brain
):
    network = f"!name:{__name__}.PlainRNN" if is_own else None
    refusal = pytest.raises(InputError, match="without loss scaling")
    with refusal if is_refused else nullcontext():
        build_brain(device="cuda", precision=precision, build_network=network)


@pytest.mark.parametrize(
    "device, flag, copies",
    [("cuda", None, True), ("cuda", False, False), ("cpu", None, False)],
)
def test_only_a_gpu_reads_copies_by_default(
    device, flag, copies, build_brain, tmp_path
):
    brain = build_brain(
        device=device, cache_audio_on_gpu=flag, window_seconds=3.0
    )
    clips = (window.recording for window in brain.streams.windows)
    flac = next(r for r in clips if r.wav.endswith(".flac"))
    assert any(tmp_path.glob(f"*/cache/audio/{flac.digest}*")) == copies
