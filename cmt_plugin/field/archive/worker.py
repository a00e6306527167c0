"""One process's work: from audio files to events, score tables and plots."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from importlib.metadata import version
from itertools import chain
from pathlib import Path

from tqdm import tqdm

from cmt_plugin.audio.reading import AudioError, measure_duration
from cmt_plugin.data.score_tables import own_score_blocks, score_table_writer
from cmt_plugin.field.archive.ledger import Basis, Finished, Limits
from cmt_plugin.field.archive.listing import ListedFile
from cmt_plugin.field.archive.pictures import PeakScores, draw_recording
from cmt_plugin.field.archive.progress import Progress
from cmt_plugin.files import digest_of
from cmt_plugin.inference.detector import Detector
from cmt_plugin.inference.sample_blocks import FileSource, Source
from cmt_plugin.inference.scanning import BATCH_SIZE
from cmt_plugin.inference.score_blocks import BLOCK_FRAMES
from cmt_plugin.messages import Failures
from cmt_plugin.scores import (
    Scores,
    Threshold,
    class_thresholds,
    events_in,
    require_classes,
)

_GPU_BATCH_SIZE = 64
_BAR = "{l_bar}{bar}| {n:.1f}/{total} files [{elapsed}<{remaining}]"
# The files to do, each with the ``Source.first_row`` of a job never stopped.
Tasks = dict[ListedFile, int | None]


class Worker:
    """Runs a detector over files, of which some may be unreadable.

    Arguments
    ---------
    detector : Detector
        The model.
    threshold : float or mapping
        The score above which a class is active, or such scores by class.
    plots, scores : pathlib.Path, optional
        Folders for each file's picture, and for the table of its scores.
    channel : int, optional
        The channel to read, counted from 1. By default, all are averaged.
    classes : sequence of str
        Those to report; by default, all.
    batch_size : int, optional
        Windows per batch; by default 8 on a CPU, and otherwise 64.

    Attributes
    ----------
    score_settings, event_settings : str
        Hashes of all that decides a file's scores, and its events.
    """

    def __init__(
        self,
        detector: Detector,
        threshold: Threshold,
        plots: Path | None = None,
        scores: Path | None = None,
        channel: int | None = None,
        classes: Sequence[str] = (),
        batch_size: int | None = None,
    ) -> None:
        require_classes(classes, detector.classes)
        self.classes = [c for c in detector.classes if c in (classes or [c])]
        thresholds = class_thresholds(threshold, detector.classes)
        self.thresholds = {label: thresholds[label] for label in self.classes}
        self.columns = [detector.classes.index(c) for c in self.classes]
        self.rate, self.channel = detector.sample_rate, channel
        lowest = detector.lowest_hertz
        self.hertz = {label: lowest[label] for label in self.classes}
        self.plots, self.scores = (f and f.resolve() for f in (plots, scores))
        usual = BATCH_SIZE if str(detector.device) == "cpu" else _GPU_BATCH_SIZE
        self.scanner = detector.scanner(batch_size=batch_size or usual)
        self.scanner.pads_batches = detector.rounds_by_batch
        self.score_settings = digest_of(
            version("cmt-sed"),
            detector.digest(),
            self.scanner.filters,
            self.classes,
            channel,
        )
        self.event_settings = digest_of(self.score_settings, self.thresholds)
        self.failures, self.has_outdated_work = Failures(), False

    def channel_of(self, file: ListedFile) -> int | None:
        """The channel to read, or None for their average."""
        return file.channel or self.channel

    def pending(self, files: Iterable[ListedFile], progress: Progress) -> Tasks:
        """Gives the files left to do, and repeats the others' warnings."""
        tasks: Tasks = {}
        row = None
        for file in files:
            basis, warnings, next_row, _ = progress.earlier.recording(file.key)
            if basis and self._is_done(file, basis, progress):
                file.warn(warnings)
                row = next_row
            else:
                tasks[file], row = row, None
            if basis and basis.settings != self.event_settings:
                self.has_outdated_work = True
        return tasks

    def work(
        self, tasks: Tasks, progress: Progress, quiet: bool
    ) -> Generator[bool, None, None]:
        """Does each file in turn, and then yields whether it was readable."""
        # Taken before any is read, so one that changes meanwhile is redone.
        stamps = [file.stamp() for file in tasks]
        is_scored = [self._has_table(*f, progress) for f in zip(tasks, stamps)]
        sources = (
            FileSource(f.path, self.rate, self.channel_of(f), self.hertz, row)
            for (f, row), scored in zip(tasks.items(), is_scored)
            if not scored
        )
        with (
            closing(self.scanner.scan(sources)) as scan,
            tqdm(total=len(tasks), bar_format=_BAR, disable=quiet) as bar,
        ):
            for done, file in enumerate(tasks):
                source = None if is_scored[done] else next(scan)
                try:
                    self._detect(file, stamps[done], source, progress, bar)
                except AudioError as error:
                    self.failures.add(file.name, error)
                    yield False
                else:
                    yield True
                progress.own.commit_if_due()
                bar.update(done + 1 - bar.n)

    def _detect(
        self,
        file: ListedFile,
        stamp: str,
        source: Source | None,
        progress: Progress,
        bar: tqdm,
    ) -> None:
        basis, ledger = Basis(self.event_settings, stamp), progress.own
        table, plot, peaks = self._table(file), self._plot(file), PeakScores()
        with ExitStack() as stack:
            if source is None:
                assert table is not None
                blocks = own_score_blocks(table, BLOCK_FRAMES)
            else:
                blocks = self._chosen_classes(source, bar)
                if table:
                    for_scores = Basis(self.score_settings, stamp)
                    new = stack.enter_context(
                        progress.writing(table, for_scores)
                    )
                    writer = score_table_writer(new, self.classes)
                    blocks = _tapped(blocks, stack.enter_context(writer))
            blocks = _tapped(blocks, peaks.add) if plot else blocks
            blocks = _tapped(blocks, lambda _: ledger.commit_if_due())
            for event in events_in(blocks, self.classes, self.thresholds):
                ledger.add_events(file.key, [event])
        if plot:
            events = chain.from_iterable(ledger.events(file.key, Limits()))
            with progress.writing(plot, basis) as path:
                draw_recording(
                    file,
                    self.rate,
                    self.channel_of(file),
                    peaks.result(),
                    self.thresholds,
                    events,
                    path,
                )
        was, warnings, next_row, seconds = progress.earlier.recording(file.key)
        if source:
            assert source.duration is not None
            warnings, next_row = source.warnings, source.next_row
            seconds = source.duration
        elif was is None or was.stamp != stamp:
            # A kill came between its score table and its record.
            seconds = measure_duration(file.path)
        ledger.finish(file.key, Finished(basis, warnings, next_row, seconds))
        file.warn(warnings)

    def _chosen_classes(self, source: Source, bar: tqdm) -> Iterator[Scores]:
        done = bar.n
        for timestamps, values in source:
            yield Scores(timestamps, values[:, self.columns])
            if seconds := source.expected_duration:
                bar.update(done + min(timestamps[-1] / seconds, 0.99) - bar.n)

    def _is_done(
        self, file: ListedFile, basis: Basis, progress: Progress
    ) -> bool:
        """Whether all that is wanted of a file, as it is now, has been made."""
        for_scores = basis._replace(settings=self.score_settings)
        wanted = (self._table(file), for_scores), (self._plot(file), basis)
        return basis == (self.event_settings, file.stamp()) and all(
            progress.is_current(path, made) for path, made in wanted if path
        )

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
        return self.scores and self.scores / f"{file.stem}.tsv"

    def _plot(self, file: ListedFile) -> Path | None:
        return self.plots and self.plots / f"{file.stem}.png"


def _tapped(blocks: Iterable[Scores], take: Callable) -> Iterator[Scores]:
    for block in blocks:
        take(block)
        yield block
