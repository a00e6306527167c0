"""From label files and folders of audio to checked, repaired recordings."""

import functools
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from cmt_plugin.data.dcase_tables import read_filenames
from cmt_plugin.data.manifest import Recording, Repair
from cmt_plugin.data.plain_audio import Probe
from cmt_plugin.errors import InputError, first_few
from cmt_plugin.events import (
    clip_id,
    clip_to,
    merge_overlaps,
    require_mostly_within,
)
from cmt_plugin.field.file_search import list_files
from cmt_plugin.field.labels.intervals import Cover
from cmt_plugin.field.labels.label_set import ClipLabels, LabelSet
from cmt_plugin.field.labels.name_matching import AudioFolder, Fit
from cmt_plugin.field.labels.options import LabelOptions
from cmt_plugin.field.labels.reading import LabelReader
from cmt_plugin.field.labels.repair import fit_labels, without_times
from cmt_plugin.field.labels.sounds import some_lengths
from cmt_plugin.field.labels.times import (
    GIVE_THE_UNIT,
    require_fit,
    require_lengths,
)
from cmt_plugin.field.labels.track_names import by_recording


class Source(NamedTuple):
    """Where some of a split's clips come from.

    Arguments
    ---------
    split : str
        "strong", "weak", "unlabeled", "valid" or "test".
    folder : pathlib.Path or None
        The audio. With None, it is beside the labels.
    tables : sequence of pathlib.Path
        Label files, or folders of them. Without any, every audio file in the
        folder is an unlabelled clip.
    names_identify : bool
        Whether a name means the same clip in every such source.
    """

    split: str
    folder: Path | None
    tables: Sequence[Path] = ()
    names_identify: bool = False


@dataclass
class Listing:
    """A table's labels, read before any audio so that mistakes show at once.

    Arguments
    ---------
    source : Source
        Where they came from.
    table, folder : pathlib.Path
        One of its tables, if it has any, and that table's audio.
    is_weak : bool
        Whether the labels have no times.
    names : list of str
        The recordings that it lists.
    labels : dict
        Their labels, by name.
    files : dict
        The real path of each name that has audio.
    repairs : list of Repair
        What reading and matching changed or left out.
    """

    source: Source
    table: Path | None
    folder: Path
    is_weak: bool
    names: list[str] = field(default_factory=list)
    labels: dict[str, ClipLabels] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    repairs: list[Repair] = field(default_factory=list)

    @property
    def split(self) -> str:
        """The source's split; weak validation labels have their own."""
        weak = self.source.split == "valid" and self.is_weak
        return "valid_weak" if weak else self.source.split


def _audio_folder(labels: Path) -> Path:
    """Gives the folder that labels are in, or themselves if they hold audio."""
    if not labels.is_dir():
        return labels.parent
    has_audio = list_files(labels, passed_over=lambda name, reason: None)
    return labels if has_audio else labels.absolute().parent


def read_listings(
    sources: Sequence[Source], options: LabelOptions | None = None
) -> list[Listing]:
    """Reads every source, and gives a recording in several tables to the first.

    Arguments
    ---------
    sources : sequence of Source
        The label files and folders of audio.
    options : LabelOptions, optional
        How to read the labels.

    Returns
    -------
    listings : list of Listing
    """
    reader = LabelReader(options)
    parts = [_read_source(source, reader) for source in sources]
    reader.check_flags()
    reader.check_spelling()
    # A glob gives many tables for one folder, which is searched only once.
    search = functools.cache(_search)
    groups = [
        [_listing(source, *part, reader, search) for part in some]
        for source, some in zip(sources, parts)
    ]
    listings = [listing for group in groups for listing in group]
    for group in groups:
        clips = (clip for listing in group for clip in listing.labels.values())
        require_lengths(clips, group[0].table)
    tests = [listing for listing in listings if listing.split == "test"]
    if len({listing.is_weak for listing in tests}) > 1:
        raise InputError(
            f"{first_few([str(listing.table) for listing in tests])}: "
            "some test labels have times and some do not. Give one kind."
        )
    known: dict[tuple[str, str], ClipLabels] = {}
    for listing in (each for some in groups if len(some) > 1 for each in some):
        for name, path in list(listing.files.items()):
            labels = listing.labels[name]
            first = known.setdefault((listing.split, path), labels)
            if first is not labels:
                first.extend(listing.labels.pop(name))
                del listing.files[name]
        listing.names = sorted(listing.labels)
    return listings


def _read_source(
    source: Source, reader: LabelReader
) -> Sequence[tuple[Path | None, LabelSet]]:
    if source.split == "unlabeled" or not source.tables:
        return [(next(iter(source.tables), None), LabelSet())]
    parts = reader.read_all(source.tables, as_weak=source.split == "weak")
    for table, labels in parts:
        if labels.is_weak and source.split == "strong":
            raise InputError(
                f"{table}: these labels have no onset and offset. Give them as "
                "--weak_tsv, or name their times with --columns."
            )
    return parts


