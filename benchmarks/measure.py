"""Time and memory, as all the benchmarks take them."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any


def median_seconds(work: Callable[[], Any], warmup: int, repeats: int) -> float:
    """The median time of a call, after some calls that are not timed."""
    times = []
    for _ in range(warmup + repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[warmup:])


def peak_memory_gb() -> float:
    """The most that this process has held in RAM, on Linux."""
    # getrusage would report the parent's peak where that is higher.
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e9


def in_fresh_process(*command: object, **options: Any) -> Any:
    """Runs a Python script that ends by printing a line of JSON."""
    printed = subprocess.check_output(
        [sys.executable, *map(str, command)], **options
    )
    return json.loads(printed.splitlines()[-1])
