"""Runs BirdNET over a folder with no more work than it must do.

Its windows of 3 s do not overlap, each core has an interpreter, and the audio
is read by our own reader.

> python birdnet_detection.py BirdNET_GLOBAL_6K_V2.4_Model_FP32.tflite FOLDER
"""

import os
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from cmt_plugin.audio.reading import AudioReader

RATE, WINDOW = 48_000, 144_000
_own = threading.local()


def windows(folder: Path) -> Iterator[np.ndarray]:
    """Each file's windows, padded. An end of under a second is left out."""
    for path in sorted(folder.iterdir()):
        with AudioReader(path, RATE) as reader:
            for start in count(0, WINDOW):
                if len(samples := reader.read(start, start + WINDOW)) < RATE:
                    break
                yield np.pad(samples, (0, WINDOW - len(samples)))[None]


def likeliest(window: np.ndarray) -> int:
    """The number of the species that scores highest."""
    if not hasattr(_own, "model"):
        _own.model = Interpreter(sys.argv[1], num_threads=1)
        _own.model.allocate_tensors()
    model = _own.model
    model.set_tensor(model.get_input_details()[0]["index"], window)
    model.invoke()
    return model.get_tensor(model.get_output_details()[0]["index"]).argmax()


if __name__ == "__main__":
    waiting = windows(Path(sys.argv[2]))
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        while found := list(threads.map(likeliest, islice(waiting, 64))):
            print(*found)
