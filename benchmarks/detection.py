"""Times cmt-sed detect beside the bare model, and measures its memory.

Every figure comes from a fresh process, and leaves out start-up.
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import soundfile
import torch
from measure import in_fresh_process, median_seconds, peak_memory_gb
from noise_corpus import CLASSES, RECIPE

from cmt_plugin import SoundEventDetector
from cmt_plugin.allocator import keep_freed_memory
from cmt_plugin.cli.main import main as cmt_sed
from cmt_plugin.text import format_table

RATE, BATCH_SIZE = 48_000, 8
PARTS = ("long", "many", "resume", "findings", "onnx")


def write_model(folder: Path, flags: dict[str, str]) -> None:
    """An untrained model, which takes as long as a trained one."""
    from hyperpyyaml import load_hyperpyyaml

    from cmt_plugin.evaluation.postprocessing import median_filters
    from cmt_plugin.hparams.settings import Settings
    from cmt_plugin.model.description import describe
    from cmt_plugin.model.folder import save_model
    from cmt_plugin.training.initial_model import initial_model

    recipe = RECIPE / "hparams/cmt.yaml"
    text = Settings(
        recipe, str(recipe), {n: [v] for n, v in flags.items()}
    ).text
    factory = load_hyperpyyaml(text)["build_model"]
    exportable = initial_model(factory, describe(text)["build_model"], CLASSES)
    network = exportable.model.network
    save_model(folder, exportable, network, median_filters(7, CLASSES))


def write_noise(folder: Path, n_files: int, seconds: float) -> Path:
    """A folder of links to one file of 16-bit stereo."""
    folder.mkdir()
    rng, source = np.random.default_rng(0), folder / ".noise"
    with soundfile.SoundFile(source, "w", RATE, 2, format="WAV") as file:
        for _ in range(max(round(seconds / 5), 1)):
            shape = round(min(seconds, 5) * RATE), 2
            file.write(rng.integers(-999, 999, shape, dtype=np.int16))
    for number in range(n_files):
        (folder / f"{number:06}.wav").symlink_to(source)
    return folder


def bare_rate(model: Any) -> float:
    """The windows a second that a module scores when they are ready."""
    wavs = torch.randn(BATCH_SIZE, model.grid.window_samples) / 30
    with torch.no_grad():
        return BATCH_SIZE / median_seconds(lambda: model(wavs), 2, 12)


def detect(
    model: Path, audio: Path, checkout: Path | None = None, suffix: str = ".tsv"
) -> dict:
    """Runs the command in a new process; with a checkout, that one's."""
    output = audio.with_suffix(".old" * bool(checkout) + suffix)
    command = "detect", model, audio, "--output", output
    paths = {"PYTHONPATH": str(checkout)} if checkout else {}
    return in_fresh_process(
        __file__, "--child", *command, env=os.environ | paths
    )


def run_child(command: list[str]) -> None:
    """Prints the seconds after the model is loaded, and until its first use."""
    marks, load = [], SoundEventDetector.from_hparams

    def timed_load(*arguments: Any, **keywords: Any) -> Any:
        """Notes when the model is ready, and each time that it runs."""
        detector = load(*arguments, **keywords)
        marks.append(time.perf_counter())
        detector.mods.model.register_forward_pre_hook(
            lambda *_: (
                marks.append(time.perf_counter()) if not marks[1:] else None
            )
        )
        return detector

    SoundEventDetector.from_hparams = timed_load  # type: ignore[method-assign]
    start = time.perf_counter()
    cmt_sed(command)
    marks = marks or [start]
    figures = {
        "seconds": time.perf_counter() - marks[0],
        "peak": peak_memory_gb(),
    }
    print(json.dumps(figures | {"first_use": marks[-1] - marks[0]}))


def throughput(
    folder: Path, sizes: list[tuple[int, int]], options: Any
) -> list[list]:
    """A row for each archive of so many files of so many seconds."""
    model = SoundEventDetector.from_hparams(folder / "model").model
    grid, rows = model.grid, []
    for n_files, seconds in sizes:
        audio = write_noise(folder / f"{n_files}x{seconds}", n_files, seconds)
        n_samples = grid.count_samples(seconds)
        starts = grid.window_starts(n_samples, grid.overlapping_step)
        before, ours = bare_rate(model), detect(folder / "model", audio)
        bare = (before + bare_rate(model)) / 2
        row = [f"{n_files} of {seconds} s", ours["seconds"]]
        row += [n_files * seconds / ours["seconds"]]
        row += [
            n_files * len(starts) / ours["seconds"] / bare,
            ours["peak"],
            None,
        ]
        if options.release and (n_files, seconds) == sizes[-1]:
            theirs = detect(options.release_model, audio, options.release)
            row[-1] = theirs["seconds"] / ours["seconds"]
        rows.append(row)
    return rows


