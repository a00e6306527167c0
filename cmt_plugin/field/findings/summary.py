"""From tables of events to one of counts, and to a plot of activity."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import pandas as pd

from cmt_plugin.errors import InputError, first_few
from cmt_plugin.events import merge_overlaps
from cmt_plugin.field.findings.clock_table import clock_header, clock_tallies
from cmt_plugin.field.findings.tally import Tally, Track
from cmt_plugin.field.labels.conversion import read_recordings
from cmt_plugin.field.labels.options import LabelOptions
from cmt_plugin.field.labels.sounds import seconds_of
from cmt_plugin.messages import say, warn


def count_events(
    paths: Sequence[Path],
    options: LabelOptions,
    by_minute: bool = False,
    audio_folder: Path | None = None,
) -> Tally:
    """Counts the events of tables that share no recording.

    Arguments
    ---------
    paths : sequence of pathlib.Path
        Tables with clock times, or one label file or folder of another kind.
    options : LabelOptions
        How to read them.
    by_minute : bool
        As for ``Tally``.
    audio_folder : pathlib.Path, optional
        The recordings of labels that do not state their lengths.

    Returns
    -------
    tally : Tally
    """
    headers = {file: clock_header(file) for p in paths for file in _tables(p)}
    if len(paths) == 1 and not all(headers.values()):
        return _count_labels(paths[0], options, audio_folder)
    whole = Tally(by_minute)
    for path, header in headers.items():
        if header is None:
            raise InputError(
                f"{path}: only tables from detect --format csv can be given "
                "together. Give other label files as their folder."
            )
        for tally in clock_tallies(path, header, options, by_minute):
            if shared := tally.tracks.keys() & whole.tracks:
                raise InputError(
                    f"{path}: two tables have {min(n for n, _ in shared)}, "
                    "which would count twice. If two recordings have that "
                    "name, detect in the folder that holds both."
                )
            whole.tracks |= tally.tracks
            whole.classes |= tally.classes
    if channel := options.channel:
        whole.tracks = {
            k: t for k, t in whole.tracks.items() if k[1] == channel
        }
        if not whole.tracks:
            raise InputError(f"{paths[0]}: no row names channel {channel}.")
    # A class that was never detected is in no table, and its count is 0.
    named = {*options.classes, *options.new_names.values()} - {""}
    if unseen := named - whole.classes:
        warn(f"No event is of the class {first_few(sorted(unseen))}.")
    whole.classes.update(options.classes)
    if n_joined := whole.join_across_files():
        say(f"Events that run on into the next file count once: {n_joined:,}.")
    return whole


def require_starts(tally: Tally, paths: Sequence[Path]) -> None:
    """Refuses a tally that has no clock times, and names what lacks them."""
    tracks = tally.tracks.values()
    unknown = list(dict.fromkeys(t.name for t in tracks if not t.start))
    if not any(track.start for track in tracks):
        raise InputError(
            f"{first_few([str(path) for path in paths])}: no recording has a "
            "recording_start, so events can be counted only by recording, and "
            "not plotted. Write the table with detect --format csv, and if "
            "need be --time_pattern."
        )
    if unknown:
        warn(
            "These recordings are in no period, because their start is "
            f"unknown: {first_few(unknown, 3)}."
        )
    if len(zones := tally.zones()) > 1:
        warn(f"Each recording counts on its own clock: {first_few(zones)}.")


def hourly_counts(tally: Tally) -> tuple[pd.DataFrame, pd.Series]:
    """Each class's count in each recorded hour, and the hour's seconds."""
    starts, seconds, counts = [], [], []
    for name, _, recorded, totals in tally.periods("hour"):
        starts.append(datetime.fromisoformat(name).replace(tzinfo=None))
        seconds.append(recorded)
        counts.append([total.count for total in totals.values()])
    hours, classes = pd.DatetimeIndex(starts), sorted(tally.classes)
    return pd.DataFrame(counts, hours, classes), pd.Series(seconds, hours)


def _tables(path: Path) -> list[Path]:
    """A file, or the CSV files in a folder."""
    if not path.exists():
        raise InputError(f"{path}: no such table.")
    return sorted(path.glob("[!.]*.csv")) or [path]


def _count_labels(
    path: Path, options: LabelOptions, audio_folder: Path | None
) -> Tally:
    """Counts events as scoring does, so those that overlap are one."""
    labels, clips, files = read_recordings(path, options, audio_folder)
    if labels.is_weak:
        raise InputError(f"{path}: weak labels have no events to count.")
    if len(labels.channels) > 1 and not options.channel:
        labels.note("pooled the channels; choose one with --channel", path)
    tally = Tally()
    for name, clip in clips.items():
        track = tally.tracks[name, None] = Track(name, covered=clip.covered)
        with suppress(KeyError, InputError):
            track.seconds = seconds_of(files[name])
        rows = [event for event in clip.selections() if event.label]
        events = merge_overlaps(rows, clip.is_segments or bool(clip.soft))
        if len(events) < len(rows):
            labels.note("counted rows that overlap or run on as one", name)
        for event in events:
            tally.add(track, event.label, event.onset, event.duration)
    for sentence in labels.sentences():
        warn(sentence)
    return tally
