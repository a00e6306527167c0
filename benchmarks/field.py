"""Runs --preset auto on soundscapes and on real recordings."""

from pathlib import Path
from typing import Any

from close_events import mix_close_events
from experiments import (
    CORPORA,
    METRICS,
    Run,
    argument_parser,
    complete,
    markdown,
    record_run,
    recorded_figures,
    repeats,
)

from cmt_plugin.evaluation.repeats import mean_of, paired_difference
from cmt_plugin.evaluation.report import TITLES, decimals
from cmt_plugin.field.scoring.saved_output import evaluate_event_list

# Each is a folder with strong.tsv, valid.tsv and test.tsv.
GIVEN = ("birds", "finch", "mice", "drums")
TABLED = (*GIVEN, "close")
VARIANTS: dict[str, dict[str, Any]] = {
    "auto": {},
    "supervised": {"method": "supervised"},
    "birdnet": {"encoder": "birdnet", "encoder_source": "{birdnet}"},
    "yamnet": {
        "encoder": "onnx",
        "encoder_source": "{yamnet}",
        "encoder_sample_rate": 16000,
        "encoder_window_seconds": 10,
    },
}
COLUMNS = {
    **{name: TITLES[name] for name in (*METRICS, "intersection_f1")},
    **{name: TITLES[name] for name in ("event_f1", "events", "found")},
    "worst_count_error": "worst count error",
    "segment_f1": TITLES["segment_f1"],
    "recording_average_precision": TITLES["recording_average_precision"],
    "cpu_minutes": "CPU minutes",
}


def field_run(name: str, repeat: int) -> Run:
    """A repeat is a fold of the soundscapes, and a seed for other corpora."""
    corpus, variant = name.split("-")
    settings = {"preset": "auto", **VARIANTS[variant]}
    if corpus in TABLED:
        settings["seed"] = repeat
        for split in "strong", "valid", "test":
            settings[f"{split}_tsv"] = f"{{corpus}}/{split}.tsv"
        if corpus == "drums":
            settings["point_seconds"] = 0.05
        elif corpus != "mice":
            settings["unlabeled_folder"] = "{corpus}/unlabeled"
    is_timed = corpus in TABLED and variant == "auto"
    return Run(name, repeat, settings, corpus, is_timed)


def table(records: dict[str, dict]) -> str:
    """The exported models' means, and their leads over supervised training."""
    leads = [f"{TITLES[metric]} less supervised" for metric in METRICS]
    rows = [["Run", "Repeats", *COLUMNS.values(), *leads]]
    for name in dict.fromkeys(key.partition("/")[0] for key in records):
        own, corpus = repeats(records, name, "exported"), name.partition("-")[0]
        baseline = repeats(records, f"{corpus}-supervised", "exported")
        means = (mean_of(own, m).with_deviation(decimals(m)) for m in COLUMNS)
        gains = (paired_difference(own, baseline, m) for m in METRICS)
        rows.append(
            [name, str(len(own)), *means, *(g.with_error() for g in gains)]
        )
    return markdown(rows)


def record_tweetynet(options: Any) -> None:
    """Scores each seed's events against the finch's test set."""
    for events in options.tweetynet.glob("*.tsv"):
        result = evaluate_event_list(events, options.finch / "test.tsv")
        figures = {"exported": recorded_figures(result.as_json())}
        key = f"finch-tweetynet/fold{events.stem}"
        record_run(options.records, key, figures)


def main() -> None:
    """Runs those of the named runs that are missing, and prints the table."""
    parser = argument_parser(__doc__, "field.json")
    parser.add_argument(
        "--runs",
        nargs="+",
        default=[],
        choices=[f"{c}-{v}" for c in (*CORPORA, *TABLED) for v in VARIANTS],
        metavar="CORPUS-VARIANT",
    )
    parser.add_argument(
        "--repeats", nargs="+", type=int, help="by default, 5 folds or 3 seeds"
    )
    for name in GIVEN:
        parser.add_argument(f"--{name}", type=Path, help="that corpus's folder")
    for name in "birdnet", "yamnet":
        parser.add_argument(f"--{name}", type=Path, help="that encoder's file")
    parser.add_argument(
        "--tweetynet", type=Path, help="the output of tweetynet.py, to score"
    )
    options = parser.parse_args()
    if options.tweetynet:
        record_tweetynet(options)
    options.close = options.work / "close"
    runs: list[Run] = []
    for name in options.runs:
        corpus, variant = name.split("-")
        source = corpus if corpus in GIVEN else "soundbank"
        for flag in source, variant:
            if vars(options).get(flag, True) is None:
                parser.error(f"{name} needs --{flag}")
        if corpus == "close" and not options.close.exists():
            mix_close_events(options.soundbank, options.close)
        usual = range(1, 6 if corpus == "plain" else 4)
        runs += (field_run(name, n) for n in options.repeats or usual)
    print(table(complete(runs, options)))


if __name__ == "__main__":
    main()
