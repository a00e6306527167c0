"""A trained model, slid over audio of any length."""

import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from speechbrain.inference.interfaces import Pretrained
from torch import Tensor

from cmt_plugin.audio.reading import AudioWarning, measure_duration
from cmt_plugin.devices import choose_device
from cmt_plugin.errors import InputError
from cmt_plugin.evaluation.postprocessing import ClassFilter
from cmt_plugin.events import Event
from cmt_plugin.inference import band
from cmt_plugin.inference.fetching import fetched_model
from cmt_plugin.inference.sample_blocks import (
    FileSource,
    Source,
    WaveformSource,
)
from cmt_plugin.inference.scanning import BATCH_SIZE, Scanner
from cmt_plugin.inference.stream import EventStream
from cmt_plugin.model.migrations import whole_model
from cmt_plugin.model.model import SoundEventModel
from cmt_plugin.model.own_code import CODE_FOLDER, importing_from
from cmt_plugin.scores import (
    THRESHOLD,
    Scores,
    Threshold,
    events_in,
    require_classes,
)

# Called with the seconds done so far, and the seconds in all.
Progress = Callable[[float, float], None]


class SoundEventDetector(Pretrained):
    """Finds which sounds occur in a recording, and when.

    Load one with ``from_hparams``, which supplies the arguments.

    Arguments
    ---------
    modules, hparams : dict
        As for ``Pretrained``, from a model folder's YAML.

    Example
    -------
    >>> folder = getfixture("model_folder")  # A run's model/
    >>> detector = SoundEventDetector.from_hparams(source=folder)
    >>> silence = torch.zeros(2, 30 * detector.sample_rate)
    >>> detector.detect_batch(silence)
    [[], []]
    """

    HPARAMS_NEEDED = ["classes", "grid", "filters"]
    MODULES_NEEDED = ["model"]
    # Tells apart models whose YAML or code differs.
    description_digest = ""

    def __init__(
        self, modules: Any, hparams: dict, *arguments: Any, **keywords: Any
    ) -> None:
        modules = {**modules, "model": whole_model(hparams)}
        super().__init__(modules, hparams, *arguments, **keywords)

    @classmethod
    def from_hparams(
        cls, source: Any, hparams_file: str = "hyperparams.yaml", **kwargs: Any
    ) -> "SoundEventDetector":
        """Loads a model folder. Its YAML can run code, so it must be trusted.

        Arguments
        ---------
        source : str or pathlib.Path
            The folder. For a model on the Hugging Face hub, "hf://USER/NAME".
        hparams_file : str
            The name of its YAML file.
        **kwargs : dict
            As for ``Pretrained.from_hparams``, such as ``run_opts``.

        Returns
        -------
        detector : SoundEventDetector
        """
        with (
            fetched_model(source, hparams_file, kwargs) as fetched,
            importing_from(fetched.folder / CODE_FOLDER, fetched.code),
        ):
            detector = super().from_hparams(
                fetched.source, hparams_file, **fetched.options
            )
        if detector is not None:
            detector.description_digest = fetched.digest
        return detector

    @property
    def model(self) -> SoundEventModel:
        """The module that scores windows, before stitching and filters."""
        return self.mods.model

    @property
    def classes(self) -> list[str]:
        """The names of the scores' columns."""
        return self.hparams.classes

    @property
    def sample_rate(self) -> int:
        """The rate that waveforms in a batch must have."""
        return self.hparams.grid.sample_rate

    @property
    def lowest_hertz(self) -> dict[str, float]:
        """For each class, a frequency that audio must reach to hold it."""
        measured = getattr(self.hparams, "lowest_hertz", None)
        return band.lowest_hertz(self.model, measured)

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

    def detect_batch(
        self,
        wavs: Tensor,
        wav_lens: Tensor | None = None,
        threshold: Threshold = THRESHOLD,
    ) -> list[list[Event]]:
        """The events in each waveform.

        Arguments
        ---------
        wavs : torch.Tensor
            Mono audio at ``sample_rate``, [B, samples] or [samples].
        wav_lens : torch.Tensor, optional
            SpeechBrain's relative lengths, [B].
        threshold : float or mapping
            The score above which a class is active, or such scores by class.

        Returns
        -------
        events : list of lists of Event
        """
        scores = self.score_batch(wavs, wav_lens)
        return [each.events(self.classes, threshold) for each in scores]

    def forward(
        self, wavs: Tensor, wav_lens: Tensor | None = None
    ) -> list[list[Event]]:
        """Runs ``detect_batch``."""
        return self.detect_batch(wavs, wav_lens)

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

    def score_batch(
        self, wavs: Tensor, wav_lens: Tensor | None = None
    ) -> list[Scores]:
        """Scores each frame of each waveform.

        Arguments
        ---------
        wavs : torch.Tensor
            Mono audio at ``sample_rate``, [B, samples] or [samples].
        wav_lens : torch.Tensor, optional
            SpeechBrain's relative lengths, [B].

        Returns
        -------
        scores : list of Scores
            The frames' edges in seconds, and their post-processed scores.
        """
        sources = (
            WaveformSource(wav.detach().float().cpu().numpy(), self.sample_rate)
            for wav in _without_padding(torch.atleast_2d(wavs), wav_lens)
        )
        return [Scores.joined(each) for each in self.scanner().scan(sources)]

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
        if problem := band.rate_problem(rate, self.lowest_hertz):
            raise InputError(f"The stream: {problem}.")
        return stream

    def scanner(
        self,
        filters: Sequence[ClassFilter] | None = None,
        batch_size: int = BATCH_SIZE,
    ) -> Scanner:
        """Builds the object that slides the model over audio."""
        filters = self.hparams.filters if filters is None else filters
        return Scanner(self._predict, self.hparams.grid, filters, batch_size)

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

    @torch.no_grad()
    def _predict(
        self, wavs: np.ndarray, n_samples: Sequence[int]
    ) -> list[np.ndarray]:
        with self.inference_ctx:
            prediction = self.model(
                torch.from_numpy(wavs).to(self.device),
                torch.tensor(n_samples, device=self.device),
            )
        return [output.cpu().numpy() for output in prediction]


def load_detector(folder: Path, device: str | None) -> SoundEventDetector:
    """Loads a local model folder, turning any failure into one message."""
    options = {"device": choose_device(device)}
    try:
        return SoundEventDetector.from_hparams(folder, run_opts=options)
    except InputError:
        raise
    # The YAML runs constructors, so a damaged one may raise anything.
    except Exception as error:
        raise InputError(f"{folder}: cannot be loaded: {error}") from error


def _without_padding(wavs: Tensor, wav_lens: Tensor | None) -> list[Tensor]:
    if wavs.dim() != 2 or not wavs.is_floating_point():
        raise InputError(
            "wavs must be floating-point mono audio, [batch, samples], not "
            f"{wavs.dtype} of shape {list(wavs.shape)}."
        )
    lengths = [1.0] * len(wavs) if wav_lens is None else wav_lens.tolist()
    if len(lengths) != len(wavs) or not all(0 < n <= 1 for n in lengths):
        raise InputError(
            "wav_lens must hold a relative length, above 0 and up to 1, for "
            "each waveform."
        )
    real = [wav[: round(n * len(wav))] for wav, n in zip(wavs, lengths)]
    for index, wav in enumerate(real):
        if len(wav) == 0 or not wav.isfinite().all():
            raise InputError(f"Waveform {index} is empty, or not finite.")
    return real
