"""Choosing, renaming and checking the classes of labels that have been read."""

from collections import Counter
from collections.abc import Collection, Mapping

from cmt_plugin.events import Event
from cmt_plugin.field.labels.label_set import ClipLabels, LabelSet
from cmt_plugin.field.labels.options import LabelOptions


def new_name(label: str, options: LabelOptions) -> str | None:
    """Gives a class's name after renaming, or None if it was not chosen.

    Example
    -------
    >>> options = LabelOptions(classes=("bird",), new_names={"wren": "bird"})
    >>> new_name("wren", options), new_name("toad", options)
    ('bird', None)
    """
    name = options.new_names.get(label, label)
    is_kept = not (name and options.classes) or name in options.classes
    return name if is_kept else None


def rename_classes(
    labels: LabelSet, classes: Collection[str], options: LabelOptions
) -> None:
    """Applies ``new_name`` to labels that have these classes."""
    names = {label: new_name(label, options) for label in [*classes, ""]}
    if all(label == name for label, name in names.items()):
        return
    origins = Counter(options.new_names.values())
    origins.update(c for c in classes if c not in options.new_names)
    # That a sound is not a wren does not say that it is no bird.
    unmerged = {
        label: name
        for label, name in names.items()
        if name == label or name and origins[name] == 1
    }
    for clip in labels:
        _rename(clip, names)
        clip.overruled = _renamed(clip.overruled, unmerged)
        clip.checked = _renamed(clip.checked, unmerged)


def _renamed(
    events: list[Event], names: Mapping[str, str | None]
) -> list[Event]:
    return [
        event._replace(label=name)
        for event in events
        if (name := names.get(event.label)) is not None
    ]


def _rename(clip: ClipLabels, names: dict[str, str | None]) -> None:
    clip.events = _renamed(clip.events, names)
    clip.soft = _renamed(clip.soft, names)
    clip.unknown = _renamed(clip.unknown, names)
    # A soft row that lost its class leaves a stretch with no known class.
    clip.events += (e for e in clip.soft if not e.label and e.confidence)
    clip.soft = [row for row in clip.soft if row.label]
    is_unsure = any(names[tag] == "" for tag in clip.tags)
    clip.tags = [name for tag in clip.tags if (name := names[tag])]
    if is_unsure:
        clip.covered = frozenset(clip.tags)
    elif clip.covered is not None:
        clip.covered = frozenset(n for c in clip.covered if (n := names[c]))
