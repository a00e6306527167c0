"""Scores and events made in parts, against those made from whole arrays."""

import tracemalloc

import numpy as np
import pytest
import soundfile
import torch

from cmt_plugin import ClassFilter, FrameGrid, InputError, SoundEventDetector
from cmt_plugin.audio.reading import AudioError, AudioFile, read_audio
from cmt_plugin.evaluation.class_tuners import CANDIDATES
from cmt_plugin.evaluation.postprocessing import postprocess
from cmt_plugin.evaluation.stitching import RawScores
from cmt_plugin.inference import score_blocks as blocks
from cmt_plugin.inference.sample_blocks import FileSource, WaveformSource
from cmt_plugin.inference.scanning import Scanner
from cmt_plugin.inference.stream import EventStream
from cmt_plugin.scores import Scores, events_in
from tests.corpora import CLASSES, write_audio

FILTERS = [
    ClassFilter(3, min_frames=5, exclusive=True),
    ClassFilter(1, exclusive=True),
    *CANDIDATES,
    ClassFilter(1),
    ClassFilter(9, True, 2, 1.2, 0.3, min_frames=3),
]
NAMES = [f"class {k:02}" for k in range(len(FILTERS))]


@pytest.fixture(scope="module")
def detector(model_folder):
    return SoundEventDetector.from_hparams(source=model_folder)


def echo(grid, n_classes):
    """A network whose frame output is the audio, and clip output its peak."""

    def network(wavs, lengths):
        frame = np.pad(wavs, ((0, 0), (0, 1)))[:, :: grid.frame_samples]
        frame = frame[:, : grid.window_frames, None].repeat(n_classes, 2)
        return frame.max(1), frame

    return network


def whole_scores(samples, grid, network):
    n_frames = grid.count_frames(len(samples))
    sums = np.zeros((2, n_frames, len(FILTERS)), dtype=np.float32)
    weights = np.zeros((n_frames, 1), dtype=np.float32)
    taper = np.bartlett(grid.window_frames + 2)[1:-1, None].astype("f4")
    taper = taper[:n_frames]
    for first in grid.window_starts(len(samples), grid.overlapping_step):
        window = samples[slice(*grid.window_span(first, len(samples)))]
        window = np.pad(window, (0, grid.window_samples - len(window)))
        clip, frame = network(window[None], None)
        span = slice(first, first + len(taper))
        sums[0, span] += taper * frame[0, : len(taper)]
        sums[1, span] += taper * clip
        weights[span] += taper
    timestamps = grid.timestamps(n_frames, len(samples) / grid.sample_rate)
    return postprocess(RawScores(timestamps, *(sums / weights)), FILTERS)


def assert_same_events(ours, theirs, tolerance=1e-6):
    ours = sorted(ours)
    assert [e[:3] for e in ours] == [e[:3] for e in theirs]
    confidences = [e.confidence for e in theirs]
    assert [e.confidence for e in ours] == pytest.approx(
        confidences, abs=tolerance
    )


