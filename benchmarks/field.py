"""Runs --preset auto on sparse and shifted soundscapes, and on birdsong."""

from pathlib import Path
from typing import Any

from experiments import (
    CORPORA,
    METRICS,
    RECORDED,
    Run,
    argument_parser,
    complete,
    markdown,
    repeats,
)

from cmt_plugin.evaluation.repeats import mean_of, paired_difference
from cmt_plugin.evaluation.report import TITLES, decimals

METHODS = ("supervised", "mean_teacher", "auto")


def soundscape_run(corpus: str, method: str, fold: int) -> Run:
    """The preset alone, or with its method replaced."""
    settings: dict[str, Any] = {"preset": "auto"}
    if method != "auto":
        settings["method"] = method
    return Run(f"{corpus}-{method}", fold, settings, corpus)


def finch_run(seed: int) -> Run:
    """Its seed stands in for a fold."""
    settings: dict[str, Any] = {"preset": "auto", "seed": seed}
    for split in "strong", "valid", "test":
        settings[f"{split}_tsv"] = f"{{corpus}}/{split}.tsv"
    settings["unlabeled_folder"] = "{corpus}/unlabeled"
    return Run("finch", seed, settings, "finch")


def table(records: dict[str, dict]) -> str:
    """The exported models' means, and their leads over supervised training."""
    leads = [f"{TITLES[metric]} less supervised" for metric in METRICS]
    rows = [["Run", "Repeats", *(TITLES[name] for name in RECORDED), *leads]]
    names = [f"{corpus}-{method}" for corpus in CORPORA for method in METHODS]
    for name in "finch", *names:
        if own := repeats(records, name, "exported"):
            corpus = name.partition("-")[0]
            baseline = repeats(records, f"{corpus}-supervised", "exported")
            means = (
                mean_of(own, m).with_deviation(decimals(m)) for m in RECORDED
            )
            gains = (paired_difference(own, baseline, m) for m in METRICS)
            rows.append(
                [name, str(len(own)), *means, *(g.with_error() for g in gains)]
            )
    return markdown(rows)


def main() -> None:
    """Runs what is missing, and prints the table."""
    parser = argument_parser(__doc__, "field.json")
    parser.add_argument(
        "--corpora", nargs="+", choices=CORPORA, default=CORPORA
    )
    parser.add_argument(
        "--methods", nargs="+", choices=METHODS, default=METHODS
    )
    parser.add_argument("--folds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument(
        "--finch",
        type=Path,
        help="a folder with strong.tsv, valid.tsv, test.tsv and unlabeled/",
    )
    options = parser.parse_args()
    runs = [finch_run(seed) for seed in options.folds if options.finch]
    runs += (
        soundscape_run(corpus, method, fold)
        for fold in options.folds
        for corpus in options.corpora
        for method in options.methods
        if options.soundbank
    )
    print(table(complete(runs, options)))


if __name__ == "__main__":
    main()
