"""Where a job's events go, and in which format."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from cmt_plugin.errors import InputError
from cmt_plugin.events import Event
from cmt_plugin.field.archive.listing import ListedFile
from cmt_plugin.field.labels import audacity, dcase, detections, raven
from cmt_plugin.field.labels.label_set import NamedEvents
from cmt_plugin.files import is_stream

_ENDINGS = {"audacity": audacity.FILE_ENDING, "raven": raven.FILE_ENDING}


@dataclass
class EventOutput:
    """One table for all recordings, or a label file for each.

    Arguments
    ---------
    form : str
        "tsv", "csv", "json", "audacity" or "raven".
    path : pathlib.Path, optional
        A file or a folder; by default, standard output.
    is_one_file : bool
        Whether the job was given a single recording.
    with_scores : bool
        Whether to write each event's confidence, as JSON always does.
    high_hertz : float
        The top of the boxes in Raven.
    """

    form: str
    path: Path | None
    is_one_file: bool
    with_scores: bool
    high_hertz: float

    def __post_init__(self) -> None:
        path, form = self.path, self.form
        wants_folder = not self.is_one_file and (
            form == "audacity" or form == "raven" and path and not path.suffix
        )
        is_folder = path is not None and path.is_dir()
        self.is_folder = bool(wants_folder or is_folder)
        self.is_stream = path is None or is_stream(path)
        if self.is_folder and (self.is_stream or path and path.is_file()):
            raise InputError(
                f"{form.title()} labels are one file for each recording, so "
                "give a folder as --output."
            )
        if is_folder and form not in _ENDINGS:
            raise InputError(f"--output {path}: a folder. Give a file's name.")
        if path and not self.is_stream:
            self.path = Path(os.path.realpath(path))

    @property
    def has_earlier_table(self) -> bool:
        """Whether one file for all recordings would take another's place."""
        return bool(self.path and not self.is_stream and self.path.is_file())

    def path_for(self, file: ListedFile) -> Path:
        """A recording's own label file in the folder."""
        assert self.path is not None
        return self.path / (file.stem + _ENDINGS[self.form])

    def write(self, file: TextIO, clips: NamedEvents) -> None:
        """Writes recordings' events as they come."""
        clips = ((name, list(map(_rounded, events))) for name, events in clips)
        if self.form == "json":
            detections.write(file, clips)
        elif self.form == "raven":
            names_empty = not self.is_folder
            raven.write(
                file, clips, self.with_scores, self.high_hertz, names_empty
            )
        elif self.form == "audacity":
            audacity.write(file, clips, self.with_scores)
        else:
            delimiter = dcase.DELIMITERS[self.form]
            dcase.write(file, clips, self.with_scores, delimiter)


def _rounded(event: Event) -> Event:
    onset, offset, label, score = event
    return Event(round(onset, 6), round(offset, 6), label, round(score, 6))
