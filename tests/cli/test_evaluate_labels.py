"""``evaluate`` reads, matches and reports labels as training does."""

import json
from pathlib import Path

import pytest

from cmt_plugin.cli.main import main

CASES = Path(__file__).parents[1] / "field/labels/cases"
HEADER = "filename|onset|offset|event_label\n"


@pytest.fixture
def evaluate(tmp_path, monkeypatch, capsys):
    """Writes files, with bars for tabs, and scores with the given flags."""
    monkeypatch.chdir(tmp_path)

    def run(flags, files=None):
        for name, text in (files or {}).items():
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_text(text.replace("|", "\t"))
        main(["evaluate", "--json", *flags.split()])
        figures = json.loads(capsys.readouterr().out)
        return figures["collar_f1"], " ".join(figures["notes"])

    return run


@pytest.mark.parametrize(
    "case, f1, notes",
    [
        ("scoring_no_length", 2 / 3, ["reference, 1 clips: dropped an event"]),
        (
            "scoring_merged_events",
            1,
            ["reference, 1 clips: merged", "detections, 1 clips: merged"],
        ),
    ],
)
def test_every_repair_is_noted(case, f1, notes, evaluate):
    files = {path.name: path.read_text() for path in (CASES / case).iterdir()}
    result = evaluate("--reference reference.tsv --events detected.tsv", files)
    assert result[0] == pytest.approx(f1)
    assert all(note in result[1] for note in notes)


def test_bare_names_meet_paths_unless_ambiguous(evaluate):
    flags = "--reference r.tsv --events e.tsv --durations d.csv"
    files = {
        "r.tsv": HEADER + "a.wav|1|2|owl\nb.wav|1|2|owl",
        "e.tsv": HEADER + "site/a.flac|1|2|owl\nsite/b.wav|1|2|owl",
        "d.csv": "site/a,5\nsite/b,5",
    }
    assert evaluate(flags, files)[0] == 1
    with pytest.raises(SystemExit, match="any of site/a.flac, other/a.wav"):
        evaluate(flags, {"e.tsv": files["e.tsv"] + "\nother/a.wav"})


def test_a_detectors_rows_count_and_low_soft_labels_do_not(evaluate):
    files = {
        "r/a.txt": "0|1|owl|0.9\n1|2|owl|0.7\n3|4|owl|0.0",
        "e.tsv": HEADER[:-1] + "|confidence\na.wav|0|2|owl|0.1",
    }
    assert evaluate("--reference r --events e.tsv", files)[0] == 1


def test_several_references_cover_their_own_classes(evaluate):
    files = {
        "owls.txt": "a.wav|1|2|owl",
        "b.txt": "1|2|toad",
        "e.txt": "a.wav|1|2|owl\nb.wav|1|2|toad\nb.wav|30|31|owl",
    }
    f1, notes = evaluate("--reference owls.txt b.txt --events e.txt", files)
    assert f1 == 1 and "unknown" in notes


def test_classes_are_merged_and_chosen_on_both_sides(evaluate):
    files = {
        "a.txt": "0|1|owl\n2|3|wren\n1|2|car",
        "s/a.tsv": "onset|offset|owl|wren|car\n0|1|0|1|0\n1|2|0|0|0\n2|3|1|0|0",
    }
    flags = "--reference a.txt --scores s"
    assert evaluate(flags, files)[0] == 0
    flags += " --rename_classes owl=bird,wren=bird --classes bird"
    assert evaluate(flags)[0] == 1
