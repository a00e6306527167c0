import logging
import pickle
import shutil
from functools import partial
from types import SimpleNamespace

import pytest
import soundfile
import torch

from cmt_plugin import FrameGrid
from cmt_plugin.audio import reading as audio
from cmt_plugin.data import copies
from cmt_plugin.data.cache import AudioCache, probe
from cmt_plugin.data.manifest import SPLITS, Corpus, Recording
from cmt_plugin.training import loading_watch as waiting
from cmt_plugin.training.loaders import ScoringLoader, TrainingLoader
from tests import runs
from tests.corpora import write_audio

GRID = FrameGrid(8000, 256, 2, 2.0)
FORMS = {
    "plain.wav": (8000, 1),
    "stereo.wav": (8000, 2),
    "fast.wav": (22050, 1),
    "packed.flac": (8000, 1),
    "lossy.ogg": (8000, 1),
}


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """Stretches from the middle of files of each form."""
    folder, recordings = tmp_path_factory.mktemp("clips"), []
    for name, form in FORMS.items():
        path = str(folder / name)
        write_audio(folder / name, 5.5, [(2, 3, "no")], *form)
        digest = probe(path).digest
        recordings.append(Recording(name, path, 3.5, [], [], digest, 1.5))
    return recordings


def training_loader(strong, unlabeled=(), **options):
    splits = dict.fromkeys(SPLITS, []) | {
        "strong": strong,
        "unlabeled": unlabeled,
    }
    corpus = Corpus(["no"], splits, {})
    return TrainingLoader(
        corpus, GRID, [2, 0, 2], 1, 0, **{"num_workers": 0} | options
    )


def scoring_loader(recordings, **options):
    return ScoringLoader(
        recordings, ["no"], GRID, 4, **{"num_workers": 0} | options
    )


@pytest.mark.parametrize("build", [training_loader, scoring_loader])
def test_copies_give_the_same_batches_from_plain_files(
    build, clips, tmp_path, monkeypatch
):
    expected = list(build(clips))
    loader = build(clips, audio_cache=AudioCache(tmp_path))
    opened, open_decoder = set(), audio.open_decoder
    monkeypatch.setattr(
        audio, "open_decoder", lambda p: opened.add(p) or open_decoder(p)
    )

    runs.assert_identical(list(loader), expected)

    assert len(opened) == len(FORMS) and len(list(tmp_path.glob("*/*"))) == 4
    for info in map(soundfile.info, opened):
        assert (info.samplerate, info.channels) == (8000, 1)
        assert info.format in ("WAV", "W64")


def test_audio_that_is_not_read_is_not_copied(clips, tmp_path):
    cache = AudioCache(tmp_path)
    training_loader(clips[:1], clips, use_unlabeled=False, audio_cache=cache)
    training_loader(clips, with_audio=False, audio_cache=cache)
    assert not list(tmp_path.iterdir())


def test_files_without_a_digest_share_no_copy(clips, tmp_path):
    unknown = [clip._replace(digest="") for clip in clips]
    assert copies.copy_slow_files(unknown, AudioCache(tmp_path), 8000) == {}


def test_a_full_disk_is_named_and_earlier_copies_are_used(
    clips, tmp_path, monkeypatch, caplog
):
    cache = AudioCache(tmp_path)
    earlier = copies.copy_slow_files(clips[:2], cache, 8000)
    nearly_full = SimpleNamespace(free=300_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: nearly_full)

    assert copies.copy_slow_files(clips, cache, 8000) == earlier != {}
    assert "--cache_folder on another disk" in caplog.text


def note_start(folder, worker):
    (folder / str(torch.initial_seed())).touch()


@pytest.mark.parametrize("build", [training_loader, scoring_loader])
def test_workers_start_once_and_could_be_spawned(build, clips, tmp_path):
    loader = build(clips, num_workers=1, audio_cache=AudioCache(tmp_path))
    runs.assert_identical(
        pickle.loads(pickle.dumps(loader.dataset))[3], loader.dataset[3]
    )
    starts = tmp_path / "starts"
    starts.mkdir()
    loader.worker_init_fn = partial(note_start, starts)

    runs.assert_identical(list(loader), list(loader))

    assert len(list(starts.iterdir())) == 1


@pytest.mark.parametrize(
    "start_up, loading, warnings",
    [
        (0, 0.3, ["Warning: training is waiting for data 68% of the time"]),
        (0, 0.02, []),
        (60, 0, []),
    ],
)
def test_a_run_says_once_that_it_waits_for_data(
    start_up, loading, warnings, clips, monkeypatch, caplog
):
    clock = SimpleNamespace(seconds=0)
    monkeypatch.setattr(waiting, "perf_counter", lambda: clock.seconds)
    loader = training_loader(clips)
    for _ in range(2):
        delays = iter([start_up, *[loading] * 4])

        def collate(items, delays=delays):
            clock.seconds += next(delays)

        loader.collate_fn = collate
        for _ in loader:
            clock.seconds += 0.113

    said = [r.message for r in caplog.records if r.levelno >= logging.WARNING]
    assert [message.partition(".")[0] for message in said] == warnings
