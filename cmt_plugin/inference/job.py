"""Detection over many files, of which some may be unreadable."""

import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, TextIO

import torch
from tqdm import tqdm

from cmt_plugin.data.audio import AudioError
from cmt_plugin.data.folders import list_files
from cmt_plugin.errors import InputError, first_few
from cmt_plugin.events import AUDIO_SUFFIXES, Event, clip_id
from cmt_plugin.inference.detector import SoundEventDetector
from cmt_plugin.inference.overview import overview
from cmt_plugin.inference.writers import WRITERS
from cmt_plugin.plots.detection import plot_detection


def load_detector(folder: Path, device: str | None) -> SoundEventDetector:
    """Loads a local model folder, turning any failure into one message."""
    if device and device != "cpu" and not torch.cuda.is_available():
        raise InputError(f"--device {device}: only cpu is available.")
    try:
        return SoundEventDetector.from_hparams(
            folder, run_opts={"device": device}
        )
    except InputError:
        raise
    # The YAML runs constructors, so a damaged one may raise anything.
    except Exception as error:
        raise InputError(f"{folder}: cannot be loaded: {error}") from error


class DetectionJob:
    """Runs a detector over files and folders.

    Arguments
    ---------
    detector : SoundEventDetector
        The model.
    inputs : sequence of pathlib.Path
        Files, and folders to search at any depth.
    threshold : float
        The score above which a class is active.
    plots : pathlib.Path, optional
        A folder for a picture of each file.
    """

    def __init__(
        self,
        detector: SoundEventDetector,
        inputs: Sequence[Path],
        threshold: float,
        plots: Path | None = None,
    ) -> None:
        self.detector, self.threshold, self.plots = detector, threshold, plots
        self.is_one_file = len(inputs) == 1 and not inputs[0].is_dir()
        self.failed: list[str] = []
        self.files = self._name_files(inputs)
        # Outputs are named without the suffix, unless that would mix them up.
        uses = Counter(map(clip_id, self.files))
        self.stems = {
            name: clip_id(name) + Path(name).suffix * (uses[clip_id(name)] > 1)
            for name in self.files
        }

    def write(self, form: str, output: Path | None) -> None:
        """Writes every readable file's events; then raises, if any was not."""
        writer = WRITERS[form]
        one_track = self.is_one_file and not (output and output.is_dir())
        if form == "audacity" and not one_track:
            if output is None:
                raise InputError(
                    "Audacity labels are one file for each recording, so give "
                    "a folder as --output."
                )
            for name, events in self._detect():
                with self._open(output / f"{self.stems[name]}.txt") as file:
                    writer(file, [(name, events)])
        elif output is None:
            writer(sys.stdout, self._detect())
        else:
            with self._open(output) as file:
                writer(file, self._detect())
        if self.failed:
            raise InputError(
                f"Could not use {first_few(self.failed)}. The rest is written."
            )

    def _detect(self) -> Iterator[tuple[str, list[Event]]]:
        layout = "{l_bar}{bar}| {n:.1f}/{total} files [{elapsed}<{remaining}]"
        # On a terminal, the events would otherwise run on from the bar.
        on_terminal = sys.stdout.isatty()
        hide_bar: Any = tqdm.external_write_mode if on_terminal else nullcontext
        with tqdm(total=len(self.files), bar_format=layout) as bar:
            for done, (name, path) in enumerate(self.files.items()):
                try:
                    events = self._detect_file(name, path, bar, done)
                except AudioError as error:
                    self._fail(name, error)
                else:
                    with hide_bar():
                        yield name, events
                bar.update(done + 1 - bar.n)

    def _detect_file(
        self, name: str, path: Path, bar: tqdm, done: int
    ) -> list[Event]:
        def progress(seconds: float, total: float) -> None:
            """Moves the bar within this file."""
            bar.update(done + min(seconds / total, 0.999) - bar.n)

        classes, threshold = self.detector.classes, self.threshold
        scores = self.detector.score_file(path, progress)
        if self.plots:
            features = self.detector.mods.features
            decibels = overview(path, scores.timestamps[-1], features)
            picture = self.plots / f"{self.stems[name]}.png"
            plot_detection(name, decibels, scores, classes, threshold, picture)
        return scores.events(classes, threshold)

    def _name_files(self, inputs: Sequence[Path]) -> dict[str, Path]:
        """Names are short, as in label tables, unless two would be alike."""
        short: dict[Path, str] = {}
        for given in inputs:
            is_folder = given.is_dir()
            names = list_files(given) if is_folder else [given.name]
            if not names:
                self._fail(str(given), f"{given}: holds no audio files")
            for name in names:
                path = given / name if is_folder else given
                short.setdefault(Path(os.path.abspath(path)), name)
        if len(set(short.values())) < len(short):
            root = os.path.commonpath(list(short))
            short = {path: path.relative_to(root).as_posix() for path in short}
        return {
            os.fsencode(name).decode(errors="backslashreplace"): path
            for path, name in short.items()
        }

    def _fail(self, name: str, message: object) -> None:
        tqdm.write(f"error: {message}", file=sys.stderr)
        self.failed.append(name)

    def _open(self, path: Path) -> TextIO:
        if path.suffix.lower() in AUDIO_SUFFIXES:
            raise InputError(f"--output {path}: that is an audio file's name.")
        path.parent.mkdir(parents=True, exist_ok=True)
        return open(path, "w", encoding="utf-8", newline="")
