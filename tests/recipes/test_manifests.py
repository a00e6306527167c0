"""The recipe on manifests that a researcher wrote."""

import json
import os

import numpy as np
import pytest
import soundfile

from cmt_plugin import Event, FrameGrid, InputError, SoundEventDetector
from cmt_plugin.data.manifest import Corpus
from cmt_plugin.data.windows import WindowReader, training_windows
from cmt_plugin.files import write_tsv
from tests import runs
from tests.corpora import STRONG_HEADER, write_audio


@pytest.fixture
def manifest(tmp_path):
    """Writes a split's entries, and any audio that is new."""

    def write(split, entries):
        for entry in entries.values():
            path = tmp_path / "corpus" / entry["wav"]
            if not (path.exists() or "gone" in path.name):
                write_audio(path, 6, map(tuple, entry.get("events", ())))
        (tmp_path / f"corpus/{split}.json").write_text(json.dumps(entries))

    return write


@pytest.fixture
def prepare(tmp_path):
    def go(run=runs.run_recipe, **flags):
        flags = {"manifest_folder": tmp_path / "corpus"} | flags
        run(tmp_path / "run", **flags, prepare_only=True)
        return Corpus.load(tmp_path / "run/manifests")

    return go


def clips(numbers, suffix="wav"):
    return {
        str(n): {
            "wav": f"{n}.{suffix}",
            "events": [[n % 4, n % 4 + 1.5, ["007", "no"][n % 2]]],
        }
        for n in numbers
    }


def names(corpus, split):
    return [recording.id for recording in corpus.splits[split]]


def test_a_model_learns_from_paths_and_events_alone(manifest, tmp_path):
    manifest("strong", clips(range(10)))
    manifest("test", clips(range(10, 14), "flac"))
    results = runs.run_recipe(
        tmp_path / "run",
        manifest_folder=tmp_path / "corpus",
        method="supervised",
        min_steps_per_epoch=60,
        lr=0.03,
        dropout=0,
    )
    assert results["corpus"] == "corpus" and results["clips"]["scored"] == 4
    assert results["student"]["intersection_f1"] > 0.7
    detector = SoundEventDetector.from_hparams(tmp_path / "run/model")
    found = detector.detect_file(tmp_path / "corpus/11.flac")
    event = max(found, key=lambda event: event.duration)
    assert event[:3] == (
        pytest.approx(3, abs=0.3),
        pytest.approx(4.5, abs=0.3),
        "no",
    )


def test_entries_are_checked_and_repaired(manifest, prepare):
    events = [[0, 1, "no"], [0.5, 2, "no"], [2.5, 9, "007"]]
    odd = {
        "a": {"wav": "a.wav", "start": 3, "duration": 99, "events": events},
        "late": {"wav": "a.wav", "start": 7, "events": []},
        "gone": {"wav": "gone.wav", "events": []},
        "lossy": {"wav": "b.ogg", "events": []},
        "leak": {"wav": "9.wav", "events": []},
    }
    manifest("valid", clips([9]))
    manifest("strong", odd)

    corpus = prepare()

    [kept] = corpus.splits["strong"]
    assert (kept.start, kept.duration, kept.labels) == (3, 3, ["007", "no"])
    assert kept.events == [Event(0, 2, "no"), Event(2.5, 3, "007")]
    left_out = {r.file: r.what for r in corpus.repairs if r.file != "a"}
    assert left_out.keys() == odd.keys() - {"a"}
    assert (
        "cmt-sed train" in left_out["lossy"]
        and "validation" in left_out["leak"]
    )
    assert "lossy" in names(prepare(runs.run), "strong")


def test_a_wav_that_outruns_its_header_is_never_cut_short(
    manifest, prepare, tmp_path
):
    manifest("strong", clips(range(4)))
    path = tmp_path / "corpus/0.wav"
    path.write_bytes(path.read_bytes() * 2)
    corpus = prepare()
    assert "0" not in names(corpus, "strong") + names(corpus, "valid")
    assert "not plain" in corpus.repairs[0].what


def test_stretches_of_one_file_are_held_out_together(manifest, prepare):
    stretches = {
        f"{n}/{start}": entry
        | {"start": start, "duration": 2, "events": [[0, 1, "no"]]}
        for n, entry in clips(range(4)).items()
        for start in (0, 2, 4)
    }
    manifest("strong", stretches)
    corpus = prepare(valid_share=0.25)
    [held] = {name[0] for name in names(corpus, "valid")}
    assert len(corpus.validation) == 3 and len(corpus.splits["strong"]) == 9
    assert held not in {name[0] for name in names(corpus, "strong")}


