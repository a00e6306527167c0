"""Work that one process does for all."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch.distributed
from speechbrain.utils.distributed import MainProcessContext, ddp_prevent_block

from cmt_plugin.errors import InputError
from cmt_plugin.semisup.processes import process_rank
from cmt_plugin.training.process_group import patient_group

T = TypeVar("T")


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
        torch.distributed.broadcast_object_list(outcome, 0, patient_group())
    result, mistake = outcome
    if mistake is not None:
        raise mistake
    return result
