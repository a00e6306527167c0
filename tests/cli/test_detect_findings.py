"""Clock times, channels, clips, gaps and lengths."""

import json
import os
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile

from cmt_plugin import Event, SoundEventDetector
from cmt_plugin.cli.main import main
from cmt_plugin.field.archive import clips, worker
from cmt_plugin.field.archive.ledger import Ledger, Limits
from cmt_plugin.field.labels.options import LabelOptions
from cmt_plugin.field.labels.reading import LabelReader
from tests.corpora import CLASSES, write_audio
from tests.media import audiomoth_comment, chunk

BIRD = CLASSES[2]


@pytest.fixture
def detect(detect):
    """Without the one class that this model hears in noise."""
    return lambda *arguments: detect(*arguments, "--threshold", "no=1")


def table(path, separator=","):
    return pd.read_csv(
        path, sep=separator, keep_default_na=False, dtype={"event_label": str}
    )


def labels(path, **options):
    read = LabelReader(LabelOptions(**options)).read(Path(path))
    return sorted(event[:3] for clip in read for event in clip.events)


def append(path, content):
    data = bytearray(Path(path).read_bytes() + content)
    data[4:8] = (len(data) - 8).to_bytes(4, "little")
    Path(path).write_bytes(data)


def names(folder):
    return sorted(str(p.relative_to(folder)) for p in Path(folder).glob("*/*"))


@pytest.fixture
def stereo(detect):
    """A bird on the left, nothing in the middle, and "007" on the right."""
    sides = [(0.5, 1.5, BIRD)], [], [(2, 3, "007")]
    for n, events in enumerate(sides):
        write_audio(Path(f"{n}.wav"), 4, events)
    samples = [soundfile.read(f"{n}.wav")[0] for n in range(3)]
    soundfile.write("in/20240611_053000.wav", np.stack(samples, 1), 8000)


def test_the_csv_has_clock_times_and_reads_back(detect, capsys):
    write_audio(
        Path("in/S4A_20240611_235959.wav"), 4.25, [(2, 3, "007")], 11025
    )
    write_audio(Path("in/=20240612_060000.flac"), 3)
    detect("in", "--output", "a.csv")
    assert "start of a/x.wav, b/x.flac is unknown" in capsys.readouterr().err
    assert Path("a.csv").read_bytes().startswith(b"\xef\xbb\xbffilename,")
    rows = table("a.csv").set_index("filename")
    call = rows.loc["S4A_20240611_235959.wav"]
    start = pd.Timestamp("2024-06-11 23:59:59")
    onset = (pd.Timestamp(call.start_time) - start).total_seconds()
    assert onset == pytest.approx(float(call.onset), abs=1e-3)
    assert onset == pytest.approx(2, abs=0.2)
    assert float(call.duration) == pytest.approx(float(call.offset) - onset)
    assert call.recording_seconds == pytest.approx(4.25, abs=1e-4)
    silent = rows.loc["'=20240612_060000.flac"]
    assert list(silent) == [*[""] * 6, "2024-06-12T06:00:00", 3]
    unknown = rows.loc["a/x.wav"]
    assert (unknown.start_time, unknown.recording_start) == ("", "")
    detect("in", "--output", "a.tsv")
    assert labels("a.csv") == labels("a.tsv") != []
    Path("twice.csv").write_bytes(2 * Path("a.csv").read_bytes())
    assert labels("twice.csv") == sorted(2 * labels("a.csv"))


@pytest.mark.parametrize(
    "name, flags, expected, is_disputed",
    [
        ("20240611_053000", [], "2024-06-11T05:30:00+01:00", False),
        ("20240611T043000Z", [], "2024-06-11T05:30:00+01:00", False),
        ("20240611_093000", [], "2024-06-11T05:30:00+01:00", True),
        ("110624-0530", ["%d%m%y-%H%M"], "2024-06-11T05:30:00+01:00", False),
        ("110624-0930", ["%d%m%y-%H%M"], "2024-06-11T09:30:00", False),
    ],
)
def test_a_pattern_outranks_metadata_and_that_the_name(
    name, flags, expected, is_disputed, detect, capsys
):
    write_audio(Path(f"{name}.wav"), 1)
    append(f"{name}.wav", audiomoth_comment("05:30:00 11/06/2024 (UTC+1)"))
    flags = [f"--time_pattern={flag}" for flag in flags]
    detect(f"{name}.wav", "--output", "a.csv", *flags)
    assert list(table("a.csv").recording_start) == [expected]
    assert ("another start" in capsys.readouterr().err) == is_disputed


