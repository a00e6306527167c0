"""Scoring any system's saved output against a reference."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from cmt_plugin.data.score_tables import read_score_table
from cmt_plugin.errors import InputError, first_few
from cmt_plugin.evaluation.metrics import (
    ALL_METRICS,
    COUNTING_METRICS,
    PER_EMPTY_HOUR,
    Evaluation,
    evaluate,
)
from cmt_plugin.evaluation.report import note_on
from cmt_plugin.evaluation.settings import STANDARD, ScoringSettings
from cmt_plugin.events import MAX_HOURS, MAX_SECONDS, clip_id
from cmt_plugin.field.file_search import list_files
from cmt_plugin.field.labels.classes import new_name
from cmt_plugin.field.labels.label_set import NO_CLASS, ClipLabels
from cmt_plugin.field.labels.name_matching import NameIndex
from cmt_plugin.field.labels.options import LabelOptions
from cmt_plugin.field.labels.reading import LabelReader
from cmt_plugin.field.scoring.reference import (
    EventsByClip,
    Reference,
    TimedLabels,
    by_clip,
)
from cmt_plugin.files import require_finished
from cmt_plugin.scores import Scores
from cmt_plugin.text import plain_name

# What one threshold's decisions allow.
_OF_DECISIONS = "collar_f1 intersection_f1 precision recall segment_f1".split()
_MOST_SEGMENTS = 20_000_000
_MOST_RATIO = 200
_PAUSE_SECONDS = 1e-7


def evaluate_score_folder(
    folder: Path,
    reference_table: Path | Sequence[Path],
    durations_table: Path | None = None,
    options: LabelOptions | None = None,
    settings: ScoringSettings = STANDARD,
) -> Evaluation:
    """Gives every metric, from a table of scores for each clip.

    Arguments
    ---------
    folder : pathlib.Path
        The score tables.
    reference_table : pathlib.Path, or a sequence of them
        The true labels, in any format.
    durations_table : pathlib.Path, optional
        Without one, a clip ends with its last frame.
    options : LabelOptions, optional
        How to read the labels. Classes are chosen and renamed on both sides.
    settings : ScoringSettings
        PSDS's settings, the collars and the segments' length.

    Returns
    -------
    evaluation : Evaluation
    """
    require_finished(folder)
    files = list_files(folder, frozenset([".tsv", ".csv"]))
    stems = [plain_name(file.rpartition(".")[0]) for file in files]
    reader = LabelReader(options)
    reference = Reference(reference_table, reader, NameIndex(stems, folder))
    tables = _score_files(folder, files, stems, reference.clips)
    names = reference.match_output(tables, folder)
    if missing := sorted(reference.clips.keys() - names.keys()):
        raise InputError(
            f"{folder}: {len(missing)} of the {len(reference.clips)} clips in "
            f"{reference.place} have no score table: {first_few(missing)}. "
            "Score them too, or give a reference without them, such as a "
            "run's scores/reference.tsv."
        )
    clips = sorted(names)
    classes, scores = _read_scores({c: tables[names[c]] for c in clips})
    classes = _as_in_reference(classes, reader.found_classes)
    reader.found_classes.update(classes)
    reader.check_flags()
    reader.check_spelling()
    classes, scores = _renamed(classes, scores, reader.options)
    durations = {clip: scores[clip].timestamps[-1] for clip in clips}
    _require_lengths(folder, durations, settings)
    if durations_table:
        durations = reference.durations(durations_table, clips)
        _require_lengths(durations_table, durations, settings)
    truth, unknown = reference.fitted(durations)
    total = sum(durations.values())
    result = evaluate(
        scores, classes, truth, total, ALL_METRICS, unknown, settings, durations
    )
    result.notes += reference.notes
    return result


def evaluate_event_list(
    table: Path,
    reference_table: Path | Sequence[Path],
    durations_table: Path | None = None,
    options: LabelOptions | None = None,
    settings: ScoringSettings = STANDARD,
) -> Evaluation:
    """Gives what needs no scores. A clip that is not listed had no detections.

    Arguments
    ---------
    table : pathlib.Path
        The detections, in any label format. Every row is an event.
    reference_table : pathlib.Path, or a sequence of them
        The true labels, in any format.
    durations_table : pathlib.Path, optional
        The clips' lengths, for false alarm rates and to clip the reference.
    options : LabelOptions, optional
        How to read both. Classes are chosen and renamed on both sides.
    settings : ScoringSettings
        PSDS's settings, the collars and the segments' length.

    Returns
    -------
    evaluation : Evaluation
    """
    reader = LabelReader(options)
    output = reader.read(table, as_detections=True)
    known = NameIndex(output.clips, table)
    reference = Reference(reference_table, reader, known)
    reader.check_flags()
    reader.check_spelling()
    known = NameIndex(reference.names.values(), table)
    timed = TimedLabels(table, output, reader, known)
    listed = timed.clips
    by_clip(listed, table)
    names, notes = reference.match_output(listed, table), reference.notes
    silent = sorted(reference.clips.keys() - names.keys())
    notes += note_on(
        silent,
        f"{len(silent)} reference clips are not in the event list, and count "
        "as having no detections",
    )
    if places := output.notes.pop(NO_CLASS, None):
        output.notes["dropped a detection without a class"] = places
    notes += output.sentences()
    wanted, lengths = _OF_DECISIONS, None
    if durations_table:
        wanted = [*wanted, "false_alarms_per_hour", PER_EMPTY_HOUR]
        lengths = reference.durations(durations_table, reference.clips)
        _require_lengths(durations_table, lengths, settings)
    else:
        notes.append("False alarms an hour are null: give --durations.")
    durations = lengths or dict.fromkeys(reference.clips, math.inf)
    truth, unknown = reference.fitted(durations)

    timed.require_fit({name: durations[clip] for clip, name in names.items()})
    found = {c: listed[names[c]] if c in names else ClipLabels() for c in truth}
    detected, _ = reference.repaired(found, {}, "detections")
    for source, side in (reference.place, truth), (str(table), detected):
        ends = {c: max((e.offset for e in side[c]), default=0.0) for c in side}
        _require_lengths(source, ends, settings)
    _require_one_unit(truth, detected, reference.place, table)
    classes = sorted({e.label for clip in detected.values() for e in clip})
    total = sum(durations.values())

    def scored(metrics: Sequence[str], pause: float) -> Evaluation:
        """Scores the detections, each ended so much sooner."""
        scores = {
            clip: Scores.from_events(
                [e._replace(offset=e.offset - pause) for e in events], classes
            )
            for clip, events in detected.items()
        }
        return evaluate(
            scores, classes, truth, total, metrics, unknown, settings, lengths
        )

    # Detections that touch are one to DCASE's metrics, and two in a count.
    result = scored(wanted, 0.0)
    result.metrics |= scored(COUNTING_METRICS, _PAUSE_SECONDS).metrics
    result.notes += [
        "psds1, psds2, mpauc and the average precisions are null: they need "
        "scores, and an event list has only one threshold's decisions.",
        *notes,
    ]
    return result


def _require_one_unit(
    truth: EventsByClip, detected: EventsByClip, reference: str, table: Path
) -> None:
    """Refuses two sides whose times and lengths are both far apart in scale."""
    sides = [
        [(e.offset, e.duration) for events in side.values() for e in events]
        for side in (truth, detected)
    ]
    if all(sides):
        ratios = np.median(sides[0], axis=0) / np.median(sides[1], axis=0)
        if max(ratios.min(), 1 / ratios.max()) > _MOST_RATIO:
            raise InputError(
                f"{reference} and {table}: one's times and lengths are over "
                f"{_MOST_RATIO} times the other's, so their units differ. Make "
                "both seconds, with cmt-sed convert --time_unit."
            )


def _require_lengths(
    source: str | Path, seconds: Mapping[str, float], settings: ScoringSettings
) -> None:
    """Refuses times that no recording has, whose segments would fill memory."""
    for clip, end in seconds.items():
        if end > MAX_SECONDS:
            raise InputError(
                f"{source}: {clip} has a time of {end:,.0f} s, and the limit "
                f"is {MAX_HOURS} hours. Times count in seconds from the "
                "recording's start."
            )
    if sum(seconds.values()) > _MOST_SEGMENTS * settings.segment_seconds:
        raise InputError(
            f"{source}: its clips hold over {_MOST_SEGMENTS:,} segments, "
            "which is the limit. Check that its times are in seconds, or "
            "raise --segment_seconds."
        )


def _score_files(
    folder: Path, files: list[str], stems: list[str], clips: Collection[str]
) -> dict[str, Path]:
    """Each table by its clip's name, whose audio suffix is only a stand-in."""
    paths: dict[str, Path] = {}
    for file, stem in zip(files, stems):
        name = f"{stem if stem in clips else clip_id(stem)}.wav"
        if paths.setdefault(name, folder / file) != folder / file:
            raise InputError(f"{paths[name]} and {file} score the same clip.")
    if not paths:
        raise InputError(f"{folder}: holds no .tsv or .csv score tables.")
    return paths


