"""What a finished run leaves: the model, scores, figures and plots."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from cmt_plugin.data.dcase_tables import reference_rows
from cmt_plugin.data.manifest import Corpus
from cmt_plugin.data.score_tables import write_score_table
from cmt_plugin.errors import InputError
from cmt_plugin.evaluation.metrics import ALL_METRICS, EVENT_METRICS, Evaluation
from cmt_plugin.evaluation.postprocessing import ClassFilter, postprocess
from cmt_plugin.evaluation.precision import CURVES_FILE, write_curves
from cmt_plugin.evaluation.report import (
    class_rows,
    details_table,
    metrics_table,
    paragraphs,
)
from cmt_plugin.evaluation.settings import ScoringSettings
from cmt_plugin.evaluation.tuning import tune_filters
from cmt_plugin.files import (
    atomic_folder,
    content_digest,
    remove_folder,
    write_json,
    write_tsv,
)
from cmt_plugin.plots.roc import plot_psd_roc
from cmt_plugin.training.collector import SplitScores

_SCORE_FILES = [
    f"scores/{name}"
    for name in ("student", "teacher", "exported", "raw", "reference.tsv")
]


class Choice(NamedTuple):
    """What the model folder holds.

    Arguments
    ---------
    source : str
        "student" or "teacher".
    filters : sequence of ClassFilter
        Its post-processing.
    """

    source: str
    filters: Sequence[ClassFilter]


def choose_export(
    validation: Mapping[str, SplitScores],
    standard: Sequence[ClassFilter],
    tune: bool,
    separate_events: bool,
) -> Choice:
    """Picks the student or the teacher, and tunes it, on validation data.

    Arguments
    ---------
    validation : mapping
        Each network's scores for the validation set.
    standard : sequence of ClassFilter
        The post-processing with which they are compared.
    tune : bool
        Whether to search for better post-processing.
    separate_events : bool
        Whether merging two events, or splitting one, counts against both.

    Returns
    -------
    choice : Choice
    """
    wanted = [*EVENT_METRICS, *["event_f1"] * separate_events]
    source = max(
        validation,
        key=lambda n: sum(validation[n].figures(standard, wanted).values()),
    )
    if not tune:
        return Choice(source, standard)
    scored = validation[source]
    filters = tune_filters(
        scored.strong,
        scored.classes,
        scored.reference,
        standard,
        scored.unknown,
        separate_events,
    )
    return Choice(source, filters)


def write_results(
    folder: Path,
    corpus: Corpus,
    validation: Mapping[str, SplitScores],
    test: Mapping[str, SplitScores],
    standard: Sequence[ClassFilter],
    exported: Choice,
    names: Mapping[str, Any],
    settings: ScoringSettings,
    with_raw: bool,
) -> str:
    """Writes scores/, results.json, the plots and the model's precisions.

    Other results that were there move to a folder under earlier/.

    Arguments
    ---------
    folder : pathlib.Path
        The run's folder.
    corpus : Corpus
        Its notes go with every figure.
    validation, test : mapping
        Each network's scores.
    standard : sequence of ClassFilter
        The post-processing of the student and the teacher.
    exported : Choice
        What model/ holds.
    names : mapping
        The first entries of results.json, with the best "epoch" and the
        ``model_size``.
    settings : ScoringSettings
        PSDS's settings, the collars and the segments' length.
    with_raw : bool
        Whether to write each network's scores before any filter, too.

    Returns
    -------
    summary : str
        Tables of the figures, by system and by class, and the notes.
    """
    systems = {name: Choice(name, standard) for name in test}
    systems["exported"] = exported
    keep_earlier_results(folder)
    with atomic_folder(folder / "scores") as scores:
        for name, system in systems.items():
            _write_scores(scores / name, test[system.source], system.filters)
        for name in test if with_raw else ():
            unfiltered = [ClassFilter(median_frames=1)] * len(standard)
            _write_scores(scores / "raw" / name, test[name], unfiltered)
        if reference := test["student"].reference:
            rows = reference_rows(reference, test["student"].unknown)
            write_tsv(scores / "reference.tsv", rows)

    evaluations = _evaluate(systems, test, settings)
    for evaluation in evaluations.values():
        evaluation.notes += corpus.notes
    on_validation = _evaluate(systems, validation, settings)
    metric = on_validation["exported"].metrics.get("average_precision")
    curves = metric.precision_curves if metric else None
    write_curves(folder / "model" / CURVES_FILE, curves or {})
    plot_psd_roc(evaluations, folder / "psd_roc.png")
    split = corpus.scored_split
    listed, scored = corpus.listed[split], len(test["student"].pairs)
    results = {
        **names,
        "split": split,
        "clips": {"listed": listed, "scored": scored},
        **_as_json(evaluations, exported.source),
        "validation": _as_json(on_validation, exported.source),
    }
    write_json(folder / "results.json", results)
    # What was kept is not an earlier result if this one repeats it.
    remove_folder(_place_among_earlier(folder))
    with suppress(OSError):
        (folder / "earlier").rmdir()
    heading = (
        f"{scored} of {listed} {split} clips scored. The "
        f"{exported.source} of epoch {names['epoch']} is exported to "
        f"{folder / 'model'}\nIt has {names['parameters']:,} parameters, and "
        f"takes {names['macs']:,} multiply-accumulates for a window."
    )
    return _summary(heading, evaluations)


def _summary(heading: str, evaluations: Mapping[str, Evaluation]) -> str:
    figures = {name: e.as_json() for name, e in evaluations.items()}
    systems_by_note = defaultdict(list)
    for name, evaluation in evaluations.items():
        for note in evaluation.notes:
            systems_by_note[note].append(name)
    notes = (
        note if {*names} == {*figures} else f"({', '.join(names)}) {note}"
        for note, names in systems_by_note.items()
    )
    return paragraphs(
        heading,
        metrics_table("", figures.items()),
        details_table("exported, by class", class_rows(figures["exported"])),
        "\n".join(notes),
    )


def _evaluate(
    systems: Mapping[str, Choice],
    networks: Mapping[str, SplitScores],
    settings: ScoringSettings,
) -> dict[str, Evaluation]:
    evaluations = {}
    for name, system in systems.items():
        scored = networks[system.source]
        evaluations[name] = (
            scored.evaluate_events(system.filters, ALL_METRICS, settings)
            if scored.strong
            else scored.evaluate_tags()
        )
    return evaluations


def _as_json(evaluations: Mapping[str, Evaluation], source: str) -> dict:
    figures = {name: e.as_json() for name, e in evaluations.items()}
    return figures | {
        "exported": {"source": source, "metrics": figures["exported"]}
    }


def keep_earlier_results(folder: Path) -> None:
    """Moves the last results, if any, to a folder under earlier/."""
    if not (folder / "results.json").exists():
        return
    place = _place_among_earlier(folder)
    (place / "scores").mkdir(parents=True, exist_ok=True)
    # The figures go last, so after a kill the rest finds the same place.
    for name in (*_SCORE_FILES, "psd_roc.png", "results.json"):
        if (folder / name).exists() and not (place / name).is_dir():
            (folder / name).replace(place / name)


def _place_among_earlier(folder: Path) -> Path:
    return folder / "earlier" / content_digest(folder / "results.json")[:8]


def _write_scores(
    folder: Path, scored: SplitScores, filters: Sequence[ClassFilter]
) -> None:
    folder.mkdir(parents=True)
    for recording, raw in scored.pairs:
        scores = postprocess(raw, filters)
        if not (scores.values <= 1).all():
            raise InputError(
                f"{recording.wav}: the {folder.name}'s scores are not finite."
            )
        write_score_table(
            folder / f"{recording.id}.tsv", scores, scored.classes
        )
