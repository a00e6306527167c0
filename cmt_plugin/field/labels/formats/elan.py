"""ELAN's own files, and its tab-delimited exports."""

import re
from pathlib import PurePosixPath
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np

from cmt_plugin.data.numbers import as_time
from cmt_plugin.data.tables import any_filled
from cmt_plugin.errors import first_few
from cmt_plugin.field.labels.formats import tiers
from cmt_plugin.field.labels.label_file import ROWS_SAMPLED, LabelFile
from cmt_plugin.field.labels.label_set import UNNAMED
from cmt_plugin.field.labels.refusals import A_TABLE, not_read, refusal
from cmt_plugin.field.labels.rows import add_events
from cmt_plugin.field.labels.track_names import is_audio_name, recording_name
from cmt_plugin.text import plain_name

_TIME_COLUMN = re.compile(r".* - (hh:mm:ss\.ms|ss\.msec|msec|PAL|NTSC|.*:ff)")
# Each of an export's times may be given in so many forms.
_MOST_FORMS = 3
_ROUNDING_SECONDS = 0.0015
_LEAST_MILLISECONDS = 100


def read_document(source: LabelFile, text: str) -> None:
    """Reads an .eaf file. A dependent annotation has its parent's times."""
    try:
        root = ElementTree.fromstring(text.lstrip())
    except (ElementTree.ParseError, ValueError) as error:
        raise source.error(
            f"not valid XML ({error}). Save it again."
        ) from error
    if root.tag != "ANNOTATION_DOCUMENT":
        raise not_read(source, "XML that is not ELAN's", f"Write {A_TABLE}")
    source.recording, origin = _recording(source, root)
    slots = {
        slot.get("TIME_SLOT_ID"): str(int(value) + origin)
        for slot in root.iterfind("TIME_ORDER/TIME_SLOT")
        if re.fullmatch(r"\d{1,18}", value := slot.get("TIME_VALUE", ""))
    }
    listed = [
        (tier.get("TIER_ID", ""), annotation)
        for tier in root.iterfind("TIER")
        for annotation in tier.iterfind("ANNOTATION/*")
    ]
    by_id = {each.get("ANNOTATION_ID"): each for _, each in listed}
    declared = [plain_name(t.get("TIER_ID", "")) for t in root.iterfind("TIER")]
    records = []
    for number, (tier, annotation) in enumerate(listed, 1):
        label = (annotation.findtext("ANNOTATION_VALUE") or "").strip()
        # No chain of parents is longer than the list of tiers.
        for _ in declared:
            if (parent := annotation.get("ANNOTATION_REF")) not in by_id:
                break
            annotation = by_id[parent]
        times = (
            slots.get(annotation.get(f"TIME_SLOT_REF{n}"), "") for n in "12"
        )
        records.append((number, tier, *times, label))
    source.load_records(tiers.ROLES, records, "annotation", "ms")
    tiers.read(source, declared)


def has_header(source: LabelFile) -> bool:
    """Whether a table is the export that has a column for each tier."""
    return any(map(_TIME_COLUMN.fullmatch, source.names))


def read_headed(source: LabelFile) -> None:
    """Reads the export that has a column for each tier."""
    times = [c for c, n in enumerate(source.names) if _TIME_COLUMN.fullmatch(n)]
    forms = [source.names[column].rpartition(" - ")[2] for column in times]
    # The names are in ELAN's language, but the beginning is the first.
    same = [column for column, form in zip(times, forms) if form == forms[0]]
    if len(same) < 2 or source.keys[same[1]].startswith("duration"):
        raise refusal(source, "Export it with the begin time and the end time.")
    source.assign(onset=same[0], offset=same[1])
    _assign_files(source)
    others = (c for c in source.others() if not _holds_files(source, c))
    own = [column for column in others if column not in times]
    cells, declared = source.table.cells, [source.names[c] for c in own]
    source.table.refuse(
        ~any_filled(cells[:, own]),
        "the annotation has no text, so this export does not show its tier. "
        "Give the .eaf file, or export without a separate column for each "
        "tier.",
    )
    records = [
        (source.table.lines[row], declared[n], *cells[row, same[:2]])
        + (cells[row, own[n]], name)
        for row, name in enumerate(source["filename"])
        for n in np.flatnonzero(cells[row, own].astype(bool))
    ]
    has_names = "filename" in source.roles and bool(records)
    unit = "ms" if forms[0] == "msec" else "s"
    source.load_records(f"{tiers.ROLES} filename", records, "row at line", unit)
    if not has_names:
        del source.roles["filename"]
    tiers.read(source, declared)


