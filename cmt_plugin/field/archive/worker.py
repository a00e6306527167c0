"""One process's work: from audio files to events, score tables and plots."""

from collections.abc import (
    Callable,
    Generator,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from contextlib import ExitStack, closing
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from cmt_plugin.audio.reading import AudioError
from cmt_plugin.data.score_tables import own_score_blocks, score_table_writer
from cmt_plugin.field.archive.ledger import Basis, Finished
from cmt_plugin.field.archive.listing import ListedFile
from cmt_plugin.field.archive.pictures import PeakScores, draw_recording
from cmt_plugin.field.archive.progress import Progress
from cmt_plugin.files import digest_of
from cmt_plugin.inference.detector import SoundEventDetector
from cmt_plugin.inference.sample_blocks import FileSource
from cmt_plugin.inference.scanning import Scanned
from cmt_plugin.inference.score_blocks import BLOCK_FRAMES
from cmt_plugin.messages import Failures, warn
from cmt_plugin.model.exportable import weights_digest
from cmt_plugin.scores import Scores, events_in

_BAR = "{l_bar}{bar}| {n:.1f}/{total} files [{elapsed}<{remaining}]"


class Task(NamedTuple):
    """A file to do, and the ``Source.first_row`` of a job never stopped."""

    file: ListedFile
    first_row: int | None


class Worker:
    """Runs a detector over files, of which some may be unreadable.

    Arguments
    ---------
    detector : SoundEventDetector
        The model.
    thresholds : mapping
        The classes to report, and the score above which each is active.
    channel : int, optional
        The channel to read, counted from 1. By default, all are averaged.
    score_folder, plot_folder : pathlib.Path, optional
        Where each file's score table and picture go.
    batch_size : int
        Windows per batch.

    Attributes
    ----------
    score_settings, event_settings : str
        Hashes of all that decides a file's scores, and its events.
    """

    def __init__(
        self,
        detector: SoundEventDetector,
        thresholds: Mapping[str, float],
        channel: int | None,
        score_folder: Path | None,
        plot_folder: Path | None,
        batch_size: int,
    ) -> None:
        self.thresholds, self.classes = thresholds, list(thresholds)
        self.columns = [detector.classes.index(c) for c in self.classes]
        self.rate, self.channel = detector.sample_rate, channel
        lowest = detector.lowest_hertz
        self.hertz = {label: lowest[label] for label in self.classes}
        self.score_folder, self.plot_folder = score_folder, plot_folder
        self.scanner = detector.scanner(batch_size=batch_size)
        self.scanner.pads_batches = True
        self.score_settings = digest_of(
            version("cmt-sed"),
            detector.description_digest,
            weights_digest(detector.model),
            self.scanner.filters,
            self.classes,
            channel,
        )
        self.event_settings = digest_of(self.score_settings, thresholds)
        self.failures = Failures()

    def is_done(self, file: ListedFile, progress: Progress) -> bool:
        """Whether all that is wanted of a file, as it is now, has been made."""
        basis = progress.earlier.recording(file.name).basis
        if basis is None or basis != (self.event_settings, file.stamp()):
            return False
        for_scores = basis._replace(settings=self.score_settings)
        wanted = (self._table(file), for_scores), (self._plot(file), basis)
        return all(progress.is_current(p, b) for p, b in wanted if p)

    def work(
        self, tasks: Sequence[Task], progress: Progress, quiet: bool
    ) -> Generator[bool, None, None]:
        """Does each file in turn, and then yields whether it was readable."""
        files = [task.file for task in tasks]
        # Taken before any is read, so one that changes meanwhile is redone.
        stamps = [file.stamp() for file in files]
        is_scored = [self._has_table(*f, progress) for f in zip(files, stamps)]
        sources = (
            self._source(*task)
            for task, scored in zip(tasks, is_scored)
            if not scored
        )
        with (
            closing(self.scanner.scan(sources)) as scan,
            tqdm(total=len(files), bar_format=_BAR, disable=quiet) as bar,
        ):
            for done, file in enumerate(files):
                scanned = None if is_scored[done] else next(scan)
                try:
                    self._detect(file, stamps[done], scanned, progress, bar)
                except AudioError as error:
                    self.failures.add(file.name, error)
                    yield False
                else:
                    yield True
                progress.own.commit_if_due()
                bar.update(done + 1 - bar.n)

    def _source(self, file: ListedFile, first_row: int | None) -> FileSource:
        source = FileSource(file.path, self.rate, self.channel, self.hertz)
        source.first_row = first_row
        return source

    def _detect(
        self,
        file: ListedFile,
        stamp: str,
        scanned: Scanned | None,
        progress: Progress,
        bar: tqdm,
    ) -> None:
        basis, ledger = Basis(self.event_settings, stamp), progress.own
        table, plot, peaks = self._table(file), self._plot(file), PeakScores()
        with ExitStack() as stack:
            takers: list[Callable] = [peaks.add] if plot else []
            if scanned is None:
                assert table is not None
                blocks = own_score_blocks(table, BLOCK_FRAMES)
            else:
                blocks = self._chosen_classes(scanned, bar)
                if table:
                    for_scores = Basis(self.score_settings, stamp)
                    path = stack.enter_context(
                        progress.writing(table, for_scores)
                    )
                    writer = score_table_writer(path, self.classes)
                    takers.append(stack.enter_context(writer))

            def shared(blocks: Iterable[Scores]) -> Iterator[Scores]:
                """Passes the blocks on, after all that take them."""
                for block in blocks:
                    for take in takers:
                        take(block)
                    ledger.commit_if_due()
                    yield block

            found = events_in(shared(blocks), self.classes, self.thresholds)
            for event in found:
                ledger.add_events(file.name, [event])
        if plot:
            events = (e for some in ledger.events(file.name) for e in some)
            with progress.writing(plot, basis) as path:
                draw_recording(
                    file,
                    self.rate,
                    self.channel,
                    peaks.result(),
                    self.thresholds,
                    events,
                    path,
                )
        _, warnings, next_row = progress.earlier.recording(file.name)
        if scanned:
            warnings, next_row = scanned.warnings, scanned.source.next_row
        ledger.finish(file.name, Finished(basis, warnings, next_row))
        for phrase in warnings:
            warn(f"{file.path}: {phrase}")

    def _chosen_classes(self, scanned: Scanned, bar: tqdm) -> Iterator[Scores]:
        done = bar.n
        for timestamps, values in scanned:
            yield Scores(timestamps, values[:, self.columns])
            if seconds := scanned.source.expected_duration:
                bar.update(done + min(timestamps[-1] / seconds, 0.99) - bar.n)

    def _has_table(
        self, file: ListedFile, stamp: str, progress: Progress
    ) -> bool:
        table, basis = self._table(file), Basis(self.score_settings, stamp)
        return (
            table is not None
            and progress.is_current(table, basis)
            and progress.is_untouched(table)
        )

    def _table(self, file: ListedFile) -> Path | None:
        return self.score_folder and self.score_folder / f"{file.stem}.tsv"

    def _plot(self, file: ListedFile) -> Path | None:
        return self.plot_folder and self.plot_folder / f"{file.stem}.png"