def nearly_done(
    model: Path, audio: Path, names: list[str], n_events: int, suffix: str
) -> None:
    """Records all but ten files as done, since detecting would take hours."""
    from cmt_plugin.events import Event
    from cmt_plugin.field.archive.ledger import Basis, Finished, Ledger
    from cmt_plugin.field.archive.listing import find_recordings
    from cmt_plugin.messages import Failures

    write_noise(audio, 1, 5)
    detect(model, audio, suffix=suffix)
    progress = audio.with_name(f".{audio.name}{suffix}.progress")
    ledger = Ledger(progress / "finished.sqlite")
    basis = ledger.recording("000000.wav").basis
    assert basis is not None
    (audio / "000000.wav").unlink()
    for name in names:
        (audio / name).symlink_to(audio / ".noise")
    events = [Event(9 * n, 9 * n + 1, CLASSES[n % 3]) for n in range(n_events)]
    for file in find_recordings([audio], Failures())[:-10]:
        ledger.add_events(file.name, events)
        done = Finished(Basis(basis.settings, file.stamp()), seconds=3600)
        ledger.finish(file.name, done)
    ledger.close()


def findings(folder: Path) -> str:
    """Writes and counts the CSV of files that each stand for an hour."""
    rows: list[list] = [["files", "events", "CSV s", "GB", "count s", "GB"]]
    for n_files, n_events in (500, 200), (5000, 20), (5000, 200):
        audio = folder / f"{n_files}x{n_events}"
        hours = pd.date_range("2024-01-01", periods=n_files, freq="h")
        names = list(hours.strftime("%Y%m%d_%H%M%S.wav"))
        nearly_done(folder / "model", audio, names, n_events, ".csv")
        written = detect(folder / "model", audio, suffix=".csv")
        counted = in_fresh_process(
            *(__file__, "--child", "summarize", audio.with_suffix(".csv")),
            *("--by", "hour", "--output", f"{audio}-hours.csv"),
        )
        rows.append([n_files, n_files * n_events])
        rows[-1] += (
            f[k] for f in (written, counted) for k in ("seconds", "peak")
        )
    return format_table(rows)


def resuming(folder: Path, n_files: int = 100_000) -> str:
    """Goes on with an archive of which all but ten files are done."""
    audio = folder / "resume"
    names = [f"{number:06}.wav" for number in range(n_files)]
    nearly_done(folder / "model", audio, names, 3, ".tsv")
    start = time.perf_counter()
    figures = detect(folder / "model", audio)
    whole = time.perf_counter() - start
    waited = whole - figures["seconds"] + figures["first_use"]
    return (
        f"With {n_files:,} files nearly done, work starts after {waited:.1f} "
        f"s, start-up included. All takes {whole:.1f} s and "
        f"{figures['peak']:.2f} GB."
    )


def onnx_beside_torch(folder: Path) -> str:
    """Compares the exported file's scores and speed with the model's."""
    import onnxruntime

    from cmt_plugin.inference.onnx_export import export_onnx

    model = SoundEventDetector.from_hparams(folder / "model").model
    gap = export_onnx(model, [], folder / "model.onnx")
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    wavs = torch.randn(BATCH_SIZE, model.grid.window_samples) / 30
    ours, inputs = bare_rate(model), {"waveforms": wavs.numpy()}
    theirs = BATCH_SIZE / median_seconds(
        lambda: session.run(None, inputs), 2, 12
    )
    return (
        f"Windows a second: torch {ours:.1f}, onnxruntime {theirs:.1f}. Scores "
        f"differ by up to {gap:.1g}."
    )


def main() -> None:
    """Prints the figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--preset", default="full")
    parser.add_argument("--encoder", default="none")
    parser.add_argument(
        "--release", type=Path, help="a checkout of 0.1, to time"
    )
    parser.add_argument(
        "--release_model", type=Path, help="a full CRNN's folder, in format 1"
    )
    parser.add_argument(
        "--child", nargs=argparse.REMAINDER, help=argparse.SUPPRESS
    )
    options = parser.parse_args()
    if options.child:
        return run_child(options.child)
    keep_freed_memory()
    titles = (
        "files",
        "seconds",
        "real time",
        "of bare rate",
        "GB",
        "over release",
    )
    archives = {"long": [(1, 360), (1, 3600)], "many": [(300, 5), (3000, 5)]}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        flags = {"preset": options.preset, "encoder": options.encoder}
        write_model(folder / "model", flags)
        for part in options.parts:
            if part in archives:
                rows = throughput(folder, archives[part], options)
                print(format_table([titles, *rows]), flush=True)
            else:
                others = {"resume": resuming, "findings": findings}
                measure: Any = others.get(part, onnx_beside_torch)
                print(measure(folder), flush=True)


if __name__ == "__main__":
    main()
