"""The flags that say how to read label files, which commands share."""

import argparse

from cmt_plugin.field.labels.options import LABEL_FLAGS, ROLES, LabelOptions

_HELP = {
    "label_column": ("NAME", "the column that holds the class"),
    "columns": (
        "ROLE=NAME,...",
        "what a table's columns hold, by name or by number from 1; the roles "
        f"are {', '.join(ROLES)}",
    ),
    "classes": ("NAME,...", "keep only these classes, after renaming"),
    "rename_classes": (
        "OLD=NEW,...",
        "rename classes; those that get the same name merge",
    ),
    "class_name": ("NAME", "the one class of labels that name none"),
}


def add_label_flags(parser: argparse.ArgumentParser) -> None:
    """Declares the flags."""
    group = parser.add_argument_group("reading labels")
    for name in LABEL_FLAGS:
        metavar, text = _HELP[name]
        group.add_argument(f"--{name}", metavar=metavar, help=text)


def label_options(options: argparse.Namespace) -> LabelOptions:
    """Reads the flags from a parsed command line."""
    return LabelOptions.from_flags(
        **{n: getattr(options, n) for n in LABEL_FLAGS}
    )
