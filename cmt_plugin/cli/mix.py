"""Build labelled soundscapes, in DESED's layout, from isolated sounds."""

import argparse
import sys
from pathlib import Path

from cmt_plugin.errors import InputError

EXAMPLES = """\
  cmt-sed mix --soundbank ESC-50 --output soundscapes --test_fold 2
  cmt-sed mix --soundbank sounds --output forest --backgrounds forest_noise \\
      --empty_share 0.75 --frequencies owl=0.2 wolf=0.1
"""
_SPLITS = ("strong", "weak", "unlabeled", "valid", "test")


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
    parser.add_argument(
        "--backgrounds",
        type=Path,
        help="a folder of recordings without the classes, in place of noise; "
        "the last third of each is kept for the test clips",
    )
    parser.add_argument(
        "--empty_share",
        type=float,
        default=0.0,
        help="the share of clips that get no event (default: 0)",
    )
    parser.add_argument(
        "--frequencies",
        type=_class_and_share,
        nargs="+",
        default=[],
        metavar="CLASS=SHARE",
        help="keep only that share of a class's events",
    )
    parser.add_argument(
        "--splits",
        nargs="+",
        choices=_SPLITS,
        default=_SPLITS,
        help="where the three options above apply (default: everywhere)",
    )


def run(options: argparse.Namespace) -> None:
    """Mixes the corpus."""
    from cmt_plugin.field.mixing.mixer import Conditions, mix_corpus

    if options.seed < 0:
        raise InputError(f"--seed must not be negative: {options.seed}.")
    conditions = Conditions(
        options.backgrounds,
        options.empty_share,
        dict(options.frequencies),
        options.splits,
    )
    mix_corpus(
        options.soundbank,
        options.output,
        options.test_fold,
        options.seed,
        conditions=conditions,
    )
    print(
        f"Wrote {options.output}. Give it to the recipe as --data_folder.",
        file=sys.stderr,
    )


def _class_and_share(text: str) -> tuple[str, float]:
    label, _, share = text.rpartition("=")
    try:
        return label, float(share)
    except ValueError:
        message = f"{text} is not a class and a share, such as owl=0.2"
        raise argparse.ArgumentTypeError(message) from None
