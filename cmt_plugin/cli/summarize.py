"""Count each class's events by recording, minute, hour or day."""

import argparse
from pathlib import Path

from cmt_plugin.cli.label_flags import add_label_flags, label_options
from cmt_plugin.errors import InputError

EXAMPLES = """\
  cmt-sed summarize events.csv --by hour --plot activity.png
  cmt-sed summarize shard-*.csv --by day --output days.csv
  cmt-sed summarize labels.tsv --audio_folder recordings
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    parser.add_argument(
        "events",
        type=Path,
        nargs="+",
        help="tables from detect --format csv; by recording, any label files",
    )
    parser.add_argument(
        "--by",
        choices=["recording", "minute", "hour", "day"],
        default="recording",
        help="what each row is for (default: recording)",
    )
    parser.add_argument(
        "--output",
        type=Path,
        help="a .tsv or .csv file (default: standard output)",
    )
    parser.add_argument(
        "--plot",
        type=Path,
        metavar="FILE",
        help="a PNG of activity by time of day and by date",
    )
    parser.add_argument(
        "--audio_folder",
        type=Path,
        metavar="DIR",
        help="the recordings of other label files, for their lengths "
        "(default: any that lie beside the labels)",
    )
    add_label_flags(parser)


def run(options: argparse.Namespace) -> None:
    """Draws the plot first, since a pipe into head may cut the table short."""
    from cmt_plugin.field.findings import summary
    from cmt_plugin.field.labels.conversion import refuse_overwriting
    from cmt_plugin.field.labels.event_output import choose_output
    from cmt_plugin.field.labels.formats.dcase import DELIMITERS
    from cmt_plugin.files import output_file, output_text, write_rows

    output = choose_output(options.output, None, DELIMITERS)
    if options.plot and options.plot.suffix.lower() != ".png":
        raise InputError(f"--plot {options.plot}: end the name in .png.")
    for path in options.events:
        refuse_overwriting(output.path, path)
    tally = summary.count_events(
        options.events,
        label_options(options),
        options.by == "minute",
        options.audio_folder,
    )
    if options.plot or options.by != "recording":
        summary.require_starts(tally, options.events)
    if options.plot:
        from cmt_plugin.plots.activity import plot_activity

        clock = ", ".join(tally.zones())
        with output_file(options.plot) as scratch:
            plot_activity(*summary.hourly_counts(tally), clock, scratch)
    with output_text(output.path) as file:
        file.write(output.mark)
        write_rows(file, tally.table(options.by), DELIMITERS[output.form])
