"""Real recordings to lay under soundscapes, with a part kept for testing."""

import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cmt_plugin.audio.reading import AudioError, AudioReader
from cmt_plugin.errors import InputError
from cmt_plugin.field.file_search import list_files

logger = logging.getLogger(__name__)

_TEST_SHARE = 1 / 3
_SHORTEST_SECONDS = 3
_BLOCK_SAMPLES = 2**20


class Backgrounds:
    """A folder's recordings, decoded once into a temporary file.

    The last third of each is heard only in test clips. Unreadable, silent and
    very short recordings are left out with a warning.

    Arguments
    ---------
    folder : pathlib.Path
        Recordings in which none of the classes is heard.
    sample_rate : int
        The rate of the samples that are drawn.
    """

    def __init__(self, folder: Path, sample_rate: int) -> None:
        self.spans: list[tuple[int, int]] = []
        with tempfile.TemporaryFile() as store:
            for name in list_files(folder):
                start = store.tell() // 4
                try:
                    for block in _checked_blocks(folder / name, sample_rate):
                        store.write(block.astype("f4").tobytes())
                except AudioError as error:
                    logger.warning("Left out %s", error)
                else:
                    self.spans.append((start, store.tell() // 4))
            if not self.spans:
                raise InputError(f"{folder}: no usable background recordings.")
            store.flush()
            self.samples = np.memmap(store, "f4", "r")

    def draw(
        self, rng: np.random.Generator, n_samples: int, for_test: bool
    ) -> np.ndarray:
        """A stretch of one recording. A short one plays back and forth."""
        start, stop = self.spans[rng.integers(len(self.spans))]
        divide = stop - round((stop - start) * _TEST_SHARE)
        start, stop = (divide, stop) if for_test else (start, divide)
        part = self.samples[start:stop]
        spare = len(part) - n_samples
        first = rng.integers(spare + 1 if spare >= 0 else len(part))
        if spare < 0:
            part = np.pad(part, (0, int(first) - spare), mode="reflect")
        return np.array(part[first : first + n_samples], dtype=float)


def _checked_blocks(path: Path, sample_rate: int) -> Iterator[np.ndarray]:
    count, is_silent = 0, True
    with AudioReader(path, sample_rate) as reader:
        while len(block := reader.read(count, count + _BLOCK_SAMPLES)):
            count, is_silent = count + len(block), is_silent and not block.any()
            yield block
        for loss in reader.file.finish():
            logger.warning("%s: %s", path, loss)
    if is_silent:
        raise AudioError(path, "silent")
    if count < _SHORTEST_SECONDS * sample_rate:
        raise AudioError(path, f"shorter than {_SHORTEST_SECONDS} s")
