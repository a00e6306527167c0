"""The folder that a review is written to."""

import re
from pathlib import Path

from cmt_plugin.errors import InputError, first_few
from cmt_plugin.field.review import media
from cmt_plugin.field.review.entries import Entry
from cmt_plugin.field.review.label_copies import write_copies
from cmt_plugin.field.review.page import media_names, write_page
from cmt_plugin.field.review.search import Search
from cmt_plugin.files import atomic_folder
from cmt_plugin.messages import warn

# What reading a label file changes in a path, or refuses.
_UNREADABLE = re.compile("[\r\n\\\\\xa0\ud800-\udfff]")


def check_output(output: Path) -> None:
    """Refuses, before any long work, a folder that would do harm."""
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise InputError(
            f"--output {output}: not an empty folder, and it may hold marks. "
            "Choose a new one."
        )
    output.mkdir(parents=True, exist_ok=True)


def write_review(output: Path, search: Search, n_entries: int) -> list[Entry]:
    """Searches, and writes the page, its media and the copies, or nothing.

    Arguments
    ---------
    output : pathlib.Path
        A folder that ``check_output`` has passed.
    search : Search
        The model and the recordings.
    n_entries : int
        The most that the page may hold.

    Returns
    -------
    entries : list of Entry
        Those on the page, in its order.
    """
    chosen = search.entries(n_entries)
    rate, shown = search.detector.sample_rate, {}
    band = search.detector.band
    # The search may have taken hours, and the folder may be in use by now.
    check_output(output)
    with atomic_folder(output.resolve()) as folder:
        (folder / "media").mkdir()
        for index, samples in search.stretches(chosen, "Drawing"):
            picture, sound = media_names(index)
            media.write_picture(folder / picture, samples, rate, band)
            media.write_sound(folder / sound, samples, rate)
            shown[index] = chosen[index]
        about = {
            "classes": search.classes,
            "hasReference": bool(search.reference),
            "recordings": search.n_recordings,
            "seconds": search.seconds,
            "band": band,
            "slowdown": media.slowdown(rate),
        }
        write_page(folder, shown, about)
        entries = [shown[index] for index in sorted(shown)]
        write_copies(folder, entries, rate, search.channel)
    paths = {entry.sound.path.as_posix() for entry in entries}
    if odd := sorted(map(ascii, filter(_UNREADABLE.search, paths))):
        warn(
            "A label file cannot name these paths, so rename them before you "
            f"mark them: {first_few(odd)}."
        )
    return entries
