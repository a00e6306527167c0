import json

import numpy as np
import pytest
import torch

from cmt_plugin import InputError, SoundEventDetector
from cmt_plugin.cli.main import main
from cmt_plugin.inference import onnx_export
from tests import runs
from tests.corpora import STORED, chirp

onnxruntime = pytest.importorskip("onnxruntime")


def assert_exports(folder, path):
    main(["export", str(folder), "--output", str(path)])
    session = onnxruntime.InferenceSession(path)
    about = session.get_modelmeta().custom_metadata_map
    model = SoundEventDetector.from_hparams(folder).model
    assert json.loads(about["classes"]) == model.classes
    assert json.loads(about["sample_rate"]) == model.grid.sample_rate
    assert json.loads(about["frame_seconds"]) == model.grid.frame_seconds
    length = model.grid.window_samples
    wavs = torch.stack([chirp().roll(999 * n)[:length] for n in range(5)])
    wavs += 0.01 * torch.randn_like(wavs)
    frame, clip = session.run(["frame", "clip"], {"waveforms": wavs.numpy()})
    with torch.no_grad():
        expected = model(wavs)
    assert frame.std() > 1e-3
    np.testing.assert_allclose(frame, expected.frame, atol=1e-4)
    np.testing.assert_allclose(clip, expected.clip, atol=1e-4)


@pytest.mark.parametrize("network", ["fdy", "mfd"])
def test_the_dynamic_networks_export(network, tmp_path):
    assert_exports(STORED / "format_1" / network / "model", tmp_path / "a.onnx")


def test_a_crnn_exports_with_whisper(own, sources, tmp_path):
    encoder = {"encoder": "whisper", "encoder_source": sources / "whisper"}
    both = {"fuse_cnn": True, "noise_quantile": 0.5}
    runs.run(tmp_path, **own | runs.BRIEF | encoder | both)
    assert_exports(tmp_path / "model", tmp_path / "a.onnx")


def test_a_file_that_disagrees_is_not_written(
    model_folder, tmp_path, monkeypatch
):
    model = SoundEventDetector.from_hparams(model_folder).model
    convert = onnx_export._convert

    def convert_and_change(*arguments):
        content = convert(*arguments)
        model.network.classifier.bias.data += 0.01
        return content

    monkeypatch.setattr(onnx_export, "_convert", convert_and_change)
    (tmp_path / "a.onnx").write_text("the last good one")
    with pytest.raises(InputError, match="nothing was written"):
        onnx_export.export_onnx(model, [], tmp_path / "a.onnx")
    assert (tmp_path / "a.onnx").read_text() == "the last good one"
