"""Finished runs, grouped by the settings in which they differ."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import starmap
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from cmt_plugin.data.manifest import SPLITS
from cmt_plugin.data.report import UNCHECKED
from cmt_plugin.errors import InputError, first_few
from cmt_plugin.evaluation.repeats import mean_of, paired_difference
from cmt_plugin.evaluation.report import HEADLINES, TITLES, decimals, paragraphs
from cmt_plugin.events import Event, merge_overlaps
from cmt_plugin.files import digest_of, read_json
from cmt_plugin.run_record import (
    CODE_SETTING,
    OPTIONS_SETTING,
    SETTINGS_FILE,
    UNRECORDED,
)
from cmt_plugin.text import format_table

TRAINING_DATA, TEST_DATA = "training data", "test data"
# A run may go on with other values of these, so settings.json lacks them.
_UNBOUND = ("number_of_epochs", "median_frames", "tune_postprocessing")
_LONGEST_ROW_NAME = 44


class FinishedRun(NamedTuple):
    """A run's folder, its settings, and one system's figures."""

    folder: Path
    settings: dict[str, Any]
    figures: dict[str, Any]


def read_run(folder: Path, system: str, split: str) -> FinishedRun:
    """Reads a run's folder, without running any of its YAML.

    Arguments
    ---------
    folder : pathlib.Path
        The run's output folder.
    system : str
        "exported", "student" or "teacher".
    split : str
        "test" or "validation".

    Returns
    -------
    run : FinishedRun
    """
    if not (folder / "results.json").is_file():
        raise InputError(
            f"{folder}: has no results.json. Give the output folders of runs "
            "that have finished."
        )
    try:
        results = read_json(folder / "results.json")
        settings = _settings(folder, results["corpus"])
        systems = results.get(split) if split == "validation" else results
        figures = systems and systems.get(system)
        if figures and system == "exported":
            figures = figures["metrics"]
    except (
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
        yaml.YAMLError,
    ) as error:
        raise InputError(
            f"{folder}: its records are damaged: {error}"
        ) from error
    if not systems:
        raise InputError(
            f"{folder}: has no validation figures. To add them, repeat its "
            "training command with --test_only."
        )
    if not figures:
        raise InputError(f"{folder}: its method has no {system}.")
    return FinishedRun(folder, settings | figures.get("scoring", {}), figures)


class Comparison:
    """Runs that differ only in their seed, or in what is named, form a group.

    Arguments
    ---------
    runs : sequence of FinishedRun
        The first one's group is the baseline.
    over : sequence of str
        Other settings that differ between repeats; "data" stands for the data.
    metrics : sequence of str, optional
        By default, those of a run's first table that any of the runs has.
    """

    def __init__(
        self,
        runs: Sequence[FinishedRun],
        over: Sequence[str] = (),
        metrics: Sequence[str] | None = None,
    ) -> None:
        names = list(dict.fromkeys(n for run in runs for n in run.settings))
        if strange := [n for n in over if n not in (*names, "data")]:
            raise InputError(f"--over: no run has {first_few(strange)}.")
        pairing = ["seed", *(TEST_DATA if n == "data" else n for n in over)]
        ignored = {*pairing, *[TRAINING_DATA] * ("data" in over)}
        names = [n for n in names if n.rpartition(".")[2] not in ignored]
        telling = _telling(runs, names)
        self.groups: dict[str, list[FinishedRun]] = defaultdict(list)
        self.differing: dict[str, dict[str, Any]] = {}
        for run in runs:
            own = {name: run.settings.get(name) for name in telling}
            label = ", ".join(f"{n}={_text(v)}" for n, v in own.items())
            self.groups[label or "all runs"].append(run)
            self.differing[label or "all runs"] = own
        self.repeats = {
            label: [(_values(run, pairing), run.figures) for run in group]
            for label, group in self.groups.items()
        }
        self.metrics = metrics or [
            name
            for name in HEADLINES
            if any(run.figures.get(name) is not None for run in runs)
        ]
        self.has_other_tests = TEST_DATA in telling
        self.unchecked = [
            str(run.folder)
            for run in runs
            if UNCHECKED in run.figures.get("notes", ())
        ]

    def as_json(self) -> dict[str, Any]:
        """Each group's settings, folders, means and differences."""
        groups: list[dict] = []
        baseline = next(iter(self.repeats.values()))
        for label, repeats in self.repeats.items():
            means, differences = {}, {}
            for name in self.metrics:
                means[name] = mean_of(repeats, name)._asdict()
                gain = paired_difference(repeats, baseline, name)
                differences[name] = gain._asdict() | {"error": gain.error}
            groups.append(
                {
                    "settings": self.differing[label],
                    "runs": [str(run.folder) for run in self.groups[label]],
                    "means": means,
                    "differences": differences if groups else None,
                }
            )
        return {"groups": groups, "unchecked": self.unchecked}

    def as_text(self) -> str:
        """A table of means, and one of differences from the first group."""
        are_long = max(map(len, self.groups)) > _LONGEST_ROW_NAME
        rows = {
            f"group {number}" if are_long else label: repeats
            for number, (label, repeats) in enumerate(self.repeats.items(), 1)
        }
        legend = (f"{row}: {label}" for row, label in zip(rows, self.groups))
        titles = [TITLES[name] for name in self.metrics]
        (first, baseline), *others = rows.items()
        means: list[list] = [["mean ± deviation", "runs", *titles]]
        for row, repeats in rows.items():
            cells = (
                mean_of(repeats, name).with_deviation(decimals(name)) or None
                for name in self.metrics
            )
            means.append([row, len(repeats), *cells])
        gains: list[list] = [["difference ± error", "pairs", *titles]]
        for row, repeats in others:
            found = {
                n: paired_difference(repeats, baseline, n) for n in self.metrics
            }
            cells = (
                g.with_error(decimals(n)) or None for n, g in found.items()
            )
            gains.append(
                [row, max((g.n for g in found.values()), default=0), *cells]
            )
        return paragraphs(
            "\n".join(legend) * are_long,
            format_table(means),
            format_table(gains) * bool(others),
            f"Differences are from {first}, between runs of the same seed."
            * bool(others),
            "The groups were scored on different data, so their figures do "
            "not compare. For folds, add --over data." * self.has_other_tests,
            f"{first_few(self.unchecked)}: {UNCHECKED}" * bool(self.unchecked),
        )


