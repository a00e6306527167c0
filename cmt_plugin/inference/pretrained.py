"""A model folder as one of SpeechBrain's pretrained models."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from speechbrain.inference.interfaces import Pretrained
from torch import Tensor

from cmt_plugin.devices import choose_device
from cmt_plugin.errors import InputError, blamed_on
from cmt_plugin.evaluation.precision import CURVES_FILE
from cmt_plugin.events import Event
from cmt_plugin.files import digest_of, read_json
from cmt_plugin.inference.band import lowest_hertz
from cmt_plugin.inference.detector import Detector
from cmt_plugin.inference.fetching import fetched_model
from cmt_plugin.inference.sample_blocks import WaveformSource
from cmt_plugin.model.exportable import weights_digest
from cmt_plugin.model.migrations import whole_model
from cmt_plugin.model.model import SoundEventModel
from cmt_plugin.model.own_code import CODE_FOLDER, importing_from
from cmt_plugin.nnet.features import MelMagnitudes
from cmt_plugin.scores import THRESHOLD, Scores, Threshold


class SoundEventDetector(Detector, Pretrained):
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
    _description_digest = ""
    _folder: Path | None = None

    def __init__(
        self, modules: Any, hparams: dict, *arguments: Any, **keywords: Any
    ) -> None:
        modules = {**modules, "model": whole_model(hparams)}
        super().__init__(modules, hparams, *arguments, **keywords)
        self.classes, self.grid = hparams["classes"], hparams["grid"]
        self.filters, self.band = hparams["filters"], _band(self.model)
        self.lowest_hertz = lowest_hertz(
            self.classes, self.band, hparams.get("lowest_hertz")
        )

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
            detector._description_digest = fetched.digest
            detector._folder = fetched.folder
        return detector

    @property
    def model(self) -> SoundEventModel:
        """The module that scores windows, before stitching and filters."""
        return self.mods.model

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

    @torch.no_grad()
    def predict(
        self, wavs: np.ndarray, n_samples: Sequence[int]
    ) -> list[np.ndarray]:
        """The clip and the frame outputs for padded windows, [B, samples]."""
        with self.inference_ctx:
            prediction = self.model(
                torch.from_numpy(wavs).to(self.device),
                torch.tensor(n_samples, device=self.device),
            )
        return [output.cpu().numpy() for output in prediction]

    def digest(self) -> str:
        """A hash of the YAML, the code and the weights."""
        return digest_of(self._description_digest, weights_digest(self.model))

    def precision_curves(self) -> Any:
        """What the folder's ``CURVES_FILE`` holds, or None."""
        if not (self._folder and (self._folder / CURVES_FILE).is_file()):
            return None
        with blamed_on(f"{self._folder / CURVES_FILE} is damaged"):
            return read_json(self._folder / CURVES_FILE)


def load_folder(folder: Path, device: str | None) -> SoundEventDetector:
    """Loads a local model folder, turning any failure into one message."""
    options = {"device": choose_device(device)}
    try:
        return SoundEventDetector.from_hparams(folder, run_opts=options)
    except InputError:
        raise
    # The YAML runs constructors, so a damaged one may raise anything.
    except Exception as error:
        raise InputError(f"{folder}: cannot be loaded: {error}") from error


def _band(model: SoundEventModel) -> tuple[float, float]:
    parts, top = (
        list(model.front_ends.parts.values()),
        model.grid.sample_rate / 2,
    )
    if len(parts) == 1 and isinstance(parts[0], MelMagnitudes):
        return parts[0].settings["f_min"], parts[0].settings["f_max"] or top
    return 0.0, top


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
