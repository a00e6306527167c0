import json
import shutil
import tracemalloc

import huggingface_hub
import numpy as np
import pytest
import soundfile
import torch
from speechbrain.utils.fetching import LocalStrategy

from cmt_plugin import InputError, SoundEventDetector
from tests import runs
from tests.corpora import CLASSES, chirp, write_audio


@pytest.fixture(scope="module")
def detector(model_folder):
    return SoundEventDetector.from_hparams(source=model_folder)


@pytest.fixture
def folder(model_folder, tmp_path):
    return shutil.copytree(model_folder, tmp_path / "moved = here")


def test_format_1_opens_anywhere_and_gives_its_stored_scores(
    folder, model_folder
):
    stored = json.loads((model_folder.parent / "chirp.json").read_text())
    detector = SoundEventDetector.from_hparams(source=str(folder))
    [scores] = detector.score_batch(chirp())
    assert detector.classes == CLASSES
    np.testing.assert_allclose(scores.timestamps, stored["timestamps"])
    np.testing.assert_allclose(scores.values, stored["values"], atol=1e-4)


def test_its_scores_equal_the_recipes(finished):
    assert runs.results(finished)["clips"]["scored"] == 10
    runs.assert_detector_agrees(finished)


@pytest.mark.parametrize("rate, channels", [(8000, 1), (44100, 2)])
def test_an_event_across_windows_comes_out_once(
    rate, channels, detector, tmp_path
):
    # Windows last 2 s and start each second; a batch of them ends near 9 s.
    events = [
        (t, t + 1.1, CLASSES[n % 5])
        for n, t in enumerate(np.arange(0.6, 20, 1.9))
    ]
    write_audio(tmp_path / "a.flac", 21.3, events, rate, channels)
    found = detector.detect_file(tmp_path / "a.flac")
    assert [event.label for event in found] == [e[2] for e in events]
    np.testing.assert_allclose(
        [event[:2] for event in found], [e[:2] for e in events], atol=0.2
    )
    assert all(0.5 < event.confidence <= 1 for event in found)


def test_a_batch_equals_its_files(detector, tmp_path):
    wavs = torch.stack([chirp(), chirp().flip(0)])
    scores = detector.score_batch(wavs, torch.tensor([1.0, 0.25]))
    for ours, wav in zip(scores, [wavs[0], wavs[1, :10_000]]):
        soundfile.write(tmp_path / "a.wav", wav, 8000, "FLOAT")
        theirs = detector.score_file(tmp_path / "a.wav")
        np.testing.assert_allclose(ours.values, theirs.values, atol=1e-6)


@pytest.mark.parametrize("n_samples", [1, 300, 16_000, 100_000])
def test_silence_gives_no_events_and_no_nan(n_samples, detector):
    assert (detector.score_batch(torch.zeros(n_samples))[0].values == 0).all()
    assert detector.detect_batch(torch.zeros(n_samples), threshold=0) == [[]]


def test_a_file_is_never_held_whole(detector, tmp_path):
    write_audio(tmp_path / "long.wav", 240, rate=32000)
    tracemalloc.start()
    detector.detect_file(tmp_path / "long.wav")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < (tmp_path / "long.wav").stat().st_size / 2


@pytest.mark.parametrize(
    "wavs, lengths",
    [
        (torch.zeros(2, 100, 2), None),
        (torch.zeros(2, 100, dtype=torch.int16), None),
        (torch.zeros(2, 100), torch.tensor([100, 50])),
        (torch.full((2, 100), torch.nan), None),
    ],
)
def test_unusable_waveforms_are_refused(wavs, lengths, detector):
    with pytest.raises(InputError):
        detector.detect_batch(wavs, lengths)


class Payload:
    """Not a tensor, so loading it would run this module's code."""


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda w: w.pop("classifier.bias"), "Missing key"),
        (lambda w: w.update(extra=torch.ones(1)), "Unexpected key"),
        (lambda w: w.update({"classifier.bias": torch.ones(9)}), "mismatch"),
        (lambda w: w["classifier.bias"].fill_(torch.nan), "not finite"),
        (lambda w: w.update(extra=Payload()), "more than plain weights"),
    ],
)
def test_wrong_weights_are_an_error(change, message, folder):
    weights = torch.load(folder / "model.ckpt")
    change(weights)
    torch.save(weights, folder / "model.ckpt")
    with pytest.raises(InputError, match=message):
        SoundEventDetector.from_hparams(source=folder)


def test_missing_weights_are_an_error(folder):
    (folder / "model.ckpt").unlink()
    with pytest.raises(InputError, match="has no model.ckpt"):
        SoundEventDetector.from_hparams(source=folder)


def test_a_newer_format_is_refused_before_it_is_built(folder):
    text = "format_version: 4\nmodel: !new:cmt_plugin.NotYetWritten\n"
    (folder / "hyperparams.yaml").write_text(text)
    with pytest.raises(InputError, match="format version 4"):
        SoundEventDetector.from_hparams(source=folder)


def test_a_threshold_can_be_given_by_class(detector, tmp_path):
    path = tmp_path / "a.wav"
    write_audio(path, 4, [(0.5, 1.5, "no"), (2.5, 3.5, "007")])
    assert [e.label for e in detector.detect_file(path, {"no": 1})] == ["007"]
    with pytest.raises(InputError, match="no class 'yes'"):
        detector.detect_file(path, {"yes": 1})


def test_a_mistyped_folder_is_named_as_one(tmp_path, monkeypatch):
    asked = []

    def hub(repo_id, **options):
        asked.append(repo_id)
        raise OSError("Repository Not Found\nIf you are trying to access")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", hub)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "run").mkdir()
    for name in "run/modle", "rnu/model", "model":
        with pytest.raises(InputError, match=f"^{name}: no such folder"):
            SoundEventDetector.from_hparams(name)
    with pytest.raises(InputError, match="^hf://a/b: could not.*Not Found.$"):
        SoundEventDetector.from_hparams("hf://a/b")
    assert asked == ["a/b"]


@pytest.mark.parametrize("kind", ["linked", "copied", "hub"])
def test_a_reused_savedir_gives_the_model_that_is_named(
    kind, folder, model_folder, tmp_path, monkeypatch
):
    weights = torch.load(folder / "model.ckpt")
    weights["classifier.bias"].fill_(7)
    torch.save(weights, folder / "model.ckpt")
    folders = {"some/first": model_folder, "some/second": folder}
    monkeypatch.setattr(
        huggingface_hub,
        "hf_hub_download",
        lambda repo_id, filename, **_: folders[repo_id] / filename,
    )
    savedir = shutil.copytree(model_folder, tmp_path / "saved")
    strategy = LocalStrategy.COPY if kind == "copied" else LocalStrategy.SYMLINK
    sources = [f"hf://{n}" if kind == "hub" else f for n, f in folders.items()]

    loaded = [
        SoundEventDetector.from_hparams(
            source, savedir=savedir, local_strategy=strategy
        )
        for source in (*sources, savedir, sources[0])
    ]

    biases = [each.model.network.classifier.bias[0] for each in loaded]
    assert [bias == 7 for bias in biases] == [False, True, True, False]
    kept = sorted(path.name for path in savedir.glob("*.kept*"))
    assert kept == ["hyperparams.yaml.kept", "model.ckpt.kept"]
