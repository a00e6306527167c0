"""Invented files in the forms of real ones, each beside its right reading."""

import csv
import random
from pathlib import Path

import pytest

from cmt_plugin import InputError
from cmt_plugin.field.labels.durations import read_durations
from cmt_plugin.field.labels.reading import LabelReader
from tests.field.labels.mutation import mutated

CASES = Path(__file__).parent / "cases"
READABLE = sorted(path.parent.name for path in CASES.glob("*/expected.tsv"))
FLAGS = {
    "raven_several_class_columns": "--label_column Class",
    "offset_means_start": "--columns onset=OFFSET,duration=DURATION "
    "--label_column 'MANUAL ID'",
    "clock_times": "--columns "
    "filename=video_id,onset=start_timestamp,offset=stop_timestamp",
    "start_end_label": "--columns onset=start,offset=end",
    "weak_with_source_times": "--columns filename=slice_file_name",
}
NOT_TABLES = {"label_studio", "rttm"}


def given(case):
    return min(p for p in (CASES / case).iterdir() if p.name != "expected.tsv")


def expected(case):
    lines = (CASES / case / "expected.tsv").read_text().splitlines()[1:]
    # The right reading lists the events, and convert adds what is unknown.
    lines += ["pond.wav\t3.0\t3.2\t"] * (case == "few_shot_columns")
    return [
        (name, onset and float(onset), offset and float(offset), label)
        for name, onset, offset, label in (line.split("\t") for line in lines)
    ]


@pytest.mark.parametrize("case", READABLE)
def test_a_case_gives_its_right_reading(case, convert):
    assert convert(given(case), FLAGS.get(case, ""))[0] == expected(case)


@pytest.mark.parametrize(
    "case, message",
    [
        ("raven_several_class_columns", "Class, Call type.*--label_column"),
        ("offset_means_start", "line 1: .*OFFSET, DURATION.*--columns"),
        ("clock_times", "start_timestamp.*--columns"),
        ("start_end_label", "start, end.*--columns"),
        ("weak_with_source_times", "start, end.*For weak labels"),
        ("textgrid", "Praat TextGrid.*Down to Table"),
        ("scaper_jams", "JAMS.*txt"),
        ("durations_without_header", "durations, not labels"),
    ],
)
def test_an_ambiguous_case_says_what_to_do(case, message, convert):
    with pytest.raises(SystemExit, match=message):
        convert(given(case))


@pytest.mark.parametrize(
    "case, note",
    [
        ("raven_blank_class", "has no class"),
        ("raven_no_class_column", "--class_name"),
        ("audacity_point_label", "no length"),
        ("soft_labels", "as soft labels"),
        ("few_shot_columns", "UNK"),
    ],
)
def test_what_is_particular_is_said(case, note, convert):
    assert note in convert(given(case))[1]


def test_durations_need_no_header():
    durations = read_durations(given("durations_without_header"))
    assert durations == {"pond": 10.0, "hall": 9.5}


@pytest.mark.parametrize("case", sorted(set(READABLE) - NOT_TABLES))
def test_a_case_survives_a_spreadsheet(case, convert, tmp_path):
    lines = given(case).read_text().splitlines()
    delimiter = "\t" if "\t" in lines[0] else ","
    rows = list(csv.reader(lines, delimiter=delimiter))
    rng, path = random.Random(case), tmp_path / given(case).name
    for delimiter in "\t;,":
        has_commas = delimiter == ";"
        table = [
            [
                cell.replace(".", ",")
                if has_commas and cell.strip("-0123456789:") == "."
                else cell
                for cell in row
            ]
            for row in rows
        ]
        table.insert(rng.randrange(len(table) + 1), rng.choice([[], ["", ""]]))
        table.insert(0, ["Pond survey of May"])
        with open(path, "w", encoding="utf-8-sig", newline="") as file:
            quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
            csv.writer(file, delimiter=delimiter, quoting=quoting).writerows(
                table
            )
        assert convert(path, FLAGS.get(case, ""))[0] == expected(case)


@pytest.mark.parametrize("case", sorted(path.name for path in CASES.iterdir()))
def test_a_damaged_case_is_read_or_refused(case, tmp_path):
    rng, path = random.Random(case), tmp_path / given(case).name
    for _ in range(30):
        path.write_bytes(mutated(given(case).read_bytes(), rng))
        try:
            labels = LabelReader().read(path)
        except InputError as error:
            assert path.name in str(error)
        else:
            events = (e for clip in labels for e in clip.events + clip.soft)
            assert all(0 <= e.onset <= e.offset < float("inf") for e in events)
