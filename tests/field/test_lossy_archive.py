"""Of files that must be decoded, only what a run reads reaches the disk."""

import numpy as np
import pytest
import soundfile

from cmt_plugin import InputError
from cmt_plugin.audio.reading import read_audio
from cmt_plugin.data.manifest import Corpus
from cmt_plugin.data.sampler import BagBatchSampler
from cmt_plugin.files import write_tsv
from tests import runs
from tests.corpora import STRONG_HEADER, write_audio

RATE, WINDOW_SECONDS = 22050, 2


@pytest.fixture(scope="module")
def flags(tmp_path_factory):
    """Labelled WAVs, and the same 3 minutes as MP3s and as WAVs."""
    root = tmp_path_factory.mktemp("archive")
    for n in range(4):
        write_audio(root / f"labelled/{n}.wav", 2, [(0.5, 1.5, "no")])
    rows = [(f"{n}.wav", 0.5, 1.5, "no") for n in range(4)]
    write_tsv(root / "labelled/a.tsv", [STRONG_HEADER, *rows])
    (root / "mp3").mkdir(), (root / "wav").mkdir()
    for n in range(3):
        noise = np.random.default_rng(n).normal(0, 0.1, 60 * RATE)
        soundfile.write(mp3 := root / f"mp3/{n}.mp3", noise, RATE)
        samples = read_audio(mp3, RATE)
        soundfile.write(root / f"wav/{n}.wav", samples, RATE, "FLOAT")
    return lambda kind, **more: (
        runs.BRIEF
        | {
            "strong_tsv": root / "labelled/a.tsv",
            "unlabeled_folder": root / kind,
        }
        | more
    )


def cached_windows(run):
    """The windows' worth of archive that is in the cache."""
    archive = Corpus.load(run / "manifests").splits["unlabeled"]
    copies = [p for r in archive for p in run.glob(f"cache/audio/{r.digest}*")]
    return sum(soundfile.info(p).duration for p in copies) / WINDOW_SECONDS


@pytest.mark.parametrize(
    "settings, n_windows",
    [
        ({}, 4),
        ({"cache_audio": True}, 4),
        ({"max_unlabeled": 2, "min_steps_per_epoch": 5}, 2),
        ({"method": "supervised"}, 0),
    ],
)
def test_only_what_is_drawn_is_decoded(settings, n_windows, flags, tmp_path):
    lossy, plain = tmp_path / "lossy", tmp_path / "plain"
    runs.run(lossy, **flags("mp3", **settings))
    runs.run(plain, **flags("wav", **settings))

    runs.assert_identical(runs.latest_state(lossy), runs.latest_state(plain))
    assert cached_windows(lossy) == pytest.approx(n_windows)
    is_cached = "cache_audio" in settings
    assert cached_windows(plain) == pytest.approx(n_windows * is_cached)


def test_a_run_goes_on_to_windows_that_it_had_not_decoded(flags, tmp_path):
    parted, whole = tmp_path / "parted", tmp_path / "whole"
    runs.run(parted, **flags("mp3"))
    results = runs.run(parted, **flags("mp3", number_of_epochs=3))
    runs.run(whole, **flags("wav", number_of_epochs=3))

    runs.assert_identical(runs.latest_state(parted), runs.latest_state(whole))
    assert "changed" not in str(results)


def test_a_killed_run_resumes_to_the_same_bits(flags, tmp_path):
    killed, whole = tmp_path / "killed", tmp_path / "whole"
    settings = flags("mp3", schedule_epochs=2)
    runs.kill_at(runs.BRAIN, "fit_batch", 4, runs.arguments(killed, **settings))
    copies = sorted(killed.glob("cache/audio/*"))
    runs.run(killed, **settings)
    runs.run(whole, **settings)

    runs.assert_identical(runs.latest_state(killed), runs.latest_state(whole))
    assert sorted(killed.glob("cache/audio/*")) == copies != []


def test_the_recipe_refuses_copies_that_lack_its_windows(flags, tmp_path):
    runs.run(tmp_path / "first", **flags("mp3", prepare_only=True))
    again = runs.BRIEF | {"manifest_folder": tmp_path / "first/cache/manifests"}

    assert runs.run_recipe(tmp_path / "same", **again)
    with pytest.raises(InputError, match=r"\.mp3: .* to cmt-sed train"):
        runs.run_recipe(tmp_path / "other", **again, seed=2)
    assert not list(tmp_path.glob("other/save/CKPT*"))
    assert runs.run(tmp_path / "decoded", **again, seed=2)


@pytest.mark.parametrize("size", [1, 7, 500])
def test_the_draws_are_foreseen_for_every_process(size):
    drawn = set()
    for rank in range(3):
        sampler = BagBatchSampler([4, 0, size], [], [1, 0, 2], 5, 0, rank, 3)
        for epoch in 1, 2:
            sampler.set_epoch(epoch)
            drawn.update(n - 4 for batch in sampler for n in batch[1:])
    assert sampler.drawn(2, 2) == sorted(drawn)
