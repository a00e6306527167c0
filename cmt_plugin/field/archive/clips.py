"""Saving detections as short sound files, in a folder for each class."""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import soundfile
from tqdm import tqdm

from cmt_plugin.audio.reading import AudioReader
from cmt_plugin.errors import InputError
from cmt_plugin.events import Event
from cmt_plugin.field.archive.ledger import Basis
from cmt_plugin.field.archive.listing import ListedFile
from cmt_plugin.field.archive.progress import Progress
from cmt_plugin.field.labels.sounds import sample_rate_of
from cmt_plugin.files import digest_of
from cmt_plugin.text import plain_name

_BLOCK_SAMPLES = 2**23
_MOST_NAME_BYTES = 160
# What some file system refuses, hides or drops, or a shell takes for a flag.
_UNSAFE = re.compile(r'[\0-\x1f/\\:*?"<>|]|^[-. ]|[. ]$')
# Other kinds of sample fit in 24 bits.
_KEPT_SUBTYPES = "PCM_16", "FLOAT"


class Clips(NamedTuple):
    """Which detections to save, and where.

    Arguments
    ---------
    folder : pathlib.Path
        An absolute path.
    context : float
        The seconds to keep before and after each.
    n_best : int, optional
        How many of each class to keep, by score. By default, all.
    """

    folder: Path
    context: float
    n_best: int | None = None

    def require_outside(self, inputs: Iterable[Path]) -> None:
        """Refuses a folder in which the next job would find the clips."""
        for given in inputs:
            if self.folder.is_relative_to(given.resolve()):
                raise InputError(
                    f"--clips {self.folder} lies in {given}, so the clips "
                    "would be taken for recordings. Give a folder outside it."
                )

    def save(
        self,
        files: Sequence[ListedFile],
        classes: Sequence[str],
        channel_of: Callable[[ListedFile], int | None],
        settings: str,
        progress: Progress,
    ) -> None:
        """Writes the clips that are missing, and removes the outdated ones.

        Arguments
        ---------
        files : sequence of ListedFile
            The recordings that are done.
        classes : sequence of str
            All of the model's classes.
        channel_of : callable
            Gives the channel that was read in a file.
        settings : str
            A hash of all that decided the events.
        progress : Progress
            Holds the events, and what the job has written.
        """
        folders, stems = safe_names(classes), safe_names(f.stem for f in files)
        best = self._best(files, progress) if self.n_best else None
        for file in tqdm(files, "clips", unit=" files", delay=2):
            owner = digest_of(self.folder, file.path, file.channel)
            basis = Basis(
                settings, owner + digest_of(file.stamp(), self.context)
            )
            events = _events(file, progress) if best is None else best[file]
            paths = {
                self.folder.joinpath(
                    folders[e.label],
                    f"{e.confidence:.3f}_{stems[file.stem]}_{e.onset}s.wav",
                ): e
                for e in sorted(events)
            }
            missing = (
                (path, event)
                for path, event in paths.items()
                if not progress.is_current(path, basis)
            )
            self._cut(file, channel_of(file), missing, basis, progress)
            progress.remove_outputs(owner, but=paths)

    def _best(
        self, files: Sequence[ListedFile], progress: Progress
    ) -> dict[ListedFile, list[Event]]:
        heaps: dict[str, list[tuple]] = defaultdict(list)
        for number, file in enumerate(files):
            for event in _events(file, progress):
                heap = heaps[event.label]
                heapq.heappush(heap, (event.confidence, -number, event))
                if len(heap) > (self.n_best or 0):
                    heapq.heappop(heap)
        best = defaultdict(list)
        for heap in heaps.values():
            for _, number, event in heap:
                best[files[-number]].append(event)
        return best

    def _cut(
        self,
        file: ListedFile,
        channel: int | None,
        clips: Iterable[tuple[Path, Event]],
        basis: Basis,
        progress: Progress,
    ) -> None:
        reader, rate = None, 0
        with ExitStack() as stack:
            for path, event in clips:
                rate = rate or sample_rate_of(str(file.path))
                first = max(round((event.onset - self.context) * rate), 0)
                stop = round((event.offset + self.context) * rate)
                # A reader only goes forward, and a long clip takes it far.
                if reader is None or first < reader.held_from:
                    stack.close()
                    reader = AudioReader(file.path, rate, channel)
                    stack.enter_context(reader)
                with progress.writing(path, basis) as scratch:
                    _write(reader, first, stop, scratch)
                progress.own.commit_if_due()


def safe_names(names: Iterable[str]) -> dict[str, str]:
    """Spells each as a file's name that no other has, whatever the system.

    Example
    -------
    >>> [name[:6] for name in safe_names(["../owl", "Toad", "toad"]).values()]
    ['_._owl', 'Toad~9', 'toad~d']
    """
    ends = {n: n.encode()[-_MOST_NAME_BYTES:] for n in names}
    safe = {
        n: _UNSAFE.sub("_", e.decode(errors="ignore")) for n, e in ends.items()
    }
    folded = {name: plain_name(safe[name]).casefold() for name in safe}
    uses = Counter(folded.values())
    return {
        name: spelt + f"~{digest_of(name)[:8]}" * (uses[folded[name]] > 1)
        for name, spelt in safe.items()
    }


def _events(file: ListedFile, progress: Progress) -> Iterator[Event]:
    return (event for part in progress.events(file) for event in part)


def _write(reader: AudioReader, first: int, stop: int, path: Path) -> None:
    source = reader.file
    subtype = source.subtype if source.subtype in _KEPT_SUBTYPES else "PCM_24"
    try:
        with soundfile.SoundFile(
            bytes(path), "w", source.samplerate, 1, subtype, format="WAV"
        ) as clip:
            for start in range(first, stop, _BLOCK_SAMPLES):
                clip.write(
                    reader.read(start, min(start + _BLOCK_SAMPLES, stop))
                )
    except soundfile.LibsndfileError as error:
        raise InputError(
            f"{path.parent}: a clip cannot be written. If the disk is full, "
            "make room and give the same command again."
        ) from error
