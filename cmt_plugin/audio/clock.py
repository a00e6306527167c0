"""When a recording began, by its metadata or by its name."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from pathlib import Path

from cmt_plugin.audio.metadata import guano_fields, read_chunk
from cmt_plugin.errors import InputError

_DATE = r"(?<!\d)((?:19|20)\d\d)[-_.:/ ]?(\d\d)[-_.:/ ]?(\d\d)"
_ZONE = (
    r"Z|[ _(-]{0,2}(?:UTC|GMT)(?:[+-]\d\d?(?::?\d\d)?)?"
    r"|[ _(]?[+-](?:0?\d|1[0-4]):?(?:00|30|45)|\+[01]\d"
)
_STAMP = re.compile(
    _DATE + r"[-_T$ ]{0,2}(\d\d)(?P<mark>[-_.: ]?)(\d\d)(?P=mark)(\d\d)"
    r"(\.\d+)?(?!\d|[ _-]?(?i:[AP]M)(?![A-Za-z]))"
    rf"(?:({_ZONE})(?![\dA-Za-z]))?"
)
_OWN_STAMP = re.compile(r"(?<![\dA-Za-z])\d{4,}")
_OFFSET = re.compile(r"([+-])(\d\d??):?(\d\d)?$")
_AUDIOMOTH = re.compile(
    r"Recorded at (\S+) (\d\d)/(\d\d)/(\d{4}) (\(UTC\S*\))?.{0,80}AudioMoth"
)
_COMMENT_BYTES = 4096
_BWF_ORIGINATION = slice(320, 330), slice(330, 338)
# A clock that no one has set begins in 1970.
_YEARS = range(1971, 2100)
_CODES = {
    **dict.fromkeys("ymdHIMS", r"\d\d"),
    **{"Y": r"\d{4}", "j": r"\d{3}", "f": r"\d{1,6}", "b": "[A-Za-z]{3}"},
    **{"p": "[AaPp][Mm]", "z": r"(?:Z|[+-]\d\d:?\d\d)"},
}


def find_time(text: str) -> datetime | None:
    """Finds a date, year first, and its time, with a zone if one is stated.

    Example
    -------
    >>> print(find_time("S4A01234_20240611_053000.wav"))
    2024-06-11 05:30:00
    >>> print(find_time("2024-06-11T05:30:00-6:00"))
    2024-06-11 05:30:00-06:00
    """
    if not (found := _STAMP.search(text)):
        return None
    year, month, day, hour, _, minute, second, fraction, zone = found.groups()
    # Outside ISO's form, a dash begins a count or the time of the end.
    if zone and re.match(r"-\d", zone) and not re.search("[T:]", found[0]):
        zone = None
    with suppress(ValueError):
        time = datetime(
            *(int(year), int(month), int(day)),
            *(int(hour), int(minute), int(second)),
            tzinfo=_time_zone(zone) if zone else None,
        )
        if time.year in _YEARS:
            return time + timedelta(seconds=float(fraction or 0))
    return None


def stated_start(path: Path) -> datetime | None:
    """The start in a file's GUANO, its AudioMoth comment or its BWF chunk."""
    return (
        find_time(guano_fields(path).get("Timestamp", ""))
        or _audiomoth_start(path)
        or _bwf_start(path)
    )


def recorder_of(name: str) -> str:
    """What the names of one recorder's files share, when they state times.

    Example
    -------
    >>> recorder_of("20240611/S4A01_20240611_053000.wav")
    '/S4A01_.wav'
    """
    stamp = _STAMP if _STAMP.search(name) else _OWN_STAMP
    return re.sub(_DATE, "", stamp.sub("", name))


class TimePattern:
    """A user's own way of writing a start in a path, in strptime's codes.

    Arguments
    ---------
    pattern : str
        The date and the time, which may lie anywhere in the path.

    Example
    -------
    >>> print(TimePattern("%d.%m.%y/%Hh%M").find("pond/11.06.24/05h30.wav"))
    2024-06-11 05:30:00
    """

    def __init__(self, pattern: str) -> None:
        self.pattern, codes = pattern, re.findall("%(.?)", pattern)
        used = set(codes)
        has_day = "j" in used or "d" in used and used & {"m", "b"}
        has_hour = "H" in used or {"I", "p"} <= used
        is_whole = used & {"Y", "y"} and has_day and has_hour
        if not is_whole or len(used & _CODES.keys()) < len(codes):
            raise InputError(
                f"--time_pattern {pattern}: it needs the year, the day and the "
                "hour, as in %d%m%Y_%H%M%S. Each of these codes may be used "
                f"once: %{' %'.join(_CODES)}."
            )
        spelt = re.sub("%(.)", lambda code: _CODES[code[1]], re.escape(pattern))
        self.regex = re.compile(rf"(?<!\d){spelt}(?!\d)")

    def find(self, path: str) -> datetime | None:
        """Reads the last part of a path that fits, if any does."""
        for text in self.regex.findall(path)[-1:]:
            with suppress(ValueError):
                time = datetime.strptime(text, self.pattern)
                return time if time.year in _YEARS else None
        return None


def _audiomoth_start(path: Path) -> datetime | None:
    """Converters keep the comment, near the start of a FLAC or an MP3."""
    with open(path, "rb") as file:
        text = file.read(_COMMENT_BYTES) + read_chunk(path, b"LIST")
    if not (found := _AUDIOMOTH.search(text.decode("latin-1"))):
        return None
    time, day, month, year, zone = found.groups("")
    return find_time(f"{year}-{month}-{day}T{time}{zone}")


def _bwf_start(path: Path) -> datetime | None:
    bext = read_chunk(path, b"bext").decode("latin-1")
    return find_time("T".join(bext[field] for field in _BWF_ORIGINATION))


def _time_zone(text: str) -> timezone:
    if not (offset := _OFFSET.search(text)):
        return timezone.utc
    sign, hours, minutes = offset.groups("0")
    length = timedelta(hours=int(hours), minutes=int(minutes))
    return timezone(length if sign == "+" else -length)
