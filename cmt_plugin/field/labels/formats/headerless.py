"""Tables without a header, whose format shows in their numbers and text."""

import re

import numpy as np

from cmt_plugin.data.numbers import as_number
from cmt_plugin.data.tables import any_filled
from cmt_plugin.field.labels.formats import audacity, elan, soft
from cmt_plugin.field.labels.label_file import LabelFile
from cmt_plugin.field.labels.label_set import DOUBTFUL_NAMES
from cmt_plugin.field.labels.refusals import unknown_format
from cmt_plugin.field.labels.rows import add_events, add_tags, read_times
from cmt_plugin.field.labels.track_names import is_audio_name
from cmt_plugin.text import plain_name

# Each format's ``LabelFile.kinds``, with a group for each role.
_TIMES = "(?P<onset>n)(?P<offset>n)"
_CLASS = "(?:(?P<event_label>.)|(?P<label>t)(?P<confidence>n))?"
# Audacity's, which is also Scaper's and DCASE 2016's form.
_TRACK = re.compile(_TIMES + _CLASS)
_DCASE = re.compile(f"(?P<filename>t)[t-]?{_TIMES}{_CLASS}")
# After the class, TUT's lists have the kind of source and an identifier.
_TUT = re.compile(f"(?P<filename>t)t{_TIMES}(?P<event_label>t)t.?")
_REGIONS = re.compile("(?P<onset>n)n(?P<duration>n)(?P<event_label>.)?")
_INSTANTS = re.compile("(?P<onset>n)(?P<event_label>t)?")
_WEAK = re.compile("(?P<filename>.)(?P<event_label>t)")
# Sonic Visualiser writes times, and no other numbers, with nine decimals.
_NINE_DECIMALS = re.compile(r"\d+[.,]\d{9}")
_AUDACITY_TIME = re.compile(r"\d+[.,]\d{6,}")


def read(source: LabelFile) -> None:
    """Reads a table whose columns are known by their order, or by number."""
    # A backslash begins the row of frequencies under a spectral label.
    source.table = source.table.where(source.table[0] != "\\")
    if not len(source.table):
        source.note("read an empty file as a recording without events")
        source.labels.clip(source.recording)
        return None
    source.apply_flags()
    if elan.read_headerless(source):
        return None
    if source.table.header.delimiter == " ":
        _join_words(source)
    if source.roles.keys() == {"filename", "event_label"}:
        return add_tags(source)
    if "onset" in source.roles:
        _complete_description(source)
    elif len(source.keys) == 1 and all(map(is_audio_name, source.table[0])):
        source.assign(filename=0, onset=1, offset=2)
    else:
        _assign_by_kinds(source)
    if "onset" not in source.roles:
        return add_tags(source)
    times = read_times(source)
    if "filename" not in source.roles:
        _split_texts(source, times)
    add_events(source, times)


def _assign_by_kinds(source: LabelFile) -> None:
    kinds, options = source.kinds, source.options
    formats = [_TRACK, _DCASE, _TUT]
    if _is_sonic_visualisers(source, kinds):
        formats, source.unit = [_REGIONS] * _has_nine_decimals(source, 2), "s"
    formats += [_WEAK] * options.expects_weak
    formats += [_INSTANTS] * bool(options.point_seconds)
    # The user may have said which of the columns after the times counts.
    if (chosen := source.roles.get("event_label")) is not None:
        kinds = re.sub("(?<=nn).*", "", kinds[:chosen], count=1)
    found = next(filter(None, (f.fullmatch(kinds) for f in formats)), None)
    if not found:
        raise unknown_format(source, _advice(kinds))
    columns = {r: found.start(r) for r in found.groupdict() if found[r]}
    confidence = columns.pop("confidence", None)
    source.assign(**columns)
    source.assign(event_label=source.roles.pop("label", None))
    if chosen is None and found.re is not _REGIONS and _is_measure(source):
        del source.roles["event_label"]
        advice = "If that column is the class, name it too."
        raise unknown_format(source, advice)
    if confidence in source.others():
        soft.assign_unnamed(source, confidence)
    if found.re is _DCASE and not any(map(_is_path, set(source["filename"]))):
        source.note(DOUBTFUL_NAMES)


