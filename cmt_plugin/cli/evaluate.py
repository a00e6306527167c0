"""Score any system's output, as it is, against a reference."""

import argparse
import json
from pathlib import Path

from cmt_plugin.evaluation.report import metrics_table

EXAMPLES = """\
  cmt-sed evaluate --reference validation.tsv --scores run/scores/student
  cmt-sed evaluate --reference validation.tsv --events detected.tsv --json
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    parser.add_argument(
        "--reference",
        type=Path,
        required=True,
        help="the true events: filename, onset, offset, event_label",
    )
    parser.add_argument(
        "--durations",
        type=Path,
        help="filename, duration (default: a clip ends with its last frame)",
    )
    output = parser.add_mutually_exclusive_group(required=True)
    output.add_argument(
        "--scores",
        type=Path,
        help="a folder of CLIP.tsv: onset, offset and a column for each class",
    )
    output.add_argument(
        "--events",
        type=Path,
        help="detected events, in the reference's form; gives F1 but no PSDS",
    )
    parser.add_argument(
        "--json", action="store_true", help="print JSON instead of a table"
    )


def run(options: argparse.Namespace) -> None:
    """Prints the figures, by class and overall."""
    from cmt_plugin import file_scoring

    truth = options.reference, options.durations
    figures = (
        file_scoring.evaluate_score_folder(options.scores, *truth)
        if options.scores
        else file_scoring.evaluate_event_list(options.events, *truth)
    ).as_json()
    if options.json:
        print(json.dumps(figures, indent=1, ensure_ascii=False))
    else:
        rows = [*figures["per_class"].items(), ("overall", figures)]
        print(metrics_table("class", rows), *figures["notes"], sep="\n")
