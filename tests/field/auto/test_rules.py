"""Each rule of the preset auto, on corpora of very different scales."""

import numpy as np
import pytest
import soundfile
import torch
from scipy import signal

from cmt_plugin import Event, FrameGrid, InputError, MelMagnitudes
from cmt_plugin.data.manifest import SPLITS, Corpus, Recording
from cmt_plugin.data.windows import WindowReader, training_windows
from cmt_plugin.evaluation.postprocessing import median_filters, postprocess
from cmt_plugin.evaluation.stitching import RawScores
from cmt_plugin.field.auto import feature_rules as hearing
from cmt_plugin.field.auto.misfits import misfit_warnings
from cmt_plugin.field.auto.preset import choose_settings
from cmt_plugin.field.auto.survey import Survey
from cmt_plugin.training.streams import TrainingStreams


@pytest.fixture(autouse=True)
def encoder_is_at_hand(monkeypatch):
    monkeypatch.setattr(hearing, "_require_whisper", lambda _: None)


@pytest.fixture
def corpus(tmp_path):
    """Copies of a recording with five tones, and ``hum`` far below them."""

    def make(rate, hertz, length, period=None, hum=0.0, **sizes):
        period = period or 4 * length
        seconds = max(6 * period, 1)
        time = np.arange(round(seconds * rate)) / rate
        samples = np.random.default_rng(0).normal(0, 0.001, len(time))
        samples += hum * np.sin(2 * np.pi * 100 * time)
        events = [
            Event(n * period, n * period + length, "a") for n in range(1, 6)
        ]
        for onset, offset, *_ in events:
            inside = (onset <= time) & (time < offset)
            rise = np.hanning(inside.sum()) ** 0.25
            samples[inside] += (
                0.1 * rise * np.sin(2 * np.pi * hertz * time[inside])
            )
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.wav"
        soundfile.write(path, samples, rate)
        one = Recording("x", str(path), seconds, events, ["a"])
        kinds = {"strong": one, "weak": one._replace(events=None)}
        kinds["unlabeled"] = Recording("x", "never read.wav", seconds)
        # No rule may open these, and their events must set no scale.
        secret = Recording("t", "test.wav", 9e4, [Event(0, 1e-4, "a")], ["a"])
        splits = {split: [secret] for split in SPLITS}
        for split, recording in kinds.items():
            splits[split] = [
                recording._replace(id=n)
                for n in range((sizes or {"strong": 2}).get(split, 0))
            ]
        return Corpus(["a"], splits, {})

    return make


def chosen(corpus, has_gpu=False, **given):
    return choose_settings(Survey(corpus), given, has_gpu).values


def grid_of(settings):
    rate, hop = settings["sample_rate"], settings["hop_length"]
    return FrameGrid(rate, hop, 1, settings["window_seconds"])


@pytest.mark.parametrize(
    "rate, hertz, length, encoder",
    [
        (384_000, 110_000, 0.01, "none"),
        (48_000, 4000, 0.05, "none"),
        (44_100, 1000, 0.8, "whisper"),
        (96_000, 30_000, 0.5, "none"),
        (4000, 30, 90, "none"),
    ],
)
def test_the_model_can_hear_the_events(rate, hertz, length, encoder, corpus):
    data = corpus(rate, hertz, length)
    settings = chosen(data)
    grid = grid_of(settings)
    assert settings["encoder"] == encoder
    assert 2 * hertz < grid.sample_rate <= min(rate, 40 * hertz)
    assert (
        hertz / 20 < settings["f_min"] < hertz < settings["f_max"] < 4 * hertz
    )
    assert min(length / 9, 0.2) <= grid.frame_seconds <= length / 3.5
    assert 90 < grid.window_frames < 160
    assert settings["median_frames"] // 2 * grid.frame_seconds < length
    assert settings["time_shift"] == grid.window_frames // 2
    names = "sample_rate n_fft hop_length n_mels f_min f_max".split()
    assert MelMagnitudes(*map(settings.get, names)).bands.sum(0).all()
    assert not misfit_warnings(Survey(data), settings | {"grid": grid})


