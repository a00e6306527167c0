"""Compares every method, and the ceiling, on the five test folds."""

from pathlib import Path

import pandas as pd
from experiments import METRICS, Run, argument_parser, complete, figures

from cmt_plugin.data.soundbank import FOLDS
from cmt_plugin.plots.canvas import canvas

METHODS = (
    "supervised",
    "pi_model",
    "temporal_ensembling",
    "mean_teacher",
    "cmt",
    "cmt_plus",
)
SETTINGS: dict[str, dict] = {method: {"method": method} for method in METHODS}
# The unlabelled clips join the strong ones, and keep their rows of the batch.
SETTINGS["ceiling"] = {
    "method": "supervised",
    "strong_tsv": "{corpus}/ceiling.csv",
    "batch_sizes": [24, 4, 0],
}


def summary(records: dict[str, dict]) -> str:
    """A Markdown table of means over the folds, with standard errors."""
    students = figures(records, "student")
    gains = figures(records, "exported") - figures(records, "source")
    reference = students.reindex(
        [("mean_teacher", fold) for _, fold in students.index]
    )
    differences = students - reference.to_numpy()
    lines = [
        "| Method | Folds | PSDS1 | PSDS2 | PSDS1 less Mean Teacher's "
        "| PSDS2 less Mean Teacher's | PSDS1 gain from post-processing |",
        "|---" * 7 + "|",
    ]
    for name in _finished(students):
        cells = [
            name,
            str(len(students.loc[name])),
            *(f"{mean:.3f}" for mean in students.loc[name].mean()),
            *(_with_error(differences.loc[name][m]) for m in METRICS),
            _with_error(gains.loc[name]["psds1"]),
        ]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def plot(records: dict[str, dict], path: Path) -> None:
    """Each fold's student as a dot, and the mean as a bar."""
    students = figures(records, "student")
    names = _finished(students)
    with canvas(path, 9, 1 + 0.35 * len(names)) as figure:
        for axes, metric in zip(figure.subplots(1, 2, sharey=True), METRICS):
            for name in reversed(names):
                values = students.loc[name][metric]
                axes.barh(name, values.mean(), color="C0", alpha=0.4)
                axes.plot(values, [name] * len(values), ".", color="C0")
            axes.set_xlabel(metric.upper())


def _finished(table: pd.DataFrame) -> list[str]:
    return [name for name in SETTINGS if name in table.index.unique("name")]


def _with_error(values: pd.Series) -> str:
    error = f" ± {values.sem():.3f}" if values.count() > 1 else ""
    return f"{values.mean():+.3f}{error}" if values.count() else ""


def main() -> None:
    """Runs what is missing, and writes the table and the plot."""
    parser = argument_parser(__doc__, "methods.json")
    parser.add_argument(
        "--names", nargs="+", choices=SETTINGS, default=SETTINGS
    )
    parser.add_argument("--folds", nargs="+", type=int, choices=FOLDS)
    options = parser.parse_args()
    runs = [
        Run(name, fold, SETTINGS[name])
        for fold in options.folds or FOLDS
        for name in options.names
    ]
    records = complete(runs, options)
    if not records:
        parser.error("no run has finished; give --soundbank")
    table = summary(records)
    options.records.with_suffix(".md").write_text(f"{table}\n", "utf-8")
    plot(records, options.records.with_suffix(".png"))
    print(table)


if __name__ == "__main__":
    main()
