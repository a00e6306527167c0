"""Where a command's events go, and in which format."""

from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import NamedTuple, TextIO

from cmt_plugin.errors import InputError
from cmt_plugin.field.labels.formats import (
    audacity,
    dcase,
    json_output,
    raven_output,
)
from cmt_plugin.field.labels.formats.raven_output import RavenSound
from cmt_plugin.field.labels.label_set import Part
from cmt_plugin.files import is_stream
from cmt_plugin.text import UTF8_MARK

# The formats that can fill a folder, with a file for each recording.
FILE_ENDINGS = {
    "audacity": audacity.FILE_ENDING,
    "raven": raven_output.FILE_ENDING,
}
# For each ending, the formats that fit it. The first is the default.
_FORMATS = {
    ".selections.txt": ("raven", "tsv", "audacity"),
    ".txt": ("tsv", "raven", "audacity", "json"),
    ".tsv": ("tsv", "raven", "audacity"),
    ".csv": ("csv",),
    ".json": ("json",),
}


class EventOutput(NamedTuple):
    """One table for all recordings, or a label file for each.

    Arguments
    ---------
    form : str
        "tsv", "csv", "json", "audacity" or "raven".
    path : pathlib.Path, optional
        A file or a folder; by default, standard output.
    is_folder : bool
        Whether each recording gets a file in it.
    with_scores : bool
        Whether to write each event's confidence, as JSON and CSV always do.
    with_channels : bool
        Whether the events name their channels.
    """

    form: str
    path: Path | None
    is_folder: bool = False
    with_scores: bool = False
    with_channels: bool = False

    @property
    def mark(self) -> str:
        """What a file for a spreadsheet begins with."""
        return UTF8_MARK if self.form == "csv" and self.path else ""

    def write(
        self,
        file: TextIO,
        parts: Iterable[Part],
        sound_of: Callable[[str], RavenSound],
    ) -> None:
        """Writes events as they come. Only Raven asks about their sound."""
        form, _, is_folder, with_scores, with_channels = self
        if form == "json":
            json_output.write(file, parts)
        elif form == "raven":
            raven_output.write(
                file, parts, sound_of, with_scores, not is_folder
            )
        elif form == "audacity":
            audacity.write(file, parts, with_scores)
        else:
            more: tuple[str, ...] = ("score",) * with_scores
            if form == "csv":
                more = dcase.CLOCK_COLUMNS
            more += ("channel",) * with_channels
            file.write(self.mark)
            dcase.write(file, parts, more, dcase.DELIMITERS[form])


def choose_output(
    path: Path | None,
    asked: str | None,
    offered: Collection[str],
    n_recordings: int | None = 1,
) -> EventOutput:
    """Chooses a format, and a file or a folder, or refuses what cannot be.

    Arguments
    ---------
    path : pathlib.Path or None
        The flag ``--output``. Any format fits a name without a suffix.
    asked : str or None
        The flag ``--format``.
    offered : collection of str
        The formats that the command writes.
    n_recordings : int or None
        How many recordings there are; None for a folder that is not yet listed.

    Returns
    -------
    output : EventOutput

    Example
    -------
    >>> choose_output(Path("found.JSON"), None, ["tsv", "json"]).form
    'json'
    """
    if path and path.is_dir():
        if asked not in FILE_ENDINGS:
            raise InputError(f"--output {path}: a folder. Give a file's name.")
        return EventOutput(asked, path, is_folder=True)
    if n_recordings != 1 and (
        asked == "audacity" or asked == "raven" and path and not path.suffix
    ):
        if path is None or path.is_file() or is_stream(path):
            raise InputError(
                f"{asked.title()} labels of {n_recordings or 'several'} "
                "recordings are a file for each, so give a folder as --output."
            )
        return EventOutput(asked, path, is_folder=True)
    if path is None or not path.suffix:
        return EventOutput(asked or "tsv", path)
    usable = {
        ending: forms
        for ending, forms in _FORMATS.items()
        if (asked in forms if asked else forms[0] in offered)
    }
    for ending, forms in usable.items():
        if path.name.lower().endswith(ending):
            return EventOutput(asked or forms[0], path)
    endings = [ending for ending in usable if ending.count(".") == 1]
    raise InputError(
        f"--output {path}: this command does not write {path.suffix} files"
        + f" with --format {asked}" * bool(asked)
        + f". Give the name one of the suffixes {', '.join(endings)}, or none."
    )
