import shutil
import subprocess
import sys

import pytest
import speechbrain as sb
import torch

from cmt_plugin import InputError
from cmt_plugin.files import write_tsv
from cmt_plugin.model.assembly import encoder_of
from cmt_plugin.model.folder import load_model
from tests import runs
from tests.corpora import CLASSES, STRONG_HEADER, chirp

OWN_ENCODER = "!new:tests.parts.Envelope"


@pytest.fixture(scope="module")
def few(own):
    return {k: v for k, v in own.items() if k[:4] in ("stro", "unla")}


@pytest.fixture
def whisper(sources):
    return {"encoder": "whisper", "encoder_source": sources / "whisper"}


@pytest.fixture(scope="module")
def frozen(few, sources, tmp_path_factory):
    """A run whose encoder's source is gone."""
    folder = tmp_path_factory.mktemp("frozen")
    source = shutil.copytree(sources / "whisper", folder / "source")
    runs.run(folder / "run", **few, encoder="whisper", encoder_source=source)
    shutil.rmtree(source)
    return folder / "run"


@pytest.mark.parametrize(
    "encoder, settings",
    [
        ("beats", {"method": "temporal_ensembling", "fuse_cnn": True}),
        ("beats", {"method": "mean_teacher", "encoder_lr": 1e-3}),
        ("ast", {"method": "supervised", "batch_sizes": [2, 0, 0]}),
        ("whisper", {"method": "cmt_plus", "network": "fdy"}),
        (
            "whisper",
            {"method": "pi_model", "preset": "full", "encoder_lr": 1e-3},
        ),
        (OWN_ENCODER, {"build_network": "!name:tests.parts.Fused"}),
    ],
)
def test_the_detector_gives_the_recipes_scores(
    encoder, settings, few, sources, tmp_path
):
    source = None if encoder == OWN_ENCODER else sources / encoder
    flags = few | runs.BRIEF | settings
    runs.run(tmp_path, **flags, encoder=encoder, encoder_source=source)
    runs.assert_detector_agrees(tmp_path)


def test_the_model_needs_neither_its_source_nor_transformers(
    frozen, monkeypatch
):
    monkeypatch.setitem(sys.modules, "transformers", None)
    runs.assert_detector_agrees(frozen)
    assert len(encoder_of(load_model(frozen / "model")).encoder.layers) == 2


def test_a_frozen_encoder_is_in_no_checkpoint(frozen):
    for weights in runs.latest_state(frozen).values():
        assert {name.split(".")[0] for name in weights} == {
            "adapter",
            "network",
        }


def test_the_cache_changes_no_weight(frozen, few, whisper, tmp_path):
    runs.run(tmp_path, **few, **whisper, cache_encoder=False)
    assert list(frozen.rglob("*.f16")) and not list(tmp_path.rglob("*.f16"))
    runs.assert_identical(
        runs.latest_state(tmp_path), runs.latest_state(frozen)
    )


def test_without_a_cache_it_runs_once_for_both_networks(build_brain, whisper):
    brain = build_brain(**whisper)
    clips = []
    encoder_of(brain.model).register_forward_hook(
        lambda module, inputs, output: clips.append(len(output))
    )
    brain.compute_forward(next(iter(brain.train_set)), sb.Stage.TRAIN)
    assert clips == [6]


def test_other_weights_or_settings_get_another_cache(few, tmp_path):
    flags = (
        few | runs.BRIEF | {"encoder": OWN_ENCODER, "cache_folder": tmp_path}
    )
    for n, change in enumerate(
        [{}, {"lr": 0.1}, {"seed": 2}, {"hop_length": 128}]
    ):
        runs.run(tmp_path / str(n), **flags | change)
    assert len(list(tmp_path.glob("encoder/*"))) == 3


def test_other_frozen_weights_do_not_continue_a_run(
    frozen, few, sources, tmp_path
):
    run = shutil.copytree(frozen, tmp_path / "run")
    source = shutil.copytree(sources / "whisper", tmp_path / "moved")
    flags = few | {"encoder": "whisper", "encoder_source": source}
    runs.run(run, "--test_only", **flags)
    weights = bytearray((source / "model.safetensors").read_bytes())
    weights[-40_000:] = bytes(40_000)
    (source / "model.safetensors").write_bytes(weights)
    with pytest.raises(InputError, match="the front ends' weights: was"):
        runs.run(run, **flags)


