"""Compares labelling the clips that review chooses with labelling any."""

import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from experiments import (
    METRICS,
    Run,
    argument_parser,
    complete,
    environment,
    markdown,
    repeats,
)

from cmt_plugin.data.desed_layout import DESED_LAYOUT
from cmt_plugin.evaluation.repeats import mean_of, paired_difference

N_ADDED = 100
UNLABELED = DESED_LAYOUT["unlabeled"].audio
SETTINGS = {
    "encoder": "whisper",
    "method": "supervised",
    "schedule_epochs": 8,
    "tune_postprocessing": False,
}


def second_round(first: Run, options: Any) -> list[Run]:
    """Writes the labels with each choice of clips added, and gives the runs."""
    corpus = first.data(options)
    folder = options.work / options.records.stem / first.key
    if not (folder / "page/index.html").exists():
        review = [folder / "model", corpus / UNLABELED, f"--entries={N_ADDED}"]
        command = [sys.executable, "-m", "cmt_plugin.cli", "review", *review]
        command += ["--output", folder / "page"]
        subprocess.run(list(map(str, command)), env=environment(), check=True)
    pool = sorted(path.stem for path in (corpus / UNLABELED).glob("*.wav"))
    choices: dict[str, Any] = {
        "random": np.random.default_rng(first.fold).choice(
            pool, N_ADDED, False
        ),
        "review": [p.stem for p in (folder / "page/audacity").iterdir()],
    }
    truth = pd.read_csv(corpus / "ceiling.csv", dtype=str)
    was_labelled = ~truth["filename"].str.startswith(UNLABELED)
    stems = truth["filename"].map(lambda name: Path(name).stem)
    for name, added in choices.items():
        kept = truth[was_labelled | stems.isin(added)]
        kept.to_csv(corpus / f"{name}.csv", index=False)
    return [
        Run(
            name,
            first.fold,
            SETTINGS | {"strong_tsv": f"{{corpus}}/{name}.csv"},
        )
        for name in choices
    ]


def main() -> None:
    """Runs what is missing, and prints the students' figures."""
    parser = argument_parser(__doc__, "review.json")
    parser.add_argument("--folds", nargs="+", type=int, default=[1, 2, 3])
    options = parser.parse_args()
    firsts = [Run("none", fold, SETTINGS) for fold in options.folds]
    records = complete(firsts, options)
    if options.soundbank:
        runs = [run for one in firsts for run in second_round(one, options)]
        records = complete(runs, options)
    titles = [metric.upper() for metric in METRICS]
    rows = [["Clips added", *titles, *(f"{t} less random's" for t in titles)]]
    random = repeats(records, "random", "student")
    for name in "none", "random", "review":
        own = repeats(records, name, "student")
        means = (f"{mean_of(own, m).mean or np.nan:.3f}" for m in METRICS)
        gains = (
            paired_difference(own, random, m).with_error() for m in METRICS
        )
        rows.append([name, *means, *gains])
    print(markdown(rows))


if __name__ == "__main__":
    main()
