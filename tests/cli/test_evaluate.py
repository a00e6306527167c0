import json
import subprocess
import sys

import pytest

from cmt_plugin.cli.main import main
from tests import runs

HEADER = "filename\tonset\toffset\tevent_label\n"
SLOW = "av matplotlib sed_scores_eval speechbrain torch".split()


@pytest.fixture
def evaluate(capsys):
    def run(**paths):
        main(["evaluate", "--json", *(f"--{k}={v}" for k, v in paths.items())])
        return json.loads(capsys.readouterr().out)

    return run


@pytest.fixture
def reference(tmp_path):
    path = tmp_path / "reference.tsv"
    path.write_text(HEADER + "a.1.wav\t1\t2\tdog\nb.wav\t1\t2\tdog\n")
    return path


@pytest.mark.parametrize("system", ["student", "teacher", "exported"])
def test_it_reproduces_a_runs_results(system, finished, own, evaluate):
    entry = runs.results(finished)[system]
    for table in own["test_tsv"], finished / "scores/reference.tsv":
        figures = evaluate(reference=table, scores=finished / "scores" / system)
        assert figures == entry.get("metrics", entry)


def test_the_baselines_event_list_gives_its_known_f1(reference_data, evaluate):
    figures = evaluate(
        reference=reference_data / "desed/metadata/validation/validation.tsv",
        events=reference_data / "desed/baseline/events.csv",
    )
    assert figures["collar_f1"] == pytest.approx(0.3990, abs=1e-4)
    assert figures["intersection_f1"] == pytest.approx(0.6374, abs=1e-4)
    assert figures["psds1"] is figures["psds2"] is None


def test_a_clip_absent_from_an_event_list_had_no_detections(
    reference, tmp_path, evaluate
):
    events = tmp_path / "events.tsv"
    events.write_text(HEADER + "a.1\t1\t2\tdog\nstranger.wav\t1\t2\tdog\n")
    figures = evaluate(reference=reference, events=events)
    assert figures["collar_f1"] == pytest.approx(2 / 3)
    notes = " ".join(figures["notes"])
    assert "not in the reference: stranger" in notes
    assert "no detections: b." in notes


def test_an_empty_event_list_scores_zero(reference, tmp_path, evaluate):
    (tmp_path / "events.tsv").write_text(HEADER)
    figures = evaluate(reference=reference, events=tmp_path / "events.tsv")
    assert figures["collar_f1"] == figures["intersection_f1"] == 0


def test_scores_are_not_smoothed_and_lone_clips_are_reported(
    reference, tmp_path, capsys
):
    (tmp_path / "scores").mkdir()
    lines = reference.read_text().splitlines(keepends=True)
    reference.write_text("".join(x for x in lines if not x.startswith("b")))
    for name in "a.1.tsv", "stranger.csv":
        text = "DOG;Onset;offset;remark\n0;0;1;\n0,9;1;2;loud\n0;2;3;\n"
        (tmp_path / "scores" / name).write_text(text)
    main(
        ["evaluate", f"--reference={reference}", f"--scores={tmp_path}/scores"]
    )
    printed = capsys.readouterr().out
    assert "dog 1.000 - 1.000 1.000" in " ".join(printed.split())
    assert "not in the reference: stranger" in printed


def test_output_for_other_clips_is_an_error(reference, tmp_path, evaluate):
    (tmp_path / "events.tsv").write_text(HEADER + "c.wav\t1\t2\tdog\n")
    with pytest.raises(SystemExit, match="no clip in common"):
        evaluate(reference=reference, events=tmp_path / "events.tsv")


def test_an_event_list_gets_a_second_table_with_the_flags_applied(
    reference, tmp_path, capsys
):
    events, durations = tmp_path / "events.tsv", tmp_path / "durations.tsv"
    events.write_text(HEADER + "a.1.wav\t1.3\t2\tdog\nb.wav\t5\t6\tdog\n")
    durations.write_text("filename\tduration\na.1.wav\t600\nb.wav\t300\n")
    command = ["evaluate", f"--reference={reference}", f"--events={events}"]

    def printed(*flags):
        main([*command, *flags])
        return " ".join(capsys.readouterr().out.split())

    plain = printed()
    assert "dog - - 0.000 0.500" in plain and "give --durations" in plain
    wide = printed(f"--durations={durations}", "--collars=onset=0.3")
    assert "dog - - 0.500 0.500" in wide and "collars.onset=0.3" in wide
    assert "alarms/h segment F1 dog 0.500 2 2 0.500 0.500 4.0 0.500" in wide
    assert "dog 0.500 2 2 0.500 0.500 1.000" in printed("--segment_seconds=10")


def modules_loaded_by(code, folder):
    """Runs it in a new interpreter."""
    code += "\nimport sys; print('\\n', *sys.modules)"
    output = subprocess.check_output(
        [sys.executable, "-c", code], text=True, cwd=folder
    )
    return set(output.splitlines()[-1].split())


@pytest.mark.parametrize("output", ["--events=reference.tsv", "--scores=s"])
def test_it_loads_no_slow_library_but_pandas(output, reference, tmp_path):
    (tmp_path / "s").mkdir()
    for name in "a.1.tsv", "b.tsv":
        (tmp_path / "s" / name).write_text("onset,offset,dog\n0,1,0\n1,2,1\n")
    arguments = ["evaluate", "--reference=reference.tsv", output]
    code = f"from cmt_plugin.cli.main import main; main({arguments})"
    loaded = modules_loaded_by(code, tmp_path)
    assert "cmt_plugin.evaluation.metrics" in loaded
    assert not loaded & {*SLOW, "scipy"}


def test_post_processing_and_writing_scores_load_few_libraries(tmp_path):
    code = """
import pathlib, numpy as np
from cmt_plugin.data.score_tables import write_score_table
from cmt_plugin.evaluation import precision, report
from cmt_plugin.evaluation.postprocessing import ClassFilter, postprocess
from cmt_plugin.evaluation.stitching import RawScores
raw = RawScores(np.arange(10.0), *np.ones((2, 9, 1)))
scores = postprocess(raw, [ClassFilter(box_frames=2, min_frames=3)])
assert scores.events(["dog"])
write_score_table(pathlib.Path("a.tsv"), scores, ["dog"])
"""
    loaded = modules_loaded_by(code, tmp_path)
    assert "scipy.ndimage" in loaded
    assert not loaded & {*SLOW, "pandas", "scipy.signal", "scipy.stats"}
