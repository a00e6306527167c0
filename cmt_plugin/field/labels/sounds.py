"""The audio of labels, for the commands that can do without it."""

import os
import posixpath
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

import soundfile

from cmt_plugin.errors import InputError
from cmt_plugin.field.labels.label_set import ClipLabels
from cmt_plugin.field.labels.name_matching import NameIndex
from cmt_plugin.field.labels.track_names import is_audio_name

# So many recordings show a table's unit, and more would slow a conversion.
_RECORDINGS_MEASURED = 20


def audio_beside(labels: Path, names: Collection[str]) -> dict[str, str]:
    """Finds recordings where their labels lie, without searching subfolders."""
    homes = [labels] * labels.is_dir() + [labels.absolute().parent]
    folders = {"", *(name.rpartition("/")[0] for name in names)}
    for home in homes:
        files: list[str] = []
        for folder in folders:
            with suppress(OSError, ValueError):
                listed = filter(is_audio_name, os.listdir(home / folder))
                files += (posixpath.join(folder, file) for file in listed)
        index, found = NameIndex(files, home), {}
        for name in names if files else ():
            with suppress(InputError):
                if match := index.match(name):
                    found[name] = os.path.abspath(home / match.file)
        if found:
            return found
    return {}


def sample_rate_of(path: str) -> int:
    """Gives a recording's rate."""
    # The decoders are slow to import, and most conversions meet no audio.
    from cmt_plugin.audio.reading import AudioFile

    with AudioFile(Path(path)) as file:
        return file.samplerate


def seconds_of(path: str) -> float:
    """Gives a recording's length."""
    from cmt_plugin.audio.reading import measure_duration

    return measure_duration(Path(path))


def some_lengths(
    clips: Mapping[str, ClipLabels], files: Mapping[str, str]
) -> dict[str, float]:
    """Measures a few recordings, decoding one only if it seems too short."""
    lengths = {}
    labelled = [name for name in files if clips[name].selections()]
    for name in labelled[:: len(labelled) // _RECORDINGS_MEASURED + 1]:
        with suppress(soundfile.LibsndfileError, UnicodeError):
            lengths[name] = soundfile.info(files[name]).duration
        end = max(event.offset for event in clips[name].selections())
        if lengths.get(name, 0) < end:
            lengths.pop(name, None)
            with suppress(InputError):
                lengths[name] = seconds_of(files[name])
    return lengths
