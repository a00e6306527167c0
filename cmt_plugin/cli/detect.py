"""Find sound events in audio files and folders."""

import argparse
from pathlib import Path

EXAMPLES = """\
  cmt-sed detect run/model garden.flac
  cmt-sed detect run/model recordings --format json --output events.json
  cmt-sed detect run/model recordings --format audacity --output labels \\
      --plot plots
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    parser.add_argument("model", type=Path, help="a run's model folder")
    parser.add_argument(
        "audio", type=Path, nargs="+", help="files, and folders to search"
    )
    parser.add_argument(
        "--format",
        choices=["tsv", "json", "audacity"],
        default="tsv",
        help="a DCASE table (the default), JSON, or Audacity labels",
    )
    parser.add_argument(
        "--output",
        type=Path,
        help="a file (default: standard output); for Audacity labels of "
        "several recordings, a folder",
    )
    parser.add_argument(
        "--plot", type=Path, metavar="DIR", help="draw each recording here"
    )
    parser.add_argument(
        "--threshold",
        type=probability,
        default=0.5,
        help="the score above which a class is active (default: 0.5)",
    )
    parser.add_argument(
        "--device", help="such as cpu or cuda:1 (default: a GPU, if any)"
    )
    parser.add_argument(
        "--keep_freed_memory",
        choices=["True", "False"],
        default="True",
        help="have glibc reuse large blocks, which is faster (default: True)",
    )


def probability(text: str) -> float:
    """Reads a number from 0 to 1."""
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not from 0 to 1")
    return float(text)


def run(options: argparse.Namespace) -> None:
    """Writes the events, and fails at the end if any file was unreadable."""
    from cmt_plugin.allocator import keep_freed_memory
    from cmt_plugin.inference.job import DetectionJob, load_detector

    if options.keep_freed_memory == "True":
        keep_freed_memory()
    detector = load_detector(options.model, options.device)
    job = DetectionJob(detector, options.audio, options.threshold, options.plot)
    job.write(options.format, options.output)
