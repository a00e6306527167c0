"""A trained model, slid over audio of any length."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from speechbrain.inference.interfaces import Pretrained
from speechbrain.utils.fetching import fetch
from torch import Tensor

from cmt_plugin.data.audio import AudioReader, measure_duration
from cmt_plugin.errors import InputError
from cmt_plugin.evaluation.postprocessing import postprocess
from cmt_plugin.evaluation.stitching import Stitcher
from cmt_plugin.events import Event
from cmt_plugin.inference.model_folder import check_format
from cmt_plugin.nnet.features import mute_silence, scaled_decibels
from cmt_plugin.scores import THRESHOLD, Scores

_REMOTE_SOURCE = re.compile(r"https?://.+|\w[\w.-]*/[\w.-]+")
_WINDOWS_PER_BATCH = 8
# Called with the seconds done so far, and the seconds in all.
Progress = Callable[[float, float], None]


class SoundEventDetector(Pretrained):
    """Finds which sounds occur in a recording, and when.

    Example
    -------
    >>> folder = getfixture("model_folder")  # A run's model/
    >>> detector = SoundEventDetector.from_hparams(source=folder)
    >>> silence = torch.zeros(2, 30 * detector.sample_rate)
    >>> detector.detect_batch(silence)
    [[], []]
    """

    HPARAMS_NEEDED = ["classes", "grid", "filters"]
    MODULES_NEEDED = ["features", "model"]

    @classmethod
    def from_hparams(
        cls, source: Any, hparams_file: str = "hyperparams.yaml", **kwargs: Any
    ) -> "SoundEventDetector":
        """Loads a model folder. Its YAML can run code, so it must be trusted.

        The arguments are those of ``Pretrained.from_hparams``.
        """
        if isinstance(source, str | Path):
            is_path = isinstance(source, Path) or Path(source).exists()
            if is_path or not _REMOTE_SOURCE.fullmatch(str(source)):
                _require_files(Path(source), hparams_file, "model.ckpt")
            source = str(source)
        shared = kwargs.keys() & {"savedir", "local_strategy", "fetch_config"}
        path = fetch(hparams_file, source, **{k: kwargs[k] for k in shared})
        check_format(path)
        return super().from_hparams(source, hparams_file, **kwargs)

    @property
    def classes(self) -> list[str]:
        """The names of the scores' columns."""
        return self.hparams.classes

    @property
    def sample_rate(self) -> int:
        """The rate that waveforms in a batch must have."""
        return self.hparams.grid.sample_rate

    def detect_file(
        self, path: str | Path, threshold: float = THRESHOLD
    ) -> list[Event]:
        """The events in an audio file of any length, rate and channel count.

        Arguments
        ---------
        path : str or pathlib.Path
            The file.
        threshold : float
            The score above which a class is active.

        Returns
        -------
        events : list of Event
            Onset and offset in seconds, label and confidence, by onset.
        """
        return self.score_file(path).events(self.classes, threshold)

    def detect_batch(
        self,
        wavs: Tensor,
        wav_lens: Tensor | None = None,
        threshold: float = THRESHOLD,
    ) -> list[list[Event]]:
        """The events in each waveform.

        Arguments
        ---------
        wavs : torch.Tensor
            Mono audio at ``sample_rate``, [B, samples] or [samples].
        wav_lens : torch.Tensor, optional
            SpeechBrain's relative lengths, [B].
        threshold : float
            The score above which a class is active.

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
        self, path: str | Path, progress: Progress | None = None
    ) -> Scores:
        """A file's post-processed frame scores. It is read in blocks."""
        duration = measure_duration(Path(path))
        with AudioReader(Path(path), self.sample_rate) as reader:
            return self._slide(
                lambda *span: torch.from_numpy(reader.read(*span)),
                duration,
                progress,
            )

    def score_batch(
        self, wavs: Tensor, wav_lens: Tensor | None = None
    ) -> list[Scores]:
        """Each waveform's post-processed frame scores; see ``detect_batch``."""
        return [
            self._score_waveform(wav)
            for wav in _without_padding(torch.atleast_2d(wavs), wav_lens)
        ]

    def _score_waveform(self, wav: Tensor) -> Scores:
        duration = len(wav) / self.sample_rate
        return self._slide(lambda start, stop: wav[start:stop], duration)

    def _slide(
        self,
        read: Callable[[int, int], Tensor],
        duration: float,
        progress: Progress | None = None,
    ) -> Scores:
        grid = self.hparams.grid
        n_samples = grid.count_samples(duration)
        starts = grid.window_starts(n_samples, grid.overlapping_step)
        stitcher = Stitcher(grid, duration, len(self.classes))
        for index in range(0, len(starts), _WINDOWS_PER_BATCH):
            firsts = starts[index : index + _WINDOWS_PER_BATCH]
            spans = [grid.window_span(first, n_samples) for first in firsts]
            begin, end = spans[0][0], spans[-1][1]
            block = read(begin, end)
            windows = [block[a - begin : b - begin] for a, b in spans]
            for first, *outputs in zip(firsts, *self._predict(windows)):
                stitcher.add(first, *outputs)
            if progress:
                progress(duration * end / n_samples, duration)
        return postprocess(stitcher.result(), self.hparams.filters)

    @torch.no_grad()
    def _predict(self, windows: list[Tensor]) -> list[Any]:
        """The clip outputs and the frame outputs, as arrays."""
        grid = self.hparams.grid
        n_samples = torch.tensor(list(map(len, windows)), device=self.device)
        wavs = torch.zeros(
            len(windows), grid.window_samples, device=self.device
        )
        for row, window in zip(wavs, windows):
            row[: len(window)] = window
        mels = self.mods.features(wavs)
        features = scaled_decibels(mels, grid.count_columns(n_samples))
        with self.inference_ctx:
            lengths = grid.count_frames(n_samples) / grid.window_frames
            prediction: Any = self.mods.model(features, lengths)
        prediction = mute_silence(prediction, features)
        return [output.cpu().numpy() for output in prediction]


def _require_files(folder: Path, *names: str) -> None:
    for name in names:
        if not (folder / name).is_file():
            raise InputError(
                f"{folder}: has no {name}. Give the folder named model in a "
                "run's output."
            )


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
