"""Running the recipe many times on the soundscape benchmark."""

import argparse
import os
import subprocess
import sys
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import pandas as pd
import yaml

from cmt_plugin.data.dcase_tables import STRONG_COLUMNS
from cmt_plugin.data.desed_layout import DESED_LAYOUT
from cmt_plugin.data.mixed_corpus import ALL_EVENTS_TABLE
from cmt_plugin.evaluation.metrics import COUNTING_METRICS
from cmt_plugin.evaluation.repeats import Repeats
from cmt_plugin.field.mixing.mixer import Conditions, mix_corpus
from cmt_plugin.files import read_json, write_json

ROOT = Path(__file__).resolve().parents[1]
RESULTS = ROOT / "benchmarks/results"
METRICS = ("psds1", "psds2")
RECORDED = (
    *METRICS,
    "intersection_f1",
    *COUNTING_METRICS,
    "segment_f1",
    "recording_average_precision",
    "false_alarms_per_empty_hour",
)
CORPORA = ("plain", "sparse", "shifted")
_CHOICES = "encoder fine_encoder method sample_rate hop_length".split()
_UNLIKE_THE_LABELS = ("unlabeled", "valid", "test")
_RARER_CLASSES = ("chainsaw", "crackling_fire", "dog", "rain", "sea_waves")


class Run(NamedTuple):
    """One training. In its settings, "{corpus}" and "{fold}" are filled in.

    So is "{NAME}" for a flag's file. A run that is timed has its own cache.
    """

    name: str
    fold: int
    settings: Mapping[str, Any]
    corpus: str = "plain"
    is_timed: bool = False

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
                records = record_run(path, jobs[job].key, record)
    return records


def record_run(path: Path, key: str, record: dict) -> dict[str, dict]:
    """Adds a record to a file, and gives all that it holds."""
    records = (read_json(path) if path.exists() else {}) | {key: record}
    write_json(path, dict(sorted(records.items())))
    return records


def recorded_figures(figures: Mapping[str, Any]) -> dict[str, float]:
    """What a record keeps of ``Evaluation.as_json``."""
    kept = {
        n: round(figures[n], 4) for n in RECORDED if figures.get(n) is not None
    }
    classes = figures["per_class"].values()
    errors = (each["found"] / each["events"] - 1 for each in classes)
    return kept | {"worst_count_error": round(max(map(abs, errors)), 4)}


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
        "cache_folder": (output if run.is_timed else work) / "cache",
        "preset": "small",
        "num_workers": 0,
        **run.settings,
    }
    fields = vars(options) | {"corpus": corpus, "fold": run.fold}
    flags = [f"--{n}={str(v).format(**fields)}" for n, v in settings.items()]
    command = [sys.executable, "-m", "cmt_plugin.cli", "train"]
    with TemporaryFile("w+") as log:
        process = subprocess.Popen(
            [*command, "--noprogressbar", *flags],
            env=environment(),
            stdout=log,
            stderr=log,
        )
        _, status, usage = os.wait4(process.pid, 0)
        log.seek(0)
        outcome = f"failed:\n{log.read()[-2000:]}" if status else "finished"
    print(run.key, outcome, file=sys.stderr)
    if status:
        return None
    results = read_json(output / "results.json")
    record = {"settings": run.settings, "source": results["exported"]["source"]}
    results["exported"] = results["exported"]["metrics"]
    for system in results.keys() & {"student", "teacher", "exported"}:
        record[system] = recorded_figures(results[system])
    if run.is_timed:
        seconds = usage.ru_utime + usage.ru_stime
        record["exported"]["cpu_minutes"] = round(seconds / 60, 1)
    if (output / "auto.yaml").exists():
        chosen = yaml.safe_load((output / "auto.yaml").read_bytes())
        record["chose"] = {n: chosen[n] for n in _CHOICES if n in chosen}
    return dict(sorted(record.items()))
