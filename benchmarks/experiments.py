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

from cmt_plugin.data.labels import STRONG_COLUMNS
from cmt_plugin.data.layout import DESED_LAYOUT
from cmt_plugin.data.mixer import ALL_EVENTS_TABLE, mix_corpus
from cmt_plugin.files import read_json, write_json

ROOT = Path(__file__).resolve().parents[1]
RESULTS = ROOT / "benchmarks/results"
METRICS = ("psds1", "psds2")


class Run(NamedTuple):
    """One training. In its settings, "{corpus}" is the fold's folder."""

    name: str
    fold: int
    settings: Mapping[str, Any]

    @property
    def key(self) -> str:
        """Names its folder and its record."""
        return f"{self.name}/fold{self.fold}"


def argument_parser(description: str | None, records: str) -> Any:
    """The flags that every experiment takes."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--soundbank",
        type=Path,
        help="ESC-10; without it, only the finished runs are reported",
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
    ]
    if options.soundbank is None:
        return records
    for fold in {run.fold for run in pending}:
        _make_corpus(options.soundbank, options.work, fold)
    with ThreadPoolExecutor(options.jobs) as pool:
        jobs = {
            pool.submit(_train, run, options.work, path.stem): run
            for run in pending
        }
        for job in as_completed(jobs):
            if record := job.result():
                records = read_json(path) if path.exists() else {}
                records[jobs[job].key] = record
                write_json(path, dict(sorted(records.items())))
    return records


def figures(records: Mapping[str, dict], system: str) -> pd.DataFrame:
    """PSDS by name and fold. "source" means the exported network, untuned."""
    rows = {}
    for key, record in records.items():
        name, fold = key.rsplit("/fold", 1)
        chosen = record["source"] if system == "source" else system
        rows[name, int(fold)] = record[chosen]
    table = pd.DataFrame.from_dict(rows, orient="index", columns=list(METRICS))
    return table.rename_axis(["name", "fold"])


def _make_corpus(soundbank: Path, work: Path, fold: int) -> None:
    corpus = work / f"fold{fold}"
    if not corpus.exists():
        mix_corpus(soundbank, corpus, fold)
    events = pd.read_csv(corpus / ALL_EVENTS_TABLE, sep="\t", dtype=str)
    known = events[events["split"].isin(["strong", "unlabeled"])]
    folders = known["split"].map(lambda split: DESED_LAYOUT[split].audio)
    known = known.assign(filename=folders + "/" + known["filename"])
    known[list(STRONG_COLUMNS)].to_csv(corpus / "ceiling.csv", index=False)


def _train(run: Run, work: Path, runs: str) -> dict[str, Any] | None:
    corpus, output = work / f"fold{run.fold}", work / runs / run.key
    settings = {
        "data_folder": corpus,
        "output_folder": output,
        "cache_folder": work / "cache",
        "preset": "small",
        "num_workers": 0,
        **run.settings,
    }
    flags = [
        f"--{name}={value}".replace("{corpus}", str(corpus))
        for name, value in settings.items()
    ]
    script = [ROOT / "recipes/DESED/train.py", "hparams/cmt.yaml"]
    # With this checkout first, a copy of it is unaffected by later edits.
    paths = os.pathsep.join([str(ROOT), str(ROOT / "benchmarks")])
    done = subprocess.run(
        [sys.executable, *map(str, script), "--noprogressbar", *flags],
        env=os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": paths},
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
        system: {name: round(results[system][name], 4) for name in METRICS}
        for system in ("student", "teacher", "exported")
        if system in results
    }
