import hashlib
import os

import numpy as np
import pytest
import soundfile

from cmt_plugin.data import cache
from cmt_plugin.errors import InputError
from cmt_plugin.files import read_json, write_json
from tests.media import sndfile_bytes, sweep

SWEEP = sweep(8000, 2).astype("f4")
OTHER = np.random.default_rng(0).normal(0, 0.1, len(SWEEP)).astype("f4")


def write(path, *channels):
    soundfile.write(path, np.stack(channels, 1), 8000, "FLOAT")
    return str(path)


def test_each_channel_has_its_own_probe_and_copy(tmp_path):
    path = write(tmp_path / "a.wav", SWEEP, OTHER)
    expected = {None: (SWEEP + OTHER) / 2, 1: SWEEP, 2: OTHER}
    for channel in [*expected, *expected]:
        store = cache.AudioCache(tmp_path / "cache", channel)
        probed = store.probe_all([path], "group")[path]
        copy, _ = soundfile.read(store.resampled(path, probed, 8000))
        np.testing.assert_array_equal(copy, expected[channel])


def test_a_file_without_the_channel_has_a_problem(tmp_path):
    path = write(tmp_path / "a.wav", SWEEP)
    assert cache.probe(path, 1) == cache.probe(path)
    assert cache.probe(path, 2).problem == "no channel 2; it has only 1"


@pytest.mark.parametrize("channel", [0, -1, 1.5, "left", True])
def test_channels_count_from_1(channel, tmp_path):
    with pytest.raises(InputError, match="first channel is 1"):
        cache.AudioCache(tmp_path, channel)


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
    assert ("cancel" in cache.probe(path).problem) == cancel
    assert cache.probe(path, 1).is_sound


def test_a_sound_file_comes_back_from_the_cache(tmp_path, monkeypatch):
    path = write(tmp_path / "a.wav", SWEEP)
    probed = cache.probe(path)
    store = cache.AudioCache(tmp_path / "cache")
    assert store.probe_all([path], "group") == {path: probed}
    monkeypatch.setattr(cache, "probe", None)
    assert store.probe_all([path], "group") == {path: probed}


@pytest.mark.parametrize(
    "record", [[2.0, "short", True, ""], [0.0, "", False, "no samples"]]
)
def test_the_first_releases_records_are_not_trusted(record, tmp_path):
    path = tmp_path / "a.mp3"
    path.write_bytes(2 * sndfile_bytes(SWEEP, 8000, "MP3"))
    key = f"{str(path)!a} {path.stat().st_size} {path.stat().st_ctime_ns}"
    old = tmp_path / "probes" / f"{hashlib.sha1(b'group').hexdigest()}.json"
    write_json(old, {key: record})
    [probed] = (
        cache.AudioCache(tmp_path).probe_all([str(path)], "group").values()
    )
    assert probed.duration > 4
    # That release may still share the folder.
    assert read_json(old) == {key: record}


def test_odd_files_have_a_problem(tmp_path):
    os.mkfifo(tmp_path / "pipe.wav")
    paths = [str(tmp_path / name) for name in ("pipe.wav", "gone.wav")]
    probes = cache.AudioCache(tmp_path).probe_all(paths, "group")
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
    store = cache.AudioCache(tmp_path / "cache")
    os.utime(path, (1, 1))
    before = store.probe_all([path], "group")
    write(path, OTHER)
    assert store.probe_all([path], "group") != before
