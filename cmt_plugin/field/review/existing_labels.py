"""Giving the recordings under review the labels that they already have."""

import os
from collections.abc import Sequence
from pathlib import Path

from cmt_plugin.errors import InputError, first_few
from cmt_plugin.field.archive.listing import ListedFile
from cmt_plugin.field.labels import marks
from cmt_plugin.field.labels.label_set import ClipLabels
from cmt_plugin.field.labels.name_matching import Fit, NameIndex
from cmt_plugin.field.labels.reading import LabelReader
from cmt_plugin.field.labels.sounds import some_lengths
from cmt_plugin.field.labels.times import require_fit
from cmt_plugin.field.labels.track_names import by_recording
from cmt_plugin.messages import warn


class SoundIndex(NameIndex):
    """Matches names as training does: a whole path is that file and no other.

    Arguments
    ---------
    sounds : sequence of ListedFile
        The recordings.
    """

    def __init__(self, sounds: Sequence[ListedFile]) -> None:
        super().__init__((sound.name for sound in sounds), Path("the audio"))
        self.names = {os.path.realpath(s.path): s.name for s in sounds}

    def _candidates(self, name: str, may_move: bool) -> tuple[Fit, list[str]]:
        if os.path.isabs(name) and os.path.isfile(name):
            own = self.names.get(os.path.realpath(name))
            return Fit.WHOLE_PATH, [own] if own else []
        return super()._candidates(name, may_move)


def read_known(
    paths: Sequence[Path],
    reader: LabelReader,
    sounds: Sequence[ListedFile],
    as_reference: bool,
) -> dict[str, ClipLabels]:
    """Reads label files, and joins what they say of each recording.

    Arguments
    ---------
    paths : sequence of pathlib.Path
        Label files or folders.
    reader : LabelReader
        It holds the user's flags.
    sounds : sequence of ListedFile
        The recordings.
    as_reference : bool
        Whether the labels need times, and their audio is expected.

    Returns
    -------
    labels : dict
        By the recordings' short names.
    """
    if not paths:
        return {}
    index = SoundIndex(sounds)
    paths_of = {sound.name: str(sound.path) for sound in sounds}
    known: dict[str, ClipLabels] = {}
    # A recording in a table to skip is settled, whatever the others name.
    parts = (
        reader.read_all(paths)
        if as_reference
        else [(path, reader.read(path)) for path in paths]
    )
    for path, labels in parts:
        if labels.is_weak and as_reference:
            raise InputError(
                f"{path}: these labels have no onset and offset, which a "
                "reference needs. If the table has times, name them with "
                "--columns."
            )
        clips = by_recording(labels, index)
        matches = index.match_all(clips, path, labels.clips)
        files = {name: paths_of[file] for name, (_, file) in matches.items()}
        reader.settle_times(path, labels, {n: clips[n] for n in files}, files)
        if as_reference:
            require_fit(labels, clips, some_lengths(clips, files), path)
        for name, (_, file) in matches.items():
            if known.setdefault(file, clips[name]) is not clips[name]:
                known[file].extend(clips[name])
        labels.notes.pop(marks.LEFT_OUT, None)
        for name in clips.keys() - matches.keys() if as_reference else ():
            labels.note("left out a recording that is not in the audio", name)
        for name, (fit, file) in matches.items():
            if fit == Fit.END_OF_PATH:
                beside = os.path.realpath(path.parent / name)
                if index.names.get(beside) != file:
                    pair = f"{name} as {file}"
                    labels.note("matched a name whose folders differ", pair)
        for sentence in labels.sentences():
            warn(f"{path}: {sentence}")
    if as_reference and not known:
        raise InputError(
            f"{first_few([str(path) for path in paths])}: names none of the "
            f"recordings, which are {first_few(list(index.names.values()))}."
        )
    return known
