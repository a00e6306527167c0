"""Fitting SpeechBrain's run options to this process's device."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from speechbrain.utils.run_opts import RunOptions

from cmt_plugin.devices import choose_device
from cmt_plugin.errors import InputError


def place_run(run_opts: RunOptions, hparams: Mapping[str, Any]) -> RunOptions:
    """Chooses the device and the backend, and refuses what they cannot do.

    SpeechBrain would put every process of ``--device cuda`` on the first GPU.

    Arguments
    ---------
    run_opts : RunOptions
        The options from the command line.
    hparams : mapping
        As in SpeechBrain, it may hold the options that were not given there.

    Returns
    -------
    run_opts : RunOptions
        With the file's options, and the device and the backend settled.

    Example
    -------
    >>> placed = place_run(RunOptions(), {"device": "cpu"})
    >>> placed.device, placed.distributed_backend
    ('cpu', 'gloo')
    """
    flags = run_opts.overridden_args
    in_file = {n: hparams[n] for n in {*run_opts} - flags if n in hparams}
    run_opts = replace(run_opts, **in_file)
    device = choose_device(run_opts.device)
    is_cuda, backend = device.startswith("cuda"), run_opts.distributed_backend
    if not is_cuda and "distributed_backend" not in {*flags, *in_file}:
        backend = "gloo"
    # SpeechBrain scales the loss on CUDA alone.
    if not is_cuda and "fp16" in (run_opts.precision, run_opts.eval_precision):
        raise InputError(f"fp16 needs a GPU with CUDA. On {device}, use bf16.")
    if int(os.environ.get("LOCAL_WORLD_SIZE", 1)) > 1:
        _require_own_device(run_opts.device or device.split(":")[0], backend)
    # From the command line, it arrives as text.
    limit = run_opts.optimizer_step_limit
    if limit is not None and not str(limit).isdecimal():
        raise InputError(f"--optimizer_step_limit takes a number, not {limit}.")
    if run_opts.grad_accumulation_factor < 1:
        raise InputError("--grad_accumulation_factor must be at least 1.")
    return replace(
        run_opts,
        optimizer_step_limit=limit and int(limit),
        device=device,
        distributed_backend=backend,
        overridden_args={*flags, "device", "distributed_backend"},
    )


def _require_own_device(name: str, backend: str) -> None:
    if name.startswith("mps"):
        raise InputError(
            "Several processes cannot train on mps. Start one, or give "
            "--device cpu."
        )
    if name.startswith("cuda:") and backend == "nccl":
        raise InputError(
            f"--device {name} would put every process on one GPU. Give "
            "--device cuda, and choose the GPUs with CUDA_VISIBLE_DEVICES."
        )
