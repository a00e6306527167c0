"""Preparing labels that are soft, partial or long, and reporting truly."""

import shutil

import pytest

from cmt_plugin import Event, InputError
from cmt_plugin.data.history import ClipHistory
from cmt_plugin.data.manifest import Corpus
from cmt_plugin.data.report import preparation_report
from tests.corpora import write_audio

HEADER = "filename|onset|offset|event_label\n"


@pytest.fixture
def table(tmp_path):
    """Writes a label file, with bars for tabs, and any audio that is named."""

    def write(name, text, audio="", seconds=3):
        path = tmp_path / "data" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text.replace("|", "\t"))
        for file in audio.split():
            write_audio(tmp_path / "data" / file, seconds)
        return path

    return write


@pytest.fixture
def prepare(tmp_path, table, prepared):
    """Gives the corpus and the report. Validation is sound unless replaced."""

    def run(history=None, flags=None, channel=None, **paths):
        if "valid_tsv" not in paths:
            paths["valid_tsv"] = table("v.tsv", HEADER + "v|1|2|owl", "v.wav")
        corpus = prepared(history, **paths, **flags or {}, channel=channel)
        corpus.save(tmp_path / "manifests")
        assert Corpus.load(tmp_path / "manifests") == corpus
        return corpus, preparation_report(corpus)

    return run


def test_soft_labels_are_targets_and_above_a_half_events(table, prepare):
    rows = "0|1|owl|0.9\n1|2|owl|0.6\n2|3|owl|0.5\n0|1|toad|0.25"
    corpus, report = prepare(strong_tsv=table("a.txt", rows, "a.wav"))
    [recording] = corpus.splits["strong"]
    assert recording.events == [Event(0, 2, "owl")]
    assert [row.confidence for row in recording.soft] == [0.9, 0.25, 0.6, 0.5]
    assert corpus.classes == ["owl", "toad"] and "merged" not in report


def test_unk_and_selections_without_a_class_are_unknown(table, prepare):
    rows = "a.wav,0,1,POS,NEG\na.wav,1,2,NEG,UNK"
    table("labels/a.csv", f"Audiofilename,Starttime,Endtime,owl,toad\n{rows}")
    track = table(
        "labels/b_label.txt", "0|1|bat\n2|9|", "audio/a.wav audio/b.flac"
    )
    corpus, report = prepare(strong_tsv=track.parent)
    a, b = corpus.splits["strong"]
    assert a.unknown == [Event(0, 3, "bat"), Event(1, 2, "toad")]
    assert (b.events, b.unknown) == ([Event(0, 1, "bat")], [Event(2, 3, "")])
    assert "b_label.txt, line 2" in report


def test_each_of_several_tables_covers_only_its_own_classes(table, prepare):
    tables = [
        table("owls.tsv", HEADER + "a|0|1|owl\nb", "a.wav b.wav c.wav d.wav"),
        table("toads.txt", "b.wav|0|1|toad\nc.wav|1|2|toad"),
        table("quiet.txt", "d.wav"),
    ]
    corpus, _ = prepare(strong_tsv=tables)
    assert {r.id: (r.labels, r.unknown) for r in corpus.splits["strong"]} == {
        "a": (["owl"], [Event(0, 3, "toad")]),
        "b": (["toad"], None),
        "c": (["toad"], [Event(0, 3, "owl")]),
        "d": ([], None),
    }


def test_one_table_for_each_stream_covers_every_class(table, prepare):
    strong = table("a.txt", "0|1|owl", "a.wav")
    corpus, _ = prepare(
        strong_tsv=strong, weak_tsv=table("b.txt", "0|1|toad", "b.wav")
    )
    [a], [b] = corpus.splits["strong"], corpus.splits["weak"]
    assert a.unknown is b.unknown is b.events is None and b.labels == ["toad"]


def test_labels_without_any_class_ask_for_its_name(table, prepare):
    track = table("a.txt", "0|1|", "a.wav")
    with pytest.raises(InputError, match="--class_name"):
        prepare(strong_tsv=track)
    assert prepare(strong_tsv=track, flags={"class_name": "owl"})[
        0
    ].classes == ["owl"]


