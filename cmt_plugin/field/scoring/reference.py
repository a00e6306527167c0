"""Reading a reference for scoring, as training reads and repairs labels."""

import math
import os
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from pathlib import Path

from cmt_plugin.errors import InputError, first_few
from cmt_plugin.evaluation.report import note_on
from cmt_plugin.events import Event, clip_id
from cmt_plugin.field.labels.durations import read_durations
from cmt_plugin.field.labels.label_set import ClipLabels, LabelSet
from cmt_plugin.field.labels.name_matching import Fit, NameIndex
from cmt_plugin.field.labels.reading import LabelReader
from cmt_plugin.field.labels.repair import (
    HAS_UNKNOWN,
    fit_labels,
    present_classes,
)
from cmt_plugin.field.labels.sounds import audio_beside, some_lengths
from cmt_plugin.field.labels.times import require_fit, require_lengths
from cmt_plugin.field.labels.track_names import by_recording

EventsByClip = dict[str, list[Event]]


class TimedLabels:
    """One table's labels by recording, in seconds. Weak ones are refused.

    Arguments
    ---------
    path, labels
        One of the parts that the reader gave.
    reader : LabelReader
        It has read both sides by now.
    recordings : container of str
        The clips that the other side names.
    """

    def __init__(
        self,
        path: Path,
        labels: LabelSet,
        reader: LabelReader,
        recordings: Container[str],
    ) -> None:
        if labels.is_weak:
            raise InputError(
                f"{path}: these labels have no onset and offset, which the "
                "metrics need. If the table has times, name them with "
                "--columns."
            )
        self.path, self.labels = path, labels
        self.clips = by_recording(labels, recordings)
        self.files = audio_beside(path, self.clips)
        reader.settle_times(path, labels, self.clips, self.files)

    def require_fit(self, seconds: Mapping[str, float | None]) -> None:
        """Checks the times against these lengths, or any audio beside them."""
        known = {n: s for n, s in seconds.items() if s and s < math.inf}
        known = known or some_lengths(self.clips, self.files)
        require_fit(self.labels, self.clips, known, self.path)


class Reference:
    """The true labels of some clips, and the notes that reading them gave.

    Arguments
    ---------
    paths : pathlib.Path, or a sequence of them
        Label files or folders.
    reader : LabelReader
        It holds the user's flags.
    recordings : container of str
        The clips that the system's output names.

    Attributes
    ----------
    clips : dict
        The labels, by the clip's id.
    notes : list of str
        Everything that has been changed or left out so far.
    """

    def __init__(
        self,
        paths: Path | Sequence[Path],
        reader: LabelReader,
        recordings: Container[str],
    ) -> None:
        paths = [paths] if isinstance(paths, Path) else paths
        self.place = first_few([str(path) for path in paths])
        self.clips: dict[str, ClipLabels] = {}
        self.names: dict[str, str] = {}
        self.written_names: set[str] = set()
        self.notes: list[str] = []
        self.parts = [
            TimedLabels(path, labels, reader, recordings)
            for path, labels in reader.read_all(paths)
        ]
        for part in self.parts:
            named = self._renamed_marks(part)
            for clip, name in by_clip(named, part.path).items():
                self.names.setdefault(clip, name)
                if self.clips.setdefault(clip, named[name]) is not named[name]:
                    self.clips[clip].extend(named[name])
            self.written_names.update(part.labels.clips)
            self.notes += part.labels.sentences()

    def _renamed_marks(self, part: TimedLabels) -> dict[str, ClipLabels]:
        """Marks have whole paths, and take the names of what they correct."""
        marked = [name for name, clip in part.clips.items() if clip.is_marks]
        if not marked:
            return part.clips
        files = {
            name: other.files.get(name)
            for other in self.parts
            for name, clip in other.clips.items()
            if not clip.is_marks
        }
        index, names = NameIndex(files, part.path), {}
        for name, (_, new) in index.match_all(marked, part.path, ()).items():
            own, theirs = part.files.get(name), files[new]
            if own and theirs and not os.path.samefile(own, theirs):
                continue
            names[name] = new
            if name != new and not (own and theirs):
                part.labels.note("matched marks by name", f"{name} as {new}")
        return {names.get(name, name): c for name, c in part.clips.items()}

    def match(self, names: Collection[str], source: Path) -> dict[str, str]:
        """Gives each clip the one of these names that training would."""
        index = NameIndex(names, source)
        ours = self.names.values()
        matches = index.match_all(ours, self.place, self.written_names)
        doubtful = [
            f"{name} as {file}"
            for name, (fit, file) in matches.items()
            if fit == Fit.END_OF_PATH
        ]
        self.notes += note_on(
            doubtful,
            f"Matched {len(doubtful)} clips to names in {source} whose "
            "folders differ",
        )
        return {clip_id(name): match.file for name, match in matches.items()}

    def match_output(
        self, output: Collection[str], source: Path
    ) -> dict[str, str]:
        """Also notes the output's clips that have no reference."""
        names = self.match(output, source)
        others = sorted(map(clip_id, set(output) - set(names.values())))
        if others and not names:
            raise InputError(
                f"{source} and {self.place} have no clip in common. One has "
                f"{first_few(others, 2)}; the other "
                f"{first_few(sorted(self.clips), 2) or 'none'}."
            )
        self.notes += note_on(
            others,
            f"Left out {len(others)} clips that are not in the reference",
        )
        return names

    def durations(self, path: Path, clips: Collection[str]) -> dict[str, float]:
        """Reads these clips' lengths from a table."""
        seconds = read_durations(path)
        by_clip(seconds, path)
        names = self.match(seconds, path)
        if missing := [clip for clip in clips if clip not in names]:
            raise InputError(f"{path}: no duration for {first_few(missing)}.")
        return {clip: seconds[names[clip]] for clip in clips}

    def fitted(
        self, durations: Mapping[str, float]
    ) -> tuple[EventsByClip, EventsByClip]:
        """Gives these clips' events, and their unknown stretches."""
        for part in self.parts:
            part.require_fit({n: durations.get(clip_id(n)) for n in part.clips})
        clips = {clip: self.clips[clip] for clip in durations}
        require_lengths(clips.values(), self.place)
        return self.repaired(clips, durations, "reference")

    def repaired(
        self,
        clips: Mapping[str, ClipLabels],
        durations: Mapping[str, float],
        side: str,
    ) -> tuple[EventsByClip, EventsByClip]:
        """The same for either side, with a note for each kind of repair."""
        classes = present_classes(clips.values())
        events, unknown, changed = {}, {}, defaultdict(list)
        for clip, labels in clips.items():
            fitted = fit_labels(labels, durations.get(clip, math.inf), classes)
            events[clip], unknown[clip] = fitted.events, fitted.unknown or []
            for what in fitted.changes:
                changed[what].append(clip)
        # The metrics have their own note for this.
        changed.pop(HAS_UNKNOWN, None)
        self.notes += (
            f"In the {side}, {len(some)} clips: {what} ({first_few(some, 3)})."
            for what, some in changed.items()
        )
        return events, unknown


def by_clip(names: Iterable[str], source: Path) -> dict[str, str]:
    """Gives the names by their clips' ids, and refuses two for one clip."""
    found: dict[str, str] = {}
    for name in names:
        if (other := found.setdefault(clip_id(name), name)) != name:
            raise InputError(
                f"{source}: {other} and {name} name the same clip, since an "
                "audio suffix does not count. Use one name for it."
            )
    return found
