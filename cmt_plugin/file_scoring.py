"""Scoring any system's saved output against a reference table."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

from cmt_plugin.data.folders import list_files
from cmt_plugin.data.labels import open_labels, read_durations, strong_labels
from cmt_plugin.data.score_tables import read_score_table
from cmt_plugin.data.sources import MAX_CLASSES
from cmt_plugin.errors import InputError, first_few
from cmt_plugin.evaluation.metrics import Evaluation, evaluate
from cmt_plugin.events import Event, clip_id, clip_to, merge_overlaps
from cmt_plugin.scores import Scores
from cmt_plugin.text import plain_name

T = TypeVar("T")


def evaluate_score_folder(
    folder: Path, reference_table: Path, durations_table: Path | None = None
) -> Evaluation:
    """All four metrics, from a table of scores for each clip.

    Without a table of durations, a clip ends with its last frame.
    """
    reference = _read_events(reference_table)
    paths = _score_files(folder, reference)
    notes = _unscored(paths, reference, folder, reference_table)
    if missing := sorted(reference.keys() - paths.keys()):
        notes.append(
            f"Left out {len(missing)} of the {len(reference)} reference clips, "
            "which have no score table, so the figures do not compare with "
            f"those for the whole set: {first_few(missing)}."
        )
    clips = sorted(reference.keys() & paths.keys())
    classes, scores = _read_scores({clip: paths[clip] for clip in clips})
    classes = _as_in_reference(classes, reference)
    durations = {clip: scores[clip].timestamps[-1] for clip in clips}
    if durations_table:
        durations = _read_durations(durations_table, clips)
    truth = _within(durations, reference, notes)
    result = evaluate(scores, classes, truth, sum(durations.values()))
    result.notes += notes
    return result


def evaluate_event_list(
    table: Path, reference_table: Path, durations_table: Path | None = None
) -> Evaluation:
    """The two F1 scores. A clip that is not listed had no detections."""
    reference, detected = _read_events(reference_table), _read_events(table)
    notes = _unscored(detected, reference, table, reference_table)
    if silent := sorted(reference.keys() - detected.keys()):
        notes.append(
            f"{len(silent)} reference clips are not in the event list, and "
            f"count as having no detections: {first_few(silent)}."
        )
    if durations_table:
        durations = _read_durations(durations_table, reference)
        reference = _within(durations, reference, notes)
    detected = {clip: detected.get(clip, []) for clip in reference}
    classes = sorted({e.label for clip in detected.values() for e in clip})
    scores = {c: Scores.from_events(e, classes) for c, e in detected.items()}
    wanted = ["collar_f1", "intersection_f1"]
    # F1 does not depend on the duration.
    result = evaluate(scores, classes, reference, 1.0, wanted)
    result.notes += [
        "psds1 and psds2 are null: they need scores, and an event list has "
        "only one threshold's decisions.",
        *notes,
    ]
    return result


def _read_events(path: Path) -> dict[str, list[Event]]:
    listed = _by_clip(strong_labels(open_labels(path)), path)
    n_classes = len({e.label for events in listed.values() for e in events})
    if n_classes > MAX_CLASSES:
        raise InputError(
            f"{path}: {n_classes:,} classes; the limit is {MAX_CLASSES:,}."
        )
    return {
        clip: merge_overlaps(e for e in events if e.onset < e.offset)
        for clip, events in listed.items()
    }


def _read_durations(path: Path, clips: Collection[str]) -> dict[str, float]:
    durations = _by_clip(read_durations(path), path)
    if missing := [clip for clip in clips if clip not in durations]:
        raise InputError(f"{path}: no duration for {first_few(missing)}.")
    return {clip: durations[clip] for clip in clips}


def _by_clip(by_name: Mapping[str, T], source: Path) -> dict[str, T]:
    names: dict[str, str] = {}
    for name in by_name:
        if (other := names.setdefault(clip_id(name), name)) != name:
            raise InputError(
                f"{source}: {other} and {name} name the same clip, since an "
                "audio suffix does not count. Use one name for it."
            )
    return {clip: by_name[name] for clip, name in names.items()}


def _score_files(folder: Path, reference: Collection[str]) -> dict[str, Path]:
    paths: dict[str, Path] = {}
    for file in list_files(folder, frozenset([".tsv", ".csv"])):
        stem = plain_name(file.rpartition(".")[0])
        clip = stem if stem in reference else clip_id(stem)
        if paths.setdefault(clip, folder / file) != folder / file:
            raise InputError(f"{paths[clip]} and {file} score the same clip.")
    if not paths:
        raise InputError(f"{folder}: holds no .tsv or .csv score tables.")
    return paths


def _read_scores(
    paths: Mapping[str, Path],
) -> tuple[list[str], dict[str, Scores]]:
    first = next(iter(paths.values()))
    expected, _ = read_score_table(first)
    scores = {}
    for clip, path in tqdm(paths.items(), "Reading scores", delay=2):
        classes, scores[clip] = read_score_table(path)
        if odd := sorted(set(classes) ^ set(expected)):
            raise InputError(
                f"{path}: its classes differ from those of {first} in: "
                f"{first_few(odd)}."
            )
    return expected, scores


def _as_in_reference(
    columns: list[str], reference: Mapping[str, list[Event]]
) -> list[str]:
    """Headers may be in any case, unless case is all that parts two classes."""
    labels = {event.label for events in reference.values() for event in events}
    spelling = {label.casefold(): label for label in labels}
    names = [spelling.get(column.casefold(), column) for column in columns]
    is_clear = len(spelling) == len(labels) and len(set(names)) == len(names)
    return names if is_clear else columns


def _unscored(
    output: Collection[str],
    reference: Collection[str],
    source: Path,
    reference_table: Path,
) -> list[str]:
    """Notes the output's clips that have no reference."""
    unknown = sorted(set(output) - set(reference))
    if not unknown:
        return []
    if len(unknown) == len(output):
        raise InputError(
            f"{source} and {reference_table} have no clip in common. One has "
            f"{first_few(unknown, 2)}; the other "
            f"{first_few(sorted(reference), 2) or 'none'}."
        )
    return [
        f"Left out {len(unknown)} clips that are not in the reference: "
        f"{first_few(unknown)}."
    ]


def _within(
    durations: Mapping[str, float],
    reference: Mapping[str, list[Event]],
    notes: list[str],
) -> dict[str, list[Event]]:
    """Cuts events at each clip's end, as preparation does, and notes it."""
    cut = {
        clip: clip_to(reference[clip], end) for clip, end in durations.items()
    }
    if changed := [clip for clip in cut if cut[clip] != reference[clip]]:
        notes.append(
            f"Cut reference events at the clip's end in {len(changed)} clips: "
            f"{first_few(changed)}."
        )
    return cut
