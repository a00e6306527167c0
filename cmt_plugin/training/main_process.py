"""Work that one process does for all."""

from collections.abc import Callable
from typing import Any, TypeVar

from speechbrain.utils.distributed import main_process_only

from cmt_plugin.errors import InputError

T = TypeVar("T")


def on_main_process(function: Callable[..., T], *args: Any, **kw: Any) -> T:
    """Gives every process the main one's result, or the mistake that it met.

    With ``run_on_main``, the others would wait and then fail with tracebacks.
    """

    @main_process_only
    def attempt() -> tuple[Any, Exception | None]:
        """Returns the error, so that it is broadcast."""
        try:
            return function(*args, **kw), None
        except (InputError, OSError) as error:
            return None, error

    result, error = attempt()
    if error is not None:
        raise error
    return result
