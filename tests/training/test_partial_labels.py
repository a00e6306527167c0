"""Labels that are soft, unknown, or for a whole long recording."""

import numpy as np
import pytest
import soundfile
import torch
from torch.nn.functional import binary_cross_entropy

from cmt_plugin import Event, FrameGrid, SoundEventDetector
from cmt_plugin.data.manifest import SPLITS, Corpus, Recording
from cmt_plugin.data.windows import WindowReader, training_windows
from cmt_plugin.files import write_tsv
from cmt_plugin.nnet.augment import Clips, Mixup
from cmt_plugin.training import streams
from cmt_plugin.training.supervised_losses import strong_loss, weak_loss
from tests import runs
from tests.corpora import CLASSES, write_audio

GRID = FrameGrid(100, 50, 2, 4.0)
LOADER = WindowReader(GRID, ["cat", "dog", "owl"])
NAN = float("nan")


def test_targets_are_soft_or_unknown_where_the_labels_are():
    recording = Recording(
        "a",
        "",
        4.0,
        events=[Event(0, 1, "cat"), Event(2, 3, "dog")],
        soft=[Event(0, 1, "cat", 0.8), Event(1, 2, "cat", 0.3)],
        unknown=[Event(2, 4, ""), Event(0, 4, "owl")],
    )
    frame, clip = LOADER.targets(*training_windows([recording], GRID))
    expected = [[0.8, 0, NAN], [0.3, 0, NAN], [NAN, 1, NAN], [NAN, NAN, NAN]]
    torch.testing.assert_close(frame, torch.tensor(expected), equal_nan=True)
    torch.testing.assert_close(
        clip, torch.tensor([0.8, 1, NAN]), equal_nan=True
    )


def test_a_recording_may_begin_within_its_file(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.arange(9000) / 9000, 1000, "FLOAT")
    grid = FrameGrid(1000, 500, 2, 4.0)
    recording = Recording("a", str(tmp_path / "a.wav"), 3.0, start=5.0)
    window = training_windows([recording], grid)[0]
    reader = WindowReader(grid, [])
    samples, n_real = reader.audio(window), reader.count_samples(window)
    assert n_real == 3000 and not samples[3000:].any()
    np.testing.assert_allclose(
        samples[:3000], np.arange(5000, 8000) / 9000, 1e-6
    )


def test_an_unknown_target_gives_no_gradient_even_when_mixed():
    targets = torch.rand(6, 4, 3)
    targets[0, 1:3, 1] = NAN
    clips = Clips(
        {"x": torch.rand(6, 4, 2)},
        torch.full((6,), 400),
        targets,
        targets.amax(1),
        slice(0, 6),
        slice(6, 6),
    )
    clips = Mixup(1, 5.0)(clips)
    frame = torch.full((6, 4, 3), 0.4, requires_grad=True)
    clip = torch.full((6, 3), 0.4, requires_grad=True)

    loss = strong_loss(frame, clips, torch.ones(6)) + weak_loss(
        clip, clips, True
    )
    loss.backward()

    assert loss.isfinite() and clips.frame_targets.isnan().sum() == 4
    assert torch.equal(frame.grad == 0, clips.frame_targets.isnan())
    assert torch.equal(clip.grad == 0, clips.clip_targets.isnan())


def test_a_long_recordings_windows_are_pooled_and_count_once():
    clip = torch.tensor([[0.7], [0.2], [0.6], [0.1], [0.1], [0.3], [0.9]])
    tags = torch.tensor([[1.0], [1], [1], [0], [0], [0], [0]])
    layout = slice(0, 0), slice(0, 1), (), torch.tensor([4, 4, 7, 7, 7])
    loss = weak_loss(clip, Clips({}, None, None, tags, *layout), False)
    pooled = torch.tensor([0.7, 0.4 / 0.8, 0.11 / 0.5])
    expected = binary_cross_entropy(pooled, torch.tensor([1.0, 1, 0]))
    torch.testing.assert_close(loss, expected)


@pytest.mark.parametrize("windows_each", [[1, 3, 1, 2], [1, 12, 9]])
def test_batches_hold_whole_recordings_up_to_a_limit(windows_each, monkeypatch):
    monkeypatch.setattr(streams, "MOST_POOLED_WINDOWS", 12)
    splits = {split: [] for split in SPLITS}
    for n, count in enumerate(windows_each):
        splits["weak"].append(Recording(str(n), "", 4.0 * count, None, ["cat"]))
    splits["unlabeled"] = [Recording("u", "", 20.0)]
    loader = streams.TrainingStreams(
        Corpus(["cat"], splits, {}), GRID, [0, 4, 2], 12, 0
    )
    drawn = set()
    for batch in loader.sampler:
        rows = loader.rows(torch.tensor(batch))
        names = [loader.windows[position].recording.id for position in batch]
        assert names[-2:] == ["u", "u"] and len(rows.unlabeled) == 2
        assert len(batch) <= 12 + 2
        assert all(windows_each[int(n)] == 1 for n in names[rows.weak])
        assert rows.bags.tolist() == list(map(int, names[rows.weak.stop : -2]))
        for name in set(names[:-2]):
            assert names.count(name) == windows_each[int(name)]
        drawn |= set(names)
    assert len(drawn) == len(windows_each) + 1


def test_tags_of_long_recordings_teach_which_window_holds_the_sound(tmp_path):
    rows = [("filename", "event_labels")]
    for n in range(12):
        onset, label = 0.3 + 2 * (n % 4), CLASSES[1 + n % 3]
        write_audio(tmp_path / f"{n}.wav", 8, [(onset, onset + 1.4, label)])
        rows.append((f"{n}.wav", label))
    write_tsv(tmp_path / "weak.tsv", rows)
    runs.run(
        tmp_path / "run",
        weak_tsv=tmp_path / "weak.tsv",
        method="supervised",
        batch_sizes=[0, 3, 0],
        min_steps_per_epoch=100,
        schedule_epochs=1,
        lr=0.03,
        dropout=0,
    )
    write_audio(tmp_path / "new.wav", 10, [(6.3, 7.7, CLASSES[2])])
    detector = SoundEventDetector.from_hparams(tmp_path / "run/model")
    events = detector.detect_file(tmp_path / "new.wav")
    assert max(events, key=lambda event: event.confidence).label == CLASSES[2]
    # Tags say nothing of edges. These are the windows that hear the sound.
    assert all(5 < event.onset < event.offset < 9 for event in events)
