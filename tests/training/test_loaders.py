import logging
import pickle
import shutil
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
import soundfile
import torch

from cmt_plugin import FrameGrid
from cmt_plugin.data import plain_audio
from cmt_plugin.data.audio_cache import AudioCache
from cmt_plugin.data.manifest import Corpus, Recording
from cmt_plugin.data.windows import WindowDataset, WindowReader, scoring_windows
from cmt_plugin.training import loaders
from tests import runs
from tests.corpora import write_audio

GRID = FrameGrid(8000, 256, 2, 2.0)
FORMS = {
    "plain.wav": (8000, 1),
    "stereo.wav": (8000, 2),
    "fast.wav": (22050, 1),
    "packed.flac": (8000, 1),
}


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """Stretches from the middle of files of each form."""
    folder, recordings = tmp_path_factory.mktemp("clips"), []
    for name, form in FORMS.items():
        path = str(folder / name)
        write_audio(folder / name, 5.5, [(2, 3, "no")], *form)
        digest = plain_audio.probe(path).digest
        recordings.append(Recording(name, path, 3.5, [], [], digest, 1.5))
    return recordings


def copy(folder, recordings, every):
    windows = scoring_windows(recordings, GRID)
    return AudioCache(folder).copy_for_speed(windows, GRID, every)


def dataset(recordings, copies=None, excerpts=()):
    items = WindowDataset(scoring_windows(recordings, GRID))
    reader = WindowReader(GRID, [], copies)
    reader.excerpts = dict(excerpts)
    items.add_dynamic_item(reader.audio, "window", "sig")
    items.set_output_keys(["sig"])
    return items


def training_loader(recordings, **options):
    batches = [[n, n + 1] for n in range(5)]
    return loaders.TrainingLoader(
        dataset(recordings), batch_sampler=batches, **options
    )


def scoring_loader(recordings, **options):
    return loaders.scoring_loader(dataset(recordings), 4, **options)


@pytest.mark.parametrize("every, n_copies", [(False, 3), (True, 4)])
def test_copies_give_the_same_windows(every, n_copies, clips, tmp_path):
    copies, excerpts = copy(tmp_path, clips, every)

    copied = dataset(clips, copies, excerpts)
    runs.assert_identical(list(copied), list(dataset(clips)))

    assert len(copies) == n_copies
    for info in map(soundfile.info, copies.values()):
        assert (info.samplerate, info.channels, info.format) == (8000, 1, "W64")
    moved = [clip._replace(wav=clip.id) for clip in clips if clip.wav in copies]
    by_name = (
        {Path(wav).name: value for wav, value in each.items()}
        for each in (copies, excerpts)
    )
    assert list(dataset(moved, *by_name))


def test_audio_that_is_not_read_is_not_copied(build_brain, own, tmp_path):
    brain = build_brain(method="supervised", cache_audio=True)
    folder = Path(brain.hparams.output_folder)
    splits = Corpus.load(folder / "manifests").splits
    copied = {path.name[:40] for path in folder.glob("cache/audio/*")}
    for split, is_read in (
        ("strong", True),
        ("unlabeled", False),
        ("test", False),
    ):
        plain = {r.digest for r in splits[split] if not r.original}
        assert plain & copied == (plain if is_read else set()) and plain


def test_files_without_a_digest_share_no_copy(clips, tmp_path):
    unknown = [clip._replace(digest="") for clip in clips]
    assert copy(tmp_path, unknown, True)[0] == {}


def test_a_full_disk_is_named_and_earlier_copies_are_used(
    clips, tmp_path, monkeypatch, caplog
):
    earlier, _ = copy(tmp_path, clips[:2], False)
    nearly_full = SimpleNamespace(free=200_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: nearly_full)

    assert copy(tmp_path, clips, False)[0] == earlier != {}
    assert "--cache_folder on another disk" in caplog.text


def note_start(folder, worker):
    (folder / str(torch.initial_seed())).touch()


@pytest.mark.parametrize("build", [training_loader, scoring_loader])
def test_workers_start_once_and_could_be_spawned(build, clips, tmp_path):
    loader = build(clips, **loaders.worker_options(1, "cpu"))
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
    monkeypatch.setattr(loaders, "perf_counter", lambda: clock.seconds)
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
