import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import speechbrain as sb
import torch

from cmt_plugin import InputError, SoundEventDetector
from cmt_plugin.files import read_json
from tests import parts, runs
from tests.corpora import chirp

EXAMPLE = Path(__file__).parents[2] / "examples/own_parts"
MELS = "!new:cmt_plugin.MelMagnitudes [8000, 512, 256, 8]"
AUGMENT = "!new:speechbrain.augment"


def network(name):
    return {"build_network": f"!name:tests.parts.{name}"}


@pytest.mark.parametrize(
    "settings",
    [
        network("Frames"),
        network("Pair"),
        network("Fine") | {"method": "temporal_ensembling"},
        network("WithModule {first: !new:torch.nn.Linear [16, 4]}"),
        network("OnWaveform") | {"features": "null"},
        network("OnSeveral")
        | {
            "features": f"!new:dict {{a: {MELS}, b: {MELS}}}",
            "method": "cmt_plus",
        },
        {"n_fft": 511, "hop_length": 250},
        {
            "features": "!new:speechbrain.lobes.features.Fbank "
            "{sample_rate: 8000, n_mels: 16}"
        },
    ],
    ids=lambda settings: str(next(iter(settings.values())))[-24:],
)
def test_a_part_trains_and_its_export_gives_the_runs_scores(
    settings, own, tmp_path
):
    runs.run(tmp_path, **own | settings, **runs.BRIEF)
    runs.assert_detector_agrees(tmp_path)


def test_a_flag_replaces_the_class_and_the_record_says_so(build_brain):
    brain = build_brain(
        **network("Pair"),
        opt_class="!name:torch.optim.AdamW {weight_decay: 0.1}",
    )
    brain.on_fit_start()
    assert type(brain.networks["student"]) is parts.Pair
    assert type(brain.optimizer) is torch.optim.AdamW
    assert brain.optimizer.defaults["weight_decay"] == 0.1
    settings = read_json(Path(brain.hparams.output_folder, "settings.json"))
    assert settings["opt_class"] == "!name:torch.optim.AdamW"


@pytest.mark.parametrize("stage", [sb.Stage.TRAIN, sb.Stage.VALID])
def test_signed_features_reach_the_network_as_they_are(stage, build_brain):
    brain = build_brain(
        **network("Frames"),
        features="!new:tests.parts.Signed",
        mixup=0,
        time_shift=0,
        time_mask=0,
    )
    batch = next(iter(brain.train_set))
    views = brain.make_views(batch, stage)
    assert torch.equal(views.student, parts.Signed()(batch["sig"]))


@pytest.mark.parametrize(
    "name, module, per_view",
    [
        ("waveform_augment", "time_domain.DropFreq", False),
        ("waveform_augment", "time_domain.AddNoise", False),
        ("waveform_augment", "time_domain.DropChunk", False),
        (
            "feature_augment",
            "freq_domain.SpectrogramDrop {drop_count_low: 2}",
            True,
        ),
    ],
)
def test_speechbrains_augmentations_apply_in_training_alone(
    name, module, per_view, build_brain
):
    still = {"mixup": 0, "time_shift": 0, "time_mask": 0, "filter_augment": 0}
    brain = build_brain(**still, **{name: f"{AUGMENT}.{module}"})
    batch = next(iter(brain.train_set))
    plain = brain.make_views(batch, sb.Stage.VALID).student
    views = brain.make_views(batch, sb.Stage.TRAIN)
    assert not torch.equal(views.student, plain)
    assert torch.equal(views.student, views.teacher) != per_view
    assert torch.equal(brain.make_views(batch, sb.Stage.VALID).student, plain)


