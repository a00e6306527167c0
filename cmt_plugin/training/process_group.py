"""Joining torchrun's processes, and leaving them cleanly."""

import atexit
import gc
from typing import Any

# Imported after the group starts, it would keep it in its default arguments.
import torch.distributed.nn
from speechbrain.utils.distributed import ddp_init_group
from speechbrain.utils.run_opts import RunOptions

from cmt_plugin.semisup.processes import LONGEST_WAIT, is_distributed

# SpeechBrain's own group waits only for hours.
_patient_groups: list[Any] = []


def patient_group() -> Any:
    """The group in which to wait for the main process; None is the default."""
    return next(iter(_patient_groups), None)


def join_processes(run_opts: RunOptions) -> None:
    """Under torchrun, starts the process group, which ends with the program."""
    ddp_init_group(run_opts)
    if is_distributed():
        _patient_groups.append(
            torch.distributed.new_group(timeout=LONGEST_WAIT)
        )
        atexit.register(_leave_processes)


def _leave_processes() -> None:
    """Gloo's threads live while their group does, and can abort an exit."""
    _patient_groups.clear()
    gc.collect()  # A Brain's wrapped modules hold the group.
    torch.distributed.destroy_process_group()