def test_slowed_audio_has_real_clock_times(detect, capsys):
    write_audio(Path("bat.wav"), 20, [(10, 12, "007")])
    append("bat.wav", chunk(b"guan", b"TE: 10\nTimestamp: 2024-06-11T22:59:58"))
    detect("bat.wav", "--output", "a.csv")
    [row] = table("a.csv").itertuples()
    assert (row.onset, row.duration) == pytest.approx((10, 0.2), rel=0.1)
    capsys.readouterr()
    main(["summarize", "a.csv", "--by", "hour"])
    assert capsys.readouterr().out.splitlines()[1:] == [
        f"2024-06-11T22:00:00\t007\t1\t{row.duration}\t2.0"
    ]


@pytest.mark.parametrize(
    "output, form",
    [
        *((f"a.{form}", form) for form in ("tsv", "csv", "json")),
        *(("a.txt", "raven"), ("a", "raven")),
    ],
)
def test_each_channel_gives_what_it_does_alone(output, form, detect, stereo):
    file = "in/20240611_053000.wav"
    detect("in", "--channel", "each", "--format", form, "--output", output)
    detect(file, "--channel", "3", "--output", "3.tsv")
    detect("in", "--channel", "1", "--output", "1.tsv")
    assert [label for *_, label in labels("3.tsv")] == ["007"]
    for n in 1, 3:
        assert labels(output, channel=n) == labels(f"{n}.tsv")
    assert labels(output) == sorted(labels("1.tsv") + labels("3.tsv"))


def test_each_channel_has_its_own_rows_and_files(detect, stereo, capsys):
    Path("in/bad.wav").write_text("not audio")
    flags = ["--channel", "each", "--plot", "out", "--scores", "out"]
    with pytest.raises(SystemExit, match="Could not use bad.wav. The rest"):
        detect("in", *flags, "--output", "a.csv")
    rows = table("a.csv")
    assert list(zip(rows.channel, rows.event_label)) == [
        *((1, BIRD), (2, ""), (3, "007"), (1, BIRD), (1, ""))
    ]
    detect(
        "in/20240611_053000.wav",
        *flags[:2],
        "--format=audacity",
        "--output=out",
    )
    assert sorted(p.name for p in Path("out").glob("2024*")) == [
        f"20240611_053000.channel{n}.{suffix}"
        for n in "123"
        for suffix in ("png", "tsv", "txt")
    ]
    capsys.readouterr()
    main(["summarize", "a.csv", "--by", "day", "--classes", "007"])
    rows = [row.split("\t") for row in capsys.readouterr().out.splitlines()]
    assert [(row[2], row[4], row[5]) for row in rows] == [
        ("count", "recorded_seconds", "channel"),
        *(("0", "4.0", "1"), ("0", "4.0", "2"), ("1", "4.0", "3")),
    ]


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
def test_a_clip_is_the_recordings_own_samples(subtype, detect, monkeypatch):
    # Small blocks, so that overlapping clips make the reader go back.
    monkeypatch.setattr(clips, "_BLOCK_SAMPLES", 9000)
    events = [(0.1, 1, "007"), (1.4, 2.4, BIRD), (5, 6, "007")]
    write_audio(Path("pond.wav"), 6, events, rate=22050)
    samples, rate = soundfile.read("pond.wav")
    soundfile.write("pond.wav", samples * 0.987, rate, subtype)
    samples, _ = soundfile.read("pond.wav")
    detect("pond.wav", "--output", "a.csv", "--clips", "clips")
    rows = table("a.csv")
    assert len(rows) == len(names("clips")) == 3
    for row in rows.itertuples():
        name = f"{row.event_label}/{row.score:.3f}_pond_{row.onset}s.wav"
        clip, clip_rate = soundfile.read(f"clips/{name}")
        first, stop = (
            round(rate * t) for t in (row.onset - 0.5, row.offset + 0.5)
        )
        assert clip_rate == rate
        np.testing.assert_array_equal(clip, samples[max(first, 0) : stop])


def test_only_the_best_clips_stay_and_no_one_elses_go(detect, monkeypatch):
    for n in range(4):
        write_audio(Path(f"in/{n}.wav"), 4, [(1, 1.4 + n / 2, "007")])
    flags = "in", "--output", "a.csv", "--clips", "clips"
    detect(*flags)
    rows = table("a.csv").query("event_label == '007'")
    saved = sorted(os.listdir("clips/007"))
    assert len(saved) == len(rows) == 4
    Path("clips/007", saved[0]).write_text("edited")
    Path("clips/007/mine.wav").write_text("mine")
    monkeypatch.setattr(SoundEventDetector, "predict", None)
    detect(*flags, "--best_clips", "2")
    best = [
        f"{r.score:.3f}_{r.filename[0]}_{r.onset}s.wav"
        for r in rows.astype({"score": float}).nlargest(2, "score").itertuples()
    ]
    assert set(os.listdir("clips/007")) == {*best, saved[0], "mine.wav"}
    assert len(os.listdir(f"clips/{BIRD}")) == 1
    monkeypatch.setattr(clips, "_write", None)
    detect(*flags, "--best_clips", "2")


