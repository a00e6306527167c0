import subprocess
import sys

import numpy as np
import pytest
import soundfile
from scipy import signal

from cmt_plugin.audio import reading as audio
from cmt_plugin.data.resampling import Resampler


def tone(rate, seconds=2):
    return 0.4 * np.sin(2 * np.pi * 440 * np.arange(seconds * rate) / rate)


@pytest.mark.parametrize("suffix", ["wav", "flac", "ogg", "mp3"])
@pytest.mark.parametrize("rate", [8000, 16000, 22050, 44100, 48000])
def test_any_format_and_rate_gives_the_same_mono_tone(suffix, rate, tmp_path):
    path = tmp_path / f"a = b.{suffix}"
    soundfile.write(path, tone(rate)[:, None] * [1.5, 0.5], rate)
    samples = audio.read_audio(path, 16000)
    assert len(samples) == 32000
    # Lossy codecs add noise; a wrong rate or a lost channel is 50% or more.
    error = (samples - tone(16000)).std() / tone(16000).std()
    assert error < (0.1 if suffix in ("ogg", "mp3") else 0.005)


@pytest.mark.parametrize("suffix", ["wav", "ogg", "mp3"])
@pytest.mark.parametrize("rate", [8000, 16000, 44100])
def test_spans_equal_scipys_resampling_of_the_whole(suffix, rate, tmp_path):
    path = tmp_path / f"noise.{suffix}"
    noise = np.random.default_rng(0).uniform(-0.3, 0.3, 3 * rate)
    soundfile.write(path, noise, rate)
    whole = signal.resample_poly(soundfile.read(path)[0], 16000, rate)
    with audio.AudioReader(path, 16000) as reader:
        for start, stop in (
            (7, 900),
            (500, 9001),
            (30011, 40000),
            (39000, 48000),
        ):
            span = reader.read(start, stop)
            np.testing.assert_allclose(span, whole[start:stop], atol=1e-5)


@pytest.mark.parametrize("rate", [1000, 11025, 24000, 44100, 48000, 768000])
@pytest.mark.parametrize("n_samples", [0, 1, 2, 1999])
def test_resampling_equals_scipys_at_any_rate_and_length(rate, n_samples):
    noise = np.random.default_rng(0).uniform(-1, 1, n_samples).astype("f4")
    ours = Resampler(rate, 16000).span(lambda a, b: noise[a:b], 0, 10**6)
    theirs = signal.resample_poly(noise.astype(float), 16000, rate)
    np.testing.assert_allclose(ours, theirs, atol=2e-6)


def test_audio_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(audio, "MAX_HOURS", 1 / 3600)
    soundfile.write(tmp_path / "long.wav", tone(8000), 8000)
    with pytest.raises(audio.AudioError, match="long.wav.*over the limit"):
        audio.measure_duration(tmp_path / "long.wav")


def test_a_wav_is_read_without_the_large_libraries(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", tone(8000), 8000)
    code = (
        "import sys; from cmt_plugin.audio.reading import read_audio; "
        "read_audio(sys.argv[1], 8000); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code, path])
    assert not {b"av", b"pandas", b"scipy", b"torch"} & set(loaded.split())
