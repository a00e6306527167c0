"""Joining torchrun's processes, and leaving them cleanly."""

import atexit
import gc

# Imported after the group starts, it would keep it in its default arguments.
import torch.distributed.nn
from speechbrain.utils.distributed import ddp_init_group
from speechbrain.utils.run_opts import RunOptions

from cmt_plugin.semisup.processes import is_distributed


def join_processes(run_opts: RunOptions) -> None:
    """Under torchrun, starts the process group, which ends with the program."""
    ddp_init_group(run_opts)
    if is_distributed():
        atexit.register(_leave_processes)


def _leave_processes() -> None:
    """Gloo's threads live while their group does, and can abort an exit."""
    gc.collect()  # A Brain's wrapped modules hold the group.
    torch.distributed.destroy_process_group()
