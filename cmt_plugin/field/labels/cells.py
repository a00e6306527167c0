"""What a cell of a label table says: a recording's name, or classes."""

import json
import re

from cmt_plugin.text import plain_name

# How pandas, R and spreadsheets write the cells of a clip without events.
BLANK = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "none", "-"])
READ_A_LIST = "read a list in brackets as the classes in it"

_ITEM = r"""(?:"(?:[^"\\]|\\.)*"|'[^'\\]*'|\d+)"""
_LIST = re.compile(rf"[\[({{]\s*(?:{_ITEM}\s*(?:,\s*{_ITEM}\s*)*,?)?[\])}}]")
_LIST_LIKE = re.compile(r"""[\[({]\s*['"]|\[\s*[{\[]|\[\]$""")


def clean_text(cell: str) -> str:
    """Gives a name without invisible differences, or raises ValueError."""
    if "\n" in cell:
        raise ValueError("a quoted name runs over several lines.")
    return plain_name(cell)


def recording_in(cell: str) -> str:
    """Gives a recording's name, with forward slashes, or raises ValueError."""
    if not cell:
        raise ValueError("the row has no filename.")
    return clean_text(cell).replace("\\", "/")


def listed_classes(cell: str) -> list[str] | None:
    """Reads a list as JSON or Python writes it; other text gives None.

    Example
    -------
    >>> listed_classes('["dog", "Bell, small"]'), listed_classes("[noise]")
    (['dog', 'Bell, small'], None)
    """
    is_bracketed = cell[:1] + cell[-1:] == "[]" and "," in cell
    if not (is_bracketed or _LIST_LIKE.match(cell)):
        return None
    if not _LIST.fullmatch(cell):
        raise ValueError(
            f"{cell[:80]!r} is not a list of names. Write class names joined "
            "by commas."
        )
    items = (
        json.loads(item) if item[0] == '"' else item.strip("'")
        for item in re.findall(_ITEM, cell)
    )
    return [clean_text(item).strip() for item in items if item.strip()]
