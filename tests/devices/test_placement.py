import pytest
import torch
from speechbrain.utils.run_opts import RunOptions

from cmt_plugin import InputError
from cmt_plugin.training.placement import place_run


@pytest.fixture
def place(monkeypatch):
    """Places a run on a machine that claims to have certain GPUs."""

    def place(machine, flags="", rank=None, **hparams):
        kind, count = {"pc": ("cuda", 2), "mac": ("mps", 1)}.get(
            machine, ("", 0)
        )
        for name in "cuda", "mps":
            n, backend = count * (name == kind), getattr(torch, name)
            monkeypatch.setattr(backend, "device_count", lambda n=n: n)
            monkeypatch.setattr(backend, "is_available", lambda n=n: n > 0)
        monkeypatch.setattr(
            torch.accelerator,
            "current_accelerator",
            lambda: torch.device(kind) if kind else None,
        )
        if rank is not None:
            monkeypatch.setenv("LOCAL_RANK", str(rank))
            monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
        _, options, _ = RunOptions.from_command_line_args(["x", *flags.split()])
        placed = place_run(options, hparams)
        # The Brain reads only the options that are marked as given.
        assert "device" in placed.overridden_args
        return placed.device, placed.distributed_backend

    return place


@pytest.mark.parametrize(
    "machine, flags, rank, expected",
    [
        ("plain", "", None, ("cpu", "gloo")),
        ("pc", "", None, ("cuda:0", "nccl")),
        ("pc", "--device cuda:1 --precision fp16", None, ("cuda:1", "nccl")),
        ("pc", "", 1, ("cuda:1", "nccl")),
        ("pc", "--device cuda", 0, ("cuda:0", "nccl")),
        ("pc", "--device cuda", 1, ("cuda:1", "nccl")),
        ("pc", "--device cpu", 1, ("cpu", "gloo")),
        (
            "pc",
            "--device cuda:0 --distributed_backend gloo",
            1,
            ("cuda:0", "gloo"),
        ),
        ("mac", "", None, ("mps", "gloo")),
        ("mac", "--device mps", None, ("mps", "gloo")),
        ("mac", "", 1, ("cpu", "gloo")),
    ],
)
def test_each_process_gets_its_device(machine, flags, rank, expected, place):
    assert place(machine, flags, rank) == expected


def test_a_file_may_name_the_device_and_a_flag_prevails(place):
    assert place("pc", device="cpu")[0] == "cpu"
    assert place("pc", "--device cuda", device="cpu")[0] == "cuda:0"
    assert place("pc", rank=1, device="cuda")[0] == "cuda:1"


@pytest.mark.parametrize(
    "machine, flags, rank, message",
    [
        ("plain", "--device cuda", None, "no GPU is available"),
        ("plain", "--device gpu", None, "takes a name such as cpu"),
        ("plain", "--device meta", None, "no such device"),
        ("pc", "--device mps", None, "no such device"),
        ("pc", "--device cuda:2", None, "no such device"),
        ("pc", "--device cuda", 2, "this machine has 2"),
        ("pc", "--device cuda:0", 1, "every process on one GPU"),
        ("pc", "--device cpu --eval_precision fp16", None, "On cpu, use bf16"),
        ("mac", "--precision fp16", None, "fp16 needs a GPU with CUDA"),
        ("mac", "--device mps", 1, "cannot train on mps"),
    ],
)
def test_what_cannot_work_is_refused(machine, flags, rank, message, place):
    with pytest.raises(InputError, match=message):
        place(machine, flags, rank)
