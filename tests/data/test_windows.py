import numpy as np
import pytest
import soundfile

from cmt_plugin import Event, FrameGrid
from cmt_plugin.data.manifest import Recording
from cmt_plugin.data.windows import (
    WindowReader,
    scoring_windows,
    training_windows,
)
from cmt_plugin.scores import Scores

GRID = FrameGrid(16000, 256, 4, 10.0)
LOADER = WindowReader(GRID, ["cat", "dog"])


@pytest.mark.parametrize("seed", range(30))
def test_events_return_from_frames_rounded_outwards(seed):
    rng = np.random.default_rng(seed)
    duration = rng.uniform(2, 60)
    times = np.cumsum(rng.uniform(0.15, 6, 40))
    spans = times[: np.sum(times < duration - 0.1) // 2 * 2].reshape(-1, 2)
    events = [Event(*span, str(rng.choice(["cat", "dog"]))) for span in spans]
    n_frames = GRID.count_frames(GRID.count_samples(duration))
    frames = np.full((n_frames, 2), np.nan)

    for window in scoring_windows([Recording("a", "", duration, events)], GRID):
        targets, tags = LOADER.targets(window)
        part = frames[window.first_frame :][: GRID.window_frames]
        assert not targets[len(part) :].any()
        assert tags.tolist() == targets.any(0).tolist()
        assert (np.isnan(part) | (part == targets[: len(part)].numpy())).all()
        part[:] = targets[: len(part)]

    found = Scores(np.arange(n_frames + 1) * 0.064, frames).events(
        ["cat", "dog"]
    )
    assert [e.label for e in found] == [e.label for e in events]
    for ours, true in zip(found, events):
        assert ours.onset == pytest.approx(np.floor(true.onset / 0.064) * 0.064)
        assert ours.offset == pytest.approx(
            np.ceil(true.offset / 0.064) * 0.064
        )


@pytest.mark.parametrize(
    "seconds, count", [(0.01, 1), (10, 1), (10.3, 1), (11, 2), (35, 4)]
)
def test_training_windows_tile_a_recording(seconds, count):
    assert len(training_windows([Recording("a", "", seconds)], GRID)) == count


@pytest.mark.parametrize("seconds", [3, 25])
def test_a_windows_audio_lines_up_with_its_labels(seconds, tmp_path):
    samples = np.zeros(seconds * 8000)
    samples[-12000:-4000] = 0.5
    soundfile.write(tmp_path / "a.wav", samples, 8000)
    event = Event(seconds - 1.5, seconds - 0.5, "dog")
    recording = Recording("a", str(tmp_path / "a.wav"), seconds, [event])
    window = training_windows([recording], GRID)[-1]

    signal, n_samples = LOADER.audio(window), LOADER.count_samples(window)

    assert len(signal) == 160000 and not signal[n_samples:].any()
    assert n_samples == pytest.approx(min(seconds, 10) * 16000, abs=1024)
    heard = signal[: 156 * 1024].view(156, 1024).amax(1) > 0.25
    assert heard.tolist() == LOADER.targets(window)[0][:, 1].bool().tolist()