@pytest.mark.parametrize(
    "lengths, encoder, frame",
    [
        ({"a": [0.02, 0.02, 1.2, 1.2, 1.2]}, "whisper", 0.128),
        ({"a": [0.08] * 5, "b": [1] * 5, "c": [1] * 5}, "whisper", 0.064),
        ({"a": [0.08] * 5, "b": [0.08] * 5, "c": [1] * 5}, "none", 0.016),
        ({"a": [0.02] * 5, "b": [1] * 5, "c": [1] * 5}, "none", 0.016),
    ],
)
def test_fragments_or_one_brisk_class_do_not_cost_the_encoder(
    lengths, encoder, frame, corpus
):
    data = corpus(16000, 1000, 1.2, strong=1)
    (one,) = data.splits["strong"]
    events = [
        Event(tone.onset, tone.onset + length, label)
        for label, some in lengths.items()
        for tone, length in zip(one.events, some)
    ]
    data.splits["strong"] = [one._replace(events=events)]
    settings = chosen(Corpus(list(lengths), data.splits, {}))
    assert settings["encoder"] == encoder
    assert grid_of(settings).frame_seconds == pytest.approx(frame, rel=0.01)


@pytest.mark.parametrize(
    "length, period, rivals",
    [
        (0.8, 3.2, {"encoder": ["none"]}),
        (0.05, 0.2, {"encoder": ["whisper"]}),
        (0.05, 0.051, {"encoder": ["whisper"], "hop_length": [32]}),
    ],
)
def test_rivals_are_the_other_encoder_and_finer_frames(
    length, period, rivals, corpus
):
    survey, given = Survey(corpus(16000, 1000, length, period)), {}
    given["sample_rate"] = 16000
    assert choose_settings(survey, given, False).rivals == rivals
    given |= {"encoder": "none", "hop_length": 99}
    assert not choose_settings(survey, given, False).rivals


def test_whisper_is_fitted_to_ultrasound(corpus):
    settings = chosen(corpus(384_000, 110_000, 0.01), encoder="whisper")
    assert settings["f_min"] < 110_000 < settings["f_max"]
    assert settings["hop_length"] == 2 * settings["encoder_hop_length"]
    assert grid_of(settings).frame_seconds < 0.01 / 4


def test_a_whistle_over_rumble_sets_the_band(tmp_path):
    """The rumble's chance swings have far more power than the whistle."""
    rng, rate = np.random.default_rng(0), 32_000
    time = np.arange(60 * rate) / rate
    low_pass = signal.butter(2, 100, fs=rate, output="sos")
    swell = np.interp(time, np.arange(121) / 2, rng.uniform(0.1, 1, 121))
    samples = 3 * swell * signal.sosfilt(low_pass, rng.normal(size=len(time)))
    samples += rng.normal(0, 0.001, len(time))
    samples += 0.005 * np.sin(2 * np.pi * 5000 * time) * (time % 3 < 0.3)
    soundfile.write(tmp_path / "a.wav", samples, rate, "FLOAT")
    events = [Event(3 * n, 3 * n + 0.3, "a") for n in range(20)]
    data = Corpus(["a"])
    data.splits["strong"] = [
        Recording("a", str(tmp_path / "a.wav"), 60.0, events, ["a"])
    ]
    settings = chosen(data, encoder="none")
    assert 1000 < settings["f_min"] < 5000 < settings["f_max"] < 10_000
    assert 4000 <= Survey(data).lowest_hertz["a"] <= 5000


def test_marks_change_no_measurement(corpus):
    data = corpus(4000, 1000, 0.15, 0.2, hum=0.5, strong=20, unlabeled=15)
    before, one = chosen(data), data.splits["strong"][0]
    marks = [Event(0.2, 0.21, "a")]
    marked = one._replace(duration=600.0, events=marks, marked=marks)
    data.splits["strong"] += [marked] * 100
    assert Survey(data).seconds("strong") == pytest.approx(20 * 1.2 + 1)
    after = chosen(data)
    # Marks are trained on, so they count in the batches and the steps.
    changed = {name for name in before if before[name] != after[name]}
    assert changed <= {"batch_sizes", "min_steps_per_epoch", "schedule_epochs"}


