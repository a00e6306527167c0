"""The contribution, written over a copy of the installed SpeechBrain."""

import csv
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import speechbrain
from speechbrain.utils.run_opts import RunOptions

from cmt_plugin.hparams import layers
from tests import runs
from tests.corpora import write_audio

ROOT = Path(__file__).parents[1]
# Upstream's linter allows only the syntax of this version.
RUFF = """
[tool.ruff]
target-version = "py38"
line-length = 80
lint.select = ["F", "I"]
"""


@pytest.fixture
def checkout(tmp_path):
    installed = Path(speechbrain.__file__).parent
    shutil.copytree(installed, tmp_path / "speechbrain")
    (tmp_path / "pyproject.toml").write_text(RUFF)
    (tmp_path / ".dict-speechbrain.txt").write_text("# Words\n")
    # As if our package were not installed.
    (tmp_path / "cmt_plugin.py").write_text("raise ImportError")
    return tmp_path


def python(checkout, *words):
    env = os.environ | {"PYTHONPATH": str(checkout)}
    subprocess.run([sys.executable, *words], cwd=checkout, env=env, check=True)


def write(checkout, *only):
    before = {*checkout.rglob("*")}
    subprocess.run(
        [sys.executable, ROOT / "upstream/write.py", checkout, *only],
        check=True,
    )
    return [p for p in checkout.rglob("*.*") if p not in before]


def test_the_losses_and_the_ema_stand_alone(checkout):
    files = write(checkout, "losses")
    assert {file.parent for file in files} == {
        checkout / "speechbrain/nnet/semisup",
        checkout / "tests/unittests",
    }
    assert {"losses.py", "ema.py"} <= {file.name for file in files}
    python(checkout, "-m", "pytest", "--doctest-modules", *files)


def test_the_recipe_runs_without_our_package(checkout):
    files = write(checkout)
    for file in files:
        assert "cmt_plugin" not in file.read_text("utf-8"), file
        assert not {"field", "cli", "inference"} & {
            *file.relative_to(checkout).parts
        }
    with open(checkout / "tests/recipes/DESED.csv") as table:
        rows = {row["Hparam_file"]: row for row in csv.DictReader(table)}
    assert rows.keys() == {
        path.relative_to(checkout).as_posix()
        for path in checkout.glob("recipes/DESED/hparams/*.yaml")
    }
    for name in (f"spk{s}_snt{n}.wav" for s in (1, 2) for n in range(1, 7)):
        write_audio(checkout / "tests/samples/ASR" / name, 2, rate=16000)

    row = rows["recipes/DESED/hparams/baseline.yaml"]
    flags = shlex.split(row["test_debug_flags"])
    flags += [
        "--preset=small",
        "--debug",
        "--device=cpu",
        "--output_folder=run",
    ]
    python(checkout, row["Script_file"], row["Hparam_file"], *flags)

    expected = row["test_debug_checks"].removeprefix("file_exists=")
    for name in expected.strip("[]").split(","):
        assert (checkout / "run" / name).exists()
    assert "mean_teacher" in (checkout / "run/results.json").read_text()


def test_the_recipe_uses_each_key_where_upstream_looks_for_it():
    used = runs.SCRIPT.read_text("utf-8") + runs.HPARAMS.read_text("utf-8")
    keys = layers.read(runs.HPARAMS).keys() - {"__set_seed"}
    forms = "<{}>", '["{}"]', "hparams.{}"
    unused = {k for k in keys if not any(f.format(k) in used for f in forms)}
    assert unused <= RunOptions().as_dict().keys()
