import json

import pytest

from cmt_plugin import Event
from cmt_plugin.field.labels.options import LabelOptions
from cmt_plugin.field.labels.reading import LabelReader

RAVEN = "Selection|View|Begin Time (s)|End Time (s)"
TOAD = [("pond.wav", 1, 2, "toad")]


@pytest.mark.parametrize(
    "text, flags",
    [
        (f"{RAVEN}|Peak Amp (U)|SNR|Who\n1|W 1|1|2|310|4.5|toad", ""),
        (f'{RAVEN}|Species|Notes\n1|S 1|1|2|toad|"faint', ""),
        (f'{RAVEN}|Notes|Species\n1|S 1|1|2|"two\nlines"|toad', ""),
        (f"{RAVEN}\n1|W 1|1|2\n1|S 1|1|2", "--class_name toad"),
        (f"{RAVEN}|Common Name|Confidence\n1|S 1|1|2|toad|0.1", ""),
        ('"Begin.Time..s.","End.Time..s.","Class"\n1,2,"toad"', ""),
        ("Begin Time (s)|Delta Time (s)|Annotation\n1,0|1,0|toad", ""),
        (f'{RAVEN}|Notes|Species\n1|S 1|1|2|"a|tab"|toad', ""),
        ("1.0 2.0 toad", ""),
        ("1|2", "--class_name toad"),
        ("1|2|toad|loud", "--columns onset=1,offset=2,event_label=3"),
        ("toad,1,1", "--columns event_label=1,onset=2,duration=3"),
        ("pond.wav 1 2 toad", ""),
        ("onset_s,offset_s,label\n1,2,toad", ""),
        ("onset|duration|kind\n0:01|1|toad", "--label_column kind"),
        ("a_ms,b_ms,label\n1000,2000,toad", "--columns onset=a_ms,offset=b_ms"),
        ("Start (s),End (s),Common name,Confidence\n1,2,toad,0.2", ""),
        (
            "IN FILE,OFFSET,DURATION,common_name,confidence\n"
            "pond.wav,1,1,toad,0",
            "",
        ),
        ("file,a,b,toad,owl\npond.wav,1,2,1,0", "--columns onset=a,offset=b"),
        ('filename|onset|offset|event_label\npond.wav|1|2|["toad"]', ""),
        (
            "filename|onset|offset|event_label|confidence\npond.wav|1|2|toad|3",
            "",
        ),
        ("filename|onset|offset|event_label|score\npond.wav|1|2|toad|0.1", ""),
        ("1|2|toad|0.3", "--columns score=4"),
        ("1,1,toad", "--columns onset=1,duration=2"),
        ("1|2|toad|0.9\n1|2|Bell, small|0.1", ""),
        (
            "filename|onset|offset|event_label|begin_time|file_offset\n"
            "pond.wav|1|2|toad|06:00|120",
            "",
        ),
        (
            "segment_id|start_time_seconds|end_time_seconds|label|present\n"
            "pond.wav|1|2|toad|PRESENT\npond.wav|1|2|owl|NOT_PRESENT",
            "",
        ),
        ("1|2|frog\n3|4|owl", "--rename_classes frog=toad --classes toad"),
        ("1|2|a, b", "--rename_classes '\"a, b=toad\"'"),
        (";; comment\nSPEAKER pond.wav 1 1 1 <NA> <NA> toad <NA>", ""),
    ],
)
def test_many_spellings_of_one_event(text, flags, saved, convert):
    assert convert(saved(text), flags)[0] == TOAD


@pytest.mark.parametrize(
    "text, flags, message",
    [
        ("start,length,label\n1,2,toad", "", "line 1: the columns are start"),
        ("from to what\n1 2 toad", "", "line 1: the columns are from"),
        ("filename,start,end,label\na,1,2,b", "--label_column label", "times"),
        ("1|x|toad\n3|4|owl", "", "line 1: column 2 is 'x'"),
        ("1.5|2|toad|0.3", "", "soft=4 .* score=4"),
        ("1,2,Bell, small", "", "line 1: found .*--columns"),
        ("10,1,0,-20,5", "", "line 1: found .*--columns"),
        (f"{RAVEN}|File Offset (s)\n1|S|7|8|2", "", "line 2: .*Begin File"),
        (f"{RAVEN}|Begin File\n1|S|1|2|a\n2|S|7|8|b", "", "may run on"),
        (f"{RAVEN}|Class\n1|W|1|2|a\n1|S|1|2|b", "", "line 3: .*another view"),
        (f"{RAVEN}|Species|Type\n1|S|1|2||song", "", "Species, Type"),
        (f"{RAVEN}|Class\n1|S|1|2|a", "--label_column Clas", "named: Clas"),
        ("1|2|toad", "--classes tod", "names tod, but the classes are toad"),
        ("1|2|toad", "--class_name owl", "--rename_classes"),
        ("1|2|toad", "--columns begin=1", "the role is one of"),
        ("onset,stop_sample\n1,2", "--columns offset=stop_sample", "seconds"),
        ("filename|event_labels\na|[dog, cat]", "", "line 2: .*not a list"),
        ("Audiofilename,Starttime,Endtime,Q\na,1,2,POS\na,3,4,?", "", "line 3"),
        ("SPEAKER a 1 1 1 <NA> <NA> Ann Lee <NA>", "", "line 1: an RTTM"),
        ('[{"annotations":\n}]', "", "line 2: not valid JSON"),
        ('[{"audio": "a.wav", "annotator": 1, "x": "owl"}]', "", "no choices"),
        ('{"a": 1}', "", "neither Label Studio"),
    ],
)
def test_a_second_reading_is_refused(text, flags, message, saved, convert):
    with pytest.raises(SystemExit, match=message):
        convert(saved(text), flags)


