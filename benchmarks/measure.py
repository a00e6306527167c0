"""Time and memory, as all the benchmarks take them."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from subprocess import DEVNULL
from typing import Any, NamedTuple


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


class Timing(NamedTuple):
    """A command's median time, its range as a share of that, and its peak."""

    seconds: float
    spread: float
    gigabytes: float


def time_in_turns(
    commands: Mapping[Any, list], repeats: int
) -> dict[Any, Timing]:
    """Runs each in turn, so that a change in the machine's pace meets all."""
    times, peaks = defaultdict(list), {}
    for name, command in [*commands.items()] * repeats:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=DEVNULL, stderr=DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        times[name].append(time.perf_counter() - start)
        peaks[name] = usage.ru_maxrss * 1024 / 1e9
        if status:
            raise subprocess.CalledProcessError(status, command)
    medians = {name: statistics.median(some) for name, some in times.items()}
    return {
        name: Timing(
            median, (max(times[name]) - min(times[name])) / median, peaks[name]
        )
        for name, median in medians.items()
    }
