"""A trained model, slid over audio of any length, whatever runs it."""

import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cmt_plugin.audio.reading import AudioWarning, measure_duration
from cmt_plugin.errors import InputError
from cmt_plugin.evaluation.postprocessing import ClassFilter
from cmt_plugin.events import Event
from cmt_plugin.grid import FrameGrid
from cmt_plugin.inference.band import rate_problem
from cmt_plugin.inference.sample_blocks import FileSource, Source
from cmt_plugin.inference.scanning import BATCH_SIZE, Scanner
from cmt_plugin.inference.stream import EventStream
from cmt_plugin.scores import (
    THRESHOLD,
    Scores,
    Threshold,
    events_in,
    require_classes,
)

# Called with the seconds done so far, and the seconds in all.
Progress = Callable[[float, float], None]


class Detector:
    """Detection in files and streams. A subclass supplies the network.

    Attributes
    ----------
    classes : list of str
        The names of the scores' columns.
    grid : FrameGrid
        The frames and the windows.
    filters : list of ClassFilter
        Each class's post-processing.
    band : tuple of float
        The lowest and the highest frequency that the model listens to.
    lowest_hertz : dict
        For each class, a frequency that audio must reach to hold it.
    device : str
        Where the network runs.
    """

    classes: list[str]
    grid: FrameGrid
    filters: list[ClassFilter]
    band: tuple[float, float]
    lowest_hertz: dict[str, float]
    device: str
    # Whether a window's last digits depend on its place in a batch.
    rounds_by_batch = True

    def predict(
        self, wavs: np.ndarray, n_samples: Sequence[int]
    ) -> Sequence[np.ndarray]:
        """The clip and the frame outputs for padded windows, [B, samples]."""
        raise NotImplementedError

    def digest(self) -> str:
        """A hash that tells this model from any other."""
        raise NotImplementedError

    def precision_curves(self) -> Any:
        """The validation curves as they are stored, or None."""
        raise NotImplementedError

    @property
    def sample_rate(self) -> int:
        """The rate at which the model hears."""
        return self.grid.sample_rate

    def detect_file(
        self,
        path: str | Path,
        threshold: Threshold = THRESHOLD,
        channel: int | None = None,
        classes: Collection[str] | None = None,
    ) -> list[Event]:
        """The events in an audio file of any length, rate and channel count.

        Arguments
        ---------
        path : str or pathlib.Path
            The file.
        threshold : float or mapping
            The score above which a class is active, or such scores by class.
        channel : int, optional
            The channel to read, counted from 1. By default, all are averaged.
        classes : collection of str, optional
            Those to report; by default, all.

        Returns
        -------
        events : list of Event
            Onset and offset in seconds, label and confidence, by onset.
        """
        require_classes(classes or (), self.classes)
        blocks = self._blocks(path, channel, classes=classes)
        events = events_in(blocks, self.classes, threshold)
        return sorted(e for e in events if not classes or e.label in classes)

    def score_file(
        self,
        path: str | Path,
        progress: Progress | None = None,
        channel: int | None = None,
        warn: Callable[[str], None] | None = None,
    ) -> Scores:
        """Scores each frame of a file, which is read in blocks.

        Arguments
        ---------
        path : str or pathlib.Path
            The file.
        progress : callable, optional
            Gets the seconds done so far, and the seconds in all.
        channel : int, optional
            The channel to read, counted from 1. By default, all are averaged.
        warn : callable, optional
            Gets a phrase for each way in which audio was lost or is suspect.
            By default, each is raised as an ``AudioWarning``.

        Returns
        -------
        scores : Scores
            The frames' edges in seconds, and their post-processed scores.
        """
        seconds = measure_duration(Path(path)) if progress else 0.0
        blocks = []
        for block in self._blocks(path, channel, warn):
            blocks.append(block)
            if progress:
                progress(float(block.timestamps[-1]), seconds)
        return Scores.joined(blocks)

    def scan(
        self,
        paths: Iterable[str | Path],
        channel: int | None = None,
        filters: Sequence[ClassFilter] | None = None,
        classes: Collection[str] | None = None,
    ) -> Iterator[Source]:
        """Scores any number of files, in batches that span them.

        Arguments
        ---------
        paths : iterable of str or pathlib.Path
            The files. Only a few are open at a time.
        channel : int, optional
            The channel to read, counted from 1. By default, all are averaged.
        filters : sequence of ClassFilter, optional
            Each class's post-processing, if not the model's own.
        classes : collection of str, optional
            Those that a file's rate must be high enough for; by default, all.

        Returns
        -------
        files : iterator of Source
            One for each path, in order. Iterating it gives blocks of
            ``Scores``, or raises ``AudioError`` for that file alone.
        """
        rate, hertz = self.sample_rate, self.lowest_hertz
        hertz = {c: hertz[c] for c in hertz if not classes or c in classes}
        sources = (FileSource(Path(p), rate, channel, hertz) for p in paths)
        return self.scanner(filters).scan(sources)

    def stream(
        self, threshold: Threshold = THRESHOLD, sample_rate: int | None = None
    ) -> EventStream:
        """Starts detecting in audio that comes in blocks, as from a microphone.

        Arguments
        ---------
        threshold : float or mapping
            The score above which a class is active, or such scores by class.
        sample_rate : int, optional
            The rate of the blocks, if it is not the model's.

        Returns
        -------
        stream : EventStream
        """
        rate = self.sample_rate if sample_rate is None else sample_rate
        stream = EventStream(self.scanner(), self.classes, threshold, rate)
        if problem := rate_problem(rate, self.lowest_hertz):
            raise InputError(f"The stream: {problem}.")
        return stream

    def scanner(
        self,
        filters: Sequence[ClassFilter] | None = None,
        batch_size: int = BATCH_SIZE,
    ) -> Scanner:
        """Builds the object that slides the model over audio."""
        filters = self.filters if filters is None else filters
        return Scanner(self.predict, self.grid, filters, batch_size)

    def _blocks(
        self,
        path: str | Path,
        channel: int | None,
        warn: Callable[[str], None] | None = None,
        classes: Collection[str] | None = None,
    ) -> Iterator[Scores]:
        for scanned in self.scan([path], channel, classes=classes):
            yield from scanned
            for phrase in scanned.warnings:
                if warn:
                    warn(phrase)
                else:
                    message = f"{path}: {phrase}"
                    warnings.warn(message, AudioWarning, stacklevel=3)


def load_detector(path: Path, device: str | None = None) -> Detector:
    """Opens an ONNX file or a model folder. Only a folder needs torch."""
    if path.suffix.lower() == ".onnx" or path.is_file():
        from cmt_plugin.inference.onnx_detector import OnnxDetector

        if device not in (None, "cpu"):
            raise InputError(
                f"--device {device}: an ONNX file runs on the CPU. Give the "
                "model's folder."
            )
        return OnnxDetector(path)
    if not path.exists():
        raise InputError(f"{path}: no such folder.")
    from cmt_plugin.inference.pretrained import load_folder

    return load_folder(path, device)
