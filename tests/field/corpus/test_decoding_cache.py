import os

import numpy as np
import pytest
import soundfile

from cmt_plugin.audio import reading
from cmt_plugin.data import plain_audio
from cmt_plugin.data.manifest import Recording
from cmt_plugin.errors import InputError
from cmt_plugin.field.corpus.decoding_cache import DecodingCache
from tests.media import sweep

SWEEP = sweep(8000, 2).astype("f4")
OTHER = np.random.default_rng(0).normal(0, 0.1, len(SWEEP)).astype("f4")


def write(path, *channels):
    soundfile.write(path, np.stack(channels, 1), 8000, "FLOAT")
    return str(path)


def test_each_channel_has_its_own_probe_and_copy(tmp_path):
    path = write(tmp_path / "a.wav", SWEEP, OTHER)
    expected = {None: (SWEEP + OTHER) / 2, 1: SWEEP, 2: OTHER}
    for channel in [*expected, *expected]:
        store = DecodingCache(tmp_path / "cache", channel)
        probed = store.probe_all([path], "group")[path]
        clip = Recording("a", path, digest=probed.digest)
        copy, _ = soundfile.read(store.copy_all([clip], 8000)[path])
        np.testing.assert_array_equal(copy, expected[channel])


def test_a_file_without_the_channel_has_a_problem(tmp_path):
    path = write(tmp_path / "a.wav", SWEEP)
    assert reading.probe(path, 1) == reading.probe(path)
    assert reading.probe(path, 2).problem == "no channel 2; it has only 1"


@pytest.mark.parametrize("channel", [0, -1, 1.5, "left", True])
def test_channels_count_from_1(channel, tmp_path):
    with pytest.raises(InputError, match="first channel is 1"):
        DecodingCache(tmp_path, channel)


@pytest.mark.parametrize(
    "channels, cancel",
    [
        ((SWEEP, -SWEEP), True),
        ((SWEEP, OTHER / 10 - 0.8 * SWEEP), True),
        ((0.3 + SWEEP / 100, 0.3 - SWEEP / 100), True),
        ((SWEEP, -SWEEP, OTHER, -OTHER), True),
        ((SWEEP, SWEEP), False),
        ((SWEEP, OTHER), False),
        ((SWEEP, *[0 * SWEEP] * 7), False),
        ((0 * SWEEP, 0 * SWEEP), False),
    ],
)
def test_channels_that_cancel_are_refused(channels, cancel, tmp_path):
    path = write(tmp_path / "a.wav", *channels)
    assert ("cancel" in reading.probe(path).problem) == cancel
    assert ("cancel" in plain_audio.probe(path).problem) == cancel
    assert reading.probe(path, 1)[3:] == ("", ())


def test_a_sound_file_comes_back_from_the_cache(tmp_path, monkeypatch):
    path = write(tmp_path / "a.wav", SWEEP)
    probed = reading.probe(path)
    store = DecodingCache(tmp_path / "cache")
    assert store.probe_all([path], "group") == {path: probed}
    monkeypatch.setattr(reading, "probe", None)
    assert store.probe_all([path], "group") == {path: probed}


def test_odd_files_have_a_problem(tmp_path):
    os.mkfifo(tmp_path / "pipe.wav")
    paths = [str(tmp_path / name) for name in ("pipe.wav", "gone.wav")]
    probes = DecodingCache(tmp_path).probe_all(paths, "group")
    problems = [probed.problem for probed in probes.values()]
    assert problems == ["not a regular file", "no such file"]


def test_a_change_is_noticed_where_ctime_is_the_files_birth(
    tmp_path, monkeypatch
):
    path, stat = write(tmp_path / "a.wav", SWEEP), os.stat

    def as_on_windows(name, **options):
        status = stat(name, **options)
        times = {"st_mtime_ns": status.st_mtime_ns, "st_ctime_ns": 0}
        return os.stat_result(status, times)

    monkeypatch.setattr(os, "stat", as_on_windows)
    store = DecodingCache(tmp_path / "cache")
    os.utime(path, (1, 1))
    before = store.probe_all([path], "group")
    write(path, OTHER)
    assert store.probe_all([path], "group") != before
