"""From one recording's windows to blocks of post-processed scores."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from cmt_plugin.audio.reading import AudioError
from cmt_plugin.evaluation.postprocessing import ClassFilter, postprocess
from cmt_plugin.evaluation.stitching import Stitcher
from cmt_plugin.grid import FrameGrid
from cmt_plugin.inference.filtering import Curve, RunningFilters
from cmt_plugin.inference.sample_blocks import Source
from cmt_plugin.scores import Scores

BLOCK_FRAMES = 2048
_MOST_BYTES_IN_MEMORY = 2**24
# A window's first frame, its clip output, [K], and its frame output, [T, K].
WindowOutput = tuple[int, np.ndarray, np.ndarray]


def score_blocks(
    outputs: Iterable[WindowOutput],
    source: Source,
    grid: FrameGrid,
    filters: Sequence[ClassFilter],
) -> Iterator[Scores]:
    """Stitches and filters, in memory that does not grow with the recording.

    Arguments
    ---------
    outputs : iterable
        The network's outputs for the recording's windows, in order.
    source : Source
        The recording, which knows its duration or its error after them.
    grid : FrameGrid
        The frames and the windows.
    filters : sequence of ClassFilter
        Each class's post-processing.

    Yields
    ------
    block : Scores
        Up to ``BLOCK_FRAMES`` frames, each block starting where the last ended.
    """
    stitcher, aligner = Stitcher(grid), None
    try:
        for first_frame, clip, frame in outputs:
            if not np.isfinite(clip.sum() + frame.sum()):
                raise AudioError(source.path, "its scores are not finite")
            stitcher.add(first_frame, clip, frame)
            if stitcher.n_settled >= BLOCK_FRAMES:
                aligner = aligner or _Aligner(RunningFilters(grid, filters))
                yield from aligner.add(aligner.filters.add(stitcher.take()))
        if source.error:
            raise source.error
        assert source.duration is not None
        rest = stitcher.result(source.duration)
        if aligner:
            yield from aligner.add(aligner.filters.finish(rest))
        else:
            yield from postprocess(rest, filters).blocks(BLOCK_FRAMES)
    finally:
        if aligner:
            aligner.file.close()


class _Aligner:
    """Holds each class's scores until all the others have come as far.

    A box has no score until it ends, which may take hours, so what waits for it
    goes to a temporary file. There, each block has a slot, class by class.
    """

    def __init__(self, filters: RunningFilters) -> None:
        self.filters = filters
        self.n_classes = len(filters.filters)
        self.slot_bytes = 4 * self.n_classes * BLOCK_FRAMES
        self.file = tempfile.SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY)
        self.slots: dict[int, int] = {}
        self.free_slots: list[int] = []
        self.n_given = 0

    def add(self, curves: Iterable[Curve]) -> Iterator[Scores]:
        """Takes a curve for each class, and gives the blocks that are whole."""
        reached = min(self._write(k, curve) for k, curve in enumerate(curves))
        if self.filters.duration is None:
            reached -= reached % BLOCK_FRAMES
        while self.n_given < reached:
            first = self.n_given
            self.n_given = min(first + BLOCK_FRAMES, reached)
            slot = self.slots.pop(first // BLOCK_FRAMES)
            self.free_slots.append(slot)
            self.file.seek(slot * self.slot_bytes)
            stored = self.file.read(self.slot_bytes).ljust(self.slot_bytes)
            values = np.frombuffer(stored, np.float32).reshape(-1, BLOCK_FRAMES)
            yield Scores(
                self.filters.seconds(np.arange(first, self.n_given + 1)),
                values.T[: self.n_given - first].copy(),
            )

    def _write(self, k: int, curve: Curve) -> int:
        first, end = int(curve.edges[0]), int(curve.edges[-1])
        while first < end:
            block, place = divmod(first, BLOCK_FRAMES)
            stop = min((block + 1) * BLOCK_FRAMES, end)
            if block not in self.slots:
                free = self.free_slots
                self.slots[block] = free.pop() if free else len(self.slots)
            start = self.slots[block] * self.slot_bytes
            self.file.seek(start + 4 * (k * BLOCK_FRAMES + place))
            widths = np.diff(curve.edges.clip(first, stop))
            self.file.write(curve.levels.repeat(widths).tobytes())
            first = stop
        return end
