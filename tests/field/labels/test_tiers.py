"""ELAN's and Praat's files, in the forms that those programs write."""

import pytest

SHORT_TEXTGRID = '''File type = "ooTextFile"
Object class = "TextGrid"

0 6 <exists> 3
"IntervalTier" "calls" 0 6 3 ! 3 intervals
0 1.25 "" 1.25 25e-1 "Kröte ""2""" 2.5 6 " "
"TextTier" "clicks" 0 6 1
4 "click"
"IntervalTier" "empty" 0 6 1
0 6 ""
'''
TOAD = ("pond.wav", 1.25, 2.5, 'Kröte "2"')


def eaf(media="", second_time='TIME_VALUE="2500"'):
    return f"""<ANNOTATION_DOCUMENT><HEADER>{media}</HEADER><TIME_ORDER>
    <TIME_SLOT TIME_SLOT_ID="1" TIME_VALUE="1250"/>
    <TIME_SLOT TIME_SLOT_ID="2" {second_time}/></TIME_ORDER>
    <TIER TIER_ID="calls"><ANNOTATION>
    <ALIGNABLE_ANNOTATION ANNOTATION_ID="a"
    TIME_SLOT_REF1="1" TIME_SLOT_REF2="2">
    <ANNOTATION_VALUE>toad</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION>
    </ANNOTATION></TIER><TIER TIER_ID="type"><ANNOTATION>
    <REF_ANNOTATION ANNOTATION_ID="b" ANNOTATION_REF="a">
    <ANNOTATION_VALUE>trill</ANNOTATION_VALUE></REF_ANNOTATION>
    </ANNOTATION></TIER></ANNOTATION_DOCUMENT>"""


def linked(url, kind="audio/x-wav", more=""):
    return f'<MEDIA_DESCRIPTOR MEDIA_URL="{url}" MIME_TYPE="{kind}" {more}/>'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    "tier, rows",
    [
        ("calls", [TOAD]),
        ("empty", [("pond.wav", "", "", "")]),
        ("text", [TOAD, ("pond.wav", 4, 4, "click")]),
        ("tier", [(*TOAD[:3], "calls"), ("pond.wav", 4, 4, "clicks")]),
    ],
)
def test_a_textgrids_tiers_are_chosen(tier, rows, encoding, tmp_path, convert):
    path = tmp_path / "pond.TextGrid"
    path.write_text(SHORT_TEXTGRID, encoding)
    assert convert(path, f"--label_column {tier}")[0] == rows


@pytest.mark.parametrize(
    "text, flags, message",
    [
        (SHORT_TEXTGRID, "", "tiers are calls, clicks.*--label_column"),
        (SHORT_TEXTGRID, "--label_column words", "tiers are calls, clicks"),
        (SHORT_TEXTGRID[:-8], "--label_column calls", "cut short"),
        (SHORT_TEXTGRID + '6 7 "owl"', "--label_column calls", "damaged"),
        (
            SHORT_TEXTGRID.replace("4 ", "-4 "),
            "--label_column text",
            "negative",
        ),
        (eaf(second_time=""), "--label_column calls", "not aligned"),
        (eaf(linked("a.wav") + linked("b.wav")), "", "linked to a.wav, b.wav"),
        (eaf(linked("a.wav", more='TIME_ORIGIN="x"')), "", "TIME_ORIGIN"),
        ("calls|1250|2500|1250|toad", "--label_column 2", "another role"),
        (eaf()[:-9], "", "not valid XML"),
        (
            "Begin Time - msec|Duration - msec|calls\n1250|1250|toad",
            "",
            "begin time and the end",
        ),
    ],
)
def test_what_is_unclear_is_refused(text, flags, message, saved, convert):
    with pytest.raises(SystemExit, match=message):
        convert(saved(text), flags)


def test_an_eaf_is_for_its_linked_sound_and_that_sounds_clock(saved, convert):
    media = linked("file:///D:/film.mp4", "video/mp4")
    media += linked("file:///D:/a%20b.wav", more='TIME_ORIGIN="1000"')
    rows, _ = convert(saved(eaf(media), "x.eaf"), "--label_column type")
    assert rows == [("a b.wav", 2.25, 3.5, "trill")]


@pytest.mark.parametrize(
    "text",
    [
        "calls|1250|2500|1250|toad",
        "calls|Ann|1.25|2.5|1.25|toad",
        "calls||1250|2500|toad",
        "calls||00:00:01.250|00:00:02.500|toad",
        "calls|Ann|00:00:01.250|1.25|1250|00:00:02.500|2.5|2500|toad",
        '"#file:///D:/pond.eaf -- 1 May 2020"\n\ncalls||1250|2500|1250|toad',
        "Begin Time - msec|End Time - msec|Duration - msec|calls|notes\n"
        "1250|2500|1250|toad|",
        "Temps de départ - ss.msec|temps de fin - ss.msec|calls\n1.25|2.5|toad",
    ],
)
def test_elans_exports(text, saved, convert):
    assert convert(saved(text))[0] == [(*TOAD[:3], "toad")]


@pytest.mark.parametrize(
    "text",
    [
        "calls||1250|2500|1250|toad|a.eaf\ncalls||0|500|500|owl|b.eaf",
        "Begin Time - msec|End Time - msec|calls|File|File Path\n"
        "1250|2500|toad|a.eaf|/x/a.eaf\n0|500|owl|b.eaf|/x/b.eaf",
    ],
)
def test_an_export_of_several_files_names_each(text, saved, convert):
    rows = [("a.wav", 1.25, 2.5, "toad"), ("b.wav", 0, 0.5, "owl")]
    assert convert(saved(text))[0] == rows


def test_an_export_keeps_its_unit_when_it_is_described(saved, convert):
    flags = "--columns onset=3,offset=4,event_label=6"
    rows, _ = convert(saved("calls||1250|2500|1250|toad"), flags)
    assert rows == [(*TOAD[:3], "toad")]


def test_a_text_may_run_over_lines(saved, convert):
    text = eaf().replace(">toad<", ">green\n  toad<")
    rows, _ = convert(saved(text), "--label_column calls")
    assert rows == [(*TOAD[:3], "green toad")]


def test_a_tier_that_is_named_text_is_said_to_be_alone(saved, convert):
    text = eaf().replace('"type"', '"text"')
    rows, notes = convert(saved(text), "--label_column text")
    assert rows == [(*TOAD[:3], "trill")] and "only the tier" in notes
