import os
from collections import namedtuple

import numpy as np
import pytest
import soundfile
from speechbrain.dataio.dataset import DynamicItemDataset

from cmt_plugin import Event, InputError
from cmt_plugin.audio import reading
from cmt_plugin.data.manifest import Corpus
from cmt_plugin.data.report import preparation_report
from cmt_plugin.field import file_search as folders
from cmt_plugin.files import write_tsv
from tests.corpora import CLASSES, STRONG_HEADER, write_audio

Source = namedtuple("Source", "split folder table", defaults=[None])


@pytest.fixture
def source(tmp_path):
    """Makes a source with plain clips, and extra rows that have no audio."""

    def make(split, rows=(), n_clips=10, weak=False):
        plain = [
            (f"{n}.wav", 0.25, 0.5, CLASSES[1 + n % 2]) for n in range(n_clips)
        ]
        for name, *_ in plain:
            write_audio(tmp_path / split / name)
        header = STRONG_HEADER
        if weak:
            header, plain = (
                ["filename", "event_labels"],
                [r[::3] for r in plain],
            )
        write_tsv(tmp_path / f"{split}.tsv", [header, *plain, *rows])
        return Source(split, tmp_path / split, tmp_path / f"{split}.tsv")

    return make


@pytest.fixture
def prepare(prepared):
    def run(*sources, **options):
        for split, folder, table in sources:
            options |= {f"{split}_folder": folder, f"{split}_tsv": table}
        corpus = prepared(**options)
        return corpus, [repair[:3] for repair in corpus.repairs]

    return run


def by_id(corpus, split):
    return {recording.id: recording for recording in corpus.splits[split]}


def test_unusable_audio_is_left_out_and_listed(source, prepare):
    names = ["missing.wav", "empty.wav", "text.wav", "nan.wav", "none.wav"]
    test = source("test", [(name, 0, 1, "no") for name in names])
    (test.folder / "empty.wav").touch()
    (test.folder / "text.wav").write_text("<html>Video unavailable</html>")
    soundfile.write(test.folder / "nan.wav", [0, np.nan], 8000, "FLOAT")
    soundfile.write(test.folder / "none.wav", [], 8000)

    corpus, repairs = prepare(source("strong"), test)

    assert {file: what for _, what, file in repairs} == {
        "missing.wav": "left out: no audio",
        "empty.wav": "left out: not readable as audio",
        "text.wav": "left out: not readable as audio",
        "nan.wav": "left out: non-finite samples",
        "none.wav": "left out: no samples",
    }
    report = preparation_report(corpus)
    assert ["test", "15", "10", "0.00"] in map(str.split, report.splitlines())
    assert "Only 10 of the 15" in report and "do not compare" in report


def test_events_are_repaired_and_clips_without_any_are_kept(source, prepare):
    rows = [("0.wav", 0.5, 0.7, "007"), ("0.wav", 0.6, 1.4, "007"), ("q.wav",)]
    test = source("test", rows)
    write_audio(test.folder / "q.wav")
    corpus, repairs = prepare(source("strong"), test)
    assert by_id(corpus, "test")["0"].events == [
        Event(0.25, 0.5, "007"),
        Event(0.5, 1.0, "007"),
    ]
    assert by_id(corpus, "test")["q"].events == []
    assert [what for _, what, _ in repairs] == [
        "clipped an offset to the audio",
        "merged overlapping events",
    ]


def test_a_stream_that_ends_up_empty_is_an_error(source, prepare):
    weak = source("weak", [("gone.wav", "no")], n_clips=0, weak=True)
    weak.folder.mkdir()
    with pytest.raises(
        InputError, match="weak.tsv.*: no usable weak.*no audio"
    ):
        prepare(source("strong"), weak)


def test_some_labels_must_exist(source, prepare):
    with pytest.raises(InputError, match="no labels to train on"):
        prepare(Source("unlabeled", source("strong").folder))


def test_a_test_file_is_left_out_of_training_under_any_name(source, prepare):
    strong, test = source("strong", [("link.wav", 0, 1, "007")]), source("test")
    (strong.folder / "link.wav").symlink_to(test.folder / "3.wav")
    corpus, repairs = prepare(strong, test, source("valid"))
    assert repairs == [
        ("strong", "left out: a validation or test clip", "link")
    ]
    assert len(corpus.splits["strong"]) == 10