def test_paths_may_start_from_a_data_root(manifest, prepare, tmp_path):
    manifest("strong", clips(range(4)))
    text = (tmp_path / "corpus/strong.json").read_text()
    (tmp_path / "lists").mkdir()
    # As a Windows editor saves it.
    (tmp_path / "lists/strong.json").write_text(
        text.replace('"0.wav', '"{data_root}/0.wav'), "utf-8-sig"
    )
    corpus = prepare(
        manifest_folder=tmp_path / "lists", data_folder=tmp_path / "corpus"
    )
    assert len(corpus.splits["strong"] + corpus.validation) == 4


def test_a_runs_manifests_serve_another_and_notice_new_audio(
    manifest, prepare, tmp_path
):
    manifest("strong", clips(range(6)))
    first = prepare()
    os.rename(tmp_path / "run/manifests", tmp_path / "kept")
    assert prepare(manifest_folder=tmp_path / "kept").splits == first.splits

    changed = first.splits["strong"][0]
    soundfile.write(changed.wav, soundfile.read(changed.wav)[0] / 2, 8000)
    again = prepare(manifest_folder=tmp_path / "kept")
    assert again.splits["strong"][0].digest != changed.digest


@pytest.mark.parametrize(
    "name, text, message",
    [
        ("unlabelled", "{}", "but found unlabelled.json"),
        ("weak", "[]", "weak.json: expected entries by name"),
        (
            "weak",
            '{"a": {"wav": "0.wav",}}',
            "weak.json: not valid JSON.*line 1",
        ),
        (
            "weak",
            '{"a": {"wav": "0.wav"}, "a": {"wav": "1.wav"}}',
            "a is given twice",
        ),
        ("weak", '{"a": "0.wav"}', "the entry a: it needs a path"),
        ("weak", '{"a": {"wav": "0.wav"}}', "the entry a: it has no labels"),
        ("weak", '{"a": {"wav": "0.wav", "labels": "no"}}', "a list of names"),
        (
            "weak",
            '{"a": {"wav": "0.wav", "label": ["no"]}}',
            "label is not one of",
        ),
        ("test", '{"a": 1}', "the entry a: it needs a path"),
        ("test", '{"../a": {"wav": "0.wav", "events": []}}', "within a folder"),
        ("valid", '{"a": {"wav": "0.wav", "events": null}}', "the entry a"),
        (
            "valid",
            '{"a": {"wav": "0.wav", "events": [["no", 1, 2]]}}',
            "rows such as",
        ),
        (
            "valid",
            '{"a": {"wav": "0.wav", "events": [[2, 1, "no"]]}}',
            "rows such as",
        ),
        (
            "valid",
            '{"a": {"wav": "0.wav", "events": [[1, 2, 7]]}}',
            "rows such as",
        ),
        (
            "valid",
            '{"a": {"wav": "0.wav", "events": [], "start": "1"}}',
            "take seconds",
        ),
        (
            "valid",
            '{"a": {"wav": "b.wav", "events": []}}',
            "corpus/b.wav: no usable valid.*no audio",
        ),
    ],
)
def test_a_mistake_names_the_file_and_the_cause(
    name, text, message, manifest, prepare, tmp_path
):
    manifest("strong", clips(range(4)))
    (tmp_path / f"corpus/{name}.json").write_text(text)
    with pytest.raises(InputError, match=message):
        prepare()


def test_times_in_milliseconds_are_refused(manifest, prepare, tmp_path):
    manifest("strong", clips(range(4)))
    events = [[500, 1500, "no"], [2000, 2500, "no"], [0, 400, "no"]]
    manifest("valid", {"a": {"wav": "a.wav", "events": events}})
    with pytest.raises(InputError, match="valid.json: 3 of 3 .* in seconds"):
        prepare()
    write_tsv(
        tmp_path / "corpus/ms.tsv",
        [STRONG_HEADER, *(["a", *e] for e in events)],
    )
    with pytest.raises(InputError, match="ms.tsv: 3 of 3 .* in seconds"):
        prepare(
            runs.run,
            manifest_folder=None,
            strong_tsv=tmp_path / "corpus/ms.tsv",
        )


def test_classes_that_differ_in_case_get_a_warning(manifest, prepare):
    manifest("strong", clips(range(4)))
    manifest("weak", {"a": {"wav": "a.wav", "labels": ["No"]}})
    assert "differ only in case: No, no." in prepare().warnings[-1]


def stretch(name, start, duration):
    events = [[0, 1, "no"]]
    return {
        "wav": f"{name}.wav",
        "start": start,
        "duration": duration,
        "events": events,
    }


