import re
import shutil
from pathlib import Path

import pytest

from cmt_plugin.cli.main import main
from tests.corpora import write_audio

ROOT = Path(__file__).parents[1]
PAGES = sorted(
    path
    for pattern in (
        "*.md",
        "docs/*.md",
        "recipes/*/*.md",
        "*/README.md",
        "examples/*/*.md",
    )
    for path in ROOT.glob(pattern)
    if not path.parent.name.startswith(".")
)


def found(pattern):
    return [
        pytest.param(page, match, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, match in enumerate(
            re.findall(pattern, page.read_text(encoding="utf-8"), re.DOTALL)
        )
    ]


@pytest.mark.parametrize("page, code", found(r"```python\n(.*?)```"))
def test_python_examples_run(page, code, model_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(model_folder, "run/model")
    write_audio(tmp_path / "garden.flac", 3, [(1, 2, "no")])
    if "model.onnx" in code:
        pytest.importorskip("onnxruntime")
        main(["export", "run/model"])
    exec(compile(code, page, "exec"), {})


@pytest.mark.parametrize("page, target", found(r"\]\((?!http)([^)]+)"))
def test_links_lead_somewhere(page, target):
    name, _, anchor = target.partition("#")
    path = page.parent / (name or page.name)
    assert path.exists()
    if anchor:
        titles = re.findall(r"^#+ (.*)", path.read_text("utf-8").lower(), re.M)
        anchors = (re.sub(r"[^\w ]", "", t).replace(" ", "-") for t in titles)
        assert anchor in anchors