@pytest.mark.parametrize("seed", range(12))
def test_scans_and_streams_equal_the_whole(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(blocks, "BLOCK_FRAMES", 37)
    monkeypatch.setattr(blocks, "_MOST_BYTES_IN_MEMORY", 5000)
    grid = FrameGrid(1000, 2, 1 + seed % 3, [0.05, 0.012, 0.061][seed // 4])
    # Plateaus, exact silence and noise all place boxes in their own ways.
    levels = rng.choice([0, 0.3, 0.6, 0.8, 0.9], 30)
    steps = levels.repeat(rng.integers(1, 70, 30))
    steps += rng.random(len(steps)) * (seed % 2) / 10
    lengths = len(steps), 1, grid.window_samples, 600, rng.integers(2, 300)
    waveforms = [steps[-n:].astype("f4") for n in lengths]
    scanner = Scanner(echo(grid, len(FILTERS)), grid, FILTERS, batch_size=3)

    scans = scanner.scan(WaveformSource(w, 1000) for w in waveforms)

    for samples, scanned in zip(waveforms, scans, strict=True):
        whole, parts = whole_scores(samples, grid, scanner.network), [*scanned]
        joined = Scores.joined(parts)
        np.testing.assert_array_equal(joined.timestamps, whole.timestamps)
        np.testing.assert_allclose(joined.values, whole.values, atol=1e-7)
        assert_same_events(events_in(parts, NAMES), whole.events(NAMES))
        stream = EventStream(scanner, NAMES, 0.5, 1000)
        cuts = np.sort(rng.integers(0, len(samples), 15))
        found = [
            e for part in np.split(samples, cuts) for e in stream.feed(part)
        ]
        assert_same_events(found + stream.finish(), whole.events(NAMES))


@pytest.mark.parametrize("rate, channels", [(8000, 1), (44100, 2)])
def test_a_stream_gives_the_files_events_in_time(
    rate, channels, detector, tmp_path
):
    events = [
        (t, t + 1.1, CLASSES[n % 5])
        for n, t in enumerate(np.arange(0.6, 20, 1.9))
    ]
    write_audio(tmp_path / "a.wav", 20.5, events, rate, channels)
    stream, found, heard = detector.stream(sample_rate=rate), [], 0
    buffer = np.empty((rate // 50, channels), dtype=np.float32)
    for block in soundfile.blocks(tmp_path / "a.wav", out=buffer):
        for event in stream.feed(block):
            assert event.offset < heard / rate
            assert heard / rate < event.offset + stream.delays[event.label]
            found.append(event)
        heard += len(block)
    for event in (rest := stream.finish()):
        assert 20.5 < event.offset + stream.delays[event.label]

    assert len(found + rest) == len(events) and max(stream.delays.values()) < 4
    theirs = detector.detect_file(tmp_path / "a.wav")
    assert_same_events(found + rest, theirs, 1e-5)
    with pytest.raises(InputError, match="finished"):
        stream.feed(buffer)


@pytest.mark.parametrize(
    "block",
    [np.zeros(9, np.int16), np.zeros((1, 800)), torch.tensor([torch.nan])],
)
def test_a_stream_refuses_what_is_not_audio(block, detector):
    with pytest.raises(InputError, match="A block"):
        detector.stream().feed(block)


def test_batches_span_files_and_each_is_decoded_once(
    detector, tmp_path, monkeypatch
):
    paths = [tmp_path / f"{n}.{['ogg', 'mp3'][n % 2]}" for n in range(11)]
    for n, path in enumerate(paths):
        write_audio(path, 1.5, [(0.3, 1.2, CLASSES[n % 5])])
    paths[4].write_text("not audio")
    opened, sizes, found = [], [], {}
    original = AudioFile.__init__
    monkeypatch.setattr(
        AudioFile,
        "__init__",
        lambda file, *given: opened.append(given[0]) or original(file, *given),
    )
    with detector.model.register_forward_pre_hook(
        lambda _, inputs: sizes.append(len(inputs[0]))
    ):
        for scanned in detector.scan(paths):
            if scanned.path == paths[4]:
                with pytest.raises(AudioError, match="4.ogg: not readable"):
                    list(scanned)
            else:
                found[scanned.path] = sorted(events_in(scanned, CLASSES))
        detector.score_batch(torch.rand(5, 8000))
    assert sizes == [8, 2, 5] and sorted(opened) == sorted(paths)
    for path, events in found.items():
        assert CLASSES[int(path.stem) % 5] in [e.label for e in events]
        assert_same_events(events, detector.detect_file(path), 1e-5)


def test_a_file_that_was_passed_is_not_taken_for_empty(detector, tmp_path):
    write_audio(tmp_path / "a.wav", 12)
    first, _ = detector.scan([tmp_path / "a.wav"] * 2)
    with pytest.raises(ValueError, match="before the scan's next file"):
        list(first)


@pytest.mark.parametrize("n_frames", [1, 299, 300, 301, 302, 598, 600])
def test_a_source_ends_where_the_file_does(n_frames, tmp_path):
    path = tmp_path / "a.wav"
    soundfile.write(path, np.sin(np.arange(n_frames)), 24000)
    source, parts = FileSource(path, 8000), []
    while source.duration is None:
        parts.append(source.read(100))
    assert source.duration == n_frames / 24000
    np.testing.assert_allclose(
        np.concatenate(parts), read_audio(path, 8000), atol=1e-6
    )


def test_memory_stays_level_while_one_box_lasts(monkeypatch):
    monkeypatch.setattr(blocks, "_MOST_BYTES_IN_MEMORY", 2**18)
    grid = FrameGrid(1000, 1, 1, 1.0)
    filters = [ClassFilter(1, box_frames=3)] + [ClassFilter(1)] * 10
    scanner = Scanner(echo(grid, len(filters)), grid, filters)

    def peak(n_samples):
        source = WaveformSource(np.full(n_samples, 0.8, np.float32), 1000)
        tracemalloc.start()
        for scanned in scanner.scan([source]):
            assert sum(len(block.values) for block in scanned) == n_samples
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(50_000) < 1.2 * peak(10_000)