def _complete_description(source: LabelFile) -> None:
    """Takes the one column that is left as the class."""
    if not source.has_times:
        raise unknown_format(source, _advice("n"))
    if "event_label" not in source.roles and not source.options.class_name:
        others = source.others()
        if len(others) > 1 or 0 in others:
            raise unknown_format(source)
        source.assign(event_label=others[0] if others else None)


def _is_sonic_visualisers(source: LabelFile, kinds: str) -> bool:
    has_value = kinds.startswith("nnn") and not _has_nine_decimals(source, 1)
    is_its_form = source.table.header.delimiter == "," or (
        has_value and _has_nine_decimals(source, 2)
    )
    return is_its_form and _has_nine_decimals(source, 0)


def _has_nine_decimals(source: LabelFile, column: int) -> bool:
    return all(map(_NINE_DECIMALS.fullmatch, source.table[column]))


def _is_measure(source: LabelFile) -> bool:
    """Whether the class's place holds numbers that may be lengths or scores."""
    cells = source["event_label"]
    numbers = [as_number(text) for text in set(cells) if text]
    if None in numbers or not numbers:
        return False
    times = source.table.cells[:, :2].flat
    if len(source.keys) == 3 and all(map(_AUDACITY_TIME.fullmatch, times)):
        return False
    onsets, offsets = (map(as_number, source[r]) for r in ("onset", "offset"))
    return any(number and number % 1 for number in numbers) or all(
        end is not None and end - (start or 0) == as_number(text)
        for start, end, text in zip(onsets, offsets, cells)
    )


def _join_words(source: LabelFile) -> None:
    """Where spaces part the columns, they may also part a class's words."""
    kinds, cells = source.kinds, source.table.cells
    first = source.roles.get("event_label", kinds.find("nnt") + 2)
    if first < 2 or any(column > first for column in source.roles.values()):
        return
    for row in cells[:, first:]:
        words = [word for word in row if word]
        # A number with a fraction is a confidence.
        n_last = len(words) > 1 and bool(
            re.fullmatch(r"-?\d*[.,]\d+", words[-1])
        )
        joined = [" ".join(words[: len(words) - n_last]), *words[-1:] * n_last]
        row[:] = joined + [""] * (len(row) - len(joined))
    width = max(first, *np.flatnonzero(any_filled(cells.T))) + 1
    del source.keys[width:], source.names[width:], source.kinds


def _split_texts(source: LabelFile, times: np.ndarray) -> None:
    """Takes out of a track's texts the scores and marks that we put in."""
    whole = source["event_label"]
    texts = set(whole)
    titles = [text for text in texts if text.startswith(audacity.REVIEW_OF)]
    if len(titles) > 1:
        raise source.error(
            "the track has the marks of two recordings. Export each "
            "recording's labels by themselves."
        )
    for title in titles:
        source.recording = plain_name(title.removeprefix(audacity.REVIEW_OF))
        times[:, whole == title] = np.nan
    is_marks = source.labels.is_marks = bool(titles) or any(
        audacity.MARKED.fullmatch(text) for text in texts if text[-1:] == "]"
    )
    form = audacity.MARKED if is_marks else audacity.SCORED
    parts = {t: m.groups() for t in texts if (m := form.fullmatch(t))}
    if is_marks or parts:
        for n, role in enumerate(
            ["event_label", "mark" if is_marks else "score"]
        ):
            source.add_column(
                role, (parts.get(t, (t, ""))[n].strip() for t in whole)
            )


def _advice(kinds: str) -> str:
    if kinds == "tn":
        return (
            "A name and a number may be durations, not labels; if the number "
            "is a class, give --columns filename=1,event_label=2."
        )
    return "For instants, give --point_seconds." * (kinds.count("n") == 1)


def _is_path(name: str) -> bool:
    return is_audio_name(name) or "/" in name or "\\" in name
