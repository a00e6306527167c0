"""Counts against those made by hand, and second by second."""

import io
import random
import tracemalloc
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cmt_plugin import Event
from cmt_plugin.cli.main import main
from cmt_plugin.field.findings import clock_table
from cmt_plugin.field.labels.event_output import EventOutput
from cmt_plugin.field.labels.label_set import Part, Timing
from cmt_plugin.files import open_text
from cmt_plugin.plots import activity
from tests.corpora import write_audio


def recording(start, seconds, *events, recorder="pond"):
    start = datetime.fromisoformat(start)
    name = f"{start:%Y%m%d}/{recorder}_{start:%Y%m%d_%H%M%S}.wav"
    return Part(name, [Event(*e) for e in events], None, Timing(start, seconds))


def save(*parts, name="a.csv"):
    with open_text(Path(name)) as file:
        EventOutput("csv", Path(name)).write(file, parts, None)
    return name


# The third file follows the second after a missing hour.
NIGHT = [
    recording("2024-06-11 23:30", 3600, (10, 12, "owl"), (1799, 1803, "owl")),
    recording("2024-06-12 00:30", 1800, (5, 6, "toad"), (60, 61, "owl")),
    recording("2024-06-12 02:00", 600),
]


@pytest.fixture
def summarize(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        main(["summarize", *arguments])
        out, run.warnings = capsys.readouterr()
        run.table = pd.read_csv(
            io.StringIO(out),
            sep="\t",
            na_filter=False,
            dtype={"event_label": str},
        )
        return list(run.table.itertuples(index=False, name=None))

    return run


def test_a_night_by_hour_by_day_and_by_recording(summarize):
    assert summarize(save(*NIGHT), "--by", "hour") == [
        ("2024-06-11T23:00:00", "owl", 2, 6, 1800),
        ("2024-06-11T23:00:00", "toad", 0, 0, 1800),
        ("2024-06-12T00:00:00", "owl", 1, 1, 3600),
        ("2024-06-12T00:00:00", "toad", 1, 1, 3600),
        ("2024-06-12T02:00:00", "owl", 0, 0, 600),
        ("2024-06-12T02:00:00", "toad", 0, 0, 600),
    ]
    assert list(summarize.table) == [
        *("period", "event_label", "count", "seconds", "recorded_seconds")
    ]
    assert summarize("a.csv", "--by", "day", "--classes", "owl") == [
        ("2024-06-11", "owl", 2, 6, 1800),
        ("2024-06-12", "owl", 1, 1, 4200),
    ]
    assert summarize("a.csv", "--rename_classes", "owl=all,toad=all") == [
        (NIGHT[0].name, "all", 2, 6, 3600),
        (NIGHT[1].name, "all", 2, 2, 1800),
        (NIGHT[2].name, "all", 0, 0, 600),
    ]


@pytest.mark.parametrize(
    "start, recorder, expected",
    [
        ("2024-06-12 00:00:00", "pond", [(1, 72), (1, 1)]),
        ("2024-06-12 00:00:05", "pond", [(1, 10), (2, 63)]),
        ("2024-06-12 00:00:00", "pond2", [(1, 10), (3, 63)]),
    ],
)
def test_an_event_that_files_cut_counts_once(
    start, recorder, expected, summarize
):
    third = str(datetime.fromisoformat(start) + timedelta(minutes=1))
    save(
        recording("2024-06-11 23:59", 60, (50, 60, "rain")),
        recording(third, 60, (0, 2, "rain"), (9, 10, "rain")),
        recording(start, 60, (0, 60, "rain"), recorder=recorder),
    )
    assert [row[2:4] for row in summarize("a.csv", "--by", "day")] == expected


@pytest.mark.parametrize(
    "by, length", [("minute", 16), ("hour", 13), ("day", 10)]
)
def test_counts_equal_those_of_a_walk_through_every_second(
    by, length, summarize, monkeypatch
):
    monkeypatch.setattr(clock_table, "_LINES_AT_ONCE", 7)
    rng, parts = random.Random(1), []
    recorded, counts, seconds = Counter(), Counter(), Counter()
    classes = ["NA", "007", "two\nlines", 'a, "b"', "Grünspecht"]
    for n in range(25):
        start = datetime(2024, 2, 28, 20) + timedelta(0, rng.randrange(150_000))
        size = rng.randrange(10, 5000)
        clock = [
            (start + timedelta(0, t)).isoformat()[:length] for t in range(size)
        ]
        recorded.update(clock)
        events = []
        for t in sorted(rng.sample(range(1, size - 3), rng.randrange(6))):
            onset, label = t + rng.choice([0, 0.9999]), rng.choice(classes)
            events.append((onset, onset + 1.5, label))
            counts[clock[t], label] += 1
            seconds[clock[t], label] += 1.5
        parts.append(recording(str(start), size, *events, recorder=n))
    rows = summarize(save(*parts), "--by", by)
    assert [(period[:length], *rest) for period, *rest in rows] == [
        (period, c, counts[period, c], seconds[period, c], recorded[period])
        for period in sorted(recorded)
        for c in sorted(classes)
    ]


@pytest.mark.parametrize("name", ["site{}_110624-05{}", "482{}_110624-05{}"])
def test_two_recorders_events_are_not_joined(name, summarize):
    events = {(2, 30): [(50, 60, "owl")], (1, 31): [(0, 2, "owl")]}
    save(
        *(
            recording(
                f"2024-06-11 05:{minute}", 60, *events.get((site, minute), [])
            )._replace(name=name.format(site, minute) + ".wav")
            for site in (1, 2)
            for minute in (30, 31)
        )
    )
    assert [row[2] for row in summarize("a.csv")] == [0, 1, 1, 0]


def test_corrections_by_hand_count(summarize):
    table = pd.read_csv(save(*NIGHT))
    table["Checked"] = ["frog", "", "frog", "frog", ""]
    table.loc[2, ["offset", "start_time", "duration"]] = 9, None, None
    table.to_csv("a.csv", index=False)
    assert summarize("a.csv", "--by=day", "--label_column=Checked") == [
        ("2024-06-11", "frog", 1, 2, 1800),
        ("2024-06-12", "frog", 2, 5, 4200),
    ]


def test_shards_count_alike_as_a_folder_and_joined(summarize):
    expected = summarize(save(*NIGHT), "--by", "hour")
    Path("shards").mkdir()
    files = [
        Path(save(part, name=f"shards/{n}.csv")) for n, part in enumerate(NIGHT)
    ]
    Path("joined.csv").write_bytes(b"".join(map(Path.read_bytes, files)))
    for name in "shards", "joined.csv":
        assert summarize(name, "--by", "hour") == expected


def test_each_clock_keeps_its_zone(summarize):
    save(
        recording("2024-10-27 02:00+02:00", 3600, (1, 2, "owl")),
        recording("2024-10-27 02:00+01:00", 60, recorder="b"),
        recording("2024-10-27 02:00", 30, recorder="c"),
        Part("x.wav", [Event(1, 2, "owl")], None, Timing(None, 9)),
    )
    assert sorted(summarize("a.csv", "--by", "hour")) == [
        ("2024-10-27T02:00:00", "owl", 0, 0, 30),
        ("2024-10-27T02:00:00+01:00", "owl", 0, 0, 60),
        ("2024-10-27T02:00:00+02:00", "owl", 1, 1, 3600),
    ]
    assert "unknown: x.wav" in summarize.warnings
    assert "its own clock" in summarize.warnings
    assert summarize("a.csv", "--by=day") == [("2024-10-27", "owl", 1, 1, 3690)]


def test_silence_is_zero(summarize):
    save(NIGHT[2])
    assert summarize("a.csv", "--by=day", "--plot=a.png") == [
        ("2024-06-12", "", 0, 0, 600)
    ]
    assert summarize("a.csv", "--by=day", "--classes=owl") == [
        ("2024-06-12", "owl", 0, 0, 600)
    ]
    assert "No event is of the class owl" in summarize.warnings


@pytest.mark.parametrize(
    "saved",
    [
        {"sep": ";", "decimal": ",", "lineterminator": "\r\n"},
        {"sep": "\t", "encoding": "utf-16"},
        {"na_rep": "NA", "index": True, "quoting": 2},
    ],
)
def test_a_table_that_was_sorted_and_saved_again(saved, summarize):
    expected = summarize(save(*NIGHT), "--by", "minute")
    table = pd.read_csv("a.csv").sort_values("onset")
    table.to_csv("b.csv", **{"index": False, **saved})
    assert summarize("b.csv", "--by", "minute") == expected


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("2024-06-12T02:00:00", "6/12/2024 2:00", "line 6: '6/12/2024 2:00'"),
        ("2024-06-12T00:30:00,", "2024-06-12T01:30:00,", "line 4: .* not fit"),
        ("00:30:05.000", "00:30:05.000Z", "line 4: .* not fit"),
        (",5,6,", ",5,7,", "line 4: .* not fit"),
        (",5,6,", ",4,5,", "line 4: .* not fit"),
        (",1800.0", ",50", "line 5: .* has ended"),
        (",600.0", ",1e12", "line 6: .* 48 hours"),
        ("pond_20240612_020000", "pond_20240612_003000", "line 6: an earlier"),
        ("recording_start", "begun", "needs one column named recording_start"),
    ],
)
def test_a_spoilt_table_is_refused(old, new, message, summarize, monkeypatch):
    monkeypatch.setattr(clock_table, "_LINES_AT_ONCE", 2)
    path = Path(save(*NIGHT))
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(SystemExit, match=message):
        summarize("a.csv")


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("a.csv copy.csv", "count twice"),
        ("joined.csv", "count twice"),
        ("a.csv --columns onset=duration", "takes no --columns"),
        ("a.csv --output a.csv", "this is the input"),
        ("a.csv --plot a.csv", "end the name in .png"),
        ("a.csv --channel 2", "no row names channel 2"),
        ("a.csv b.tsv", "b.tsv: only tables from detect"),
        ("b.tsv --by hour", "only by recording"),
        ("b.tsv --plot a.png", "only by recording"),
        ("a.csv c.csv", "c.csv: no such"),
    ],
)
def test_a_mistaken_command_is_refused(arguments, message, summarize):
    save(*NIGHT)
    save(*NIGHT, name="copy.csv")
    Path("joined.csv").write_bytes(2 * Path("a.csv").read_bytes())
    Path("b.tsv").write_text("filename\tonset\toffset\tlabel\na.wav\t1\t2\towl")
    with pytest.raises(SystemExit, match=message):
        summarize(*arguments.split())


