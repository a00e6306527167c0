"""Detection over many files, which can be killed and started again."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tqdm import tqdm

from cmt_plugin.devices import choose_device
from cmt_plugin.errors import InputError, first_few
from cmt_plugin.field.archive.ledger import Basis, Ledger
from cmt_plugin.field.archive.listing import ListedFile, Shard, find_recordings
from cmt_plugin.field.archive.outputs import EventOutput
from cmt_plugin.field.archive.progress import (
    Progress,
    explaining_ledger_errors,
    lock_progress,
)
from cmt_plugin.field.archive.worker import Task, Worker
from cmt_plugin.field.labels.label_set import NamedEvents
from cmt_plugin.files import keep_aside, mark_unfinished, open_text, output_text
from cmt_plugin.inference.detector import SoundEventDetector
from cmt_plugin.inference.scanning import BATCH_SIZE
from cmt_plugin.messages import Failures, say, warn
from cmt_plugin.scores import Threshold, class_thresholds, require_classes
from cmt_plugin.semisup.processes import (
    merge_over_processes,
    process_count,
    process_rank,
)
from cmt_plugin.training.main_process import on_main_process

_GPU_BATCH_SIZE = 64


def load_detector(folder: Path, device: str | None) -> SoundEventDetector:
    """Loads a local model folder, turning any failure into one message."""
    options = {"device": choose_device(device)}
    try:
        return SoundEventDetector.from_hparams(folder, run_opts=options)
    except InputError:
        raise
    # The YAML runs constructors, so a damaged one may raise anything.
    except Exception as error:
        raise InputError(f"{folder}: cannot be loaded: {error}") from error


class DetectionJob:
    """Runs a detector over files and folders, in every process of a group.

    Arguments
    ---------
    detector : SoundEventDetector
        The model.
    inputs : sequence of pathlib.Path
        Files, and folders to search at any depth.
    threshold : float or mapping
        The score above which a class is active, or such scores by class.
    plots : pathlib.Path, optional
        A folder for a picture of each file.
    channel : int, optional
        The channel to read, counted from 1. By default, all are averaged.
    scores : pathlib.Path, optional
        A folder for a table of each file's scores.
    classes : sequence of str, optional
        Those to report; by default, all.
    shard : Shard, optional
        The part of the files to do; by default, all.
    batch_size : int, optional
        Windows per batch; by default 8 on a CPU, and otherwise 64.
    """

    def __init__(
        self,
        detector: SoundEventDetector,
        inputs: Sequence[Path],
        threshold: Threshold,
        plots: Path | None = None,
        channel: int | None = None,
        scores: Path | None = None,
        classes: Sequence[str] | None = None,
        shard: Shard | None = None,
        batch_size: int | None = None,
    ) -> None:
        require_classes(classes or (), detector.classes)
        thresholds = class_thresholds(threshold, detector.classes)
        on_cpu = str(detector.device) == "cpu"
        self.inputs, self.shard = inputs, shard or Shard()
        self.worker = Worker(
            detector,
            {c: t for c, t in thresholds.items() if c in (classes or [c])},
            channel,
            scores and scores.resolve(),
            plots and plots.resolve(),
            batch_size or (BATCH_SIZE if on_cpu else _GPU_BATCH_SIZE),
        )
        self.files: list[ListedFile] = []

    def write(
        self, form: str, output: Path | None, with_scores: bool = False
    ) -> None:
        """Writes every readable file's events; then raises, if any was not.

        Arguments
        ---------
        form : str
            "tsv", "csv", "json", "audacity" or "raven".
        output : pathlib.Path, optional
            A file or a folder; by default, standard output.
        with_scores : bool
            Whether to write each event's confidence.
        """
        worker = self.worker
        worker.failures = Failures()
        is_one = len(self.inputs) == 1 and not os.path.isdir(self.inputs[0])
        events = EventOutput(form, output, is_one, with_scores, worker.rate / 2)
        on_main_process(self._list_files, events)
        with ExitStack() as stack:
            folder = on_main_process(self._take_folder, events, stack)
            if not folder.is_dir():
                raise InputError(
                    f"{folder} is not on this machine. Give an --output on a "
                    "disk that all of the machines share."
                )
            stack.enter_context(explaining_ledger_errors(folder))
            progress = Progress(folder)
            stack.callback(progress.earlier.close)
            pending, marks = on_main_process(self._begin, events, progress)
            is_live = events.is_stream and process_count() == 1
            self._work(
                pending[process_rank()], progress, events if is_live else None
            )
            failed = merge_over_processes({process_rank(): worker.failures})
            if process_rank() > 0:
                return
            worker.failures.names = sum((f.names for f in failed.values()), [])
            progress.gather()
            failures = set(worker.failures.names)
            done = [file for file in self.files if file.name not in failures]
            # An empty table must not take the place of the last result.
            if done or not failures:
                if not is_live:
                    self._write_events(done, events, progress)
                self._set_aside_leftovers(events, progress)
            for mark in marks:
                mark.unlink(missing_ok=True)
        worker.failures.raise_if_any(has_written=bool(done))

    def _list_files(self, events: EventOutput) -> None:
        found = find_recordings(self.inputs, self.worker.failures)
        self.files = list(filter(self.shard.holds, found))
        empty = set(self.worker.failures.names)
        mistyped = [
            str(given)
            for given in self.inputs
            if str(given) in empty or not os.path.exists(given)
        ]
        if mistyped and events.has_earlier_table:
            raise InputError(
                f"Found no audio at {first_few(mistyped)}, so {events.path} is "
                "left as it was. Correct that name, or leave it out."
            )

    def _take_folder(self, events: EventOutput, stack: ExitStack) -> Path:
        """Progress lies with the first of the outputs that stays on disk."""
        if events.path and not (events.is_stream or events.is_folder):
            folder = events.path.with_name(f".{events.path.name[:50]}.progress")
        elif homes := self._folders(events):
            folder = homes[0] / f".progress{self.shard}"
        else:
            return Path(stack.enter_context(TemporaryDirectory()))
        stack.callback(lock_progress(folder).release)
        # The processes must not all make the tables at once.
        with explaining_ledger_errors(folder):
            Progress(folder).earlier.close()
        return folder

    def _begin(
        self, events: EventOutput, progress: Progress
    ) -> tuple[list[list[Task]], list[Path]]:
        """Gives each process what it has still to do, and marks the folders."""
        worker, n_outdated = self.worker, 0
        progress.gather()
        self._require_own_table(events, progress)
        pending: list[list[Task]] = [[] for _ in range(process_count())]
        for rank, tasks in enumerate(pending):
            row = None
            for file in self.files[rank :: len(pending)]:
                basis, warnings, next_row = progress.earlier.recording(
                    file.name
                )
                if is_done := worker.is_done(file, progress):
                    for phrase in warnings:
                        warn(f"{file.path}: {phrase}")
                else:
                    tasks.append(Task(file, row))
                row = next_row if is_done else None
                n_outdated += bool(basis and basis[0] != worker.event_settings)
        if n_outdated:
            say("The model or a setting has changed, so the job starts afresh.")
        if n_done := len(self.files) - sum(map(len, pending)):
            say(f"{n_done:,} of {len(self.files):,} files are already done.")
        marks = [
            mark_unfinished(f, f"{self.shard}") for f in self._folders(events)
        ]
        return pending, marks

    def _require_own_table(
        self, events: EventOutput, progress: Progress
    ) -> None:
        """A shard must not replace the table of another, or of all files."""
        if self.shard.total == 1 or not events.has_earlier_table:
            return
        assert events.path is not None
        basis, _ = progress.earlier.output(events.path)
        if basis and basis.stamp != str(self.shard):
            raise InputError(
                f"{events.path} holds the events of other files than this "
                "shard's. Give each --shard an --output of its own."
            )

    def _work(
        self,
        own: Sequence[Task],
        progress: Progress,
        live: EventOutput | None,
    ) -> None:
        quiet = process_rank() > 0 or not own
        progress.begin_part()
        try:
            with closing(self.worker.work(own, progress, quiet)) as steps:
                if live:
                    files = {task.file for task in own}
                    clips = self._as_they_come(files, steps, progress)
                    with output_text(live.path) as stream:
                        live.write(stream, clips)
                for _ in steps:
                    pass
        finally:
            progress.end_part()

    def _as_they_come(
        self,
        pending: set[ListedFile],
        steps: Iterator[bool],
        progress: Progress,
    ) -> NamedEvents:
        # On a terminal, the events would otherwise run on from the bar.
        on_terminal = sys.stdout.isatty()
        hide_bar: Any = tqdm.external_write_mode if on_terminal else nullcontext
        for file in self.files:
            if file not in pending:
                yield from _stored([file], progress.earlier)
            elif next(steps):
                with hide_bar():
                    yield from _stored([file], progress.own)

    def _write_events(
        self, files: list[ListedFile], events: EventOutput, progress: Progress
    ) -> None:
        ledger = progress.earlier
        if events.is_stream:
            with output_text(events.path) as stream:
                return events.write(stream, _stored(files, ledger))
        basis = Basis(self.worker.event_settings, str(self.shard))
        tables = [(events.path, files)]
        tracks = ((events.path_for(file), [file]) for file in files)
        for path, some in tracks if events.is_folder else tables:
            assert path is not None
            with (
                progress.writing(path, basis) as scratch,
                open_text(scratch) as file,
            ):
                events.write(file, _stored(some, ledger))
            ledger.commit_if_due()

    def _set_aside_leftovers(
        self, events: EventOutput, progress: Progress
    ) -> None:
        """Another model's files would be read as this one's."""
        worker, folders = self.worker, self._folders(events)
        others = progress.earlier.outputs_of_other_settings(
            worker.event_settings, worker.score_settings
        )
        if left := [
            str(keep_aside(path))
            for path in others
            if any(map(path.is_relative_to, folders))
            and path.exists()
            and progress.is_untouched(path)
        ]:
            warn(
                "Files from another model or setting, whose recordings were "
                f"not done now, are kept as: {first_few(left)}"
            )

    def _folders(self, events: EventOutput) -> list[Path]:
        labels = events.path if events.is_folder else None
        folders = labels, self.worker.score_folder, self.worker.plot_folder
        return [folder for folder in folders if folder]


def _stored(files: Iterable[ListedFile], ledger: Ledger) -> NamedEvents:
    for file in files:
        if ledger.recording(file.name).basis is None:
            raise InputError(
                f"{ledger.path.parent} lacks the work on {file.name}. Is it on "
                "a disk that all of the machines share?"
            )
        yield from ((file.name, some) for some in ledger.events(file.name))
