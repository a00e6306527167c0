"""The processes that share a job. One that is alone needs no torch."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any


class Team:
    """Joins the processes that torchrun started, until a stack closes.

    Arguments
    ---------
    stack : contextlib.ExitStack
        The job's.

    Attributes
    ----------
    rank, size : int
        This process's number from 0, and how many there are.
    on_first, merge : callable
        As ``on_main_process`` and ``merge_over_processes``.
    """

    def __init__(self, stack: ExitStack) -> None:
        self.rank, self.size = 0, int(os.environ.get("WORLD_SIZE", 1))
        self.on_first: Callable[..., Any] = lambda work, *args: work(*args)
        self.merge: Callable[[dict], dict] = dict
        if self.size > 1:
            from torch import distributed

            from cmt_plugin.semisup import processes
            from cmt_plugin.training.processes import on_main_process

            distributed.init_process_group(
                "gloo", timeout=processes.LONGEST_WAIT
            )
            stack.callback(distributed.destroy_process_group)
            self.rank, self.on_first = distributed.get_rank(), on_main_process
            self.merge = processes.merge_over_processes