def test_a_recording_that_is_named_like_a_track_is_found(table, prepare):
    track = table("a_label.txt", "0|1|owl", "a.wav a_label.wav")
    assert prepare(strong_tsv=track)[0].splits["strong"][0].id == "a_label"


def test_a_label_files_subfolder_tells_namesakes_apart(table, prepare):
    path = table(
        "labels/north/a.tsv",
        HEADER + "a.wav|0|1|owl",
        "north/a.wav south/a.wav",
    )
    corpus, _ = prepare(strong_tsv=path.parents[1])
    assert corpus.splits["strong"][0].wav.endswith("north/a.wav")


def test_one_long_recording_is_cut_and_stays_cut(table, prepare):
    rows = "1|2|owl\n28|31|owl\n45|46|toad"
    track = table("a.txt", rows, "a.wav", seconds=55)
    corpus, report = prepare(strong_tsv=track, valid_tsv=None)

    def stretches(corpus):
        return [
            [(r.start, r.duration) for r in corpus.splits[split]]
            for split in ("strong", "valid")
        ]

    # The last stretch has the only toad, so it must stay in training.
    assert stretches(corpus) == [[(0, 30), (40, 15)], [(30, 10)]]
    assert [r.events for r in corpus.splits["strong"] + corpus.validation] == [
        [Event(1, 2, "owl"), Event(28, 30, "owl")],
        [Event(5, 6, "toad")],
        [Event(0, 1, "owl")],
    ]
    assert "same samples" not in report and "a@30s" in report

    history = ClipHistory()
    history.add(corpus)
    table("a.txt", rows + "\n3|4|toad\n50|51|owl")
    again, _ = prepare(history, strong_tsv=track, valid_tsv=None)
    fresh, _ = prepare(strong_tsv=track, valid_tsv=None)
    assert stretches(again) == stretches(corpus) != stretches(fresh)


def test_sound_labels_need_no_repair(table, prepare):
    _, report = prepare(strong_tsv=table("a.txt", "0|1|owl", "a.wav"))
    assert "Nothing needed repair" in report


@pytest.mark.parametrize(
    "strong, valid, warning",
    [
        ("a|0|1|owl", "w", "validation clips have no events"),
        ("a|0|1|owl", "w|0|1|toad", "none of the training classes"),
        ("a|0|1|owl\nw|0|1|owl", "copy|0|1|owl", "a validation or test clip"),
        ('a|0|1|["owl"]', "w|0|1|owl", "read a list in brackets"),
        ("a|0|1|owl\nTotal", "w|0|1|owl", "passed over a row of sums"),
        ("D:\\x\\a.wav|0|1|owl", "w|0|1|owl", "D:/x/a.wav as a.wav"),
    ],
)
def test_a_fault_is_never_called_nothing(
    strong, valid, warning, table, prepare
):
    strong = table("s.tsv", HEADER + strong, "a.wav w.wav t.wav")
    shutil.copy(strong.parent / "a.wav", strong.parent / "copy.wav")
    _, report = prepare(
        strong_tsv=strong,
        valid_tsv=table("w.tsv", HEADER + valid),
        test_tsv=table("t.tsv", HEADER + "t|0|1|owl"),
    )
    assert warning in report and "Nothing needed repair" not in report


def test_lost_audio_and_stray_files_are_reported(table, prepare):
    track = table("a.txt", "0|1|owl", "a.wav")
    audio = track.with_suffix(".wav")
    audio.write_bytes(audio.read_bytes()[:40_000])
    (track.parent / "b.wac").touch()
    (track.parent / "c.wav").symlink_to("nowhere")
    _, report = prepare(strong_tsv=track)
    assert "2.5 s" in report and "b.wac" in report and "leads nowhere" in report


def test_a_picked_channel_trains_from_its_copy(table, prepare):
    track = table("a.txt", "0|1|owl")
    write_audio(track.with_suffix(".wav"), 3, channels=2)
    [recording] = prepare(strong_tsv=track, channel=1)[0].splits["strong"]
    assert recording.wav.endswith(".cached")
    assert recording.original == str(track.with_suffix(".wav"))