def test_a_table_that_is_too_wide_is_refused(saved, convert):
    with pytest.raises(SystemExit, match="4,002 columns; the limit is 4,000"):
        convert(saved("1|2" + "|x" * 4000))


def test_raven_follows_a_selection_into_the_next_recording(saved, convert):
    table = saved(
        f"{RAVEN}|Begin File|End File|File Offset (s)|Class\n"
        "1|S|4|6|a.wav|b.wav|4|owl\n2|S|7|8|b.wav|b.wav|2|toad"
    )
    assert convert(table)[0] == [
        ("a.wav", 4, 6, "owl"),
        ("b.wav", 2, 3, "toad"),
        ("b.wav", 0, 1, "owl"),
    ]


def test_ravens_paths_tell_namesakes_apart(saved, convert):
    table = saved(
        f"{RAVEN}|Begin File|Begin Path|File Offset (s)|Class\n"
        "1|S|1|2|a.wav|D:\\x\\n\\a.wav|1|owl\n2|S|7|8|a.wav|D:\\x\\s\\a.wav|2|owl"
    )
    assert [row[:2] for row in convert(table)[0]] == [
        ("n/a.wav", 1),
        ("s/a.wav", 2),
    ]


def test_birdnets_row_for_nothing_heard_is_no_event(saved, convert):
    table = saved(f"{RAVEN}|Common Name|Confidence\n1|S|0|3|nocall|1.0")
    assert convert(table)[0] == [("pond.wav", "", "", "")]


def test_soft_rows_keep_their_values_unless_they_are_detections(saved):
    path = saved("filename|onset|offset|event_label|confidence\na|0|1|owl|0.25")
    clip = LabelReader().read(path).clips["a"]
    assert (clip.soft, clip.selections()) == ([Event(0, 1, "owl", 0.25)], [])
    clip = LabelReader().read(path, as_detections=True).clips["a"]
    assert (clip.soft, len(clip.events)) == ([], 1)


def test_a_one_hot_table_is_weak_labels(saved):
    path = saved("filename,fold,dog,cat\na,3,1,1\nb,4,0,0")
    labels = LabelReader().read(path)
    assert [clip.tags for clip in labels] == [["dog", "cat"], []]
    assert labels.is_weak and "fold" in labels.sentences()[0]


def test_a_flag_may_concern_only_some_of_the_tables(saved):
    reader = LabelReader(
        LabelOptions.from_flags(columns="onset=OFFSET,duration=D")
    )
    odd = reader.read(saved("file,OFFSET,D,label\na,1,3,owl", "odd.csv"))
    ours = reader.read(saved("filename,onset,offset,event_label\na,1,4,owl"))
    reader.check_flags()
    assert odd.clips == ours.clips


def test_a_folder_is_one_table(saved, convert, tmp_path):
    saved(f"{RAVEN}|Class\n1|S|1|2|toad", "n/pond.Table.1.selections.txt")
    saved("3|4|owl", "n/pond_labels.txt")
    saved("{}", "n/pond_labels.jams")
    saved("", "quiet.flac.txt")
    saved("Recorded in May.", "README.txt")
    for site in "ns":
        saved(
            "Audiofilename,Starttime,Endtime,Q\na.wav,1,2,POS", f"{site}/a.csv"
        )
    rows, notes = convert(tmp_path)
    assert sorted(rows) == [
        ("n/a.wav", 1, 2, "Q"),
        ("n/pond.wav", 1, 2, "toad"),
        ("n/pond.wav", 3, 4, "owl"),
        ("quiet.flac", "", "", ""),
        ("s/a.wav", 1, 2, "Q"),
    ]
    assert "README.txt" in notes and "Joined several label files" in notes


def test_label_studio_leaves_out_what_no_one_has_labelled(saved, convert):
    def task(audio, *results, **more):
        annotations = [{"result": result, **more} for result in results]
        return {"data": {"audio": audio}, "annotations": annotations}

    region = {
        "from_name": "l",
        "value": {"start": 1, "end": 2, "labels": ["toad"]},
    }
    remark = {"from_name": "t", "value": {"start": 1, "end": 2, "text": ["hm"]}}
    tasks = [
        task("/data/local-files/?d=pond.wav", [region, remark]),
        task("s3://bucket/site/a%20b.wav", []),
        task("skipped.wav", [], was_cancelled=True),
        task("waiting.wav"),
    ]
    rows, notes = convert(saved(json.dumps(tasks), "export.json"))
    assert rows == [*TOAD, ("site/a b.wav", "", "", "")]
    assert "task 3" in notes and "task 4" in notes
    minimal = [{"audio": "pond.wav", "annotator": 1, "l": [region["value"]]}]
    assert convert(saved(json.dumps(minimal), "export.json"))[0] == TOAD
