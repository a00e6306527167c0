"""Find sound events in audio files and folders."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cmt_plugin.cli.model_flags import (
    add_model_flags,
    count,
    open_detector,
    probability,
    seconds,
)
from cmt_plugin.errors import InputError
from cmt_plugin.field.labels.options import flag_items

if TYPE_CHECKING:
    from cmt_plugin.field.archive.clips import Clips
    from cmt_plugin.field.labels.event_output import EventOutput
    from cmt_plugin.inference.detector import Detector

EXAMPLES = """\
  cmt-sed detect run/model garden.flac
  cmt-sed detect model.onnx garden.flac
  cmt-sed detect run/model recordings --output events.csv --clips clips
  cmt-sed detect run/model recordings --format raven --output labels \\
      --threshold 0.6,owl=0.3 --plot plots
"""
_FORMATS = ("tsv", "csv", "json", "audacity", "raven")
_LARGEST_BATCH = 1024
_CONTEXT_SECONDS = 0.5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    add_model_flags(parser, takes_each=True)
    output = parser.add_argument_group("output")
    output.add_argument(
        "--format",
        choices=_FORMATS,
        help="a DCASE table, a spreadsheet with clock times, JSON, Audacity "
        "labels or Raven's (default: what the output's suffix says, or tsv)",
    )
    output.add_argument(
        "--output",
        type=Path,
        help="a file, or a folder for a label file for each recording; with "
        "it, a job that was stopped goes on (default: standard output)",
    )
    output.add_argument(
        "--confidence", action="store_true", help="add each event's score"
    )
    output.add_argument(
        "--scores", type=Path, metavar="DIR", help="write score tables here"
    )
    output.add_argument(
        "--plot", type=Path, metavar="DIR", help="draw each recording here"
    )
    output.add_argument(
        "--time_pattern",
        metavar="CODES",
        help="for csv, how paths state a recording's start, such as "
        "%%d%%m%%y-%%H%%M (default: by metadata, or a name that has "
        "20240611_053000 or the like)",
    )
    clips = parser.add_argument_group("clips")
    clips.add_argument(
        "--clips",
        type=Path,
        metavar="DIR",
        help="save each detection's sound here, in a folder for each class",
    )
    clips.add_argument(
        "--best_clips",
        type=count,
        metavar="N",
        help="save only the N of each class that score highest",
    )
    clips.add_argument(
        "--clip_context",
        type=seconds,
        metavar="S",
        help=f"the seconds to keep on each side (default: {_CONTEXT_SECONDS})",
    )
    choice = parser.add_argument_group("what counts as an event")
    choice.add_argument(
        "--threshold",
        metavar="SCORE,CLASS=SCORE,...",
        help="the score above which a class is active (default: 0.5)",
    )
    choice.add_argument(
        "--target_precision",
        type=probability,
        metavar="SHARE",
        help="use the thresholds that gave this precision in validation",
    )
    choice.add_argument(
        "--classes", metavar="NAME,...", help="report only these classes"
    )
    choice.add_argument(
        "--max_gap",
        type=seconds,
        default=0.0,
        metavar="S",
        help="join a class's detections that are up to S seconds apart",
    )
    choice.add_argument(
        "--min_duration",
        type=seconds,
        default=0.0,
        metavar="S",
        help="then drop those that last under S seconds",
    )
    scale = parser.add_argument_group("large archives")
    scale.add_argument(
        "--shard",
        type=shard,
        default=(1, 1),
        metavar="I/N",
        help="do only the I-th of N parts of the files, counted from 1",
    )
    scale.add_argument(
        "--batch_size",
        type=count,
        metavar="N",
        help=f"windows in a batch, up to {_LARGEST_BATCH} (default: 8 on a "
        "CPU, and 64 on a GPU)",
    )


def shard(text: str) -> tuple[int, int]:
    """Reads I/N."""
    number, _, total = text.partition("/")
    if number.isdecimal() and total.isdecimal():
        if 1 <= int(number) <= int(total):
            return int(number), int(total)
    raise argparse.ArgumentTypeError(f"{text} is not I/N, with I from 1 to N")


def run(options: argparse.Namespace) -> None:
    """Writes the events, and fails at the end if any file was unreadable."""
    given = _given_thresholds(options.threshold)
    if None in given and options.target_precision is not None:
        raise InputError(
            "With --target_precision, --threshold takes only CLASS=SCORE."
        )
    if (options.batch_size or 0) > _LARGEST_BATCH:
        raise InputError(
            f"--batch_size {options.batch_size}: the limit is {_LARGEST_BATCH}."
        )
    output = _output(options)

    from cmt_plugin.audio.clock import TimePattern
    from cmt_plugin.field.archive.job import DetectionJob
    from cmt_plugin.field.archive.ledger import Limits
    from cmt_plugin.field.archive.listing import Shard
    from cmt_plugin.field.archive.starts import Starts

    pattern = options.time_pattern
    starts = Starts(TimePattern(pattern) if pattern else None)
    clips, detector = _clips(options), open_detector(options)
    classes = flag_items("classes", options.classes)
    DetectionJob(
        detector,
        options.audio,
        _thresholds(options, given, detector, classes),
        options.plot,
        options.scores,
        None if output.with_channels else options.channel,
        classes,
        options.batch_size,
        shard=Shard(*options.shard),
        limits=Limits(options.max_gap, options.min_duration),
        starts=starts,
        clips=clips,
    ).write(*output)


def _output(options: argparse.Namespace) -> "EventOutput":
    from cmt_plugin.field.labels.event_output import choose_output

    is_each = options.channel == "each"
    # Audacity needs a track for each channel.
    is_many = is_each and options.format == "audacity"
    is_many |= any(map(os.path.isdir, options.audio))
    n_files = None if is_many else len(options.audio)
    output = choose_output(options.output, options.format, _FORMATS, n_files)
    if options.time_pattern and output.form != "csv":
        raise InputError("--time_pattern is for --format csv.")
    return output._replace(
        with_scores=options.confidence, with_channels=is_each
    )


def _clips(options: argparse.Namespace) -> "Clips | None":
    from cmt_plugin.field.archive.clips import Clips

    context = options.clip_context
    if options.clips is None:
        if options.best_clips or context is not None:
            raise InputError("--best_clips and --clip_context need --clips.")
        return None
    context = _CONTEXT_SECONDS if context is None else context
    clips = Clips(options.clips.resolve(), context, options.best_clips)
    clips.require_outside(options.audio)
    return clips


def _given_thresholds(text: str | None) -> dict[str | None, float]:
    """Each class's own threshold, and under None that of all the others."""
    given: dict[str | None, float] = {}
    for item in flag_items("threshold", text):
        label, _, number = map(str.strip, item.rpartition("="))
        if (label or None) in given:
            raise InputError(f"--threshold gives {label or 'a score'} twice.")
        try:
            given[label or None] = probability(number)
        except (ValueError, argparse.ArgumentTypeError) as error:
            raise InputError(
                f"--threshold: {item!r} is neither a score from 0 to 1 nor "
                "CLASS=SCORE."
            ) from error
    return given


def _thresholds(
    options: argparse.Namespace,
    given: dict[str | None, float],
    detector: "Detector",
    classes: Sequence[str],
) -> dict[str, float]:
    from cmt_plugin.inference.thresholds import (
        read_curves,
        thresholds_for_precision,
    )
    from cmt_plugin.messages import warn

    own = {label: score for label, score in given.items() if label}
    rest = [label for label in classes or detector.classes if label not in own]
    if options.target_precision is None:
        return own | (dict.fromkeys(rest, given[None]) if None in given else {})
    curves = read_curves(detector.precision_curves(), options.model)
    chosen, notes = thresholds_for_precision(
        curves, rest, options.target_precision
    )
    for note in notes:
        warn(note)
    return own | chosen
