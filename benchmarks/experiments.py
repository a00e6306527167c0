"""Running the recipe many times on the soundscape benchmark."""

import argparse
import os
import subprocess
import sys
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from cmt_plugin.data.dcase_tables import STRONG_COLUMNS
from cmt_plugin.data.desed_layout import DESED_LAYOUT
from cmt_plugin.data.mixed_corpus import ALL_EVENTS_TABLE
from cmt_plugin.evaluation.repeats import Repeats
from cmt_plugin.field.mixing.mixer import Conditions, mix_corpus
from cmt_plugin.files import read_json, write_json

ROOT = Path(__file__).resolve().parents[1]
RESULTS = ROOT / "benchmarks/results"
METRICS = ("psds1", "psds2")
RECORDED = (*METRICS, "intersection_f1", "false_alarms_per_empty_hour")
CORPORA = ("plain", "sparse", "shifted")
_UNLIKE_THE_LABELS = ("unlabeled", "valid", "test")
_RARER_CLASSES = ("chainsaw", "crackling_fire", "dog", "rain", "sea_waves")


class Run(NamedTuple):
    """One training. In its settings, "{corpus}" and "{fold}" are filled in."""

    name: str
    fold: int
    settings: Mapping[str, Any]
    corpus: str = "plain"

    @property
    def key(self) -> str:
        """Names its folder and its record."""
        return f"{self.name}/fold{self.fold}"

    def data(self, options: Any) -> Path:
        """The folder of its corpus: one that is mixed, or a flag's."""
        if self.corpus not in CORPORA:
            return getattr(options, self.corpus).resolve()
        return options.work.resolve() / self.corpus / f"fold{self.fold}"


def argument_parser(description: str | None, records: str) -> Any:
    """The flags that every experiment takes."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--soundbank",
        type=Path,
        help="ESC-10; without it, only the finished runs are reported",
    )
    parser.add_argument(
        "--backgrounds", type=Path, help="recordings, for the shifted corpus"
    )
    parser.add_argument("--work", type=Path, default=Path("results/benchmark"))
    parser.add_argument("--records", type=Path, default=RESULTS / records)
    parser.add_argument(
        "--jobs", type=int, default=2, help="runs at once, one thread each"
    )
    return parser


def complete(runs: Iterable[Run], options: Any) -> dict[str, dict]:
    """Trains the runs that have no record yet, and gives all records."""
    path = options.records
    records = read_json(path) if path.exists() else {}
    pending = [
        run
        for run in runs
        if records.get(run.key, {}).get("settings") != run.settings
        and (options.soundbank or run.corpus not in CORPORA)
    ]
    for run in pending:
        if run.corpus in CORPORA:
            make_corpus(run, options)
    with ThreadPoolExecutor(options.jobs) as pool:
        jobs = {pool.submit(_train, run, options): run for run in pending}
        for job in as_completed(jobs):
            if record := job.result():
                records = read_json(path) if path.exists() else {}
                records[jobs[job].key] = record
                write_json(path, dict(sorted(records.items())))
    return records


def repeats(records: Mapping[str, dict], name: str, system: str) -> Repeats:
    """A name's figures by fold. "source" is the exported network, untuned."""
    found = []
    for key, record in records.items():
        own, fold = key.rsplit("/fold", 1)
        if own == name:
            chosen = record["source"] if system == "source" else system
            found.append((int(fold), record[chosen]))
    return found


def markdown(rows: list[list[str]]) -> str:
    """A table whose first row is its header."""
    lines = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def environment() -> dict[str, str]:
    """One thread, and this checkout first, so a copy of it stays as it is."""
    return os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": str(ROOT)}


def make_corpus(run: Run, options: Any) -> None:
    """Mixes a run's corpus, unless it is there."""
    corpus = run.data(options)
    if (corpus / "ceiling.csv").exists():
        return
    if run.corpus == "shifted" and options.backgrounds is None:
        sys.exit("The shifted corpus needs --backgrounds.")
    conditions = {
        "plain": None,
        "sparse": Conditions(empty_share=0.75, splits=_UNLIKE_THE_LABELS),
        "shifted": Conditions(
            options.backgrounds,
            frequencies=dict.fromkeys(_RARER_CLASSES, 0.2),
            splits=_UNLIKE_THE_LABELS,
        ),
    }[run.corpus]
    if not corpus.exists():
        mix_corpus(options.soundbank, corpus, run.fold, conditions=conditions)
    events = pd.read_csv(corpus / ALL_EVENTS_TABLE, sep="\t", dtype=str)
    known = events[events["split"].isin(["strong", "unlabeled"])]
    folders = known["split"].map(lambda split: DESED_LAYOUT[split].audio)
    known = known.assign(filename=folders + "/" + known["filename"])
    known[list(STRONG_COLUMNS)].to_csv(corpus / "ceiling.csv", index=False)


def _train(run: Run, options: Any) -> dict[str, Any] | None:
    corpus, work = run.data(options), options.work
    output = work / options.records.stem / run.key
    settings = {
        **({"data_folder": corpus} if run.corpus in CORPORA else {}),
        "output_folder": output,
        "cache_folder": work / "cache",
        "preset": "small",
        "num_workers": 0,
        **run.settings,
    }
    flags = [
        f"--{name}={value}".replace("{corpus}", str(corpus)).replace(
            "{fold}", str(run.fold)
        )
        for name, value in settings.items()
    ]
    command = [sys.executable, "-m", "cmt_plugin.cli", "train"]
    done = subprocess.run(
        [*command, "--noprogressbar", *flags],
        env=environment(),
        capture_output=True,
        text=True,
    )
    if done.returncode:
        print(f"{run.key} failed:\n{done.stderr[-2000:]}", file=sys.stderr)
        return None
    print(f"{run.key} finished", file=sys.stderr)
    results = read_json(output / "results.json")
    source = results["exported"]["source"]
    results["exported"] = results["exported"]["metrics"]
    return {"settings": run.settings, "source": source} | {
        system: {
            name: round(results[system][name], 4)
            for name in RECORDED
            if results[system][name] is not None
        }
        for system in ("student", "teacher", "exported")
        if system in results
    }