def _search(folder: Path) -> tuple[AudioFolder, dict[str, str]]:
    """Gives the audio, and the reason for each file that is passed over."""
    strays: dict[str, str] = {}
    files = list_files(folder, passed_over=strays.__setitem__)
    return AudioFolder(folder, files), strays


def _listing(
    source: Source,
    table: Path | None,
    labels: LabelSet,
    reader: LabelReader,
    search: Callable,
) -> Listing:
    """Finds the audio for each of a table's names, and fits times to it."""
    home = source.folder or table and _audio_folder(table)
    assert home is not None
    listing = Listing(
        source, table, home, labels.is_weak or source.split == "weak"
    )
    # Marks name their audio by whole paths, and may lie in any large folder.
    is_located = bool(labels.clips) and not labels.tracks
    is_located &= all(
        os.path.isabs(n) and os.path.isfile(n) for n in labels.clips
    )
    folder, strays = (AudioFolder(home, []), {}) if is_located else search(home)
    if table is None:
        listing.names = folder.files
        # Links may give one file several names.
        paths = {folder.identity(n): n for n in reversed(folder.files)}
        listing.files = {name: path for path, name in paths.items()}
    elif source.split == "unlabeled":
        listing.names = read_filenames(table)
        _match(listing, folder, set(listing.names))
    else:
        listing.labels = by_recording(labels, folder)
        listing.names = sorted(listing.labels)
        _match(listing, folder, labels.clips.keys())
        if not listing.is_weak and (files := listing.files):
            heard = {name: listing.labels[name] for name in files}
            reader.settle_times(table, labels, heard, files)
            require_fit(labels, heard, some_lengths(heard, files), table)
    if listing.is_weak and not labels.is_weak:
        labels.note("took only the classes, and not the times", table)
        for name, clip in listing.labels.items():
            listing.labels[name] = without_times(clip)
    for name, reason in strays.items():
        if name not in listing.files:
            labels.note(f"passed over: {reason}", name)
    strays.clear()
    listing.repairs[:0] = (
        Repair(listing.split, what, place, "places")
        for what, places in labels.notes.items()
        for place in places
    )
    return listing


def find_recordings(
    listing: Listing,
    probes: Mapping[str, Probe],
    repairs: list[Repair],
    classes: Collection[str] = (),
) -> list[Recording]:
    """Joins labels to usable audio.

    Arguments
    ---------
    listing : Listing
        The labels and their files.
    probes : mapping
        What decoding each of those files has shown.
    repairs : list of Repair
        What is changed or left out is added to it.
    classes : collection of str
        Those that a recording's labels do not cover are unknown in it.

    Returns
    -------
    recordings : list of Recording
    """
    repairs += listing.repairs
    files = sorted(listing.files.items())
    heard = (
        (listing.labels[name].selections(), probes[path].duration)
        for name, path in files
        if name in listing.labels and not probes[path].problem
    )
    require_mostly_within(heard, listing.table, GIVE_THE_UNIT)
    recordings = []
    for name, path in files:
        recording, changes = _recording(listing, name, probes[path], classes)
        recordings += [recording] if recording else []
        repairs += (Repair(listing.split, what, name) for what in changes)
    return recordings


def _match(
    listing: Listing, folder: AudioFolder, fixed: Collection[str]
) -> None:
    matches = folder.match_all(listing.names, listing.table, fixed)
    split = listing.split
    bare = (file for fit, file in matches.values() if fit == Fit.BARE_NAME)
    if len(places := sorted(set(map(os.path.dirname, bare)))) > 1:
        what = "found bare names in several folders"
        listing.repairs += (Repair(split, what, p, "places") for p in places)
    for name in listing.names:
        if name not in matches:
            listing.repairs.append(Repair(split, "left out: no audio", name))
            continue
        fit, file = matches[name]
        listing.files[name] = folder.identity(file)
        if fit == Fit.END_OF_PATH:
            what = "found the audio by the end of its path"
            listing.repairs.append(Repair(split, what, f"{name} as {file}"))


def _recording(
    listing: Listing, name: str, probed: Probe, classes: Collection[str]
) -> tuple[Recording | None, list[str]]:
    """Gives a recording unless it is left out, and what to report of it."""
    if probed.problem:
        return None, [f"left out: {probed.problem}"]
    path, duration = listing.files[name], probed.duration
    recording = Recording(clip_id(name), path, duration, digest=probed.digest)
    if (clip := listing.labels.get(name)) is None:
        return recording, list(probed.warnings)
    marked = None
    if clip.is_marks and not listing.is_weak:
        known = Cover(clip.unknown).remains_of(clip.checked) + clip.events
        if not (marked := merge_overlaps(clip_to(known, duration))):
            return None, ["left out: nothing in it is marked"]
    fitted = fit_labels(clip, duration, classes)
    recording = recording._replace(
        events=None if listing.is_weak else fitted.events,
        labels=sorted({*clip.tags, *(event.label for event in fitted.events)}),
        soft=fitted.soft,
        unknown=fitted.unknown,
        marked=marked,
    )
    return recording, [*probed.warnings, *fitted.changes]
