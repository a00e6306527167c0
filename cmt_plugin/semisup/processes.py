"""Collective operations that are no-ops in a single process."""

from collections.abc import Iterable
from datetime import timedelta

import torch
import torch.distributed as distributed
from torch import Tensor

# One process may prepare or detect for days while the others wait.
LONGEST_WAIT = timedelta(days=365)


def is_distributed() -> bool:
    """Whether this process belongs to a process group."""
    return distributed.is_available() and distributed.is_initialized()


def process_count() -> int:
    """How many processes train together."""
    return distributed.get_world_size() if is_distributed() else 1


def process_rank() -> int:
    """This process's number, from 0."""
    return distributed.get_rank() if is_distributed() else 0


def sum_over_processes(values: Tensor) -> Tensor:
    """Sums a tensor over the processes, in place."""
    if is_distributed():
        distributed.all_reduce(values)
    return values


def concatenate_over_processes(rows: Tensor) -> Tensor:
    """Joins every process's equally shaped rows, in rank order."""
    if not is_distributed():
        return rows
    parts = [torch.empty_like(rows) for _ in range(process_count())]
    distributed.all_gather(parts, rows.contiguous())
    return torch.cat(parts)


def merge_over_processes(entries: dict) -> dict:
    """Joins every process's dictionary into one."""
    if not is_distributed():
        return entries
    parts: list[dict] = [{}] * process_count()
    distributed.all_gather_object(parts, entries)
    return {key: value for part in parts for key, value in part.items()}


def copy_from_main_process(tensors: Iterable[Tensor]) -> None:
    """Overwrites tensors with the main process's."""
    if is_distributed():
        for tensor in tensors:
            distributed.broadcast(tensor.detach(), src=0)
