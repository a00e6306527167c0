"""The recording that a label file stands for, told from the file's name."""

import os
import re
from collections.abc import Container

from cmt_plugin.events import AUDIO_SUFFIXES, clip_id
from cmt_plugin.field.labels.label_set import ClipLabels, LabelSet

# What programs add to a recording's name, with all that follows it.
_PROGRAM_ENDING = re.compile(
    r"(?<=[^/])\.(table\.?\d|selections?\b|birdnet\b|band\.limited)[^/]*$", re.I
)
_AUDIO_SUFFIX = re.compile(
    f"({'|'.join(map(re.escape, sorted(AUDIO_SUFFIXES)))})(?![a-z0-9])", re.I
)
# What people add.
_WORD_ENDING = re.compile(
    r"(?<=[^/])[._ -](label track|labels?|annotations?|annot|ann|selections?"
    r"|events|audacity|raven)$",
    re.I,
)


def is_audio_name(text: str) -> bool:
    """Whether the text ends as an audio file's name does."""
    return os.path.splitext(text)[1].lower() in AUDIO_SUFFIXES


def recording_name(track: str, recordings: Container[str] = ()) -> str:
    """Names the recording of a label file.

    Arguments
    ---------
    track : str
        The label file's relative path, without its suffix.
    recordings : container of str
        Recordings that are known to exist. If one has a name that includes an
        ending such as ``_label``, the ending is kept.

    Returns
    -------
    name : str
        A path with an audio suffix, which is ".wav" if the file gives none.

    Example
    -------
    >>> recording_name("site/pond.Table.1.selections")
    'site/pond.wav'
    >>> recording_name("pond_label"), recording_name("a_label", {"a_label"})
    ('pond.wav', 'a_label.wav')
    """
    name = track
    for ending in _PROGRAM_ENDING, _WORD_ENDING, _WORD_ENDING:
        # All that comes before an audio suffix is the recording's own name.
        suffixes = (suffix.end() for suffix in _AUDIO_SUFFIX.finditer(name))
        found = ending.search(name, max(suffixes, default=0))
        if found and name in recordings:
            break
        name = name[: found.start()] if found else name
    return name if is_audio_name(name) else f"{name}.wav"


def track_name(recording: str, ending: str) -> str:
    """Names a recording's label file so that ``recording_name`` undoes it.

    Example
    -------
    >>> track_name("site/pond.flac", ".txt"), track_name("a_label.wav", ".txt")
    ('site/pond.txt', 'a_label.wav.txt')
    """
    stem = clip_id(recording)
    if recording_name(stem) != f"{stem}.wav":
        stem += ".wav"
    return stem + ending


def by_recording(
    labels: LabelSet, recordings: Container[str] = ()
) -> dict[str, ClipLabels]:
    """Gives each recording's labels, joining files that are about the same."""
    clips = dict(labels.clips)
    names = {clip_id(name): name for name in clips} if labels.tracks else {}
    for track, clip in labels.tracks.items():
        name = recording_name(track, recordings)
        name = names.setdefault(clip_id(name), name)
        labels.join(clips, name, clip, name)
    return clips
