"""The format that an output's name promises."""

from collections.abc import Collection
from pathlib import Path

from cmt_plugin.errors import InputError

# For each ending, the formats that fit it. The first is the default.
_FORMATS = {
    ".selections.txt": ("raven", "tsv", "audacity"),
    ".txt": ("tsv", "raven", "audacity", "json"),
    ".tsv": ("tsv", "raven", "audacity"),
    ".csv": ("csv",),
    ".json": ("json",),
}


def output_format(
    output: Path | None,
    asked: str | None,
    offered: Collection[str],
    is_for_several: bool = False,
) -> str:
    """Chooses a format, and refuses a name that promises another.

    Arguments
    ---------
    output : pathlib.Path or None
        The flag ``--output``. Any format fits a folder, or a name without a
        suffix.
    asked : str or None
        The flag ``--format``.
    offered : collection of str
        The formats that the command writes.
    is_for_several : bool
        Whether there are several recordings, whose tracks make it a folder.

    Returns
    -------
    form : str

    Example
    -------
    >>> output_format(Path("found.JSON"), None, ["tsv", "json"])
    'json'
    """
    wants_folder = asked == "audacity" and is_for_several
    if output is None or not output.suffix or output.is_dir() or wants_folder:
        return asked or "tsv"
    usable = {
        ending: forms
        for ending, forms in _FORMATS.items()
        if (asked in forms if asked else forms[0] in offered)
    }
    for ending, forms in usable.items():
        if output.name.lower().endswith(ending):
            return asked or forms[0]
    endings = [ending for ending in usable if ending.count(".") == 1]
    raise InputError(
        f"--output {output}: this command does not write {output.suffix} files"
        + f" with --format {asked}" * bool(asked)
        + f". Give the name one of the suffixes {', '.join(endings)}, or none."
    )
