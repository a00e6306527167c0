"""Labels in JSON: JAMS, what ``detect`` writes, and Label Studio's exports."""

import json
from typing import Any

from cmt_plugin.errors import InputError
from cmt_plugin.field.labels.formats import label_studio, tiers
from cmt_plugin.field.labels.label_file import LabelFile
from cmt_plugin.field.labels.refusals import A_TABLE, not_read
from cmt_plugin.field.labels.rows import add_events, choose_channel, read_times

# Any value may be missing, or of another type than its format gives it.
_MISFITS = ValueError, LookupError, TypeError, AttributeError, OverflowError


def read(source: LabelFile, text: str) -> None:
    """Reads any of these formats, which their keys tell apart."""
    try:
        content = json.loads(text)
        keys = content.keys() if isinstance(content, dict) else set()
        if "file_metadata" in keys:
            _read_jams(source, content)
        elif {"version", "data"} <= keys:
            remedy = f"Load it with soundevent, and write {A_TABLE}"
            raise not_read(source, "Whombat's JSON", remedy)
        elif _is_detections(content):
            _read_detections(source, content)
        elif label_studio.is_label_studio(content):
            label_studio.read(source, content)
        else:
            what = "JSON that is neither Label Studio's, JAMS nor detect's"
            raise not_read(source, what, f"Write {A_TABLE}")
    except InputError:
        raise
    except json.JSONDecodeError as error:
        raise InputError(
            f"{source.path}, line {error.lineno}: not valid JSON "
            f"({error.msg}). Export it again."
        ) from error
    except (*_MISFITS, RecursionError) as error:
        raise source.error(
            f"a value in this JSON is missing or of the wrong kind ({error}). "
            "Export it again."
        ) from error


def _read_jams(source: LabelFile, content: Any) -> None:
    """Takes each annotation as a tier. Scaper's background is no event."""
    records = []
    declared: list[str] = []
    for annotation in content["annotations"]:
        tier = annotation["namespace"]
        # Two annotators' work must not pass for one tier.
        tier += f" {len(declared) + 1}" * (tier in declared)
        declared.append(tier)
        for number, event in enumerate(annotation["data"], 1):
            value, onset = event["value"], float(event["time"])
            if isinstance(value, dict) and value.get("role") == "background":
                continue
            label = value.get("label", "") if isinstance(value, dict) else value
            times = str(onset), str(round(onset + float(event["duration"]), 9))
            records.append((number, tier, *times, str(label or "").strip()))
    source.load_records(tiers.ROLES, records, "event")
    tiers.read(source, declared)


def _is_detections(content: Any) -> bool:
    """Whether parsed JSON maps each recording's name to its events."""
    return isinstance(content, dict) and all(
        isinstance(events, list)
        and all(isinstance(e, dict) and "onset" in e for e in events[:1])
        for events in content.values()
    )


def _read_detections(source: LabelFile, content: Any) -> None:
    nothing = [{"onset": "", "offset": "", "label": ""}]
    records = [
        (f"{n} of {name!r}", name, str(e["onset"]), str(e["offset"]))
        + (e["label"].strip(), str(e.get("confidence", 1)))
        + (str(e.get("channel", "")),)
        for name, events in content.items()
        for n, e in enumerate(events or nothing, 1)
    ]
    roles = "filename onset offset event_label score channel"
    source.load_records(roles, records, "event")
    times = read_times(source)
    choose_channel(source, times, source.roles["channel"], first=1)
    add_events(source, times)
