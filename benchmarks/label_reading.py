"""Measures reading many events, and many label files, at two sizes.

The time is the process's own, so other work on the machine barely changes it.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from measure import in_fresh_process, peak_memory_gb

from cmt_plugin.field.labels.reading import LabelReader
from cmt_plugin.field.labels.repair import fit_labels
from cmt_plugin.field.labels.track_names import by_recording
from cmt_plugin.text import format_table

EVENTS_A_FILE = 10
RAVEN_HEADER = (
    "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\t"
    "High Freq (Hz)\tBegin File\tFile Offset (s)\tCall type"
)


def events(count: int) -> Iterator[tuple[str, float, str]]:
    """Gives each event's recording, onset and class."""
    for n in range(count):
        yield f"{n // EVENTS_A_FILE}.wav", n % EVENTS_A_FILE * 2.5, f"c{n % 7}"


def dcase(count: int) -> Iterator[str]:
    """Gives the lines of a DCASE table."""
    yield "filename\tonset\toffset\tevent_label"
    for name, onset, label in events(count):
        yield f"{name}\t{onset}\t{onset + 1}\t{label}"


def raven(count: int) -> Iterator[str]:
    """Gives a Raven table with two views, and times that run on."""
    yield RAVEN_HEADER
    for n, (name, onset, label) in enumerate(events(count)):
        box = f"{n * 2.5}\t{n * 2.5 + 1}\t300.0\t900.0"
        for view in "Waveform 1", "Spectrogram 1":
            yield f"{n + 1}\t{view}\t1\t{box}\t{name}\t{onset}\t{label}"


def audacity(count: int) -> Iterator[str]:
    """Gives the lines of one label track."""
    for n, (_, _, label) in enumerate(events(count)):
        yield f"{n / 8:.6f}\t{n / 8 + 0.1:.6f}\t{label}"


def label_studio(count: int) -> Iterator[str]:
    """Gives an export with a task for each recording."""
    regions = [
        {"from_name": "l", "value": {"start": t, "end": t + 1, "labels": [c]}}
        for _, t, c in events(EVENTS_A_FILE)
    ]
    annotations = [{"result": regions}]
    yield json.dumps(
        [
            {"data": {"audio": f"{n}.wav"}, "annotations": annotations}
            for n in range(count // EVENTS_A_FILE)
        ]
    )


def read(path: Path) -> None:
    """Prints the events read and repaired, the seconds, and the peak memory."""
    start = time.process_time()
    clips = by_recording(LabelReader().read(path)).values()
    fitted = [fit_labels(clip, 48 * 3600, ()) for clip in clips]
    count = sum(len(labels.events) for labels in fitted)
    print(json.dumps([count, time.process_time() - start, peak_memory_gb()]))


def measure(lines: Callable, count: int, n_files: int) -> list:
    """Writes the events in so many files, and reads them in a new process."""
    text = "\n".join(lines(count // n_files))
    with tempfile.TemporaryDirectory() as folder:
        for n in range(n_files):
            Path(folder, f"{n}.txt").write_text(text)
        figures = in_fresh_process(__file__, "--child", folder)
    return [lines.__name__, n_files, *figures]


def main() -> None:
    """Prints a row for each format and size."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--events", type=int, nargs="+", default=[250_000, 1_000_000]
    )
    parser.add_argument("--child", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        return read(options.child)
    rows: list[list] = [["format", "files", "events", "CPU seconds", "peak GB"]]
    for lines in dcase, raven, audacity, label_studio:
        rows += (measure(lines, count, 1) for count in options.events)
    rows += (measure(audacity, n, n // EVENTS_A_FILE) for n in options.events)
    print(format_table(rows))


if __name__ == "__main__":
    main()
