"""Keeping two runs out of one folder."""

from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from cmt_plugin.errors import InputError


def lock_folder(folder: Path) -> BaseFileLock:
    """Makes a folder and takes it for this process, or says that it is in use.

    Arguments
    ---------
    folder : pathlib.Path
        A run's output folder.

    Returns
    -------
    lock : filelock.BaseFileLock
        The folder is free again when this is dropped, or when the process
        ends, however it does.
    """
    folder.mkdir(parents=True, exist_ok=True)
    # One process may run the recipe in the same folder more than once.
    lock = FileLock(
        folder.resolve() / ".lock", thread_local=False, is_singleton=True
    )
    try:
        lock.acquire(timeout=0)
    except Timeout as error:
        raise InputError(
            f"{folder} is in use by another run. Wait for it, or choose a new "
            "--output_folder."
        ) from error
    return lock
