"""The cmt-sed command. Heavy imports wait until a command runs."""

import argparse
import sys
from collections.abc import Sequence

from cmt_plugin.cli import (
    compare,
    convert,
    detect,
    evaluate,
    export,
    mix,
    review,
    summarize,
    train,
)
from cmt_plugin.errors import InputError, exit_on_input_error
from cmt_plugin.text import print_in_utf8

_COMMANDS = {
    "train": train,
    "detect": detect,
    "summarize": summarize,
    "review": review,
    "evaluate": evaluate,
    "compare": compare,
    "export": export,
    "convert": convert,
    "mix": mix,
}


def main(arguments: Sequence[str] | None = None) -> None:
    """Runs the command that the arguments name."""
    parser = argparse.ArgumentParser(
        prog="cmt-sed",
        description="Semi-supervised sound event detection for SpeechBrain.",
        epilog="example: cmt-sed train --strong_tsv labels.tsv",
    )
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in _COMMANDS.items():
        command = commands.add_parser(
            name,
            help=module.__doc__,
            description=module.__doc__,
            epilog=f"examples:\n{module.EXAMPLES}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        module.add_arguments(command)
    words = list(sys.argv[1:] if arguments is None else arguments)
    if words[:1] == ["train"]:
        words[1:] = train.with_hparams(words[1:])
    options = parser.parse_args(words)
    print_in_utf8()
    with exit_on_input_error():
        try:
            _COMMANDS[options.command].run(options)
        except ModuleNotFoundError as error:
            raise InputError(
                f"This needs {error.name}, which is not installed."
            ) from error
