"""Nothing runs, or goes out, by surprise."""

import csv
import json
import re
import shutil
from pathlib import Path

import huggingface_hub
import pytest

from cmt_plugin import InputError, SoundEventDetector
from cmt_plugin.data.score_tables import read_score_table
from tests.guarantees.conftest import HEADER, manifest, save, table, train

NAMES = ["=1+1", "@SUM(1)", "+a", "-a", "'=1", "-1", "'a"]


def formulas_in(folder):
    return [
        cell
        for path in Path(folder).rglob("*.[tc][sx][vt]")
        if path.name != "log.txt"
        for row in csv.reader(
            path.read_text("utf-8").splitlines(),
            delimiter="," if path.suffix == ".csv" else "\t",
        )
        for cell in row
        if re.match("[=+@-]", cell) and cell != "-1"
    ]


def test_the_hub_is_asked_only_by_its_prefix(model_folder, monkeypatch):
    asked = []

    def download(repo_id, filename, **options):
        asked.append(repo_id)
        return str(model_folder / filename)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    with pytest.raises(InputError, match="model: no such folder"):
        SoundEventDetector.from_hparams("run/model")
    assert asked == []
    assert SoundEventDetector.from_hparams("hf://run/model").classes
    assert set(asked) == {"run/model"}


@pytest.mark.parametrize(
    "flags", ["a.tsv", "a.csv", "a.txt --format raven", "a --format audacity"]
)
def test_converted_names_stay_text_and_read_back(flags, command):
    rows = (f"=2+{n}.wav|1|2|{name}" for n, name in enumerate(NAMES))
    # The apostrophe is how a spreadsheet's user writes a leading one.
    save("a.tsv", HEADER + "\n".join(rows).replace("'=", "''="))
    command(f"convert a.tsv --output out/{flags}")
    assert formulas_in("out") == []
    given = f"--reference a.tsv --events out/{flags.split()[0]}"
    figures = json.loads(command(f"evaluate {given} --json"))
    assert set(figures["per_class"]) == set(NAMES) and figures["collar_f1"] == 1


def test_trained_and_detected_names_stay_text(detect, evaluate):
    table("a.tsv", range(6))
    shutil.move("1.wav", "=2+2.wav")
    text = Path("a.tsv").read_text().replace("1.wav", "=2+2.wav")
    labels = save("a.tsv", text.replace("no", "=1+1") + "=gone.wav|1|2|007")
    train(strong_tsv=labels, valid_share=0.4)
    flags = "--threshold 0 --scores run/found --output run/found.tsv"
    detect(f"=2+2.wav {flags}", "run/model")
    assert formulas_in("run") == []
    assert manifest("corpus")["classes"] == ["007", "=1+1"]
    assert read_score_table(Path("run/found/=2+2.tsv"))[0] == ["007", "=1+1"]
    figures = evaluate("--reference run/found.tsv --scores run/found")
    assert list(figures["per_class"]) == ["007", "=1+1"]


def test_the_outputs_suffix_chooses_the_format(detect, command):
    table("a.tsv", [1])
    for name in "a.json", "a.csv", "1.selections.txt":
        detect(f"1.wav --output out/{name}")
        assert command(f"convert out/{name}") == detect("1.wav")
    assert json.loads(Path("out/a.json").read_text())["1.wav"]
    assert (
        Path("out/a.csv").read_text("utf-8-sig").startswith("filename,onset,")
    )
    assert Path("out/1.selections.txt").read_text().startswith("Selection")


@pytest.mark.parametrize(
    "flags",
    ["b.xlsx", "b.parquet", "b.json --format tsv", "b.csv --format raven"],
)
def test_a_suffix_of_another_format_is_refused(flags, detect, command):
    table("a.tsv", [1])
    for run, given in (detect, "1.wav"), (command, "convert a.tsv"):
        with pytest.raises(SystemExit, match="does not write"):
            run(f"{given} --output {flags}")
    assert not list(Path().glob("*b.*"))


@pytest.mark.parametrize("name", ["truth.tsv", "found.tsv", "durations.tsv"])
def test_times_past_any_recordings_end_are_refused(name, evaluate):
    # Far less than Unix time, so that a fault here fills no machine's memory.
    late = 1_700_000
    for table_name in "truth.tsv", "found.tsv":
        onset = late if table_name == name else 1
        save(table_name, HEADER + f"a.wav|{onset}|{onset + 1}|owl")
    save("durations.tsv", f"filename|duration\na.wav|{late}")
    flags = "--durations durations.tsv" * (name == "durations.tsv")
    with pytest.raises(SystemExit, match=f"{name}: a has .* 48 hours"):
        evaluate(f"--reference truth.tsv --events found.tsv {flags}")


def test_too_many_segments_are_refused(evaluate):
    save("a.tsv", HEADER + "a.wav|1|110000|owl\nb.wav|1|110000|owl")
    with pytest.raises(SystemExit, match="raise --segment_seconds"):
        evaluate("--reference a.tsv --events a.tsv --segment_seconds 0.01")


def test_too_large_a_batch_ends_in_one_message(detect, monkeypatch):
    table("a.tsv", [1])
    with pytest.raises(SystemExit, match="the limit is 1024"):
        detect("1.wav --batch_size 1025")
    monkeypatch.setattr("torch.stft", lambda x, *_, **__: x.new_empty(2**60))
    with pytest.raises(SystemExit, match="not enough memory"):
        detect("1.wav")


def test_a_folder_of_tracks_may_have_a_dot_in_its_name(detect, command):
    table("a.tsv", [1, 2])
    detect("1.wav 2.wav --format audacity --output found_0.5")
    command("convert a.tsv --format audacity --output tracks.v2")
    assert len(list(Path().glob("*.*/[12].txt"))) == 4
