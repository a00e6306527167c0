"""Compares every method, and the ceiling, on the five test folds."""

from experiments import (
    METRICS,
    Run,
    argument_parser,
    complete,
    markdown,
    repeats,
)

from cmt_plugin.evaluation.repeats import mean_of, paired_difference
from cmt_plugin.field.mixing.soundbank import FOLDS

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
    gains = [
        "less Mean Teacher's",
        *["gain from tuning"] * (system == "exported"),
    ]
    titles = [metric.upper() for metric in METRICS]
    titles += [f"{m.upper()} {gain}" for gain in gains for m in METRICS]
    rows = [["Method", "Folds", *titles]]
    for name in SETTINGS:
        if own := repeats(records, name, system):
            baselines = [repeats(records, "mean_teacher", system)]
            baselines += [repeats(records, name, "source")] * (len(gains) - 1)
            means = [f"{mean_of(own, metric).mean:.3f}" for metric in METRICS]
            differences = [
                paired_difference(own, baseline, metric).with_error()
                for baseline in baselines
                for metric in METRICS
            ]
            rows.append([name, str(len(own)), *means, *differences])
    return markdown(rows)


def main() -> None:
    """Runs what is missing, and prints the tables."""
    parser = argument_parser(__doc__, "methods.json")
    parser.add_argument(
        "--names", nargs="+", choices=SETTINGS, default=SETTINGS
    )
    parser.add_argument("--folds", nargs="+", type=int, choices=FOLDS)
    parser.add_argument("--encoder", help="has records of its own")
    options = parser.parse_args()
    shared = {"encoder": options.encoder} if options.encoder else {}
    if shared and options.records == parser.get_default("records"):
        options.records = options.records.with_stem(
            f"methods-{options.encoder}"
        )
    runs = [
        Run(name, fold, SETTINGS[name] | shared)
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
    print(tables)


if __name__ == "__main__":
    main()
