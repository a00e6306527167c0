import json
import shutil

import pytest
from scipy import stats

from cmt_plugin.cli.main import main
from cmt_plugin.files import read_json, write_json


@pytest.fixture
def run(finished, tmp_path):
    """Makes a copy of a real run's records, with other settings and PSDS1."""

    def make(psds1, test_clip=None, **settings):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        ignored = shutil.ignore_patterns("save", "scores", "cache", "*.png")
        shutil.copytree(finished, folder, ignore=ignored)
        recorded = read_json(folder / "settings.json")
        write_json(folder / "settings.json", recorded | settings)
        results = read_json(folder / "results.json")
        results["exported"]["metrics"]["psds1"] = psds1
        write_json(folder / "results.json", results)
        if test_clip:
            clips = {"a": {"digest": test_clip}}
            write_json(folder / "manifests/test.json", clips)
        return str(folder)

    return make


def test_means_and_differences_pair_runs_by_seed(run, capsys):
    ours, theirs = [0.30, 0.42, 0.35], [0.20, 0.37, 0.33]
    folders = [run(v, seed=n) for n, v in enumerate(theirs)]
    folders += [run(v, seed=n, lr=0.5) for n, v in enumerate(ours)][::-1]
    main(["compare", *folders, "--json"])
    first, second = json.loads(capsys.readouterr().out)["groups"]
    assert (first["settings"], second["settings"]) == (
        {"lr": 0.03},
        {"lr": 0.5},
    )
    assert second["means"]["psds1"]["deviation"] == pytest.approx(
        stats.tstd(ours)
    )
    gain = second["differences"]["psds1"]
    expected = stats.ttest_rel(ours, theirs).statistic
    assert gain["mean"] / gain["error"] == pytest.approx(expected)
    main(["compare", *folders])
    printed = capsys.readouterr().out
    assert "0.357 ± 0.060" in printed and "+0.057 ± 0.023" in printed


def test_a_keyword_of_a_part_tells_groups_apart(run, capsys):
    main(["compare", run(0.1), run(0.2, **{"opt_class.weight_decay": 0.1})])
    assert "opt_class.weight_decay=0.1" in capsys.readouterr().out


def test_folds_are_repeats_only_when_that_is_asked(run, capsys):
    folders = [run(0.1, "a"), run(0.5, "b")]
    folders += [run(0.7, "b", method="x"), run(0.2, "a", method="x")]
    main(["compare", *folders])
    assert "scored on different data" in capsys.readouterr().out
    main(["compare", *folders, "--over", "data"])
    assert "+0.150 ± 0.050" in capsys.readouterr().out


def test_validation_figures_can_be_compared(finished, capsys):
    main(["compare", str(finished), "--split", "validation", "--json"])
    [group] = json.loads(capsys.readouterr().out)["groups"]
    own = read_json(finished / "results.json")["validation"]["exported"]
    assert group["means"]["psds1"]["mean"] == own["metrics"]["psds1"]


def test_an_unfinished_run_is_named(finished, tmp_path):
    with pytest.raises(SystemExit, match=f"{tmp_path.name}: has no results"):
        main(["compare", str(finished), str(tmp_path)])
