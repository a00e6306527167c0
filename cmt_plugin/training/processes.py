"""Joining torchrun's processes, and work that one of them does for all."""

import atexit
import gc
from collections.abc import Callable
from typing import Any, TypeVar

# Imported after the group starts, it would keep it in its default arguments.
import torch.distributed.nn
from speechbrain.utils.distributed import (
    MainProcessContext,
    ddp_init_group,
    ddp_prevent_block,
)
from speechbrain.utils.run_opts import RunOptions

from cmt_plugin.errors import InputError
from cmt_plugin.semisup.processes import (
    LONGEST_WAIT,
    is_distributed,
    process_rank,
)

T = TypeVar("T")
# SpeechBrain's own group waits only for hours.
_patient_groups: list[Any] = []


def join_processes(run_opts: RunOptions) -> None:
    """Under torchrun, starts the process group, which ends with the program."""
    if is_distributed():
        return
    ddp_init_group(run_opts)
    if is_distributed():
        _patient_groups.append(
            torch.distributed.new_group(timeout=LONGEST_WAIT)
        )
        atexit.register(_leave_processes)


def on_main_process(function: Callable[..., T], *args: Any, **kw: Any) -> T:
    """Gives every process the main one's result, or the mistake that it met.

    With ``run_on_main``, the others would wait and then fail with tracebacks.
    """
    outcome: list[Any] = [None, None]
    if process_rank() == 0:
        try:
            with MainProcessContext():
                outcome[0] = function(*args, **kw)
        except (InputError, OSError) as error:
            outcome[1] = error
    if not ddp_prevent_block():
        group = next(iter(_patient_groups), None)
        torch.distributed.broadcast_object_list(outcome, 0, group)
    result, mistake = outcome
    if mistake is not None:
        raise mistake
    return result


def _leave_processes() -> None:
    """Gloo's threads live while their group does, and can abort an exit."""
    _patient_groups.clear()
    gc.collect()  # A Brain's wrapped modules hold the group.
    torch.distributed.destroy_process_group()
