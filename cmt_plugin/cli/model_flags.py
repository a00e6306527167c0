"""The arguments of the commands that run a model over recordings."""

import argparse
from pathlib import Path
from typing import Any

from cmt_plugin.events import MAX_SECONDS


def add_model_flags(
    parser: argparse.ArgumentParser, takes_each: bool = False
) -> None:
    """Declares the model, the audio, and how to run one on the other."""
    parser.add_argument(
        "model", type=Path, help="a run's model folder, or its ONNX file"
    )
    parser.add_argument(
        "audio", type=Path, nargs="+", help="files, and folders to search"
    )
    parser.add_argument(
        "--channel",
        type=channel if takes_each else count,
        metavar="N" + "|each" * takes_each,
        help="read only this channel, counted from 1"
        + ", or each by itself" * takes_each
        + " (default: their average)",
    )
    parser.add_argument(
        "--device", help="such as cpu, mps or cuda:1 (default: a GPU, if any)"
    )
    parser.add_argument(
        "--keep_freed_memory",
        choices=["True", "False"],
        default="True",
        help="have glibc reuse large blocks, which is faster (default: True)",
    )


def open_detector(options: argparse.Namespace) -> Any:
    """Loads the ``Detector`` that a command line names."""
    from cmt_plugin.allocator import keep_freed_memory
    from cmt_plugin.inference.detector import load_detector

    if options.keep_freed_memory == "True":
        keep_freed_memory()
    return load_detector(options.model, options.device)


def probability(text: str) -> float:
    """Reads a number from 0 to 1."""
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not from 0 to 1")
    return float(text)


def seconds(text: str) -> float:
    """Reads a length of time."""
    if not 0 <= float(text) <= MAX_SECONDS:
        raise argparse.ArgumentTypeError(
            f"{text} is not from 0 to {MAX_SECONDS:.0f} seconds"
        )
    return float(text)


def channel(text: str) -> int | str:
    """Reads a channel's number, or the word each."""
    return text if text == "each" else count(text)


def count(text: str) -> int:
    """Reads a whole number from 1 up."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(
            f"{text} is not a whole number from 1 up"
        )
    return int(text)
