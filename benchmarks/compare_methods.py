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
# The other methods' default weights are the best of their searches.
SETTINGS["cmt"]["consistency_weight"] = 0.05
# The unlabelled clips join the strong ones, and keep their rows of the batch.
SETTINGS["ceiling"] = {
    "method": "supervised",
    "strong_tsv": "{corpus}/ceiling.csv",
    "batch_sizes": [24, 4, 0],
}


def summary(records: dict[str, dict], system: str) -> str:
    """A Markdown table of means over the folds, with standard errors."""
    scores = figures(records, system)
    reference = scores.reindex(
        [("mean_teacher", fold) for _, fold in scores.index]
    )
    paired = {"less Mean Teacher's": scores - reference.to_numpy()}
    if system == "exported":
        paired["gain from tuning"] = scores - figures(records, "source")
    titles = [metric.upper() for metric in METRICS]
    titles += [f"{m.upper()} {title}" for title in paired for m in METRICS]
    rows = [["Method", "Folds", *titles], ["---"] * (2 + len(titles))]
    for name in _finished(scores):
        means = [f"{mean:.3f}" for mean in scores.loc[name].mean()]
        differences = [
            _with_error(table.loc[name][metric])
            for table in paired.values()
            for metric in METRICS
        ]
        rows.append([name, str(len(scores.loc[name])), *means, *differences])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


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
    """Runs what is missing, and writes the tables and the plot."""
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
    tables = "\n\n".join(
        f"## {system.title()}\n\n{summary(records, system)}"
        for system in ("student", "exported")
    )
    options.records.with_suffix(".md").write_text(f"{tables}\n", "utf-8")
    plot(records, options.records.with_suffix(".png"))
    print(tables)


if __name__ == "__main__":
    main()
