"""The one way in: the user's flags applied to any label file or folder."""

from dataclasses import replace
from pathlib import Path

from cmt_plugin.data.folders import MAX_FILES
from cmt_plugin.errors import InputError, first_few
from cmt_plugin.labels import classes
from cmt_plugin.labels.files import read_file, read_folder
from cmt_plugin.labels.label_set import NO_CLASS, LabelSet
from cmt_plugin.labels.options import LabelOptions

NEEDS_A_NAME = "no selection has a class; name one with --class_name"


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
        self.has_classless_labels = False

    def read(
        self,
        path: Path,
        as_weak: bool = False,
        as_detections: bool = False,
        is_partial: bool = False,
    ) -> LabelSet:
        """Reads a file or a folder, and renames and chooses its classes.

        Arguments
        ---------
        path : pathlib.Path
            A label file, or a folder of them.
        as_weak : bool
            Whether it was given as weak labels.
        as_detections : bool
            Whether it was given as a detector's output.
        is_partial : bool
            Whether it is one of several, and so covers only its own classes.

        Returns
        -------
        labels : LabelSet
        """
        options = replace(
            self.options, expects_weak=as_weak, expects_detections=as_detections
        )
        labels = (read_folder if path.is_dir() else read_file)(path, options)
        self.paths.append(str(path))
        self.used_columns |= labels.used_columns
        found = labels.classes() or self._name_only_class(labels, path)
        self.found_classes |= found
        # A list of recordings without any event speaks for every class.
        if is_partial and (found or NO_CLASS in labels.notes):
            covered = frozenset(found)
            for clip in labels:
                if clip.covered is None:
                    clip.covered = covered
        if not as_detections:
            unchosen = [
                c for c in found if classes.new_name(c, options) is None
            ]
            if unchosen:
                names = first_few(sorted(unchosen))
                labels.note(f"left out the classes not chosen: {names}", path)
        classes.rename_classes(labels, found, options)
        kept = {classes.new_name(label, options) for label in found}
        _check_limits(path, len(kept - {None, ""}), labels)
        return labels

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

    def _name_only_class(self, labels: LabelSet, path: Path) -> set[str]:
        name = self.options.class_name
        self.has_classless_labels = True
        if NO_CLASS not in labels.notes:
            return set()
        if name:
            classes.name_only_class(labels, name)
            return {name}
        labels.note(NEEDS_A_NAME, path)
        return set()


def _check_limits(path: Path, n_classes: int, labels: LabelSet) -> None:
    for count, limit, things in (
        (n_classes, classes.MAX_CLASSES, "classes"),
        (len(labels.clips) + len(labels.tracks), MAX_FILES, "clips"),
    ):
        if count > limit:
            raise InputError(
                f"{path}: {count:,} {things}; the limit is {limit:,}."
            )
