"""What a finished run leaves: the model, scores, figures and plots."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from cmt_plugin.data.labels import write_strong_labels
from cmt_plugin.data.manifest import Corpus
from cmt_plugin.data.score_tables import write_score_table
from cmt_plugin.errors import InputError
from cmt_plugin.evaluation.metrics import Evaluation
from cmt_plugin.evaluation.postprocessing import ClassFilter, postprocess
from cmt_plugin.evaluation.report import metrics_table
from cmt_plugin.evaluation.tuning import tune_filters
from cmt_plugin.files import atomic_folder, write_json
from cmt_plugin.plots.roc import plot_psd_roc
from cmt_plugin.training.collector import Scored


class Choice(NamedTuple):
    """The network to export, and its post-processing."""

    source: str
    filters: Sequence[ClassFilter]


def choose_export(
    validation: Mapping[str, Scored],
    standard: Sequence[ClassFilter],
    tune: bool,
) -> Choice:
    """Picks the student or the teacher, and tunes it, on validation data."""
    source = max(
        validation,
        key=lambda n: sum(validation[n].figures(standard).values()),
    )
    scored = validation[source]
    if not tune:
        return Choice(source, standard)
    return Choice(
        source,
        tune_filters(scored.strong, scored.classes, scored.reference, standard),
    )


def write_results(
    folder: Path,
    corpus: Corpus,
    test: Mapping[str, Scored],
    standard: Sequence[ClassFilter],
    exported: Choice,
    names: Mapping[str, Any],
) -> str:
    """Writes scores/, results.json and the PSD-ROC plot.

    Arguments
    ---------
    folder : pathlib.Path
        The run's folder.
    corpus : Corpus
        Its notes go with every figure.
    test : mapping
        Each network's scores.
    standard : sequence of ClassFilter
        The post-processing of the student and the teacher.
    exported : Choice
        What model/ holds.
    names : mapping
        The first entries of results.json.

    Returns
    -------
    summary : str
        A table of the figures, and the notes.
    """
    systems = {name: Choice(name, standard) for name in test}
    systems["exported"] = exported
    evaluations: dict[str, Evaluation] = {}
    with atomic_folder(folder / "scores") as scores:
        for name, (source, filters) in systems.items():
            scored = test[source]
            _write_scores(scores / name, scored, filters)
            evaluations[name] = (
                scored.evaluate_events(filters)
                if scored.strong
                else scored.evaluate_tags()
            )
            evaluations[name].notes += corpus.notes
        if reference := test["student"].reference:
            write_strong_labels(scores / "reference.tsv", reference)

    results = {name: e.as_json() for name, e in evaluations.items()}
    table = metrics_table("", results.items())
    results["exported"] = {
        "source": exported.source,
        "metrics": results["exported"],
    }
    plot_psd_roc(evaluations, folder / "psd_roc.png")
    split = corpus.scored_split
    clips = {
        "listed": corpus.listed[split],
        "scored": len(test["student"].pairs),
    }
    about = {**names, "split": split, "clips": clips}
    write_json(folder / "results.json", about | results)
    heading = (
        f"{clips['scored']} of {clips['listed']} {split} clips scored. The "
        f"{exported.source} is exported to {folder / 'model'}"
    )
    return "\n".join([heading, "", table, "", *evaluations["student"].notes])


def _write_scores(
    folder: Path, scored: Scored, filters: Sequence[ClassFilter]
) -> None:
    folder.mkdir()
    for recording, raw in scored.pairs:
        scores = postprocess(raw, filters)
        if not (scores.values <= 1).all():
            raise InputError(
                f"{recording.wav}: the {folder.name}'s scores are not finite."
            )
        write_score_table(
            folder / f"{recording.id}.tsv", scores, scored.classes
        )
