"""Sliding a network over many recordings, in batches that span them."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cmt_plugin.audio.reading import AudioError
from cmt_plugin.evaluation.postprocessing import ClassFilter
from cmt_plugin.grid import FrameGrid
from cmt_plugin.inference.sample_blocks import Source, read_ahead
from cmt_plugin.inference.score_blocks import WindowOutput, score_blocks
from cmt_plugin.inference.windowing import Cut, WindowCutter
from cmt_plugin.scores import Scores

BATCH_SIZE = 8
_MOST_BLOCK_SAMPLES = 2**20
_MOST_OPEN_FILES = 33
# Unreadable files have no windows, and must not pile up in wait for a batch.
_MOST_WAITING = 1024


class Scanned:
    """One recording of a scan. Iterating it, once, gives blocks of ``Scores``.

    Arguments
    ---------
    source : Source
        The recording.
    blocks : iterator of Scores
        Its scores, which are made as they are asked for.
    """

    def __init__(self, source: Source, blocks: Iterator[Scores]) -> None:
        self.source, self.blocks = source, blocks
        self.is_passed = False

    def __iter__(self) -> Iterator[Scores]:
        while not self.is_passed:
            if (block := next(self.blocks, None)) is None:
                return
            yield block
        raise ValueError(f"{self.path}: read it before the scan's next file.")

    @property
    def path(self) -> Path:
        """The file."""
        return self.source.path

    @property
    def warnings(self) -> tuple[str, ...]:
        """Phrases for audio that was lost or is suspect, after the blocks."""
        return self.source.warnings


@dataclass
class Scanner:
    """Scores recordings of any length.

    Arguments
    ---------
    network : callable
        Maps padded windows, [B, samples], and the length of each, to the clip
        and the frame outputs.
    grid : FrameGrid
        The frames and the windows.
    filters : sequence of ClassFilter
        Each class's post-processing.
    batch_size : int
        Windows per batch.
    pads_batches : bool
        Whether to fill a last batch with silence, since rounding depends on a
        batch's size.
    """

    network: Callable[[np.ndarray, Sequence[int]], Sequence[np.ndarray]]
    grid: FrameGrid
    filters: Sequence[ClassFilter]
    batch_size: int = BATCH_SIZE
    pads_batches: bool = False

    def scan(self, sources: Iterable[Source]) -> Generator[Scanned, None, None]:
        """Gives each recording in turn, to be read before the next."""
        with closing(self._outputs(sources)) as outputs:
            for source, first in outputs:
                own = _until_end(first, outputs)
                blocks = score_blocks(
                    _finite(own, source), source, self.grid, self.filters
                )
                scanned = Scanned(source, blocks)
                yield scanned
                scanned.is_passed = True
                for _ in own:
                    pass

    def predict(self, cuts: Sequence[Cut]) -> Iterator[WindowOutput]:
        """Runs the network on windows, a batch at a time."""
        for index in range(0, len(cuts), self.batch_size):
            batch = cuts[index : index + self.batch_size]
            size = self.batch_size if self.pads_batches else len(batch)
            wavs = np.zeros((size, self.grid.window_samples), dtype=np.float32)
            lengths = [self.grid.window_samples] * size
            for row, (_, samples) in enumerate(batch):
                wavs[row, : len(samples)], lengths[row] = samples, len(samples)
            clips, frames = self.network(wavs, lengths)
            yield from zip((cut.first_frame for cut in batch), clips, frames)

    def _cuts(self, sources: Iterable[Source]) -> Generator[Any, None, None]:
        """Gives a source with each of its windows, and then with None."""
        grid, cutter = self.grid, WindowCutter(self.grid)
        per_batch = self.batch_size * grid.overlapping_step * grid.frame_samples
        size = min(per_batch, _MOST_BLOCK_SAMPLES)
        n_open = min(self.batch_size + 1, _MOST_OPEN_FILES)
        with closing(read_ahead(sources, size, n_open)) as blocks:
            for source, block, is_last in blocks:
                yield from ((source, cut) for cut in cutter.add(block))
                if is_last:
                    rest = () if source.error else cutter.finish()
                    yield from ((source, cut) for cut in (*rest, None))
                    cutter = WindowCutter(grid)

    def _outputs(self, sources: Iterable[Source]) -> Generator[Any, None, None]:
        """Gives what ``_cuts`` does, with an output in each window's place."""
        waiting: list[tuple[Source | None, Cut | None]] = []
        batch: list[Cut] = []

        def release() -> Iterator[tuple[Source, WindowOutput | None]]:
            outputs = self.predict(batch)
            for source, cut in waiting:
                output = next(outputs) if cut else None
                if source:
                    yield source, output
            waiting.clear()
            batch.clear()

        def add(source: Source | None, cut: Cut | None) -> Iterator[Any]:
            waiting.append((source, cut))
            batch.extend([cut] if cut else [])
            is_long = len(waiting) > self.batch_size + _MOST_WAITING
            if len(batch) in (0, self.batch_size) or is_long:
                yield from release()

        filler, is_first = Cut(0, np.zeros(1, np.float32)), True
        with closing(self._cuts(sources)) as cuts:
            for source, cut in cuts:
                if is_first and source.first_row is not None:
                    gap = (source.first_row - len(batch)) % self.batch_size
                    for _ in range(gap):
                        yield from add(None, filler)
                if is_first := cut is None:
                    source.next_row = len(batch)
                yield from add(source, cut)
            yield from release()


def _until_end(
    output: WindowOutput | None, later: Iterator[Any]
) -> Iterator[WindowOutput]:
    while output is not None:
        yield output
        _, output = next(later)


def _finite(
    outputs: Iterator[WindowOutput], source: Source
) -> Iterator[WindowOutput]:
    for first_frame, clip, frame in outputs:
        if not np.isfinite(clip.sum() + frame.sum()):
            raise AudioError(source.path, "its scores are not finite")
        yield first_frame, clip, frame
