import shutil
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import torch

from cmt_plugin import FrameGrid, InputError
from cmt_plugin.data.manifest import Recording
from cmt_plugin.data.windows import read_window, training_windows
from cmt_plugin.encoders.framed import FramedEncoder
from cmt_plugin.training.encoder_cache import EncoderCache
from tests.corpora import write_audio
from tests.parts import Envelope

GRID = FrameGrid(8000, 256, 2, 2.0)


@pytest.fixture
def setup(tmp_path):
    write_audio(tmp_path / "a.wav", 79)
    recording = Recording("a", str(tmp_path / "a.wav"), 79.0, digest="abc")
    encoder = FramedEncoder(Envelope(), GRID).requires_grad_(False)
    counts = []

    def encode(wavs):
        counts.append(len(wavs))
        return encoder(wavs)

    cache = EncoderCache(tmp_path / "cache", GRID, encoder.shape)
    return cache, training_windows([recording], GRID), encode, counts


def test_writers_share_the_work_and_store_what_the_encoder_gives(setup):
    cache, windows, encode, counts = setup
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: cache.fill(windows, encode), range(2)))
    assert sum(counts) == len(windows) == 40
    for window in windows:
        direct = encode(read_window(window, GRID)[None])[0]
        assert torch.equal(cache.read(window).float(), direct)


def test_only_what_is_missing_or_cut_short_is_encoded(setup):
    cache, windows, encode, counts = setup
    cache.fill(windows[:30], encode)
    next(cache.folder.glob("*/*.f16")).write_bytes(b"short")
    counts.clear()
    cache.fill(windows, encode)
    assert sum(counts) == 11


def test_too_little_disk_is_said_before_anything_is_written(setup, monkeypatch):
    cache, windows, encode, counts = setup
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=9))
    with pytest.raises(InputError, match="40 windows.*--cache_encoder False"):
        cache.fill(windows, encode)
    assert not counts
