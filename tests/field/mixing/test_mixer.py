import numpy as np
import pandas as pd
import pytest
import soundfile
from scipy import signal

from cmt_plugin import InputError
from cmt_plugin.data.desed_layout import DESED_LAYOUT
from cmt_plugin.data.mixed_corpus import ALL_EVENTS_TABLE
from cmt_plugin.data.soundscapes import active_stretches
from cmt_plugin.field.mixing.mixer import Conditions, mix_corpus
from cmt_plugin.files import read_json
from tests.runs import run

SIZES = {"strong": 12, "weak": 6, "unlabeled": 12, "valid": 6, "test": 12}
HERTZ = {"low": 2000, "no": 6000}


@pytest.fixture
def soundbank(tmp_path):
    for label, hertz in HERTZ.items():
        (tmp_path / "bank" / label).mkdir(parents=True)
        for n in range(5):
            tone = np.sin(
                2 * np.pi * hertz * np.arange(0, 1 + n / 5, 1 / 16000)
            )
            path = tmp_path / "bank" / label / f"{n}.wav"
            soundfile.write(path, np.pad(tone / 2, 8000), 16000)
    return tmp_path / "bank"


def mixed(soundbank, output, sizes=SIZES, **options):
    mix_corpus(soundbank, output, sizes=sizes, **options)
    return pd.read_csv(output / ALL_EVENTS_TABLE, sep="\t")


def test_labels_say_exactly_when_each_sound_is_heard(soundbank, tmp_path):
    mixed(soundbank, tmp_path / "out")
    audio, table, _ = DESED_LAYOUT["test"]
    events = pd.read_csv(tmp_path / "out" / table, sep="\t")
    assert events.filename.nunique() == 12
    for name, onset, offset, label in events.itertuples(index=False):
        samples, rate = soundfile.read(tmp_path / "out" / audio / name)
        hertz, times, power = signal.spectrogram(samples, rate, noverlap=192)
        band = power[hertz == HERTZ[label]][0]
        heard = times[band > band.max() / 3]
        assert [heard[0], heard[-1]] == pytest.approx([onset, offset], abs=0.02)


def assert_sources_are_kept_apart(events, origin):
    sources = events.groupby("split").source.agg(lambda s: set(map(origin, s)))
    labelled = sources["strong"] | sources["weak"]
    assert not sources["test"] & (labelled | sources["unlabeled"])
    assert not sources["valid"] & (labelled | sources["test"])


@pytest.mark.parametrize("fold", [1, 4, 5])
def test_no_source_is_both_trained_and_tested_on(fold, soundbank, tmp_path):
    events = mixed(soundbank, tmp_path / "out", test_fold=fold)
    assert_sources_are_kept_apart(events, str)


def test_esc50s_folds_are_followed(reference_data, tmp_path):
    events = mixed(reference_data / "esc10", tmp_path / "out", test_fold=5)
    assert_sources_are_kept_apart(events, lambda path: path.split("-")[1])
    folds = events.source.str.removeprefix("audio/").str[0]
    assert folds.groupby(events.split).agg(set).to_dict() == {
        "test": {"5"},
        "strong": {"1"},
        "weak": {"1"},
        "valid": {"2"},
        "unlabeled": {"2", "3", "4"},
    }


def test_the_seed_decides_everything(soundbank, tmp_path):
    def content(name, seed):
        mixed(soundbank, tmp_path / name, seed=seed)
        return [p.read_bytes() for p in sorted((tmp_path / name).rglob("*.*"))]

    assert content("a", 1) == content("b", 1) != content("c", 2)


def test_short_gaps_are_joined_and_short_stretches_dropped():
    levels = np.repeat([1, 0, 0.1, 0.04, 1, 0], [200, 380, 200, 400, 100, 100])
    assert active_stretches(levels, sample_rate=1000) == [(0, 780)]


def test_a_folder_in_use_is_left_alone(soundbank):
    with pytest.raises(InputError, match="not empty"):
        mix_corpus(soundbank, soundbank / "low")


def test_a_class_with_too_few_recordings_is_named(soundbank, tmp_path):
    (soundbank / "no" / "0.wav").write_text("not audio")
    with pytest.raises(InputError, match="Too few for: no"):
        mix_corpus(soundbank, tmp_path / "out")


def test_conditions_thin_the_events_and_move_none(soundbank, tmp_path):
    sizes = SIZES | {"unlabeled": 150}
    plain = mixed(soundbank, tmp_path / "plain", sizes)
    conditions = Conditions(None, 0.4, {"no": 0.2}, ["unlabeled"])
    thinned = mixed(soundbank, tmp_path / "thin", sizes, conditions=conditions)
    assert len(thinned.merge(plain)) == len(thinned)
    kept = (
        thinned.groupby(["split", "event_label"]).size()
        / plain.groupby(["split", "event_label"]).size()
    )
    assert (kept.drop("unlabeled") == 1).all()
    # Three standard deviations of a binomial share, of about 110 events.
    assert kept["unlabeled", "low"] == pytest.approx(0.6, abs=0.14)
    assert kept["unlabeled", "no"] == pytest.approx(0.12, abs=0.09)


def test_empty_clips_are_labelled_as_empty(soundbank, tmp_path):
    conditions = Conditions(empty_share=0.5)
    events = mixed(soundbank, tmp_path / "out", conditions=conditions)
    flags = {"data_folder": tmp_path / "out", "sample_rate": 16000}
    run(tmp_path / "run", **flags, prepare_only=True)
    for split in "strong", "test", "unlabeled":
        clips = read_json(tmp_path / "run" / "manifests" / f"{split}.json")
        occupied = events[events.split == split].filename.nunique()
        assert 0 < occupied < len(clips) == SIZES[split]


@pytest.mark.parametrize("seconds", [6, 45])
def test_test_clips_hear_other_background(seconds, soundbank, tmp_path):
    hertz = np.repeat([300, 300, 900], seconds * 16000 // 3)
    hum = np.sin(2 * np.pi * hertz * np.arange(len(hertz)) / 16000)
    (tmp_path / "noise").mkdir()
    soundfile.write(tmp_path / "noise" / "hum.flac", hum / 9, 16000)
    soundfile.write(tmp_path / "noise" / "silent.wav", 0 * hum, 16000)
    conditions = Conditions(tmp_path / "noise", empty_share=1)
    mixed(soundbank, tmp_path / "out", conditions=conditions)
    for split, place in DESED_LAYOUT.items():
        for path in (tmp_path / "out" / place.audio).glob("*.wav"):
            samples, rate = soundfile.read(path)
            bands, power = signal.welch(samples, rate, nperseg=1600)
            high = power[abs(bands - 900) < 50].sum() / power.sum()
            assert high == pytest.approx(float(split == "test"), abs=0.01)
            assert samples.std() == pytest.approx(0.005, rel=0.01)


@pytest.mark.parametrize(
    "conditions, message",
    [
        (Conditions(empty_share=75), "--empty_share: 75"),
        (Conditions(frequencies={"low": 5}), "--frequencies low: 5"),
        (Conditions(frequencies={"owl": 0.5}), "names owl"),
    ],
)
def test_impossible_conditions(conditions, message, soundbank, tmp_path):
    with pytest.raises(InputError, match=message):
        mix_corpus(soundbank, tmp_path / "out", conditions=conditions)