def _settings(folder: Path, corpus: str) -> dict[str, Any]:
    settings = UNRECORDED | read_json(folder / SETTINGS_FILE)
    for marker in CODE_SETTING, OPTIONS_SETTING:
        settings.pop(marker, None)
    # This loader builds nothing, and reads every value as text.
    text = (folder / "hyperparams.yaml").read_bytes()
    written = yaml.load(text, yaml.BaseLoader)
    settings |= {name: written.get(name) for name in _UNBOUND}
    # Unless it was given, this is a reference to the schedule's length.
    if not isinstance(settings["number_of_epochs"], str):
        settings["number_of_epochs"] = str(settings["schedule_epochs"])
    # A model to start from is known by its weights, or else by its path.
    for name in "init_from", "encoder_source":
        path = written.get(name)
        path = path[0] if isinstance(path, list) else path
        settings.setdefault(name, None if path in ("", "null") else path)
    clips: dict[str, list] = {TRAINING_DATA: [], TEST_DATA: []}
    for split in SPLITS:
        entries = read_json(folder / f"manifests/{split}.json").values()
        clips[TEST_DATA if split == "test" else TRAINING_DATA] += (
            digest_of(
                entry.get("digest"),
                merge_overlaps(starmap(Event, entry.get("events", ()))),
                entry.get("labels"),
            )
            for entry in entries
        )
    return settings | {
        name: f"{corpus} ({digest_of(sorted(some))[:6]})" if some else None
        for name, some in clips.items()
    }


def _telling(runs: Sequence[FinishedRun], names: Sequence[str]) -> list[str]:
    """The settings that differ, less parts that only echo the plain ones."""

    def is_plain(name: str) -> bool:
        """Whether it is a top-level value, and not an object or a hash."""
        is_object = any(str(r.settings.get(name)).startswith("!") for r in runs)
        return not ("." in name or is_object or name.startswith("the "))

    def count_kinds(some: Sequence[str]) -> int:
        """How many groups these settings make."""
        return len({_values(run, some) for run in runs})

    differing = [name for name in names if count_kinds([name]) > 1]
    telling = list(filter(is_plain, differing))
    for name in sorted(differing, key=lambda name: name.count(".")):
        is_hash = name.startswith("the ")
        if not is_hash and count_kinds([*telling, name]) > count_kinds(telling):
            telling.append(name)
    return telling


def _values(run: FinishedRun, names: Sequence[str]) -> str:
    return json.dumps([run.settings.get(name) for name in names])


def _text(value: Mapping | str | None) -> str:
    return value if isinstance(value, str) else json.dumps(value)
