"""Annotations that lie in tiers, as ELAN's and Praat's do."""

from collections.abc import Collection

from cmt_plugin.errors import first_few
from cmt_plugin.field.labels.label_file import LabelFile
from cmt_plugin.field.labels.rows import add_events
from cmt_plugin.text import plain_name

# What a record of an annotation holds.
ROLES = "tier onset offset event_label"
_NAMES_AS_CLASSES, _ALL_TIERS = "tier", "text"


def read(source: LabelFile, declared: Collection[str] = ()) -> None:
    """Reads one tier, or all if they are classes or the user says so.

    Arguments
    ---------
    source : LabelFile
        The annotations, with a column for each of ``ROLES``.
    declared : collection of str
        The file's tiers, if some may be empty.
    """
    tiers, texts = source["tier"], source["event_label"]
    tiers[:] = source.table.parse(source.roles["tier"], plain_name)
    texts[:] = [" ".join(text.split()) for text in texts]
    chosen, used = source.options.label_column, list(dict.fromkeys(tiers))
    is_a_tier = chosen in {*used, *declared}
    if is_a_tier:
        source.table = source.table.where(tiers == chosen)
        if chosen in (_NAMES_AS_CLASSES, _ALL_TIERS) and len(used) > 1:
            source.note(f"read only the tier that is named {chosen}")
    has_texts = source["event_label"].any()
    if chosen and (is_a_tier or chosen in (_NAMES_AS_CLASSES, _ALL_TIERS)):
        source.labels.used_columns.add(chosen)
    elif chosen and used or len(used) > 1 and has_texts:
        raise source.error(
            f"the tiers are {first_few(used, 20)}. Choose one with "
            "--label_column. To read them all, give --label_column "
            f"{_NAMES_AS_CLASSES} if each tier is a class, or --label_column "
            f"{_ALL_TIERS} if each annotation names its class."
        )
    if chosen == _NAMES_AS_CLASSES and not is_a_tier:
        source.roles["event_label"] = source.roles["tier"]
    elif used and not (has_texts or source.options.class_name):
        source.roles["event_label"] = source.roles["tier"]
        source.note(
            "took the tiers' names as classes, since nothing has a text"
        )
    source.table.refuse(
        (source["onset"] == "") | (source["offset"] == ""),
        lambda row: (
            f"this annotation of {source['tier'][row]} is not aligned to "
            "times. Align it, or choose another tier with --label_column."
        ),
    )
    add_events(source)