def test_validation_is_a_seeded_share_kept_out_of_every_stream(source, prepare):
    strong = source("strong", n_clips=20)

    def held_out(seed):
        everything = Source("unlabeled", strong.folder)
        corpus, _ = prepare(strong, everything, valid_share=0.2, seed=seed)
        held = by_id(corpus, "valid").keys()
        assert len(held) == 4 and "validation results" in corpus.notes[0]
        for split in "strong", "unlabeled":
            assert len(corpus.splits[split]) == 16
            assert not held & by_id(corpus, split).keys()
        return held

    assert held_out(1) == held_out(1) != held_out(2)


def test_a_long_weak_recording_is_kept(source, prepare):
    weak = source("weak", [("long.wav", "007")], weak=True)
    write_audio(weak.folder / "long.wav", seconds=30)
    corpus, repairs = prepare(weak)
    assert repairs == [] and by_id(corpus, "weak")["long"].duration == 30
    assert corpus.scored_split == "valid_weak"


def test_a_bare_name_is_found_in_a_subfolder_unless_ambiguous(source, prepare):
    strong = source("strong", [("deep.wav", 0, 1, "007")])
    write_audio(strong.folder / "a" / "deep.flac")
    for path in list(strong.folder.glob("*.*")):
        path.rename(strong.folder / "a" / path.name)
    assert prepare(strong)[1] == []
    write_audio(strong.folder / "b" / "deep.wav")
    with pytest.raises(InputError, match="any of a/deep.flac, b/deep.wav"):
        prepare(strong)


def test_manifests_keep_text_and_open_in_speechbrain(source, prepare, tmp_path):
    strong = source("strong", [("0.wav", 0, 1, label) for label in CLASSES])
    write_audio(tmp_path / "pool" / "a.wav")
    (tmp_path / "pool/a.wav").rename(
        tmp_path / "pool" / os.fsdecode(b"\xfc.wav")
    )
    corpus, _ = prepare(strong, Source("unlabeled", tmp_path / "pool"))
    corpus.save(tmp_path / "out")
    assert corpus.classes == CLASSES
    assert Corpus.load(tmp_path / "out") == corpus
    dataset = DynamicItemDataset.from_json(tmp_path / "out" / "strong.json")
    assert dataset.data["0"]["labels"] == CLASSES


def test_the_cache_follows_the_audio_and_the_rate(source, prepare, monkeypatch):
    sources = source("strong"), source("valid")

    def write(seconds):
        write_audio(sources[0].folder / "0.ogg", seconds)

    def cached(**options):
        corpus, _ = prepare(*sources, **options)
        info = soundfile.info(by_id(corpus, "strong")["0"].wav)
        return info.samplerate, info.duration

    (sources[0].folder / "0.wav").unlink()
    write(1)
    assert cached() == (16000, 1)
    write(2)
    assert cached() == (16000, 2)
    monkeypatch.delattr(reading, "probe")
    assert cached(sample_rate=4000) == (4000, 2)


def test_too_many_classes_are_refused_before_any_audio(source, prepare):
    rows = [(f"{n}.wav", 0, 1, f"class {n}") for n in range(2001)]
    with pytest.raises(InputError, match="2,001 classes; the limit is 2,000"):
        prepare(source("strong", rows, n_clips=0))


def test_too_many_files_are_refused(source, prepare, monkeypatch):
    monkeypatch.setattr(folders, "MAX_FILES", 9)
    with pytest.raises(InputError, match="over the limit of 9 files"):
        prepare(source("strong"))


def test_many_tables_share_one_check_of_the_audio(prepared, tmp_path):
    tables = [tmp_path / f"table{n}.tsv" for n in range(12)]
    for n, table in enumerate(tables):
        write_audio(tmp_path / f"{n}.wav")
        write_tsv(table, [STRONG_HEADER, (f"{n}.wav", 0, 0.5, f"c{n % 2}")])
    corpus = prepared(strong_tsv=tables)
    assert len(corpus.splits["strong"]) + len(corpus.splits["valid"]) == 12
    # One store is the reader's, and the others are the recipe's, by split.
    stores = list((tmp_path / "cache/probes").iterdir())
    assert len(stores) <= 1 + len(corpus.splits)