@pytest.mark.parametrize(
    "settings, message",
    [
        (network("Logits"), "If they are logits, apply a sigmoid"),
        (network("Swapped"), r"returned \[2, 5, 31\], for 5 classes"),
        (network("ClipsOnly"), r"returned \[2, 5\].*\[batch, frames, classes"),
        (network("Forgetful"), "trial export.*other scores"),
        (network("Frames {depth: 3}"), "build_network.*'depth'"),
        (network("Absent"), "no such entity as tests.parts.Absent"),
        ({"build_network": "!new:tests.parts.Frames [5]"}, "is a !name:"),
        (network("OnSeveral"), r"The network.*parts.py, line \d+"),
        ({"features": "!new:torch.nn.Flatten"}, r"front end.*\[3, 16000\]"),
        ({"features": "!name:torch.nn.Flatten"}, "built with !new:"),
        ({"waveform_augment": "!new:tests.parts.Roll"}, "Roll moves sounds"),
        ({"feature_augment": "!new:tests.parts.Roll"}, "Roll moves sounds"),
        ({"feature_augment": f"{AUGMENT}.freq_domain.Warping"}, "moves sounds"),
        (
            {
                "waveform_augment": f"{AUGMENT}.time_domain.SpeedPerturb "
                "{orig_freq: 8000, speeds: [90]}"
            },
            "labels would no longer fit",
        ),
        ({"labeler": "!new:torch.nn.Identity"}, "loss or labeler"),
        ({"opt_class": "!name:torch.optim.SGD {beta: 1}"}, "opt_class.*'beta'"),
    ],
)
def test_a_broken_contract_is_named_before_any_step(
    settings, message, own, tmp_path
):
    with pytest.raises(InputError, match=message):
        runs.run(tmp_path, **own | settings)
    assert not list(tmp_path.glob("save/CKPT*"))


def test_the_example_opens_without_its_source(own, tmp_path):
    source = shutil.copytree(EXAMPLE, tmp_path / "source")
    # The network now comes through a second module, which must travel too.
    (source / "mine.py").rename(source / "inner.py")
    (source / "mine.py").write_text("from inner import *\n")
    command = runs.command(
        tmp_path / "run", **own, **runs.BRIEF, hparams=source / "mine.yaml"
    )
    subprocess.run(command, check=True)
    shutil.rmtree(source)

    runs.assert_detector_agrees(tmp_path / "run")

    assert not {"mine", "inner"} & sys.modules.keys()
    settings = read_json(tmp_path / "run/settings.json")
    assert settings["chosen_method.consistency.labeler"].endswith("SureLabeler")
    # Another folder's module of the same name is not mistaken for this one's.
    other = shutil.copytree(tmp_path / "run/model", tmp_path / "other")
    code = other / "code/inner.py"
    code.write_text(code.read_text().replace(".sigmoid()", ".sigmoid() * 0"))
    first, second = (
        SoundEventDetector.from_hparams(folder, savedir=tmp_path / saved)
        for folder, saved in [(tmp_path / "run/model", "a"), (other, "b")]
    )
    assert first.score_batch(chirp())[0].values.any()
    assert not second.score_batch(chirp())[0].values.any()


def test_texts_and_tuples_survive_the_export(own, tmp_path):
    keywords = "first: !new:torch.nn.Tanh {}, size: !tuple '(3, 4)', label: "
    text = f"!apply:json.loads [{json.dumps(json.dumps('(a)'))}]"
    settings = network(f"WithModule {{{keywords}{text}}}")
    runs.run(tmp_path, **own | settings, **runs.BRIEF)
    detector = SoundEventDetector.from_hparams(tmp_path / "model")
    assert np.isfinite(detector.score_batch(chirp())[0].values).all()


def test_a_researchers_file_adds_a_method_a_loss_and_a_setting(tmp_path):
    def train(**flags):
        flags |= runs.BRIEF | {"demo_size": 0.02}
        words = runs.arguments(
            tmp_path, hparams=EXAMPLE / "my_method.yaml", **flags
        )
        script = [sys.executable, EXAMPLE / "my_method.py"]
        return subprocess.run([*script, *words], capture_output=True, text=True)

    assert train().returncode == 0
    assert runs.results(tmp_path)["method"] == "sure_teacher"
    assert "train flicker loss" in (tmp_path / "train_log.txt").read_text()
    settings = read_json(tmp_path / "settings.json")
    assert settings["chosen_method.consistency.labeler"].endswith("SureLabeler")
    assert "student_noise: was 0.05, now 1" in train(student_noise=1).stderr


def test_a_loss_terms_weights_are_trained_and_kept(own, tmp_path):
    terms = "{offset: !new:tests.parts.Offset {}}"
    runs.run(tmp_path, **own, own_losses=terms)
    [*_, saved] = sorted(tmp_path.glob("save/CKPT*/offset loss.ckpt"))
    assert 0 < torch.load(saved)["value"] < 1
    with pytest.raises(InputError, match="own_losses: was"):
        runs.run(tmp_path, **own)
    with pytest.raises(InputError, match="a weak loss already"):
        runs.run(
            tmp_path / "b", **own, own_losses=terms.replace("offset", "weak")
        )
