"""The one way in: the user's flags applied to any label file or folder."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from cmt_plugin.allocator import without_collection
from cmt_plugin.errors import InputError, first_few
from cmt_plugin.events import MAX_CLASSES
from cmt_plugin.field.file_search import MAX_FILES
from cmt_plugin.field.labels import classes, times
from cmt_plugin.field.labels.files import (
    join_files,
    read_among_others,
    read_file,
    read_folder,
)
from cmt_plugin.field.labels.label_set import (
    NO_CLASS,
    ClipLabels,
    LabelSet,
    Unit,
)
from cmt_plugin.field.labels.options import LabelOptions

PathLabels = tuple[Path, LabelSet]


class LabelReader:
    """Reads all of a command's labels with the same flags.

    A flag may concern only some of the files, so ``check_flags`` waits until
    all have been read to refuse one that concerned none.

    Arguments
    ---------
    options : LabelOptions, optional
        The user's flags.

    Example
    -------
    >>> path = getfixture("tmp_path") / "pond_label.txt"
    >>> _ = path.write_text("1.25\\t2.5\\ttoad")
    >>> LabelReader().read(path).tracks["pond_label"].events
    [Event(onset=1.25, offset=2.5, label='toad', confidence=1.0)]
    """

    def __init__(self, options: LabelOptions | None = None) -> None:
        self.options = options or LabelOptions()
        self.paths: list[str] = []
        self.used_columns: set[str] = set()
        self.found_classes: set[str] = set()
        self.has_classless_labels = self.has_whole_times = False

    def read(self, path: Path, as_detections: bool = False) -> LabelSet:
        """Reads a file or a folder, and renames and chooses its classes.

        Arguments
        ---------
        path : pathlib.Path
            A label file, or a folder of them.
        as_detections : bool
            Whether it was given as a detector's output.

        Returns
        -------
        labels : LabelSet
        """
        [(_, labels)] = self.read_all([path], as_detections=as_detections)
        return labels

    @without_collection()
    def read_all(
        self,
        paths: Sequence[Path],
        as_weak: bool = False,
        as_detections: bool = False,
    ) -> list[PathLabels]:
        """Reads all that one flag names.

        Files that are each for one recording form one table. Of several
        tables, each covers only the classes that it names.

        Arguments
        ---------
        paths : sequence of pathlib.Path
            Label files, and folders of them.
        as_weak : bool
            Whether they were given as weak labels.
        as_detections : bool
            Whether they were given as a detector's output.

        Returns
        -------
        parts : list of tuple
            Each path with its labels. Such files of one folder come as that.
        """
        options = replace(
            self.options, expects_weak=as_weak, expects_detections=as_detections
        )
        read = read_among_others if len(paths) > 1 else read_file
        parts = _joined_by_folder(
            (p, (read_folder if p.is_dir() else read)(p, options))
            for p in paths
        )
        self.has_whole_times |= any(
            s.units == {Unit.UNSTATED_WHOLE} for _, s in parts
        )
        channels = set().union(*(labels.channels for _, labels in parts))
        if options.channel and channels and options.channel not in channels:
            raise InputError(
                f"{first_few([str(p) for p in paths])}: no selection is in "
                f"channel {options.channel}; they are in {sorted(channels)}. "
                "If they hold for every channel, convert them to a DCASE table."
            )
        tables = [[part] for part in parts if not part[1].is_per_recording]
        if tracks := [part for part in parts if part[1].is_per_recording]:
            tables.append(tracks)
        for table in tables:
            self._settle_classes(table, options, is_partial=len(tables) > 1)
        return parts

    def settle_times(
        self,
        path: Path,
        labels: LabelSet,
        clips: Mapping[str, ClipLabels],
        files: Mapping[str, str],
    ) -> None:
        """Makes times seconds of the audio, once all of the labels are read.

        Arguments
        ---------
        path, labels
            One of the parts that ``read_all`` gave.
        clips : mapping
            Its labels by recording, which are changed in place.
        files : mapping
            The audio of those recordings that have any.
        """
        options, units = self.options, labels.units
        unit = "samples" if Unit.SAMPLES in units else options.time_unit
        # Beside a table of whole numbers, one with fractions is in seconds.
        is_seconds = units == {Unit.SECONDS} or (
            Unit.UNSTATED_FRACTIONS in units
            and (self.has_whole_times or unit == "samples")
        )
        if unit in ("ms", "samples") and units:
            if len(units) > 1 and (Unit.SECONDS in units or unit == "samples"):
                raise InputError(
                    f"{path}: some of its files are in {unit}, and some are "
                    "not. Keep each kind in a folder of its own."
                )
            if is_seconds:
                what = (
                    f"read times as seconds or as the file says, not as {unit}"
                )
                labels.note(what, path)
            else:
                rate = 1000 if unit == "ms" else options.sample_rate
                times.to_seconds(labels, clips, files, rate, path)
        if unit == "s" or unit and not is_seconds:
            labels.units = {Unit.SECONDS}
        times.follow_audio(labels, clips, files, options, path)
        if times.are_segments(labels):
            for clip in labels:
                clip.is_segments = True
        if options.point_seconds:
            times.lengthen_instants(clips, options.point_seconds)

    def check_spelling(self) -> None:
        """Refuses classes that differ only in case, unless both were chosen."""
        spellings = defaultdict(set)
        for label in self.found_classes:
            name = self.options.new_names.get(label, label)
            spellings[name.casefold()].add(name)
        chosen = set(self.options.classes)
        for names in (some for some in spellings.values() if len(some) > 1):
            if not chosen or (names & chosen and names - chosen):
                first, second, *_ = sorted(names)
                raise InputError(
                    f"{first_few(self.paths)}: the classes {first} and "
                    f"{second} differ only in case. If they are one, give "
                    f"--rename_classes {first}={second}. If they are two, give "
                    "one another name, or list both in --classes."
                )

    def check_flags(self) -> None:
        """Refuses a column or class in the flags that no file had."""
        options, where = self.options, first_few(self.paths) or "the labels"
        if unused := sorted(options.column_names - self.used_columns):
            raise InputError(
                f"{where}: no table has the columns that were named: "
                f"{first_few(unused)}. Check --columns and --label_column."
            )
        if options.class_name and not self.has_classless_labels:
            raise InputError(
                f"{where}: --class_name is for labels that name no class, and "
                "these do. To merge classes, use --rename_classes."
            )
        found = self.found_classes
        renamed = {options.new_names.get(label, label) for label in found}
        for flag, missing, known in (
            ("rename_classes", options.new_names.keys() - found, found),
            ("classes", set(options.classes) - renamed, renamed),
        ):
            if missing:
                raise InputError(
                    f"{where}: --{flag} names {first_few(sorted(missing))}, "
                    f"but the classes are {first_few(sorted(known), 20)}. "
                    "Quote an item that holds a comma."
                )

    def _settle_classes(
        self, table: list[PathLabels], options: LabelOptions, is_partial: bool
    ) -> None:
        found = set().union(*(labels.classes() for _, labels in table))
        if not found:
            self.has_classless_labels = True
            for path, labels in table:
                found |= _name_only_class(labels, options.class_name, path)
        self.found_classes |= found
        names = {label: classes.new_name(label, options) for label in found}
        unchosen = sorted(c for c, name in names.items() if name is None)
        # A list of recordings without any event speaks for every class.
        has_events = found or any(NO_CLASS in s.notes for _, s in table)
        covered = frozenset(found) if is_partial and has_events else None
        for path, labels in table:
            self.paths.append(str(path))
            self.used_columns |= labels.used_columns
            for clip in labels:
                clip.covered = covered if clip.covered is None else clip.covered
            if unchosen and not options.expects_detections:
                what = f"left out the classes not chosen: {first_few(unchosen)}"
                labels.note(what, path)
            classes.rename_classes(labels, found, options)
            for count, limit, things in (
                (len({*names.values()} - {None, ""}), MAX_CLASSES, "classes"),
                (len(labels.clips) + len(labels.tracks), MAX_FILES, "clips"),
            ):
                if count > limit:
                    raise InputError(
                        f"{path}: {count:,} {things}; the limit is {limit:,}."
                    )


def _name_only_class(
    labels: LabelSet, name: str | None, path: Path
) -> set[str]:
    """Gives ``--class_name`` to selections of which none has a class."""
    if NO_CLASS not in labels.notes:
        return set()
    if not name:
        labels.note(
            "no selection has a class; name one with --class_name", path
        )
        return set()
    del labels.notes[NO_CLASS]
    for clip in labels:
        clip.events = [event._replace(label=name) for event in clip.events]
        clip.covered = None
    return {name}


def _joined_by_folder(parts: Iterable[PathLabels]) -> list[PathLabels]:
    """Makes ``folder/*.txt`` what ``folder`` would be."""
    groups = defaultdict(list)
    for number, (path, labels) in enumerate(parts):
        is_track = labels.is_per_recording and path.is_file()
        groups[path.parent if is_track else number].append((path, labels))
    joined = []
    for group in groups.values():
        folder = group[0][0].parent
        if len(group) > 1:
            files = ((path.name, labels) for path, labels in group)
            group = [(folder, join_files(folder, files, LabelSet()))]
        joined += group
    return joined