def test_other_labels_are_counted_by_recording(summarize):
    write_audio(Path("labels/a.wav"), 9)
    Path("labels/a.txt").write_text("1\t2.5\t=owl\n2\t3\t=owl\n3\t4\t=owl\n")
    Path("labels/b.txt").write_text("1.5\t1.5\ttoad\n")
    assert summarize("labels") == [
        ("a.wav", "'=owl", 2, 3, "9.0"),
        ("a.wav", "toad", 0, 0, "9.0"),
        ("b.wav", "'=owl", 0, 0, ""),
        ("b.wav", "toad", 1, 0, ""),
    ]
    main(["summarize", "labels", "--output", "counts.csv"])
    assert Path("counts.csv").read_bytes().startswith(b"\xef\xbb\xbffilename,")


def test_the_plot_shows_rates_and_what_was_not_recorded(summarize, monkeypatch):
    drawn, draw = [], activity._draw_rates

    def watched(axes, rates, *rest):
        drawn.append(rates)
        draw(axes, rates, *rest)

    monkeypatch.setattr(activity, "_draw_rates", watched)
    save(*NIGHT, recording("2024-06-14 00:00", 3600.2, (1, 2, "$x^$")))
    summarize("a.csv", "--plot", "plots/a.png")
    _, by_hour, _, _, by_date, _ = drawn
    np.testing.assert_allclose(by_hour, [0.5, np.nan, 0, *[np.nan] * 20, 4])
    np.testing.assert_allclose(by_date, [4, 3600 / 4200, np.nan, 0])
    assert Path("plots/a.png").read_bytes().startswith(b"\x89PNG")


def test_memory_does_not_grow_with_the_events(summarize, monkeypatch):
    monkeypatch.setattr(clock_table, "_LINES_AT_ONCE", 500)
    peaks = []
    for n in 500, 2_000, 10_000:
        events = ((t, t + 0.5, "owl") for t in range(n))
        save(recording("2024-06-11 00:00", 10_000, *events))
        tracemalloc.start()
        assert summarize("a.csv", "--by", "day")[0][2] == n
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]
