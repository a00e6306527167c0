import json
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import numpy as np
import pytest
import torch

from cmt_plugin import InputError, OnnxDetector, SoundEventDetector
from cmt_plugin.cli.main import main
from cmt_plugin.inference import onnx_export
from tests import runs
from tests.corpora import CLASSES, STORED, chirp

onnxruntime = pytest.importorskip("onnxruntime")
ROOT = Path(__file__).parents[2]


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


@pytest.mark.parametrize("bias", [0, -4])
def test_a_file_that_disagrees_is_not_written(
    bias, model_folder, tmp_path, monkeypatch
):
    """Far below 0.5, the same error moves a score by next to nothing."""
    detector = SoundEventDetector.from_hparams(model_folder)
    detector.model.network.classifier.bias.data += bias
    convert = onnx_export._convert

    def convert_and_change(*arguments):
        content = convert(*arguments)
        detector.model.network.classifier.bias.data += 0.01
        return content

    monkeypatch.setattr(onnx_export, "_convert", convert_and_change)
    (tmp_path / "a.onnx").write_text("the last good one")
    with pytest.raises(InputError, match="nothing was written"):
        onnx_export.export_onnx(detector, tmp_path / "a.onnx")
    assert (tmp_path / "a.onnx").read_text() == "the last good one"


def test_a_whisper_model_that_has_learnt_exports(own, tmp_path):
    """Its FFT is 400 long, at which onnxruntime's own is inexact."""
    settings = {"encoder": "whisper", "method": "supervised", "lr": 0.01}
    results = runs.run(tmp_path, **own, **settings, min_steps_per_epoch=60)
    assert results["exported"]["metrics"]["intersection_f1"] > 0.8
    detector = SoundEventDetector.from_hparams(tmp_path / "model")

    gap = onnx_export.export_onnx(detector, tmp_path / "a.onnx")

    assert gap < 1e-4
    exported = OnnxDetector(tmp_path / "a.onnx")
    for path in own["test_folder"].rglob("*.*"):
        ours, theirs = exported.detect_file(path), detector.detect_file(path)
        assert [e[:3] for e in ours] == [e[:3] for e in theirs]


@pytest.fixture(scope="module")
def exported(finished, tmp_path_factory):
    path = tmp_path_factory.mktemp("exported") / "model.onnx"
    main(["export", str(finished / "model"), "--output", str(path)])
    return path


def detected(capsys, *arguments):
    capsys.readouterr()
    main(["detect", *map(str, arguments), "--keep_freed_memory=False"])
    return capsys.readouterr().out


@pytest.mark.parametrize(
    "flags",
    ["", "--target_precision 0.9", "--channel each --threshold 0.3,NA=0.8"],
)
def test_the_file_finds_the_folders_events(
    flags, exported, finished, own, capsys
):
    arguments = own["test_folder"], *flags.split()
    expected = detected(capsys, finished / "model", *arguments)
    assert all(label in expected for label in CLASSES)
    assert detected(capsys, exported, *arguments) == expected


def test_the_file_scores_and_streams_like_the_folder(exported, finished):
    ours = OnnxDetector(exported)
    theirs = SoundEventDetector.from_hparams(finished / "model")
    for name in "classes", "grid", "filters", "band", "lowest_hertz":
        assert getattr(ours, name) == getattr(theirs, name)
    found = []
    for stream in ours.stream(), theirs.stream():
        events = stream.feed(chirp().numpy()) + stream.finish()
        found.append([event[:3] for event in events])
    assert found[0] == found[1] != []


def test_what_is_no_exported_model_is_named(exported, tmp_path):
    import onnx

    (tmp_path / "cut.onnx").write_bytes(exported.read_bytes()[:999])
    other = onnx.load(exported)
    del other.metadata_props[:]
    onnx.save(other, tmp_path / "other.onnx")
    for arguments, cause in [
        ([tmp_path / "cut.onnx"], "cut.onnx: not .* a whole ONNX file"),
        ([tmp_path / "other.onnx"], "other.onnx: .*cmt-sed export"),
        ([tmp_path / "gone.onnx"], "No such file.*gone.onnx"),
        ([exported, "--device=cuda"], "runs on the CPU"),
    ]:
        with pytest.raises(SystemExit, match=cause):
            main(["detect", str(arguments[0]), "a.wav", *arguments[1:]])


def test_the_short_list_of_requirements_is_enough(
    exported, finished, own, capsys, tmp_path
):
    source = shutil.copytree(
        ROOT,
        tmp_path / "source",
        ignore=shutil.ignore_patterns(".*", "results"),
    )
    venv.create(tmp_path / "light")
    programs = tmp_path / "light/bin"
    pip = [sys.executable, "-m", "pip", "--python", programs / "python"]
    for what in ["-r", "requirements-detect.txt"], ["--no-deps", "."]:
        install = [*pip, "install", "--quiet", "--no-compile", *what]
        subprocess.run(install, cwd=source, check=True)

    def detect(model, *flags):
        return subprocess.run(
            [programs / "cmt-sed", "detect", model, own["test_folder"], *flags],
            env=os.environ | {"PYTHONPATH": ""},
            cwd=tmp_path,
            capture_output=True,
            encoding="utf-8",
        )

    expected = detected(capsys, finished / "model", own["test_folder"])
    done = detect(exported)
    assert done.stdout == expected, done.stderr
    done = detect(
        exported, "--output=a.csv", "--clips=clips", "--scores=scores"
    )
    assert done.returncode == 0, done.stderr
    refusal = detect(finished / "model").stderr
    assert refusal.startswith("error: This needs torch, which is not installed")
