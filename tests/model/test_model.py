import numpy as np
import pytest
import torch

from cmt_plugin import CRNN, FrameGrid, InputError, MelMagnitudes, build_model
from cmt_plugin.nnet.timing import average_steps
from tests import parts

GRID = FrameGrid(8000, 256, 2, 2.0)


@pytest.mark.parametrize("per_frame, first", [(3.2, 0.5), (0.4, 0), (1.0, 2.3)])
def test_frames_are_means_of_the_steps_as_a_staircase(per_frame, first):
    steps = torch.rand(1, 50, 1)
    fine = np.repeat(steps.flatten().numpy(), 10)
    edges = np.round(10 * (first + per_frame * np.arange(15))).astype(int)
    expected = [fine[a:b].mean() for a, b in zip(edges, edges[1:])]
    ours = average_steps(steps, 14, per_frame, first).flatten()
    np.testing.assert_allclose(ours, expected, atol=1e-5)


def test_frames_past_the_ends_take_the_nearest_step():
    steps = torch.tensor([1.0, 2.0]).view(1, 2, 1)
    assert average_steps(steps, 6, 1.0, -2).flatten().tolist() == [
        1,
        1,
        1,
        2,
        2,
        2,
    ]


@pytest.mark.parametrize(
    "front_end", [MelMagnitudes(8000, 512, 256, 16), parts.Signed()]
)
def test_padding_is_implied_and_silence_is_muted(front_end):
    model = build_model("abc", GRID, front_end, parts.Frames).eval()
    wavs = torch.randn(2, 9000) * torch.tensor([[0.01], [0]])
    padded = torch.nn.functional.pad(wavs, (0, 7000))
    clip, frame = model(wavs)
    torch.testing.assert_close(
        (clip, frame), tuple(model(padded, torch.tensor([9000, 9000])))
    )
    real = frame[0, :18]
    torch.testing.assert_close(clip[0], real.square().sum(0) / real.sum(0))
    assert frame[0].all() and not frame[1].any() and not clip[1].any()


def test_more_than_a_window_is_refused():
    model = build_model("ab", GRID, MelMagnitudes(8000, 512, 256, 128), CRNN)
    with pytest.raises(InputError, match="up to 16000 samples"):
        model(torch.zeros(1, 16001))