def test_a_second_card_leaves_the_first_ones_clips(detect):
    for card, onset in ("A", 1), ("B", 2):
        write_audio(Path(card, "same.wav"), 4, [(onset, onset + 1, "007")])
        detect(card, "--clips", "clips")
    assert len(os.listdir("clips/007")) == 2


def test_names_of_any_kind_make_distinct_files(tmp_path):
    awkward = [
        "..",
        ".",
        "a/b",
        "a_b",
        "A_B",
        "-rf",
        "x" * 300,
        "y" + "x" * 300,
    ]
    awkward += ["é" * 200, "a\nb", "C:\\owl?", "u\u0308", "ü", "owl "]
    safe = clips.safe_names([*awkward, "Grünspecht $x$"])
    for name in safe.values():
        (tmp_path / name).mkdir()
    assert len({name.casefold() for name in os.listdir(tmp_path)}) == len(safe)
    assert safe["Grünspecht $x$"] == "Grünspecht $x$"
    assert not any(name[0] in ".-" for name in safe.values())


def test_shards_share_a_folder_of_clips_and_a_summary(detect, capsys):
    for n in range(6):
        write_audio(Path(f"in/20240611_0{n}0000.wav"), 3, [(1, 2, "007")])
    detect("in", "--output", "all.csv", "--clips", "all")
    for n in "12":
        detect("in", f"--shard={n}/2", f"--output={n}.csv", "--clips=parts")
    assert names("parts") == names("all")
    summaries = []
    for tables in ["all.csv"], ["1.csv", "2.csv"]:
        capsys.readouterr()
        main(["summarize", *tables, "--by", "hour"])
        summaries.append(capsys.readouterr().out)
    assert (
        summaries[0] == summaries[1] and summaries[0].count("\t007\t1\t") == 6
    )


def test_another_threshold_measures_no_file_again(
    detect, model_folder, monkeypatch
):
    write_audio(Path("a.mp3"), 2.5, [(1, 2, "007")])
    flags = "a.mp3", "--scores", "scores", "--output", "a.csv"
    detect(*flags)
    expected = set(table("a.csv").recording_seconds)
    monkeypatch.setattr(worker, "measure_duration", None)
    monkeypatch.setattr(SoundEventDetector, "predict", None)
    main(
        [
            "detect",
            str(model_folder),
            *flags,
            "--threshold",
            "1",
            "--keep_freed_memory=False",
        ]
    )
    assert set(table("a.csv").recording_seconds) == expected


def test_gaps_and_lengths_need_no_new_detection(detect, monkeypatch):
    events = [(1, 2, "007"), (3, 4, "007"), (8, 9, "007")]
    write_audio(Path("a.wav"), 10, events)
    detect("a.wav", "--output", "a.json")
    first, second, _ = json.loads(Path("a.json").read_text())["a.wav"]
    monkeypatch.setattr(SoundEventDetector, "predict", None)
    detect("a.wav", "--output=a.json", "--max_gap=1.5", "--min_duration=2")
    assert labels("a.json") == [(first["onset"], second["offset"], "007")]
    assert not list(Path().glob("*.kept"))


@pytest.mark.parametrize("seed", range(20))
def test_joining_is_filling_gaps_in_a_row_of_frames(seed, tmp_path):
    rng, ledger, expected = random.Random(seed), Ledger(tmp_path / "a"), []
    gap, least = rng.randrange(4), rng.randrange(6)
    for label in "ab":
        frames = [n for n in range(60) if rng.random() < 0.5]
        scores = {n: rng.random() for n in frames}

        def runs(frames, gap):
            return np.split(
                frames, np.flatnonzero(np.diff(frames) > gap + 1) + 1
            )

        def event(run, label=label, scores=scores):
            score = np.mean([scores[n] for n in run])
            return Event(run[0] * 0.1, (run[-1] + 1) * 0.1, label, score)

        ledger.add_events("x", map(event, runs(frames, 0)))
        expected += (
            event(r) for r in runs(frames, gap) if r[-1] + 1 - r[0] >= least
        )
    [found] = ledger.events("x", Limits(gap / 10, least / 10))
    assert found == [pytest.approx(e, abs=1e-6) for e in sorted(expected)]


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--clips", "in/clips"], "taken for recordings"),
        (["--best_clips", "3"], "need --clips"),
        (["--time_pattern", "%Y%m%d%H"], "for --format csv"),
        (["--format=csv", "--time_pattern", "%Y%m%d%H"], "fits none of a/x"),
    ],
)
def test_a_mistaken_flag_is_refused_before_any_work(
    flags, message, detect, monkeypatch
):
    monkeypatch.setattr(SoundEventDetector, "predict", None)
    with pytest.raises(SystemExit, match=message):
        detect("in", *flags)
