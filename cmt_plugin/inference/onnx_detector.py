"""A detector that runs an exported file, with onnxruntime and no torch."""

import hashlib
import json
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from cmt_plugin.errors import InputError, blamed_on
from cmt_plugin.evaluation.postprocessing import ClassFilter
from cmt_plugin.grid import FrameGrid
from cmt_plugin.inference.detector import Detector

INPUT, OUTPUTS = "waveforms", ["frame", "clip"]
_FORMAT_VERSION = 1


class OnnxDetector(Detector):
    """Has ``SoundEventDetector``'s methods for files and for streams.

    Arguments
    ---------
    path : str or pathlib.Path
        A file that ``cmt-sed export`` wrote.
    content : bytes, optional
        That file's content, if it has not been written yet.
    """

    device, rounds_by_batch = "cpu", False

    def __init__(self, path: str | Path, content: bytes | None = None) -> None:
        import onnxruntime

        content = content or Path(path).read_bytes()
        self._digest = hashlib.sha1(content).hexdigest()
        # A window's work is too small to share out, so each gets one thread.
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._threads = ThreadPoolExecutor(os.cpu_count())
        with blamed_on(f"{path}: not a model's folder or a whole ONNX file"):
            self._session = onnxruntime.InferenceSession(
                content, options, providers=["CPUExecutionProvider"]
            )
        stored = self._session.get_modelmeta().custom_metadata_map
        if stored.get("cmt_sed_format") != str(_FORMAT_VERSION):
            raise InputError(
                f"{path}: this version of cmt-sed did not write it. Make it "
                "from the model's folder, with cmt-sed export."
            )
        with blamed_on(f"{path}: its metadata is damaged"):
            self.classes = json.loads(stored["classes"])
            self.grid = FrameGrid(**json.loads(stored["grid"]))
            filters = json.loads(stored["filters"])
            self.filters = [ClassFilter(**each) for each in filters]
            self.band = tuple(json.loads(stored["band"]))
            self.lowest_hertz = json.loads(stored["lowest_hertz"])
            self._curves = json.loads(stored["precision_curves"])

    def predict(
        self, wavs: np.ndarray, n_samples: Sequence[int]
    ) -> list[np.ndarray]:
        """The clip and the frame outputs for padded windows, [B, samples]."""
        windows = (wav[None, :n] for wav, n in zip(wavs, n_samples))
        outputs = self._threads.map(self.run, windows)
        return [np.concatenate(each) for each in zip(*outputs)]

    def digest(self) -> str:
        """A hash of the file."""
        return self._digest

    def precision_curves(self) -> Any:
        """The curves that the model's folder had, or None."""
        return self._curves

    def run(self, wavs: np.ndarray) -> list[np.ndarray]:
        """The clip and the frame outputs for a batch with no padding."""
        return self._session.run(["clip", "frame"], {INPUT: wavs})


def metadata_of(detector: Detector) -> dict[str, str]:
    """What a file must hold beside its graph, each as JSON."""
    grid = detector.grid
    facts = {
        "cmt_sed_format": _FORMAT_VERSION,
        "classes": detector.classes,
        "grid": asdict(grid),
        "filters": [asdict(each) for each in detector.filters],
        "band": detector.band,
        "lowest_hertz": detector.lowest_hertz,
        "precision_curves": detector.precision_curves(),
        # For programs that run the graph by themselves
        "sample_rate": grid.sample_rate,
        "frame_seconds": grid.frame_seconds,
        "frame_samples": grid.frame_samples,
        "window_seconds": grid.window_seconds,
        "window_samples": grid.window_samples,
    }
    return {k: json.dumps(v, ensure_ascii=False) for k, v in facts.items()}