@pytest.mark.parametrize(
    "n_recordings, shift, exclusive",
    [(20, 0.05, True), (20, 0.04, False), (1, 0.05, False)],
)
def test_one_class_at_a_time_needs_evidence(
    n_recordings, shift, exclusive, corpus
):
    data = corpus(8000, 1000, 0.05, strong=n_recordings)
    one = data.splits["strong"][0]
    later = [Event(e.onset + shift, e.offset + shift, "b") for e in one.events]
    both = one._replace(events=sorted(one.events + later))
    data.splits["strong"], data.classes = [both] * n_recordings, ["a", "b"]
    assert chosen(data).get("one_class_at_a_time", False) == exclusive


@pytest.mark.parametrize("frame", [0.016, 0.032, 0.064])
def test_perfect_scores_keep_close_events(frame, corpus):
    rng, events, onset = np.random.default_rng(0), [], 0.3
    for pause in rng.uniform(-0.02, 0.2, 300).clip(min=0):
        events.append(Event(onset, onset + rng.uniform(0.5, 0.9), "a"))
        onset = events[-1].offset + pause
    data = corpus(16000, 1000, 50, period=55, strong=1)
    one = data.splits["strong"][0]._replace(events=events)
    data.splits["strong"] = [one]
    settings = chosen(data, hop_length=round(16000 * frame), sample_rate=16000)
    grid = FrameGrid(16000, settings["hop_length"], 1, one.duration)
    [window] = training_windows([one], grid, settings["separate_events"])
    targets = WindowReader(grid, ["a"]).targets(window)[0].numpy()
    times = grid.timestamps(len(targets), one.duration)
    filters = median_filters(settings["median_frames"], ["a"])
    scores = postprocess(RawScores(times, targets, targets), filters)
    found = [event[:2] for event in scores.events(["a"])]
    np.testing.assert_allclose(found, [e[:2] for e in events], atol=frame)


def test_short_pauses_shorten_the_frames_and_the_filter(corpus):
    apart = chosen(corpus(8000, 1000, 0.1))
    close = chosen(corpus(8000, 1000, 0.1, period=0.11))
    assert grid_of(close).frame_seconds < grid_of(apart).frame_seconds
    assert close["median_frames"] // 2 * grid_of(close).frame_seconds <= 0.01


def test_a_window_is_no_longer_than_the_recordings(corpus):
    settings = chosen(corpus(16000, 1000, 0.5, period=0.6))
    assert settings["window_seconds"] == pytest.approx(3.6)


@pytest.mark.parametrize(
    "length, period, hum, quantile",
    [
        (0.05, 1, 0, 0),
        (0.05, 1, 0.5, 0.3),
        (0.15, 0.2, 0.5, 0),
        (30, 120, 0.5, 0),
    ],
)
def test_a_loud_background_is_evened_out(length, period, hum, quantile, corpus):
    settings = chosen(corpus(4000, 1000, length, period, hum))
    assert settings["noise_quantile"] == quantile


@pytest.mark.parametrize("hertz, length", [(40_000, 0.02), (1000, 0.6)])
def test_weak_labels_alone_give_the_scale(hertz, length, corpus):
    settings = chosen(corpus(4 * hertz, hertz, length, weak=40))
    assert length / 10 < grid_of(settings).frame_seconds < length / 3
    assert settings["f_min"] < hertz < settings["f_max"]
    assert settings["batch_sizes"][0] == 0 < settings["batch_sizes"][1]


def test_without_its_weights_no_encoder_is_chosen(corpus, monkeypatch):
    def absent(source):
        raise InputError("no network")

    monkeypatch.setattr(hearing, "_require_whisper", absent)
    assert chosen(corpus(16000, 1000, 0.8))["encoder"] == "none"


def test_the_method_and_the_batches_follow_the_amounts(corpus):
    alone = chosen(corpus(8000, 1000, 0.05, strong=100))
    assert (alone["method"], alone["batch_sizes"]) == ("supervised", [12, 0, 0])
    assert alone["weak_loss_weight"] == 0
    data = corpus(8000, 1000, 0.05, strong=6000, weak=30, unlabeled=9000)
    mixed, on_gpu = chosen(data), chosen(data, has_gpu=True)
    assert (mixed["method"], mixed["batch_sizes"]) == ("cmt_plus", [11, 1, 16])
    assert "weak_loss_weight" not in mixed
    steps = [
        s["min_steps_per_epoch"] * s["schedule_epochs"]
        for s in (alone, mixed, on_gpu)
    ]
    assert steps[0] < 1000 and steps[1] * 11 > 9 * 6000 and steps[2] > steps[1]


