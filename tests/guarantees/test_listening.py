"""A recording without events is one that the model has listened to."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch

from cmt_plugin import InputError, SoundEventDetector
from tests import runs
from tests.corpora import write_audio
from tests.guarantees.conftest import HEADER, save, table, train

LEARNS = {"min_steps_per_epoch": 100, "lr": 0.03, "dropout": 0, "mixup": 0}


def call(rate, hertz, seed=0):
    """Two seconds of noise, with a tone in their middle."""
    time = np.arange(2 * rate) / rate
    tone = np.sin(2 * np.pi * hertz * time) * (np.abs(time - 1) < 0.5)
    return 0.3 * tone + np.random.default_rng(seed).normal(0, 0.01, len(time))


def calls(rate, **hertz):
    rows = []
    for n, label in enumerate(list(hertz) * 6):
        soundfile.write(f"{n}.wav", call(rate, hertz[label], n), rate)
        rows.append(f"{n}.wav|0.5|1.5|{label}")
    return save("a.tsv", HEADER + "\n".join(rows))


def preset_of(folder):
    return json.loads(Path(folder, "settings.json").read_text())["preset"]


def test_own_files_need_no_yaml_and_get_the_preset_auto(command):
    labels = calls(96_000, bat=30_000)
    command(f"train --strong_tsv {labels} --output_folder run --prepare_only")
    assert preset_of("run") == "auto"
    assert "sample_rate: 96000" in Path("run/auto.yaml").read_text()


def test_a_data_folder_keeps_deseds_preset(command):
    command("train --demo_size 0.02 --output_folder demo --prepare_only")
    [corpus] = Path("demo/cache").glob("demo*")
    command(f"train --data_folder {corpus} --output_folder run --prepare_only")
    assert (preset_of("demo"), preset_of("run")) == ("small", "full")


@pytest.mark.parametrize("output", ["run", None])
def test_a_continued_run_keeps_its_preset(output, command):
    flags = runs.BRIEF | {"strong_tsv": table("a.tsv", range(4))}
    for more in {"preset": "full"}, {"preset": None, "number_of_epochs": 2}:
        command(shlex.join(["train", *runs.arguments(output, **flags, **more)]))
    [log] = Path().rglob("train_log.txt")
    assert log.read_text().count("epoch: ") == 2
    assert preset_of(log.parent) == "full"


def test_auto_does_not_put_an_encoder_in_a_chosen_networks_place(command):
    for n in range(6):
        write_audio(Path(f"{n}.wav"), 10, [(2, 4, "no")])
    save("a.tsv", HEADER + "\n".join(f"{n}.wav|2|4|no" for n in range(6)))
    flags = (
        "--preset auto --strong_tsv a.tsv --output_folder run --prepare_only"
    )
    for network, encoder in ("crnn", "whisper"), ("fdy", "none"):
        command(f"train hparams/cmt.yaml {flags} --network {network}")
        assert f'encoder: "{encoder}"' in Path("run/auto.yaml").read_text()


def test_auto_names_only_what_the_first_model_really_has(command):
    first = table("b.tsv", [20, 21, 22, 23])
    train(output="first", strong_tsv=first, f_min=100)
    flags = f"--strong_tsv {table('a.tsv', [0, 1, 2, 3])} --prepare_only"
    command(f"train {flags} --output_folder run --init_from first/model")
    record = Path("run/auto.yaml").read_text()
    assert re.search("sample_rate: .*--init_from has this", record)
    assert "You gave" not in record and "f_min" not in record


def test_no_model_is_trained_for_calls_that_it_cannot_hear(model_folder):
    labels = calls(96_000, bat=30_000, owl=1000)
    for flags in {"sample_rate": 16_000}, {"init_from": model_folder}:
        with pytest.raises(
            InputError, match="lies outside that in: bat [^,]*,\\d*"
        ):
            train(strong_tsv=labels, **flags)
    assert not Path("run/model").exists()


@pytest.mark.parametrize("band", [{"f_min": 4000}, {"f_max": 3000}])
def test_no_model_is_trained_for_calls_outside_its_mel_bands(band):
    train(
        output="first", strong_tsv=table("b.tsv", [20, 21, 22, 23]), f_min=800
    )
    labels = calls(16_000, tit=7000, owl=500)
    unheard = "owl" if "f_min" in band else "tit"
    with pytest.raises(InputError, match=f"lies outside that in: {unheard}"):
        train(strong_tsv=labels, sample_rate=16_000, **band)
    with pytest.raises(InputError, match="from 800 to .* in: owl"):
        train(strong_tsv=labels, classes="owl", init_from="first/model")


@pytest.mark.parametrize("is_older", [False, True])
def test_a_file_below_the_models_band_is_refused(is_older, detect, capsys):
    labels = calls(16_000, tit=6000)
    train(strong_tsv=labels, sample_rate=16_000, f_min=4500 * is_older)
    if is_older:
        path = Path("run/model/hyperparams.yaml")
        path.write_text(path.read_text().replace("lowest_hertz", "unused"))
    soundfile.write("low.wav", call(8000, 1000), 8000)
    with pytest.raises(SystemExit, match="low.wav"):
        detect("low.wav 0.wav --output found.tsv", "run/model")
    assert "no sound above 4,000 Hz" in capsys.readouterr().err
    assert "low.wav" not in Path("found.tsv").read_text()
    detector = SoundEventDetector.from_hparams("run/model")
    with pytest.raises(InputError, match="listens for tit"):
        detector.detect_file("low.wav")
    with pytest.raises(InputError, match="listens for tit"):
        detector.stream(sample_rate=8000)


def test_a_file_of_a_low_rate_serves_the_classes_that_it_holds(
    detect, command, capsys
):
    train(strong_tsv=calls(16_000, tit=6000, owl=1000), sample_rate=16_000)
    soundfile.write("low.wav", call(8000, 1000), 8000)
    with pytest.raises(SystemExit):
        detect("low.wav", "run/model")
    assert "listens for tit." in capsys.readouterr().err
    assert "low.wav" in detect("low.wav --classes owl", "run/model")
    flags = "--classes owl --output review --keep_freed_memory False"
    assert "index.html" in command(f"review run/model low.wav {flags}")
    detector = SoundEventDetector.from_hparams("run/model")
    [event] = detector.detect_file("low.wav", threshold=0, classes=["owl"])
    assert event.label == "owl"


def test_channels_that_cancel_are_refused(detect, model_folder):
    samples = call(8000, 2500)[:, None] * [1, -1]
    soundfile.write("two.wav", samples, 8000)
    with pytest.raises(SystemExit, match="two.wav"):
        detect("two.wav --output found.tsv")
    assert not Path("found.tsv").exists()
    assert "\tno" in detect("two.wav --channel 2")
    detector = SoundEventDetector.from_hparams(model_folder)
    with pytest.raises(InputError, match="cancel.*--channel"):
        detector.detect_file("two.wav")
    stream = detector.stream()
    with pytest.raises(InputError, match="cancel"):
        for block in np.split(samples, 100):
            stream.feed(block)


def test_a_faint_recording_is_heard_and_silence_is_not():
    train(strong_tsv=calls(8000, owl=1000), n_fft=64, n_mels=8, **LEARNS)
    detector = SoundEventDetector.from_hparams("run/model")
    loud = torch.tensor(call(8000, 1000, 99))
    peaks = 10 ** (torch.tensor([[-10], [-70], [-100], [-torch.inf]]) / 20)
    *heard, silent = detector.detect_batch(peaks * loud / loud.abs().max())
    for [event] in heard:
        assert event[:2] == pytest.approx((0.5, 1.5), abs=0.15)
    assert silent == []
