"""Train and score a detector with the DESED recipe."""

import argparse
import runpy
import sys

from cmt_plugin.packaged import recipe_folder

EXAMPLES = """\
  cmt-sed train hparams/cmt.yaml
  cmt-sed train hparams/cmt.yaml --data_folder dcase/dataset
  cmt-sed train hparams/cmt.yaml --preset small --method mean_teacher \\
      --strong_tsv birds/labels.tsv --unlabeled_folder birds/unlabelled
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    parser.add_argument(
        "hparams", help="a YAML file; hparams/cmt.yaml is the recipe's own"
    )
    parser.add_argument(
        "settings",
        nargs=argparse.REMAINDER,
        help="--KEY VALUE for any key of that file, and SpeechBrain's options",
    )


def run(options: argparse.Namespace) -> None:
    """Runs the packaged train.py as a script."""
    sys.path.insert(0, str(recipe_folder()))
    sys.argv[1:] = [options.hparams, *options.settings]
    runpy.run_path(str(recipe_folder() / "train.py"), run_name="__main__")