@pytest.mark.parametrize(
    "n_valid, with_a, with_b, expected",
    [
        (100, 10, 70, [0.1, 0.5]),  # Never above the labels' share
        (100, 10, 0, [0.1, 0.5]),  # Perhaps "b" was not labelled there
        (100, 42, 55, None),  # Chance explains it
        (10, 1, 1, None),  # Too few to tell
    ],
)
def test_the_validation_set_tells_how_rare_a_class_is(
    n_valid, with_a, with_b, expected, corpus
):
    data = corpus(8000, 1000, 0.05, strong=1, unlabeled=200)
    (one,) = data.splits["strong"]
    both = [event._replace(label=k) for k in "ab" for event in one.events]

    def clips(n, **holding):
        return [
            one._replace(events=[e for e in both if i < holding[e.label]])
            for i in range(n)
        ]

    data.classes.append("b")
    data.splits["strong"] = clips(100, a=50, b=50)
    data.splits["valid"] = clips(n_valid, a=with_a, b=with_b)
    data.splits["valid_weak"] = []
    assert chosen(data)["unlabeled_frequencies"] == expected


def test_later_choices_build_on_what_was_given(corpus):
    data = corpus(48_000, 4000, 0.05)
    free, bound = chosen(data), chosen(data, sample_rate=48_000, method="cmt")
    assert (bound["sample_rate"], bound["method"]) == (48_000, "cmt")
    assert free["sample_rate"] != 48_000
    assert grid_of(bound).frame_seconds == grid_of(free).frame_seconds


FULL = {
    "preset": "full",
    "grid": FrameGrid(16000, 256, 4, 10.0),
    "median_frames": 7,
    "f_max": None,
    "batch_sizes": [12, 12, 24],
    "min_steps_per_epoch": 10,
}


@pytest.mark.parametrize(
    "sound, sizes, flags",
    [
        ((16000, 1000, 0.5), {}, []),
        ((16000, 1000, 0.1, 2), {}, ["--median_frames"]),
        ((16000, 1000, 0.03, 2), {}, ["--hop_length", "--median_frames"]),
        ((48000, 15000, 0.5), {}, ["--sample_rate"]),
        ((16000, 1000, 0.25, 0.3), {}, ["Lower --window_seconds"]),
        ((16000, 1000, 0.4), {"strong": 6000, "weak": 30}, ["per_epoch 500"]),
        ((16000, 1000, 0.4), {"strong": 10_000, "weak": 1400}, []),
    ],
)
def test_a_misfit_names_its_flag(sound, sizes, flags, corpus):
    warnings = misfit_warnings(Survey(corpus(*sound, **sizes)), FULL)
    for warning, flag in zip(warnings, flags, strict=True):
        assert flag in warning


def test_a_rare_class_is_drawn_often_enough(corpus):
    data = corpus(8000, 1000, 0.05, strong=199)
    rare = data.splits["strong"][0]._replace(events=[Event(0, 1, "b")])
    data.splits["strong"].append(rare)
    data.classes.append("b")
    grid, rows = FrameGrid(8000, 64, 1, 1.25), [12, 0, 0]
    streams = TrainingStreams(data, grid, rows, 200, 0, rare_class_share=0.1)
    drawn = torch.tensor(list(streams.sampler)).flatten()
    share = np.mean([streams.windows[p].recording is rare for p in drawn])
    assert share == pytest.approx(20 / 219, abs=0.01)


@pytest.mark.parametrize("rate, hertz", [(100, 12), (250, 20), (1000, 15)])
def test_every_band_of_infrasound_has_a_bin(rate, hertz, corpus):
    settings = chosen(corpus(rate, hertz, 8.0))
    names = "sample_rate n_fft hop_length n_mels f_min f_max".split()
    assert settings["f_min"] < hertz < settings["f_max"] <= rate / 2
    assert MelMagnitudes(*map(settings.get, names)).bands.any(0).all()
