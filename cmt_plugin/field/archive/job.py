"""Detection over many files, which can be killed and started again."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, nullcontext
from functools import cached_property
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TextIO

from tqdm import tqdm

from cmt_plugin.audio.metadata import time_expansion
from cmt_plugin.errors import InputError, first_few
from cmt_plugin.field.archive.clips import Clips
from cmt_plugin.field.archive.ledger import Basis, Limits
from cmt_plugin.field.archive.listing import ListedFile, Shard, find_recordings
from cmt_plugin.field.archive.progress import (
    Progress,
    lock_progress,
    open_progress,
)
from cmt_plugin.field.archive.starts import Starts
from cmt_plugin.field.archive.team import Team
from cmt_plugin.field.archive.worker import Tasks, Worker
from cmt_plugin.field.labels.event_output import FILE_ENDINGS, EventOutput
from cmt_plugin.field.labels.formats.raven_output import RavenSound
from cmt_plugin.field.labels.label_set import Part, Timing
from cmt_plugin.files import (
    digest_of,
    is_stream,
    keep_aside,
    mark_unfinished,
    open_text,
    output_text,
)
from cmt_plugin.inference.detector import Detector
from cmt_plugin.messages import say, warn


class DetectionJob:
    """Runs a detector over files and folders, in every process of a group.

    Arguments
    ---------
    detector : Detector
        The model.
    inputs : sequence of pathlib.Path
        Files, and folders to search at any depth.
    *args, **kwargs
        The other arguments of ``Worker``, which say what is made of each file.
    shard : Shard, optional
        The part of the files to do; by default, all.
    limits : Limits, optional
        Which detections are joined, and which are dropped.
    starts : Starts, optional
        Finds the recordings' starts, for a table with clock times.
    clips : Clips, optional
        Which detections to save as sound.
    """

    def __init__(
        self,
        detector: Detector,
        inputs: Sequence[Path],
        *args: Any,
        shard: Shard | None = None,
        limits: Limits | None = None,
        starts: Starts | None = None,
        clips: Clips | None = None,
        **kwargs: Any,
    ) -> None:
        self.inputs, self.shard = inputs, shard or Shard()
        self.limits, self.starts = limits or Limits(), starts or Starts()
        self.worker = Worker(detector, *args, **kwargs)
        self.clips, self.classes = clips, detector.classes
        self.settings = digest_of(self.worker.event_settings, self.limits)

    def write(self, *output: Any) -> None:
        """Writes every readable file's events; then raises, if any was not.

        Arguments
        ---------
        *output
            The fields of an ``EventOutput``.
        """
        worker, failures = self.worker, self.worker.failures
        self.output = EventOutput(*output)
        path = self.output.path
        # The table or the folder of labels, unless the events go to a stream.
        self.path = path.resolve() if path and not is_stream(path) else None
        labels = self.path if self.output.is_folder else None
        clips = self.clips.folder if self.clips else None
        wanted = labels, worker.scores, worker.plots, clips
        self.folders = list(filter(None, wanted))
        with ExitStack() as stack:
            self.team = team = Team(stack)
            folder, pending, notes = team.on_first(self._begin, stack)
            progress = stack.enter_context(open_progress(folder, self.limits))
            tasks = pending[team.rank]
            is_live = not self.path and team.size == 1
            quiet = team.rank > 0 or not tasks
            with (
                progress.own_part(),
                closing(worker.work(tasks, progress, quiet)) as steps,
            ):
                if is_live:
                    self._write(self._as_they_come(tasks, steps), progress)
                for _ in steps:
                    pass
            failed = team.merge(dict.fromkeys(failures.names))
            if team.rank > 0:
                return
            failures.names = list(failed)
            progress.gather()
            done = [file for file in self.files if file.name not in failed]
            # An empty table must not take the place of the last result.
            if done or not failed:
                if not is_live:
                    self._write(done, progress)
                self.starts.report()
                if self.clips:
                    self.clips.save(
                        done,
                        self.classes,
                        worker.channel_of,
                        self.settings,
                        progress,
                    )
                self._set_aside_leftovers(progress)
            for note in notes:
                note.unlink(missing_ok=True)
        failures.raise_if_any(has_written=bool(done))

    def _begin(self, stack: ExitStack) -> tuple[Path, list[Tasks], list[Path]]:
        """Gives the progress folder, each process's tasks, and the notes."""
        self._list_files()
        folder, n_processes = self._take_folder(stack), self.team.size
        with open_progress(folder, self.limits) as progress:
            progress.gather()
            self._require_own_table(progress)
            pending = [
                self.worker.pending(self.files[rank::n_processes], progress)
                for rank in range(n_processes)
            ]
        if self.worker.has_outdated_work:
            say("The model or a setting has changed, so the job starts afresh.")
        if n_done := len(self.files) - sum(map(len, pending)):
            say(f"{n_done:,} of {len(self.files):,} files are already done.")
        notes = [mark_unfinished(f, str(self.shard)) for f in self.folders]
        return folder, pending, notes

    def _list_files(self) -> None:
        found = find_recordings(self.inputs, self.worker.failures)
        self.starts.require_a_match(found)
        self.files = list(filter(self.shard.holds, found))
        if self.output.with_channels:
            self.files = [c for file in self.files for c in file.by_channel()]
        empty = set(self.worker.failures.names)
        mistyped = [
            given
            for given in map(str, self.inputs)
            if given in empty or not os.path.exists(given)
        ]
        if mistyped and self.path and self.path.is_file():
            raise InputError(
                f"Found no audio at {first_few(mistyped)}, so {self.path} is "
                "left as it was. Correct that name, or leave it out."
            )

    def _take_folder(self, stack: ExitStack) -> Path:
        """Progress lies with the first of the outputs that stays on disk."""
        if self.path and not self.output.is_folder:
            folder = self.path.with_name(f".{self.path.name[:50]}.progress")
        elif self.folders:
            folder = self.folders[0] / f".progress{self.shard}"
        else:
            return Path(stack.enter_context(TemporaryDirectory()))
        stack.callback(lock_progress(folder).release)
        return folder

    def _require_own_table(self, progress: Progress) -> None:
        """A shard must not replace the table of another, or of all files."""
        if self.shard.total > 1 and self.path and self.path.is_file():
            basis, _ = progress.earlier.output(self.path)
            if basis and basis.stamp != str(self.shard):
                raise InputError(
                    f"{self.path} holds the events of other files than this "
                    "shard's. Give each --shard an --output of its own."
                )

    def _as_they_come(
        self, tasks: Tasks, steps: Iterator[bool]
    ) -> Iterator[ListedFile]:
        # On a terminal, the events would otherwise run on from the bar.
        on_terminal = sys.stdout.isatty()
        hide_bar: Any = tqdm.external_write_mode if on_terminal else nullcontext
        for file in self.files:
            if file not in tasks or next(steps):
                with hide_bar():
                    yield file

    def _write(self, files: Iterable[ListedFile], progress: Progress) -> None:
        if self.path is None:
            with output_text(self.output.path) as stream:
                self._write_table(stream, files, progress)
        elif self.output.is_folder:
            for name, own in groupby(files, self._label_file):
                self._write_file(self.path / name, own, progress)
        else:
            self._write_file(self.path, files, progress)

    def _label_file(self, file: ListedFile) -> str:
        # Raven's table can name channels, and Audacity's track cannot.
        if self.output.form == "raven":
            file = file._replace(channel=None)
        return file.stem + FILE_ENDINGS[self.output.form]

    def _write_file(
        self, path: Path, files: Iterable[ListedFile], progress: Progress
    ) -> None:
        basis = Basis(self.settings, str(self.shard))
        with progress.writing(path, basis) as new, open_text(new) as file:
            self._write_table(file, files, progress)
        progress.own.commit_if_due()

    def _write_table(
        self, table: TextIO, files: Iterable[ListedFile], progress: Progress
    ) -> None:
        worker = self.worker

        def sound_of(name: str) -> RavenSound:
            file = self.by_name[name]
            path, seconds = str(file.path), progress.seconds(file)
            return RavenSound.as_heard(
                path, worker.rate, worker.channel, seconds
            )

        self.output.write(table, self._parts(files, progress), sound_of)

    def _parts(
        self, files: Iterable[ListedFile], progress: Progress
    ) -> Iterator[Part]:
        timing = Timing()
        for file in files:
            if self.output.form == "csv" and file.channel in (None, 1):
                start, seconds = self.starts.of(file), progress.seconds(file)
                timing = Timing(start, seconds, time_expansion(file.path))
            for events in progress.events(file):
                yield Part(file.name, events, file.channel, timing)

    @cached_property
    def by_name(self) -> dict[str, ListedFile]:
        """Each recording, or its first channel."""
        return {file.name: file for file in reversed(self.files)}

    def _set_aside_leftovers(self, progress: Progress) -> None:
        """Another model's files would be read as this one's."""
        worker = self.worker
        others = progress.earlier.outputs_of_other_settings(
            self.settings, worker.event_settings, worker.score_settings
        )
        if left := [
            str(keep_aside(path))
            for path in others
            if any(map(path.is_relative_to, self.folders))
            and progress.is_untouched(path)
        ]:
            warn(
                "Files from another model or setting, whose recordings were "
                f"not done now, are kept as: {first_few(left)}"
            )