@pytest.mark.parametrize("is_continued", [True, False])
def test_no_stretch_of_trained_audio_is_scored(
    is_continued, manifest, tmp_path
):
    flags = runs.BRIEF | {"manifest_folder": tmp_path / "corpus"}
    manifest("valid", clips([9]))
    manifest("strong", {"a": stretch("a", 0, 6), "b": stretch("b", 0, 3)})
    runs.run_recipe(tmp_path / "run", **flags)
    manifest("strong", {"c": stretch("c", 0, 6)})
    test = {"in a": ("a", 2, 2), "over b": ("b", 2, 2), "after b": ("b", 3, 3)}
    manifest("test", {name: stretch(*place) for name, place in test.items()})

    if is_continued:
        runs.run_recipe(output := tmp_path / "run", "--test_only", **flags)
    else:
        start = tmp_path / "run/model"
        runs.run_recipe(output := tmp_path / "next", **flags, init_from=start)

    assert names(Corpus.load(output / "manifests"), "test") == ["after b"]


def test_a_run_on_overlapping_stretches_keeps_its_splits(manifest, tmp_path):
    places = [(n, start, 3) for n in range(4) for start in (0, 1.5, 3)]
    manifest("strong", {str(place): stretch(*place) for place in places})
    flags = runs.BRIEF | {"manifest_folder": tmp_path / "corpus"}
    runs.run_recipe(tmp_path / "run", **flags)
    first = Corpus.load(tmp_path / "run/manifests")
    runs.run_recipe(tmp_path / "run", **flags, number_of_epochs=2)
    assert Corpus.load(tmp_path / "run/manifests").splits == first.splits


def test_cmt_sed_takes_a_channel_of_a_runs_manifests(
    manifest, prepare, tmp_path
):
    for n in range(4):
        write_audio(tmp_path / f"corpus/{n}.wav", 6, channels=2)
    manifest("strong", clips(range(4)))
    prepare()
    os.rename(tmp_path / "run/manifests", tmp_path / "kept")
    corpus = prepare(runs.run, manifest_folder=tmp_path / "kept", channel=2)
    assert {
        soundfile.info(r.wav).channels for r in corpus.splits["strong"]
    } == {1}


def two_corpora(numbers, weak=False):
    """Both sounds are in every clip, and each corpus labels only its own."""
    entries = {}
    for n in numbers:
        label = ["007", "no"][n % 2]
        entries[str(n)] = {"wav": f"{n}.wav", "classes": [label]} | (
            {"labels": [label] * (n % 4 < 2)}
            if weak
            else {"events": [both_events(n)[n % 2]]}
        )
    return entries


def both_events(n):
    return [[n % 3, n % 3 + 1.5, "007"], [4 - n % 5, 5.5 - n % 5, "no"]]


def test_corpora_with_different_classes_train_together(manifest, tmp_path):
    for n in range(32):
        write_audio(tmp_path / f"corpus/{n}.wav", 6, both_events(n))
    manifest("strong", two_corpora(range(20)))
    manifest("valid", two_corpora(range(20, 26)))
    manifest("test", two_corpora(range(26, 32)))
    results = runs.run_recipe(
        tmp_path / "run",
        manifest_folder=tmp_path / "corpus",
        method="supervised",
        min_steps_per_epoch=200,
        lr=0.03,
        dropout=0,
    )
    # Taken for absent, half of the events would be taught and scored as false.
    assert results["student"]["intersection_f1"] > 0.9
    assert results["validation"]["student"]["intersection_f1"] > 0.9
    detector = SoundEventDetector.from_hparams(tmp_path / "run/model")
    found = detector.detect_file(tmp_path / "corpus/26.wav")
    assert {event.label for event in found} == {"007", "no"}


@pytest.mark.parametrize("split", ["weak", "valid_weak"])
def test_a_weak_clip_says_nothing_of_other_classes(split, manifest, prepare):
    manifest("strong", clips(range(4, 8)))
    manifest("valid", clips([8]))
    manifest(split, two_corpora(range(4), weak=True))
    corpus = prepare()
    grid = FrameGrid(8000, 256, 2, 6.0)
    reader = WindowReader(grid, corpus.classes)
    windows = training_windows(corpus.splits[split], grid)
    np.testing.assert_array_equal(
        [reader.targets(window)[1] for window in windows],
        [[1, np.nan], [np.nan, 1], [0, np.nan], [np.nan, 0]],
    )


def test_a_label_outside_an_entrys_classes_is_refused(manifest, prepare):
    manifest("strong", {"a": clips([1])["1"] | {"classes": ["No"]}})
    with pytest.raises(InputError, match="entry a: it has no, which is not in"):
        prepare()
