import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from cmt_plugin.cli.main import main
from cmt_plugin.field.settings import OWN_SETTINGS
from tests import runs

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("command", ["train", "mix", "detect", "evaluate"])
def test_each_commands_help_has_an_example(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert f"examples:\n  cmt-sed {command} " in capsys.readouterr().out


def test_trains_help_lists_the_settings_for_own_files(capsys):
    with pytest.raises(SystemExit):
        main(["train", "--help"])
    printed = capsys.readouterr().out
    assert all(f"--{name} " in printed for name in OWN_SETTINGS)


def test_help_loads_nothing_heavy():
    code = "import sys, cmt_plugin.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "argparse" in loaded.split()
    assert not {"numpy", "torch"} & set(loaded.split())


def test_the_wheel_trains_outside_the_checkout(own, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(".*", "results")
    )
    build = "from setuptools.build_meta import build_wheel; build_wheel('..')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True)
    [wheel] = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert "cmt_plugin/py.typed" in archive.namelist()
        archive.extractall(site)

    code = "from cmt_plugin.cli.main import main; main(); import train;"
    code += "open('../recipe', 'w').write(train.__file__)"
    arguments = runs.arguments(tmp_path / "run", **own)
    subprocess.run(
        [sys.executable, "-c", code, "train", *arguments], cwd=site, check=True
    )

    assert str(site) in (tmp_path / "recipe").read_text()
    assert runs.results(tmp_path / "run")["clips"]["scored"] == 10
