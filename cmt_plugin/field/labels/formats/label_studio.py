"""Label Studio's exports of audio tasks, as JSON or as JSON-MIN."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

from cmt_plugin.errors import InputError, first_few
from cmt_plugin.field.labels.label_file import LabelFile
from cmt_plugin.field.labels.rows import add_events, add_tags
from cmt_plugin.field.labels.track_names import is_audio_name
from cmt_plugin.text import plain_name

_UPLOADED = re.compile(r"/data/upload/(?:\d+/)?(?:[0-9a-f]{8}-)?(.+)")
_CLASS_KEYS = ("labels", "choices", "taxonomy")
# A region dragged to the start of the waveform may begin just before it.
_SLACK_SECONDS = 0.1


class _Answer(NamedTuple):
    """What one control of the labelling form says of a region or a task."""

    control: str
    kind: str
    times: tuple[str, str] | None
    classes: list[str]


def is_label_studio(content: Any) -> bool:
    """Whether parsed JSON is a list of tasks, or one task."""
    first = _as_list(content)[:1]
    marks = {"annotations", "completions", "annotation_id", "annotator", "data"}
    return all(isinstance(t, dict) and marks & t.keys() for t in first)


def read(source: LabelFile, content: Any) -> None:
    """Reads regions as events, or choices as weak labels if there are none.

    Arguments
    ---------
    source : LabelFile
        Its ``label_column`` chooses among the controls of the labelling form.
    content : list or dict
        The parsed export. Predictions and cancelled annotations are ignored.
    """
    tasks, names, labels = [], set(), source.labels
    for number, task in enumerate(_as_list(content), 1):
        place = f"{source.path}, task {number}"
        name = _recording(task, place)
        if not (annotations := _annotations(task, source.options.label_column)):
            labels.note("left out a task that has no annotation", place)
            continue
        if len(annotations) > 1 or name in names:
            labels.note("joined several annotations of one recording", place)
        names.add(name)
        tasks.append((number, name, [a for some in annotations for a in some]))

    everything = [answer for _, _, answers in tasks for answer in answers]
    if everything and not any(a.times or a.classes for a in everything):
        raise source.error(
            "found no audio regions and no choices. Export the project as "
            "JSON, or name a choice's field with --label_column."
        )
    control = _control(source, everything)
    chosen = [answer for answer in everything if answer.control == control]
    is_weak = bool(chosen) and not any(answer.times for answer in chosen)
    records = []
    for number, name, answers in tasks:
        named = [
            (answer.times, label)
            for answer in answers
            if answer.control == control and (is_weak or answer.times)
            for label in answer.classes
        ]
        regions = {a.times for a in answers if a.times and not is_weak}
        named += ((times, "") for times in sorted(regions - dict(named).keys()))
        for times, label in named or [(None, "")]:
            records.append((number, name, *(times or ("", "")), label))
    source.load_records("filename onset offset event_label", records, "task")
    add_tags(source, at_commas=False) if is_weak else add_events(source)


def _as_list(content: Any) -> list:
    return content if isinstance(content, list) else [content]


def _recording(task: dict, place: str) -> str:
    data = task.get("data", task)
    names = {k: _file_in(v) for k, v in data.items() if isinstance(v, str)}
    found = [name for name in names.values() if is_audio_name(name)]
    if "audio" in names:
        found = [names["audio"]]
    if len(set(found)) != 1:
        raise InputError(
            f"{place}: the task names {len(found)} audio files. Export tasks "
            "whose data has one, under the key audio."
        )
    return found[0]


def _file_in(address: str) -> str:
    if not re.match(r"\w{2,10}://|/data/", address):
        return address
    parts = urlsplit(address)
    if local := parse_qs(parts.query).get("d"):
        return local[0]
    path = unquote(parts.path)
    uploaded = _UPLOADED.fullmatch(path)
    return uploaded[1] if uploaded else path.lstrip("/")


def _annotations(task: dict, chosen: str | None) -> list[list[_Answer]]:
    if "data" not in task:
        return [list(_minimal_answers(task, chosen))]
    listed = task.get("annotations", task.get("completions")) or []
    done = [
        a for a in listed if not (a.get("was_cancelled") or a.get("skipped"))
    ]
    return [
        list(map(_answer, annotation["result"]))
        for annotation in [a for a in done if a.get("ground_truth")] or done
    ]


def _minimal_answers(task: dict, chosen: str | None) -> Iterator[_Answer]:
    for control, values in task.items():
        # A single choice is plain text, which looks like any other field.
        if isinstance(values, str) and control == chosen:
            values = {"choices": [values]}
        for value in _as_list(values):
            if isinstance(value, dict):
                yield _answer({"from_name": control, "value": value})
    # Unlike the full export, this one cannot show that nothing was marked.
    yield _Answer("", "", None, [])


def _answer(item: Any) -> _Answer:
    value, times = item.get("value", {}), None
    if "start" in value or "end" in value:
        start = float(value["start"])
        start = 0.0 if -_SLACK_SECONDS < start < 0 else start
        times = str(start), str(value["end"])
    kind = next((key for key in _CLASS_KEYS if key in value), "")
    # A taxonomy gives the path down to each class.
    classes = [
        (c[-1] if isinstance(c, list) else c).strip()
        for c in [] + value.get(kind, [])
    ]
    control = plain_name(str(item.get("from_name", ""))).strip()
    return _Answer(control, kind, times, [name for name in classes if name])


def _control(source: LabelFile, answers: list[_Answer]) -> str | None:
    """Chooses the control that gives the class, as a column is chosen."""
    named = [answer for answer in answers if answer.classes]
    chosen = source.options.label_column
    if chosen and chosen in {answer.control for answer in named}:
        source.labels.used_columns.add(chosen)
        return chosen
    if any(answer.times for answer in answers):
        named = [answer for answer in named if answer.times]
    named = [answer for answer in named if answer.kind == "labels"] or named
    controls = sorted({answer.control for answer in named})
    if len(controls) > 1:
        raise source.error(
            f"the class could be under {first_few(controls)}. Choose one with "
            "--label_column."
        )
    return controls[0] if controls else None