def _read_scores(
    paths: Mapping[str, Path],
) -> tuple[list[str], dict[str, Scores]]:
    first = next(iter(paths.values()))
    expected: list[str] = []
    scores = {}
    for clip, path in tqdm(paths.items(), "Reading scores", delay=2):
        classes, scores[clip] = read_score_table(path)
        expected = expected or classes
        if odd := sorted(set(classes) ^ set(expected)):
            raise InputError(
                f"{path}: its classes differ from those of {first} in: "
                f"{first_few(odd)}."
            )
    return expected, scores


def _as_in_reference(columns: list[str], labels: Collection[str]) -> list[str]:
    """Headers may be in any case, unless case is all that parts two classes."""
    spelling = {label.casefold(): label for label in labels}
    names = [spelling.get(column.casefold(), column) for column in columns]
    is_clear = len(spelling) == len(labels) and len(set(names)) == len(names)
    return names if is_clear else columns


def _renamed(
    classes: list[str], scores: dict[str, Scores], options: LabelOptions
) -> tuple[list[str], dict[str, Scores]]:
    """A merged class scores the highest of its parts."""
    parts = defaultdict(list)
    for column, label in enumerate(classes):
        if name := new_name(label, options):
            parts[name].append(column)
    if list(parts) == classes:
        return classes, scores
    merged = {}
    for clip, (timestamps, values) in scores.items():
        columns = [values[:, some].max(1) for some in parts.values()]
        merged[clip] = Scores(timestamps, np.transpose(columns))
    return list(parts), merged
