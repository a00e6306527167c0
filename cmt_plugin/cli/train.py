"""Train and score a detector, on your own recordings or on DESED."""

import argparse
import re
from pathlib import Path

from cmt_plugin.packaged import recipe_folder

EXAMPLES = """\
  cmt-sed train --strong_tsv birds/labels.tsv --output_folder run \\
      --unlabeled_folder birds/unlabelled
  cmt-sed train --data_folder dcase/dataset --method mean_teacher
  cmt-sed train mine.yaml --seed 2
"""
_OWN_FILES = Path(__file__).parents[1] / "field/own_files.yaml"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    parser.add_argument(
        "hparams",
        nargs="?",
        help="a YAML file (default: the recipe's hparams/cmt.yaml)",
    )
    parser.add_argument(
        "settings",
        nargs=argparse.REMAINDER,
        help="--KEY VALUE for any key of cmt.yaml, such as --output_folder or "
        "--preset, for the keys below, and for SpeechBrain's options",
    )
    own = re.findall(r"(\w+): null  # (.*)", _OWN_FILES.read_text("utf-8"))
    lines = (f"--{name:17}{meaning}" for name, meaning in own)
    parser.add_argument_group("your own files", "\n".join(lines))


def with_hparams(words: list[str]) -> list[str]:
    """Puts the recipe's own file before flags, which argparse would refuse."""
    if words and (not words[0].startswith("--") or words[0] == "--help"):
        return words
    return [str(recipe_folder() / "hparams/cmt.yaml"), *words]


def run(options: argparse.Namespace) -> None:
    """Prepares the data, and runs the recipe."""
    from cmt_plugin.field.training import train

    train([options.hparams, *options.settings])
