"""Compares settings in short runs, on the validation sets of folds 1 and 2."""

from typing import Any

from experiments import (
    METRICS,
    Run,
    argument_parser,
    complete,
    markdown,
    repeats,
)

from cmt_plugin.data.desed_layout import DESED_LAYOUT
from cmt_plugin.evaluation.repeats import mean_of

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
# These go on from whisper-cmt_plus-1, which must have been run in --work.
SECOND_STAGE = {
    "init_from": "{corpus}/../../search/whisper-cmt_plus-1/fold{fold}/model",
    "schedule_epochs": 2,
    "batch_sizes": [4, 2, 4],
    "lr": 0.001,
}
WITH_ENCODER: dict[str, dict[str, Any]] = {
    "": {},
    "-fused": {"fuse_cnn": True},
    "-continued": SECOND_STAGE,
    "-finetuned": SECOND_STAGE | {"encoder_lr": 0.0001},
}


def candidates() -> dict[str, dict[str, Any]]:
    """Names such as mean_teacher-2, with their settings.

    The number is the consistency weight. A name that starts with "whisper" has
    that encoder, and may end with one of ``WITH_ENCODER``.
    """
    found: dict[str, dict[str, Any]] = {"supervised": {"method": "supervised"}}
    for method, weights in WEIGHTS.items():
        for weight in weights:
            settings = {"method": method, "consistency_weight": weight}
            found[f"{method}-{weight}"] = settings
    unlimited = found["cmt_plus-1"] | {"confidence_limits": "null"}
    found["cmt_plus_unlimited-1"] = unlimited
    for suffix, change in WITH_ENCODER.items():
        for name in "supervised", "mean_teacher-2", "cmt_plus-1":
            settings = found[name] | {"encoder": "whisper"} | change
            found[f"whisper-{name}{suffix}"] = settings
    return found


def main() -> None:
    """Runs what is missing, and prints each candidate's student."""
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
    rows = [["Run", "Folds", *map(str.upper, METRICS)]]
    for name in known:
        if own := repeats(records, name, "student"):
            means = (f"{mean_of(own, metric).mean:.3f}" for metric in METRICS)
            rows.append([name, str(len(own)), *means])
    print(markdown(rows))


if __name__ == "__main__":
    main()