def test_a_killed_run_ends_bit_identical(few, whisper, tmp_path):
    whole, killed = tmp_path / "whole", tmp_path / "killed"
    subprocess.run(runs.command(whole, **few, **whisper), check=True)
    arguments = runs.arguments(killed, **few, **whisper)

    runs.kill_at(
        "cmt_plugin.training.encoder_cache", "read_window", 20, arguments
    )
    assert len(list(killed.rglob("*.f16"))) >= 15
    runs.kill_at(runs.BRAIN, "on_fit_batch_end", 9, arguments)
    subprocess.run(runs.command(killed, **few, **whisper), check=True)

    runs.assert_identical(runs.latest_state(killed), runs.latest_state(whole))


def test_the_rate_falls_by_layer_and_the_teacher_follows(build_brain, whisper):
    brain = build_brain(**whisper, encoder_lr=0.001, lr=0.01, lr_ramp=0)
    student, teacher = (encoder_of(n).encoder for n in brain.networks.values())
    before = {name: w.clone() for name, w in student.named_parameters()}
    brain.on_fit_start()
    brain.modules.train()
    brain.fit_batch(next(iter(brain.train_set)))

    # Adam's first step moves a weight by its rate, and the teacher by half.
    for name, rate in [
        ("layers.1.linear1.weight", 1e-3),
        ("layers.0.linear1.weight", 5e-4),
        ("stem.0.weight", 2.5e-4),
    ]:
        for network, share in (student, 1), (teacher, 0.5):
            moved = (network.get_parameter(name) - before[name]).abs().max()
            assert moved.item() == pytest.approx(rate * share, rel=0.01)


def test_the_second_stage_starts_where_the_first_ended(frozen, build_brain):
    brain = build_brain(init_from=frozen / "model", encoder_lr=1e-4)
    assert all(w.requires_grad for w in encoder_of(brain.model).parameters())
    wavs = chirp()[None, :16000]
    with torch.no_grad():
        ours, theirs = (
            brain.model.eval()(wavs),
            load_model(frozen / "model")(wavs),
        )
    torch.testing.assert_close(ours, theirs, atol=2e-3, rtol=0)


@pytest.mark.parametrize("origin", ["format 1", "format 2"])
def test_known_classes_keep_their_outputs(
    origin, frozen, model_folder, own, build_brain, tmp_path
):
    earlier = model_folder if origin == "format 1" else frozen / "model"
    labels = ["!new", CLASSES[3], CLASSES[1]]
    rows = [(f"{n}.wav", 0.2, 0.9, labels[n % 3]) for n in range(10)]
    write_tsv(tmp_path / "new.tsv", [STRONG_HEADER, *rows])
    flags = dict.fromkeys(own) | {
        "strong_tsv": tmp_path / "new.tsv",
        "strong_folder": own["strong_folder"],
    }

    # These flags describe another network, and give way to the folder's.
    model = build_brain(**flags, init_from=earlier, rnn_size=3).model.eval()

    wavs = chirp()[None, :16000]
    assert model.classes == ["!new", CLASSES[1], CLASSES[3]]
    with torch.no_grad():
        ours, theirs = model(wavs).frame, load_model(earlier)(wavs).frame
    torch.testing.assert_close(ours[..., 1:], theirs[..., [1, 3]])
    assert not torch.allclose(ours[..., 0], theirs[..., 0], atol=1e-3)


def test_the_new_model_does_not_need_the_old_folder(frozen, few, tmp_path):
    earlier = shutil.copytree(frozen / "model", tmp_path / "earlier")
    runs.run(tmp_path / "run", **few, **runs.BRIEF, init_from=earlier)
    shutil.rmtree(earlier)
    runs.assert_detector_agrees(tmp_path / "run")


def test_an_encoder_cannot_be_added_to_an_earlier_model(
    model_folder, whisper, few, tmp_path
):
    with pytest.raises(InputError, match="has no encoder"):
        runs.run(tmp_path, **few, **whisper, init_from=model_folder)
