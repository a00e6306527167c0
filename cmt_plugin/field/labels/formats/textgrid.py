"""Praat's TextGrid, in its long form and its short one."""

import re

from cmt_plugin.field.labels.formats import tiers
from cmt_plugin.field.labels.label_file import LabelFile
from cmt_plugin.text import plain_name

# Praat reads only quoted text and numbers, and not comments or [indices].
# praatio is not used, since it drops minus signs and reads files cut short.
_VALUE = re.compile(r'("[^"]*(?:""[^"]*)*"|(?<![^\s=])[-+.\d]\S*)|!.*|\[\d*\]')
_N_TIMES = {"IntervalTier": 2, "TextTier": 1}


def is_textgrid(text: str) -> bool:
    """Whether the text begins as a TextGrid's does."""
    return bool(re.search(r'"ooTextFile[^"]*"[^"]*"TextGrid"', text[:200]))


def read(source: LabelFile, text: str) -> None:
    """Reads the intervals that have a text, and every point."""
    values = filter(None, _VALUE.findall(text[text.index('"ooTextFile') :]))

    def take(n_numbers: int, n_texts: int) -> list[str]:
        taken = [next(values, "") for _ in range(n_numbers + n_texts)]
        are_texts = [value[0] == '"' for value in taken if value]
        if are_texts != [False] * n_numbers + [True] * n_texts:
            raise ValueError
        return [
            plain_name(v[1:-1]).replace('""', '"').strip() if v[0] == '"' else v
            for v in taken
        ]

    records, declared = [], []
    try:
        take(0, 2)
        for _ in range(int(take(3, 0)[2])):
            kind, tier = take(0, 2)
            declared.append(tier)
            for number in range(1, int(take(3, 0)[2]) + 1):
                *times, label = take(_N_TIMES[kind], 1)
                if label or len(times) == 1:
                    records.append((number, tier, times[0], times[-1], label))
        if next(values, None):
            raise ValueError
    except (ValueError, KeyError) as error:
        raise source.error(
            "this TextGrid is damaged or cut short. Save it from Praat again, "
            "as a text file."
        ) from error
    source.load_records(tiers.ROLES, records, "interval")
    tiers.read(source, declared)
