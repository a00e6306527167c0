"""A frozen encoder's outputs, kept on disk in half precision."""

import hashlib
import logging
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock, Timeout
from torch import Tensor
from tqdm import tqdm

from cmt_plugin.data.windows import Window, read_window
from cmt_plugin.errors import InputError
from cmt_plugin.files import atomic_file
from cmt_plugin.grid import FrameGrid
from cmt_plugin.model.assembly import encoders_of
from cmt_plugin.model.exportable import ExportableModel
from cmt_plugin.training.views import ViewMaker

logger = logging.getLogger(__name__)

_WINDOWS_PER_BATCH = 8
# What the run's checkpoints and results may need beside the cache.
_SPARE_BYTES = 2**28


class EncoderCache:
    """A file for each window. Several runs may share the folder.

    It holds no module, so it is cheap to send to loading processes.

    Arguments
    ---------
    folder : pathlib.Path
        One that is named after the encoder's weights and settings.
    grid : FrameGrid
        The windows.
    shape : tuple
        The steps and the width of a window's output.
    """

    def __init__(
        self, folder: Path, grid: FrameGrid, shape: tuple[int, int]
    ) -> None:
        self.folder, self.grid, self.shape = folder, grid, shape
        self.bytes_each = 2 * shape[0] * shape[1]

    def read(self, window: Window) -> Tensor:
        """A window's output, once ``fill`` has written it."""
        values = np.fromfile(self._path(window), dtype="<f2")
        return torch.from_numpy(values).view(self.shape)

    def fill(
        self, windows: Iterable[Window], encoder: Callable, device: str = "cpu"
    ) -> None:
        """Encodes the windows that are missing, in turns with other processes.

        Arguments
        ---------
        windows : iterable of Window
            All that the run will read.
        encoder : callable
            Maps a batch of windows to their outputs.
        device : str
            Where it is.
        """
        by_path = {self._path(window): window for window in windows}
        shards: dict[Path, dict[Path, Window]] = defaultdict(dict)
        for path in filter(self._is_missing, by_path):
            shards[path.parent][path] = by_path[path]
        if not (n_missing := sum(map(len, shards.values()))):
            return
        self._require_room(n_missing)
        with tqdm(total=n_missing, desc="Encoding", unit="window") as progress:
            # First the shards that no one else has taken; then wait for those.
            for timeout in 0, -1:
                for shard in sorted(shards):
                    lock = FileLock(shard.with_suffix(".lock"), timeout)
                    with suppress(Timeout), lock:
                        for left_by_a_kill in shard.glob(".*.partial"):
                            left_by_a_kill.unlink()
                        self._write(shards[shard], encoder, device)
                        progress.update(len(shards.pop(shard)))

    def _write(
        self, windows: Mapping[Path, Window], encoder: Callable, device: str
    ) -> None:
        missing = list(filter(self._is_missing, windows))
        for first in range(0, len(missing), _WINDOWS_PER_BATCH):
            paths = missing[first : first + _WINDOWS_PER_BATCH]
            wavs = [read_window(windows[path], self.grid) for path in paths]
            outputs = encoder(torch.stack(wavs).to(device)).cpu().numpy()
            for path, frames in zip(paths, outputs):
                with atomic_file(path) as scratch:
                    scratch.write_bytes(frames.astype("<f2").tobytes())

    def _require_room(self, n_windows: int) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        needed = n_windows * self.bytes_each
        free = shutil.disk_usage(self.folder).free
        size = f"{needed / 1e9:.2f} GB for {n_windows:,} windows"
        if needed + _SPARE_BYTES > free:
            raise InputError(
                f"{self.folder}: the encoder's outputs need {size}, and the "
                f"disk has {free / 1e9:.2f} GB free. Give a --cache_folder on "
                "another disk, or --cache_encoder False."
            )
        logger.info(f"Caching the encoder's outputs: {size}, in {self.folder}")

    def _is_missing(self, path: Path) -> bool:
        return not (path.exists() and path.stat().st_size == self.bytes_each)

    def _path(self, window: Window) -> Path:
        recording = window.recording
        place = recording.start, recording.duration, window.first_frame
        key = hashlib.sha1(f"{recording.digest} {place}".encode()).hexdigest()
        return self.folder / key[:2] / f"{key[2:]}.f16"


def open_encoder_caches(
    folder: Path, exportable: ExportableModel, view_maker: ViewMaker
) -> dict[str, EncoderCache]:
    """The caches of the frozen encoders' outputs, if the run can use them.

    Arguments
    ---------
    folder : pathlib.Path
        The run's cache folder.
    exportable : ExportableModel
        The model, whose encoders name the caches.
    view_maker : ViewMaker
        If it changes the waveforms, stored outputs are of no use.

    Returns
    -------
    caches : dict
        By the front end's name.
    """
    grid = exportable.model.grid
    encoders = encoders_of(exportable.model.front_ends)
    if encoders and view_maker.waveform_augment:
        logger.info("Waveforms are augmented, so the encoder is not cached.")
        return {}
    caches = {}
    for name, encoder in encoders.items():
        own = folder / "encoder" / exportable.encoder_fingerprint(name)
        caches[name] = EncoderCache(own, grid, encoder.shape)
    return caches
