"""Times our step and the DCASE baseline's, one after the other."""

import argparse
from pathlib import Path

from measure import in_fresh_process

from cmt_plugin.text import format_table


def main() -> None:
    """Prints a row for each side and setting."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="of DCASE-REPO/DESED_task")
    here = Path(__file__).parent
    baseline = [here / "baseline_step.py", parser.parse_args().checkout]
    ours = [here / "train_step.py", "--json"]
    commands = {
        "baseline as published": baseline,
        "baseline, our allocator setting": [*baseline, "--keep_freed_memory"],
        "ours, default (eager)": ours,
        "ours, stock allocator": [*ours, "--keep_freed_memory=False"],
        "ours, compiled": [*ours, "--compile"],
    }
    timed = {name: in_fresh_process(*c) for name, c in commands.items()}
    published = timed["baseline as published"]["seconds_per_step"]
    rows: list[list] = [["", "s/step", "speed", "peak GB", "parameters"]]
    for name, figures in timed.items():
        seconds, memory = figures["seconds_per_step"], figures["peak_memory_gb"]
        size = figures["parameters"]
        rows.append([name, seconds, published / seconds, memory, size])
    print(format_table(rows))


if __name__ == "__main__":
    main()
