"""Write a model as one ONNX file, features included."""

import argparse
import sys
from pathlib import Path

from cmt_plugin.errors import InputError

EXAMPLES = """\
  cmt-sed export run/model --output model.onnx
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    parser.add_argument(
        "model", type=Path, help="the folder named model in a run's output"
    )
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("model.onnx"),
        help="the file to write (default: model.onnx)",
    )


def run(options: argparse.Namespace) -> None:
    """Exports the model, and says how closely the file agrees with it."""
    output = options.output
    if output.is_dir() or output.suffix.lower() not in (".onnx", ""):
        raise InputError(
            f"--output {output}: not the name of an .onnx file, such as "
            "model.onnx."
        )
    from cmt_plugin.inference.onnx_export import export_onnx
    from cmt_plugin.inference.pretrained import load_folder

    detector = load_folder(options.model, "cpu")
    try:
        gap = export_onnx(detector, output)
    except InputError as error:
        raise InputError(f"{options.model}: {error}") from error
    print(
        f"Wrote {output}. In a trial, its scores were within {gap:.1g} of "
        "torch's.",
        file=sys.stderr,
    )
