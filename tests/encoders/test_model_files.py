"""Coarse encoders from ONNX and TFLite files, alone and in a run."""

import os
import shutil
import sys

import numpy as np
import pytest
import torch

from cmt_plugin import BirdNETEncoder, FrameGrid, InputError, OnnxEncoder
from cmt_plugin.cli.main import main
from cmt_plugin.encoders.coarse import CoarseEncoder
from cmt_plugin.files import read_json
from tests import runs

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")
OUTPUTS = {
    "embedding": "float[N,1] embedding",
    "steps": "float[N,4,1] steps",
    "map": "float[N,4,2,1] map",
}


@pytest.fixture
def peaks(tmp_path):
    """An ONNX file that gives the peak of 4,000 samples, or of their parts."""

    def write(*outputs):
        text = f"""
            <ir_version: 8, opset_import: ["": 17]>
            peaks (float[N,4000] wav) => ({",".join(map(OUTPUTS.get, outputs))})
            <int64[4] shape = {{0, 4, 2, 500}}> {{
                parts = Reshape(wav, shape)
                map = ReduceMax<axes=[3]>(parts)
                steps = ReduceMax<axes=[2], keepdims=0>(map)
                embedding = ReduceMax<axes=[1], keepdims=0>(steps)
            }}
        """
        path = tmp_path / "peaks.onnx"
        onnx.save(onnx.parser.parse_model(text), path)
        return path

    return write


@pytest.mark.parametrize(
    "output, reach", [("embedding", 0.7), ("steps", 0.25), ("map", 0.25)]
)
@pytest.mark.parametrize("seconds, at", [(0.6, 0.4), (5.3, 0.1), (5.3, 3.6)])
def test_a_sound_reaches_the_steps_around_it(output, reach, seconds, at, peaks):
    encoder = OnnxEncoder.pretrained(peaks(*OUTPUTS), 4000, 1.0, output)
    grid = FrameGrid(8000, 80, 1, seconds)
    wavs = torch.zeros(2, grid.window_samples)
    wavs[1, round(8000 * at) :][:40] = 1
    silence, heard = CoarseEncoder(encoder, grid)(wavs)[..., 0]
    middles = seconds * (np.arange(len(heard)) + 0.5) / len(heard)
    assert not silence.any() and heard[int(at / seconds * len(heard))] > 0.4
    assert np.abs(middles[heard > 0.4] - at).max() <= reach


@pytest.mark.parametrize(
    "outputs, rate, seconds, cause",
    [
        (["steps", "map"], 4000, 1.0, "--encoder_output one of: steps, map"),
        (["steps"], 4000, 2.0, "must map 2 s at 4,000 Hz"),
        (["steps"], None, 1.0, "Give --encoder_sample_rate"),
    ],
)
def test_a_misdescribed_file_is_refused(outputs, rate, seconds, cause, peaks):
    with pytest.raises(InputError, match=f"(?s)peaks.onnx.*{cause}"):
        OnnxEncoder.pretrained(peaks(*outputs), rate, seconds)


def test_a_missing_file_or_runtime_is_named(peaks, monkeypatch):
    with pytest.raises(InputError, match="--encoder_source .* BirdNET"):
        BirdNETEncoder.pretrained(None)
    path = peaks("steps")
    monkeypatch.setitem(sys.modules, "ai_edge_litert.schema_py_generated", None)
    with pytest.raises(InputError, match=r"pip install '.\[birdnet\]'"):
        BirdNETEncoder.pretrained(path)


@pytest.mark.parametrize("fine", ["none", "whisper"])
def test_a_run_caches_it_and_its_model_holds_it(
    fine, own, peaks, sources, tmp_path
):
    source, run = peaks("steps"), tmp_path / "run"
    flags = {k: v for k, v in own.items() if k[:4] in ("stro", "unla")}
    flags |= runs.BRIEF
    coarse = {
        "encoder": "onnx",
        "encoder_source": source,
        "encoder_sample_rate": 4000,
        "encoder_window_seconds": 1,
        "fine_encoder": fine,
    }
    if fine == "whisper":
        coarse["fine_encoder_source"] = sources / "whisper"
        coarse["encoder_hop_length"] = 256
    runs.run(run, **flags, **coarse)
    assert len(list(run.glob("cache/encoder/*"))) == 1 + (fine == "whisper")
    runs.run(tmp_path / "live", **flags, **coarse, cache_encoder=False)
    runs.assert_identical(*map(runs.latest_state, [run, tmp_path / "live"]))

    source.unlink()
    shutil.rmtree(run / "cache/encoder")
    runs.assert_detector_agrees(run)
    runs.run(tmp_path / "next", **flags, init_from=run / "model")
    recorded = read_json(tmp_path / "next/settings.json")
    assert recorded["coarse_encoder"] == "!new:cmt_plugin.OnnxEncoder"
    with pytest.raises(SystemExit, match="cannot be exported"):
        main(["export", str(run / "model")])


def test_birdnet_gives_the_input_of_its_classifier(peaks, caplog):
    litert = pytest.importorskip("ai_edge_litert.interpreter")
    with pytest.raises(InputError, match="peaks.onnx is not a TFLite file"):
        BirdNETEncoder.pretrained(peaks("steps"))
    if not (path := os.environ.get("CMT_BIRDNET")):
        pytest.skip("CMT_BIRDNET does not name BirdNET's TFLite file")
    wavs = 0.1 * torch.randn(1, 144_000)
    whole = litert.Interpreter(path, experimental_preserve_all_tensors=True)
    whole.allocate_tensors()
    whole.set_tensor(whole.get_input_details()[0]["index"], wavs.numpy())
    whole.invoke()
    expected = whole.get_tensor(whole.get_output_details()[0]["index"] - 1)

    encoder = BirdNETEncoder.pretrained(path)

    np.testing.assert_allclose(encoder(wavs)[0], expected, atol=1e-3)
    assert encoder(0 * wavs).isfinite().all()
    assert "forbids commercial use" in caplog.text
