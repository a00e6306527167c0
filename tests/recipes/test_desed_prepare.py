import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import wavfile

from cmt_plugin import InputError
from cmt_plugin.data.audio_cache import AudioCache
from cmt_plugin.data.desed_layout import DESED_LAYOUT
from cmt_plugin.data.history import ClipHistory
from cmt_plugin.data.manifest import Corpus
from cmt_plugin.data.preparation import load_corpus, split_corpus
from cmt_plugin.files import write_tsv
from desed_prepare import prepare_desed
from tests import runs
from tests.corpora import STRONG_HEADER, write_audio


def write_desed(root, prefix="dcase_synth/", suffix="", parts=DESED_LAYOUT):
    """Three clips in each part. The real strong part holds a dev-test clip."""
    for part in parts:
        audio, table, is_synthetic = DESED_LAYOUT[part]
        names = [f"Y{part}-{n}_30.000_40.000.wav" for n in range(3)]
        if is_synthetic:
            names = [f"{n}.wav" for n in range(3)]
        if part == "strong_real":
            names[0] = "Ytest-0_30.000_40.000.wav"
        for name in names:
            folder = root / (audio.replace("dcase_synth/", prefix) + suffix)
            write_audio(folder / name, rate=44100, channels=2)
        rows = {
            "weak": [
                ["filename", "event_labels"],
                *([n, "Dog"] for n in names),
            ],
            "unlabeled": [["filename"], *([n] for n in names)],
        }.get(part, [STRONG_HEADER, *([n, 0, 1, "Cat"] for n in names)])
        write_tsv(root / table.replace("dcase_synth/", prefix), rows)


@pytest.fixture
def prepare(tmp_path):
    def run(root=tmp_path, history=None, **options):
        history, manifests = history or ClipHistory(), tmp_path / "manifests"
        prepare_desed(root, manifests, history=history, **options)
        corpus = load_corpus(manifests, AudioCache(tmp_path / "cache"))
        split_corpus(corpus, history, 0.1, 0, 10.0)
        return corpus, corpus.repairs

    return run


def sizes(corpus):
    return {s: len(clips) for s, clips in corpus.splits.items() if clips}


@pytest.mark.parametrize("prefix", ["dcase_synth/", ""])
@pytest.mark.parametrize("suffix", ["", "_16k"])
def test_every_layout_is_recognised(prefix, suffix, prepare, tmp_path):
    write_desed(tmp_path, prefix, suffix)
    (tmp_path / "audio/train/weak").mkdir(exist_ok=True)
    corpus, repairs = prepare()
    splits = "strong", "weak", "unlabeled", "valid", "test"
    assert sizes(corpus) == dict.fromkeys(splits, 3) and repairs == []
    assert corpus.classes == ["Cat", "Dog"]
    assert corpus.splits["test"][0].id == "Ytest-0_30.000_40.000"


def folders_used(corpus):
    clips = [clip for clips in corpus.splits.values() for clip in clips]
    return {Path(clip.wav).parent.name.endswith("_16k") for clip in clips}


@pytest.fixture
def both_folders(tmp_path):
    write_desed(tmp_path)
    write_desed(tmp_path, suffix="_16k")


def test_ready_folders_are_used_only_where_they_fit(
    both_folders, prepare, tmp_path
):
    assert folders_used(prepare()[0]) == {True}
    corpus, _ = prepare(sample_rate=32000)
    assert folders_used(corpus) == {False}

    next((tmp_path / "audio/train/weak_16k").iterdir()).unlink()
    corpus, _ = prepare()
    assert [Path(r.wav).parent.name for r in corpus.splits["weak"]] == [
        "weak"
    ] * 3


def test_a_continued_run_keeps_its_folders(prepare, tmp_path):
    write_desed(tmp_path)
    history = ClipHistory()
    began, _ = prepare()
    history.add(began)
    write_desed(tmp_path, suffix="_16k")

    assert prepare(history=history)[0] == began
    assert prepare()[0] != began


def test_real_strong_clips_are_added_without_the_test_clip(prepare, tmp_path):
    write_desed(tmp_path)
    corpus, [repair] = prepare(strong_real=True)
    assert sizes(corpus)["strong"] == 5
    assert repair.file == "Ytest-0_30.000_40.000"


def test_the_public_set_can_be_scored(prepare, tmp_path):
    write_desed(tmp_path)
    corpus, _ = prepare(test_set="public")
    assert all(r.id.startswith("Ypublic") for r in corpus.splits["test"])
    shutil.rmtree(tmp_path / "audio/eval")
    with pytest.raises(InputError, match="eval/public: no such folder"):
        prepare(test_set="public")


def prepared_by(run, output, **flags):
    run(output, **flags, sample_rate=44100, prepare_only=True)
    return Corpus.load(output / "manifests")


def test_both_commands_prepare_the_same_clips(tmp_path):
    write_desed(tmp_path)
    (
        tmp_path / DESED_LAYOUT["test"].audio / "Ytest-1_30.000_40.000.wav"
    ).unlink()
    flags = {"data_folder": tmp_path, "strong_real": True}
    ours = prepared_by(runs.run_recipe, tmp_path / "a", **flags)
    theirs = prepared_by(runs.run, tmp_path / "b", **flags)
    assert (ours.splits, ours.listed) == (theirs.splits, theirs.listed)
    assert sizes(ours)["test"] == 2 and ours.listed["test"] == 3


def test_a_flag_of_cmt_sed_replaces_one_part(tmp_path):
    write_desed(tmp_path)
    write_audio(tmp_path / "mine" / "a.wav")
    flags = {"data_folder": tmp_path, "unlabeled_folder": tmp_path / "mine"}
    corpus = prepared_by(runs.run, tmp_path / "run", **flags)
    assert [r.id for r in corpus.splits["unlabeled"]] == ["a"]


def test_a_download_that_left_an_empty_folder_is_an_error(prepare, tmp_path):
    write_desed(tmp_path)
    for path in (tmp_path / "audio/train/weak").iterdir():
        path.unlink()
    with pytest.raises(InputError, match="no usable weak clips"):
        prepare()


@pytest.mark.parametrize(
    "test_set, part, n_clips",
    [("dev", "test", 1168), ("public", "public", 692)],
)
def test_deseds_real_tables(
    test_set, part, n_clips, reference_data, prepare, tmp_path
):
    root = tmp_path / "dataset"
    shutil.copytree(reference_data / "desed/metadata", root / "metadata")
    write_desed(root, parts=["strong", "valid"])
    tables = {}
    for name in "weak", "unlabeled", part:
        audio, table, _ = DESED_LAYOUT[name]
        tables[name] = pd.read_csv(root / table, sep="\t")
        (root / audio).mkdir(parents=True)
        # A file for each unlabelled clip would take most of this test's time.
        for clip in tables[name].filename.unique()[:2000]:
            samples = np.resize(np.frombuffer(clip.encode(), np.uint8), 10_000)
            wavfile.write(root / audio / clip, 1000, samples)

    corpus, _ = prepare(root, test_set=test_set)

    test, labelled = corpus.splits["test"], tables[part].dropna()
    assert corpus.classes == sorted(labelled.event_label.unique())
    assert len(corpus.classes) == 10
    assert len(test) == corpus.listed["test"] == n_clips
    assert corpus.listed["unlabeled"] == 14412
    assert [sizes(corpus)[s] for s in ("weak", "valid_weak")] == [1420, 158]
    assert sum(bool(r.events) for r in test) == labelled.filename.nunique()
    assert max(e.offset for r in test for e in r.events) == 10
