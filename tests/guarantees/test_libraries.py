"""We agree with the libraries and the definitions that we rely on."""

import configparser
import shutil
import sys
from pathlib import Path, PureWindowsPath

import numpy as np
import pytest
import soundfile
import torch
import transformers
from packaging.requirements import Requirement
from sklearn.metrics import roc_curve
from torch.optim.optimizer import register_optimizer_step_pre_hook

from cmt_plugin import (
    ASTEncoder,
    InputError,
    SoundEventDetector,
    WhisperEncoder,
)
from tests import runs
from tests.corpora import chirp, write_audio
from tests.guarantees.conftest import HEADER, save, table, train
from tests.media import ffmpeg_bytes
from tests.training.test_processes import torchrun

# SpeechBrain's group gives up at once, and preparing takes longer than that.
IMPATIENT = """
import datetime, os, pathlib, sys, time, types
import speechbrain.utils.distributed as stock
from cmt_plugin.field import training
pathlib.Path(f"ready{os.environ['RANK']}").touch()
while len(list(pathlib.Path().glob("ready*"))) < 2:
    time.sleep(0.01)
wait = datetime.timedelta(seconds=5)
stock.datetime = types.SimpleNamespace(timedelta=lambda **_: wait)
read = training.read_corpus
training.read_corpus = lambda *a: time.sleep(8) or read(*a)
training.train(sys.argv[1:])
"""


def test_a_fine_tuned_encoders_gradient_is_clipped_too(sources):
    norms = []

    def measure(optimizer, *_):
        groups = optimizer.param_groups
        assert len(groups) > 1
        gradients = (w.grad for group in groups for w in group["params"])
        flat = [g.flatten() for g in gradients if g is not None]
        norms.append(float(torch.cat(flat).norm()))

    encoder = {"encoder": "whisper", "encoder_source": sources / "whisper"}
    with register_optimizer_step_pre_hook(measure):
        labels = table("a.tsv", range(4))
        train(strong_tsv=labels, **encoder, encoder_lr=1e-3, max_grad_norm=0.01)
    assert norms == pytest.approx([0.01] * 2, rel=1e-3)


def test_mpauc_scores_a_segment_by_its_frames_mean(evaluate):
    rng, positive = np.random.default_rng(0), np.arange(300) % 3 == 0
    # Frames of 0.4 s, so that every other segment ends inside one.
    scores = rng.random(750) * np.repeat(positive + 1, 5)[::2] / 2
    rows = (f"{n * 0.4:g}|{(n + 1) * 0.4:g}|{s}" for n, s in enumerate(scores))
    save("scores/a.tsv", "onset|offset|owl\n" + "\n".join(rows))
    events = (f"a.wav|{n}|{n + 1}|owl" for n in np.flatnonzero(positive))
    save("a.tsv", HEADER + "\n".join(events))
    means = np.repeat(scores, 2).reshape(-1, 5).mean(1)
    false, true, _ = roc_curve(positive, means, drop_intermediate=False)
    area = (np.diff(false.clip(max=0.1)) * true[1:]).sum() / 0.1
    figures = evaluate("--reference a.tsv --scores scores")
    assert figures["mpauc"] == pytest.approx(area)


def test_ast_normalises_as_its_checkpoint_says(sources):
    folder = shutil.copytree(sources / "ast", "ast")
    extractor = transformers.ASTFeatureExtractor(mean=-6.8, std=5.6)
    extractor.save_pretrained(folder)
    wavs = chirp()[None] + 0.01 * torch.randn(1, 40_000)
    features = extractor(wavs.numpy(), 16_000, return_tensors="pt")
    encoder = ASTEncoder.pretrained(folder).eval()
    rebuilt = ASTEncoder(**encoder.architecture).eval()
    rebuilt.load_state_dict(encoder.state_dict())
    with torch.no_grad():
        tokens = transformers.ASTModel.from_pretrained(folder)(**features)[0]
        expected = tokens[:, 2:].unflatten(1, (12, -1)).mean(1)
        torch.testing.assert_close(rebuilt(wavs), expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", ["beats", "ast"])
def test_every_encoder_exports(name, sources, command):
    onnxruntime = pytest.importorskip("onnxruntime")
    encoder = {"encoder": name, "encoder_source": sources / name}
    train(strong_tsv=table("a.tsv", range(4)), **encoder, encoder_layers=2)
    command("export run/model")
    wavs = chirp()[None, :16_000] + 0.01 * torch.randn(2, 16_000)
    session = onnxruntime.InferenceSession("model.onnx")
    [frame] = session.run(["frame"], {"waveforms": wavs.numpy()})
    expected = SoundEventDetector.from_hparams("run/model").model(wavs).frame
    np.testing.assert_allclose(frame, expected, atol=1e-4)


def test_other_processes_wait_as_long_as_preparing_takes():
    labels = table("a.tsv", range(4))
    flags = runs.arguments("run", strong_tsv=labels, prepare_only=True)
    done = torchrun(save("slow.py", IMPATIENT), *flags)
    assert done.returncode == 0, done.stderr


def test_a_hub_name_keeps_its_slash_on_windows(monkeypatch):
    def refuse(name):
        raise OSError(f"asked for {name}")

    monkeypatch.setattr(transformers.AutoConfig, "from_pretrained", refuse)
    with pytest.raises(InputError, match="asked for openai/whisper-tiny"):
        WhisperEncoder.pretrained(PureWindowsPath("openai/whisper-tiny"))


def test_libsndfile_gets_a_name_as_text_on_windows(model_folder, monkeypatch):
    write_audio(Path("Grünspecht.wav"))
    detector, names = SoundEventDetector.from_hparams(model_folder), []
    opened = soundfile.SoundFile.__init__

    def watched(file, name):
        monkeypatch.undo()
        names.append(name)
        opened(file, name)

    path = Path("Grünspecht.wav").absolute()
    monkeypatch.setattr(soundfile.SoundFile, "__init__", watched)
    monkeypatch.setattr(sys, "platform", "win32")
    detector.detect_file(path)
    assert names == [str(path)]


@pytest.mark.parametrize(
    "name, form, codec",
    [("a.mp3", "mp3", "libmp3lame"), ("a.m4a", "ipod", "aac")],
)
def test_compressed_audio_is_heard_whatever_its_tags(name, form, codec, detect):
    write_audio(Path("a.wav"), 2, [(0.5, 1.5, "no")])
    content = ffmpeg_bytes(*soundfile.read("a.wav"), form, codec)
    assert b"Lavf" in content
    Path(name).write_bytes(content.replace(b"Lavf", b"L\xe4vf"))
    assert "\tno" in detect(name)


@pytest.mark.parametrize(
    "package, version, works",
    [
        ("ruamel.yaml", "0.17.31", False),
        ("speechbrain", "1.1.1", False),
        ("torch", "2.7.0", False),
        # The last that Python 3.10 can install.
        ("transformers", "5.20.2", True),
    ],
)
def test_only_versions_that_work_are_allowed(package, version, works):
    setup = configparser.ConfigParser()
    setup.read(runs.SCRIPT.parents[2] / "setup.cfg")
    listed = setup["options"]["install_requires"].split()
    listed += setup["options.extras_require"]["encoders"].split()
    [needed] = (r for r in map(Requirement, listed) if r.name == package)
    assert (version in needed.specifier) == works
