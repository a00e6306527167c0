"""Each room imports only those below it, as cmt_plugin/README.md draws them."""

import ast
import pydoc
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "cmt_plugin/README.md").read_text("utf-8")
PICTURE = PAGE.partition("## The rooms")[2].split("```")[1]
ROOMS = re.findall(r"^(\w+)/", PICTURE, re.MULTILINE)[::-1]
PACKAGES = [p.parent for p in ROOT.glob("cmt_plugin/*/__init__.py")]
FILES = [*ROOT.glob("cmt_plugin/**/*.py"), *ROOT.glob("recipes/DESED/*.py")]
PUBLIC = {
    alias.name: node.module
    for node in ast.parse((ROOT / "cmt_plugin/__init__.pyi").read_text()).body
    for alias in node.names
}


def height(name):
    """Base modules are in no room, and lie below them all."""
    return ROOMS.index(name) if name in ROOMS else -1


def imported(path):
    """The dotted names under cmt_plugin that a file imports, anywhere in it."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        names = [
            alias.name
            for alias in getattr(node, "names", ())
            if hasattr(alias, "name")
        ]
        if isinstance(node, ast.ImportFrom) and node.module == "cmt_plugin":
            yield from (PUBLIC.get(name, name) for name in names)
        elif isinstance(node, ast.ImportFrom):
            names = [node.module]
        yield from (n[11:] for n in names if n.startswith("cmt_plugin."))


def test_the_picture_has_every_room():
    assert sorted(ROOMS) == sorted([*(p.name for p in PACKAGES), "recipes"])


@pytest.mark.parametrize("room", ["", *ROOMS])
def test_a_room_imports_only_downwards(room):
    upwards, n_files = [], 0
    for path in FILES:
        parts = path.relative_to(ROOT).parts
        if height(parts[parts[0] == "cmt_plugin"]) == height(room):
            n_files += 1
            upwards += (
                f"{path.name} imports {name}"
                for name in imported(path)
                if height(name.partition(".")[0]) > height(room)
            )
    assert n_files and upwards == []


@pytest.mark.parametrize(
    "name, file", re.findall(r"`([\w.]+)`, in\s+`(\S+)`", PAGE)
)
def test_the_page_points_to_what_exists(name, file):
    module = f"cmt_plugin.{file.removesuffix('.py').replace('/', '.')}"
    assert callable(pydoc.locate(f"{module}.{name}"))


def test_importing_the_losses_loads_torch_alone():
    code = (
        "import sys; from cmt_plugin import ConfidentConsistencyLoss, "
        "ConfidentPseudoLabeler, ExponentialMovingAverage; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True)
    heavy = {"pandas", "scipy", "sed_scores_eval", "speechbrain"}
    assert "torch" in loaded.split() and not heavy & set(loaded.split())
