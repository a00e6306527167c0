"""Compare finished runs, grouped by the settings in which they differ."""

import argparse
import json
from pathlib import Path

from cmt_plugin.evaluation.report import TITLES

EXAMPLES = """\
  cmt-sed compare results/own/*/*
  cmt-sed compare runs/* --split validation --metrics psds1 recall
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    parser.add_argument(
        "runs",
        type=Path,
        nargs="+",
        metavar="RUN_DIR",
        help="runs' output folders; differences are from the first one's group",
    )
    parser.add_argument(
        "--system",
        choices=["exported", "student", "teacher"],
        default="exported",
        help="whose figures to take (default: %(default)s)",
    )
    parser.add_argument(
        "--split",
        choices=["test", "validation"],
        default="test",
        help="choose settings on validation figures (default: %(default)s)",
    )
    parser.add_argument(
        "--metrics",
        nargs="+",
        choices=TITLES,
        metavar="NAME",
        help=f"by default DCASE's, of: {', '.join(TITLES)}",
    )
    parser.add_argument(
        "--over",
        nargs="+",
        default=[],
        metavar="SETTING",
        help="besides the seed, what differs between repeats: data, for folds",
    )
    parser.add_argument(
        "--json", action="store_true", help="print JSON instead of tables"
    )


def run(options: argparse.Namespace) -> None:
    """Prints means, spreads and paired differences."""
    from cmt_plugin.evaluation.run_comparison import Comparison, read_run

    folders = {folder.resolve(): folder for folder in options.runs}.values()
    runs = [read_run(f, options.system, options.split) for f in folders]
    comparison = Comparison(runs, options.over, options.metrics)
    if options.json:
        print(json.dumps(comparison.as_json(), indent=1, ensure_ascii=False))
    else:
        print(comparison.as_text())
