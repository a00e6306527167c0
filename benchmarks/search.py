"""Compares settings in short runs, on the validation sets of folds 1 and 2."""

from typing import Any

from experiments import Run, argument_parser, complete, figures
from ideas import IDEAS

from cmt_plugin.data.layout import DESED_LAYOUT

FOLDS = (1, 2)
# The validation set stands in for the test set, which is never read.
SHORT_RUN = {
    "schedule_epochs": 10,
    "tune_postprocessing": False,
    "test_tsv": f"{{corpus}}/{DESED_LAYOUT['valid'].table}",
    "test_folder": f"{{corpus}}/{DESED_LAYOUT['valid'].audio}",
}
WEIGHTS = {
    "mean_teacher": (0.5, 2, 8),
    "cmt_plus": (0.3, 1, 3),
    "cmt": (0.05, 0.2, 0.5),
    "pi_model": (0.5, 2, 8),
    "temporal_ensembling": (0.5, 2, 8),
}
FOR_ANY_METHOD: dict[str, dict[str, Any]] = {
    "calm": {
        "averaged_teacher": "!new:ideas.TeacherWithoutDropout "
        "[!ref <ema_decay> ]"
    },
    "lower_lr": {"lr": 0.0015},
    "higher_lr": {"lr": 0.008},
    "less_dropout": {"dropout": 0.1},
    "long": {"schedule_epochs": 20},
}


def candidates() -> dict[str, dict[str, Any]]:
    """Names such as matched-1-flat-calm, with their settings.

    "matched" is cmt_plus without its margins. After the method and its weight,
    each part is optional: a change to "matched", then those of
    ``FOR_ANY_METHOD`` in their order.
    """
    found: dict[str, dict[str, Any]] = {"supervised": {"method": "supervised"}}
    for method, weights in WEIGHTS.items():
        for weight in weights:
            settings = {"method": method, "consistency_weight": weight}
            found[f"{method}-{weight}"] = settings
    changes: dict[str, dict[str, Any]] = {
        "no_median_filter": {"pseudo_label_median_frames": 1},
        "slower_ramp": {"consistency_ramp": 1.0},
    }
    for idea in IDEAS:
        changes[idea] = {
            "chosen_method": f"!apply:ideas.method [{idea}, "
            "!ref <averaged_teacher> , !ref <consistency_weight> ]"
        }
    for weight in WEIGHTS["cmt_plus"]:
        matched = found[f"cmt_plus-{weight}"] | {"doubt_margins": [0, 0]}
        found[f"matched-{weight}"] = matched
        for name, change in changes.items():
            found[f"matched-{weight}-{name}"] = matched | change
    unfiltered = found["cmt_plus-1"] | changes["no_median_filter"]
    found["cmt_plus-1-no_median_filter"] = unfiltered
    for suffix, change in FOR_ANY_METHOD.items():
        found |= {f"{name}-{suffix}": s | change for name, s in found.items()}
    return found


def main() -> None:
    """Runs what is missing, and prints each candidate's figures."""
    known = candidates()
    parser = argument_parser(__doc__, "search.json")
    parser.add_argument(
        "--names", nargs="+", choices=known, default=[], metavar="NAME"
    )
    parser.add_argument("--folds", nargs="+", type=int, choices=FOLDS)
    options = parser.parse_args()
    runs = [
        Run(name, fold, SHORT_RUN | known[name])
        for name in options.names
        for fold in options.folds or FOLDS
    ]
    records = complete(runs, options)
    for system in "student", "teacher":
        chosen = {k: r for k, r in records.items() if system in r}
        if chosen:
            table = figures(chosen, system).unstack()
            print(system, table.to_string(float_format="%.3f"), sep="\n")


if __name__ == "__main__":
    main()
