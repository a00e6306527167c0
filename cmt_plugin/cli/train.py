"""Train and score a detector with the DESED recipe."""

import argparse
import runpy
import sys

from cmt_plugin.packaged import recipe_folder

EXAMPLES = """\
  cmt-sed train --strong_tsv birds/labels.tsv --output_folder run \\
      --unlabeled_folder birds/unlabelled
  cmt-sed train --data_folder dcase/dataset --method mean_teacher
  cmt-sed train mine.yaml --seed 2
"""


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
        help="--KEY VALUE for any key of that file, and SpeechBrain's options",
    )


def with_hparams(words: list[str]) -> list[str]:
    """Puts the recipe's own file before flags, which argparse would refuse."""
    if words and (not words[0].startswith("--") or words[0] == "--help"):
        return words
    return [str(recipe_folder() / "hparams/cmt.yaml"), *words]


def run(options: argparse.Namespace) -> None:
    """Runs the packaged train.py as a script."""
    sys.path.insert(0, str(recipe_folder()))
    sys.argv[1:] = [options.hparams, *options.settings]
    runpy.run_path(str(recipe_folder() / "train.py"), run_name="__main__")
