"""Tables with a column for each class: few-shot POS/NEG/UNK, and one-hot."""

import numpy as np

from cmt_plugin.events import Event
from cmt_plugin.field.labels.label_file import LabelFile
from cmt_plugin.field.labels.rows import read_times, row_clips
from cmt_plugin.text import plain_name

_PRESENT = frozenset(["pos", "1", "1.0", "1,0", "true"])
_ABSENT = frozenset(["neg", "0", "0.0", "0,0", "false", ""])
_UNKNOWN = "unk"
_FEW_SHOT = frozenset(["pos", "neg", _UNKNOWN])
_MARKS = _PRESENT | _ABSENT | _FEW_SHOT


def find(source: LabelFile) -> list[int]:
    """Finds the columns that stand for classes, if that is the table's form.

    Those with POS, NEG or UNK always do. Those with 0 and 1 do if they are most
    of the columns without a role, or if ``--classes`` names them.
    """
    others = source.others()
    seen = {c: set(map(str.casefold, set(source.table[c]))) for c in others}
    if few_shot := [c for c in others if seen[c] & _FEW_SHOT]:
        return few_shot
    binary = [c for c in others if seen[c] <= _MARKS and seen[c] != {""}]
    chosen = {*source.options.classes, *source.options.new_names}
    is_chosen = any(plain_name(source.names[c]) in chosen for c in binary)
    # Beside times, one such column may as well be a channel or a verdict.
    is_most = 2 * len(binary) > len(others) and len(binary) > source.has_times
    return binary if is_chosen or is_most else []


def read(source: LabelFile, columns: list[int]) -> None:
    """Reads events, or weak labels. Classes without a column are unknown."""
    table, labels = source.table, source.labels
    labels.is_weak = not source.has_times
    if passed_over := source.listed(
        c for c in source.others() if c not in columns
    ):
        source.note(f"took no classes from the columns {passed_over}")
    names = [plain_name(source.names[column]) for column in columns]
    clips, covered = row_clips(source), frozenset(names)
    if source.has_times and not labels.clips:
        labels.clip(source.recording)
    for clip in labels:
        clip.covered = covered
    times = np.zeros((2, len(table))) if labels.is_weak else read_times(source)
    is_absent = np.transpose([table.matches(c, _is_absent) for c in columns])
    for row, index in np.argwhere(~is_absent).tolist():
        clip, name, mark = clips[row], names[index], table[columns[index]][row]
        is_unknown = mark.casefold() == _UNKNOWN
        if mark.casefold() not in _MARKS or np.isnan(times[0, row]):
            raise table.error(
                f"{name} is {mark!r}. Write POS, NEG or UNK, in a row with "
                "times if the table has them.",
                row,
            )
        if not labels.is_weak:
            onset, offset = times[:, row].tolist()
            events = clip.unknown if is_unknown else clip.events
            events.append(Event(onset, offset, name))
        elif is_unknown:
            clip.covered -= {name}
        else:
            clip.tags.append(name)


def _is_absent(mark: str) -> bool:
    return mark.casefold() in _ABSENT
