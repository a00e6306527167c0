"""Runs the CUDA tests, and times a step in each precision, in eight minutes."""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import torch
from measure import in_fresh_process

from cmt_plugin.text import format_table

HERE = Path(__file__).resolve().parent
SECONDS, TEST_SECONDS = 470, 200


def run_tests() -> bool:
    """Whether the CUDA tests pass. Compiling is left to the timed steps."""
    tests = ["-m", "pytest", "-q", "tests/devices", "-k", "not compil"]
    try:
        done = subprocess.run(
            [sys.executable, *tests], cwd=HERE.parent, timeout=TEST_SECONDS
        )
    except subprocess.TimeoutExpired:
        print(f"The tests took over {TEST_SECONDS} s, and were stopped.")
        return False
    return done.returncode == 0


def main() -> None:
    """Prints the figures, and fails if a test or a step did."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "checkout", type=Path, nargs="?", help="of DCASE-REPO/DESED_task"
    )
    checkout, end = parser.parse_args().checkout, time.monotonic() + SECONDS
    if not torch.cuda.is_available():
        sys.exit("error: torch finds no GPU with CUDA.")
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    is_sound = run_tests()
    commands = (
        {"baseline": [HERE / "baseline_step.py", checkout]} if checkout else {}
    )
    for mode, flags in ("eager", []), ("compiled", ["--compile"]):
        for precision in "fp32", "bf16", "fp16":
            ours = [
                HERE / "train_step.py",
                "--json",
                f"--precision={precision}",
            ]
            commands[f"{precision}, {mode}"] = ours + flags
    rows: list[list] = [["", "s/step", "GPU GB"]]
    for name, command in commands.items():
        shared = "--device=cuda", "--warmup=3", "--repeats=20"
        try:
            left = max(end - time.monotonic(), 0.01)
            figures = in_fresh_process(*command, *shared, timeout=left)
            rows.append(
                [name, figures["seconds_per_step"], figures["peak_gpu_gb"]]
            )
        except subprocess.TimeoutExpired:
            rows.append([name, "out of time", None])
        except subprocess.CalledProcessError:
            rows.append([name, "failed", None])
            is_sound = False
    print(format_table(rows))
    sys.exit(not is_sound)


if __name__ == "__main__":
    main()
