"""Score any system's output, as it is, against a reference."""

import argparse
import json
from pathlib import Path

from cmt_plugin.cli.label_flags import add_label_flags, label_options
from cmt_plugin.evaluation.report import (
    class_rows,
    details_table,
    metrics_table,
    paragraphs,
)
from cmt_plugin.evaluation.settings import STANDARD, scoring_settings

EXAMPLES = """\
  cmt-sed evaluate --reference validation.tsv --scores run/scores/student
  cmt-sed evaluate --reference validation.tsv --events detected.tsv --json
  cmt-sed evaluate --reference validation.tsv --scores run/scores/student \\
      --psds1 alpha_st=0 --collars onset=0.02,offset=0.02
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    parser.add_argument(
        "--reference",
        type=Path,
        nargs="+",
        required=True,
        metavar="LABELS",
        help="the true events: label files in any format, or folders of them",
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
        help="detected events, in any label format; gives F1 but no PSDS",
    )
    parser.add_argument(
        "--json", action="store_true", help="print JSON instead of tables"
    )
    scoring = parser.add_argument_group("how strictly to score")
    for name in "psds1", "psds2", "collars":
        values = getattr(STANDARD, name)._asdict()
        default = ", ".join(f"{key}={v:g}" for key, v in values.items())
        scoring.add_argument(
            f"--{name}",
            metavar="NAME=NUMBER,...",
            help=f"the values to change, of: {default}",
        )
    scoring.add_argument(
        "--segment_seconds",
        default=STANDARD.segment_seconds,
        metavar="SECONDS",
        help="for the segment F1 and mpAUC (default: %(default)s)",
    )
    add_label_flags(parser)


def run(options: argparse.Namespace) -> None:
    """Prints the figures, by class and overall."""
    settings = scoring_settings(
        options.psds1, options.psds2, options.collars, options.segment_seconds
    )
    from cmt_plugin.field.scoring import saved_output

    truth = options.reference, options.durations, label_options(options)
    figures = (
        saved_output.evaluate_score_folder(options.scores, *truth, settings)
        if options.scores
        else saved_output.evaluate_event_list(options.events, *truth, settings)
    ).as_json()
    if options.json:
        print(json.dumps(figures, indent=1, ensure_ascii=False))
    else:
        rows = class_rows(figures)
        tables = metrics_table("class", rows), details_table("class", rows)
        print(paragraphs(*tables, "\n".join(figures["notes"])))
