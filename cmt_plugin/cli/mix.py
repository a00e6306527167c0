"""Build labelled soundscapes, in DESED's layout, from isolated sounds."""

import argparse
import sys
from pathlib import Path

from cmt_plugin.errors import InputError

EXAMPLES = """\
  cmt-sed mix --soundbank ESC-50 --output soundscapes --test_fold 2
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    parser.add_argument(
        "--soundbank",
        type=Path,
        required=True,
        help="ESC-50's layout, or one folder of recordings for each class",
    )
    parser.add_argument(
        "--output", type=Path, required=True, help="a new or empty folder"
    )
    parser.add_argument(
        "--test_fold",
        type=int,
        choices=range(1, 6),
        default=1,
        help="the fold that test clips are made from (default: 1)",
    )
    parser.add_argument(
        "--seed", type=int, default=0, help="decides every draw (default: 0)"
    )


def run(options: argparse.Namespace) -> None:
    """Mixes the corpus."""
    from cmt_plugin.data.mixer import mix_corpus

    if options.seed < 0:
        raise InputError(f"--seed must not be negative: {options.seed}.")
    mix_corpus(
        options.soundbank, options.output, options.test_fold, options.seed
    )
    print(
        f"Wrote {options.output}. Give it to the recipe as --data_folder.",
        file=sys.stderr,
    )