def read_headerless(source: LabelFile) -> bool:
    """Reads the export with a row for each annotation, if the table is one.

    Its columns are the tier, perhaps the participant, the beginning, the end
    and perhaps the duration in one or more forms, the text, and perhaps files.
    """
    if not (found := _times_and_text(source)):
        return False
    onset, offset, text = found
    is_described = "event_label" in source.roles
    source.assign(onset=onset, offset=offset, event_label=text)
    if not source.has_times:
        raise refusal(source, "--columns gives one of its times another role.")
    _assign_files(source)
    source.unit, source.roles["tier"] = _unit(source), 0
    add_events(source) if is_described else tiers.read(source)
    return True


def _times_and_text(source: LabelFile) -> tuple[int, int, int] | None:
    """Only columns that agree with one another show ELAN beyond doubt."""
    kinds, table = source.kinds, source.table
    start = re.match("t[t-]?(?=nn)", kinds)
    if not start or table.header.delimiter == " " or is_audio_name(table[0][0]):
        return None
    first = start.end()
    seconds = [
        np.array([as_time(cell) for cell in cells], dtype=float)
        for cells in table.cells[:ROWS_SAMPLED, first:].T
    ]

    def agree(columns: list[np.ndarray], times: np.ndarray) -> bool:
        return all(
            any(
                np.allclose(a, b, rtol=0, atol=_ROUNDING_SECONDS)
                for a, b in ((c, times), (c / 1000, times), (c, times / 1000))
            )
            for c in columns
        )

    for n in range(min(_MOST_FORMS, len(seconds) // 2), 0, -1):
        begins, ends, lengths = (seconds[i * n :][:n] for i in range(3))
        if agree(begins, begins[0]) and agree(ends, ends[0]):
            has_lengths = len(lengths) == n and agree(
                lengths, ends[0] - begins[0]
            )
            text = first + n * (2 + has_lengths)
            rest = range(text + 1, len(kinds))
            if has_lengths or n > 1 or start[0] == "t-" or rest:
                if all(_holds_files(source, column) for column in rest):
                    return first, first + n, text
    return None


def _unit(source: LabelFile) -> str | None:
    """ELAN writes seconds with decimals, and milliseconds without."""
    cells = [*source["onset"], *source["offset"], *source["duration"]]
    times = [as_time(cell) or 0 for cell in cells]
    if any(time % 1 for time in times):
        return "s"
    # A spreadsheet may have added decimals, or dropped those of whole seconds.
    is_sure = "".join(cells).isdecimal() and max(times) > _LEAST_MILLISECONDS
    return "ms" if is_sure and source.options.time_unit != "s" else None


def _holds_files(source: LabelFile, column: int) -> bool:
    return all(cell.lower().endswith(".eaf") for cell in source.table[column])


def _assign_files(source: LabelFile) -> None:
    """An export of several files names each, and perhaps gives its path too."""
    columns = [c for c in source.others() if _holds_files(source, c)]
    if columns and "filename" not in source.roles:
        most = max(columns, key=lambda column: len(set(source.table[column])))
        names = source.table.parse(most, lambda eaf: recording_name(eaf[:-4]))
        source.add_column("filename", names)


def _recording(source: LabelFile, root: ElementTree.Element) -> tuple[str, int]:
    """The linked recording's name, and the millisecond at which times begin."""
    media = {}
    for each in root.iterfind("HEADER/MEDIA_DESCRIPTOR"):
        address = unquote(each.get("MEDIA_URL", "")).replace("\\", "/")
        media[PurePosixPath(address)] = each
    sounds = [m for m in media if "audio" in media[m].get("MIME_TYPE", "")]
    sounds = sounds or list(media)[:1]
    sounds = [m for m in sounds if m.stem == source.path.stem] or sounds
    if len(sounds) > 1:
        raise source.error(
            f"it is linked to {first_few([m.name for m in sounds])}. Name it "
            "after the recording that it is for."
        )
    if not sounds:
        return UNNAMED, 0
    origin = media[sounds[0]].get("TIME_ORIGIN") or "0"
    if not re.fullmatch(r"-?\d{1,18}", origin):
        raise source.error(f"its TIME_ORIGIN, {origin!r}, is no number.")
    return plain_name(sounds[0].name), int(origin)
