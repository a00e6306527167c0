"""Runs the manual's shell commands with the installed programs, but tiny."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import soundfile

from cmt_plugin.data.demo import demo_sounds, make_demo_corpus
from cmt_plugin.field.labels import marks
from cmt_plugin.files import write_tsv
from cmt_plugin.hparams.flags import split_flags
from cmt_plugin.hparams.settings import Settings
from tests import runs
from tests.corpora import CLASSES, STRONG_HEADER, write_audio

ROOT = Path(__file__).parents[1]
PROGRAMS = Path(sys.executable).parent
# These would install, run this very test, need a download, or run for hours.
NOT_RUN = re.compile(
    r"make (install|test)|source |git (clone|worktree)|python3 -m venv|light/"
    r"|.*benchmarks/(baseline_step|check_gpu|detection|start_up|scoring)"
)
SMALL_MIXER = (
    "from cmt_plugin.field.mixing.mixer import BENCHMARK_SIZES as sizes;"
    "sizes.update(dict.fromkeys(sizes, 4));"
    "from cmt_plugin.cli.main import main; main()"
)


def commands(page):
    blocks = re.findall(
        r"```bash\n(.*?)```", page.read_text("utf-8"), re.DOTALL
    )
    lines = "".join(blocks).replace("\\\n", "").splitlines()
    kept = (line for line in lines if not NOT_RUN.match(line))
    return [
        words for line in kept if (words := shlex.split(line, comments=True))
    ]


PAGES = [
    page
    for pattern in ("README.md", "docs/*.md", "recipes/*/README.md")
    for page in sorted(ROOT.glob(pattern))
    if commands(page)
]


def write_clips(folder, table=None, prefix=""):
    rows = [
        (f"{prefix}{folder.name}{n}.wav", 0.5, 1.5, CLASSES[1 + n % 2])
        for n in range(6)
    ]
    for name, *event in rows:
        write_audio(folder / Path(name).name, 2, [event])
    if table:
        write_tsv(table, [STRONG_HEADER, *rows])


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """A folder with the files that the manual's examples name."""
    folder = tmp_path_factory.mktemp("manual")
    for split in "strong", "test":
        table = folder / f"data/{split}.tsv"
        write_clips(folder / "data" / split, table, f"{split}/")
    write_clips(folder / "birds/labelled", folder / "birds/events.tsv")
    write_clips(folder / "recordings", folder / "validation.tsv")
    shutil.copy(folder / "validation.tsv", folder / "detections.tsv")
    for unlabeled in "data/unlabeled", "birds/unlabelled":
        write_clips(folder / unlabeled)
    write_audio(folder / "garden.flac", 3, [(1, 2, "no")])
    marked = folder / "birds/unlabelled/unlabelled0.wav"
    rows = [marks.COLUMNS, (marked, 0.5, 1.5, CLASSES[1], marks.RIGHT)]
    write_tsv(folder / "marks.tsv", rows)
    for name, samples in demo_sounds().items():
        (folder / "sounds" / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / "sounds" / name, samples, 16000)
    make_demo_corpus(folder / "D", 0.02)
    page = (ROOT / "docs/manifests.md").read_text("utf-8")
    for name, text in re.findall(
        r"`(corpus/.*?)`.*?```json(.*?)```", page, re.S
    ):
        for entry in json.loads(text).values():
            write_audio(folder / "corpus" / entry["wav"], 6)
        (folder / name).write_text(text)
    page = (ROOT / "docs/tutorial-research.md").read_text("utf-8")
    for name, text in re.findall(
        r"Save this as `(.*?)`.*?```\w+(.*?)```", page, re.S
    ):
        (folder / name).write_text(text)
    return folder


def made_tiny(words):
    """The command as the installed programs take it, on a tiny model."""
    if words[:2] == ["cmt-sed", "mix"]:
        words = ["python", "-c", SMALL_MIXER, *words[1:]]
    if words[0] == "torchrun":
        words.insert(1, "--master_addr=127.0.0.1")
        words.insert(1, f"--master_port={runs.free_port()}")
    words = ["recordings" if w == "/path/to/eval21" else w for w in words]
    words = ["D" if word.startswith("/path/to/") else word for word in words]
    if "benchmarks/train_step.py" in words:
        words += ["--warmup=0", "--repeats=1", "--batch_sizes=[1,1,1]"]
    if any(
        w == "train" or w.endswith(("train.py", "method.py")) for w in words
    ):
        settings = runs.TINY | runs.BRIEF | {"demo_size": 0.02}
        if "hparams/mfd_cmt.yaml" in words:
            # These are not DESED's classes.
            settings |= {"median_frames": 7, "pseudo_label_median_frames": 7}
        if "auto" in words:
            del settings["preset"]
        words += [f"--{name}={value}" for name, value in settings.items()]
    return [PROGRAMS / Path(words[0]).name, *words[1:]]


@pytest.mark.parametrize("page", PAGES, ids=lambda p: str(p.relative_to(ROOT)))
def test_a_pages_commands_run(page, examples, finished, tmp_path):
    if "model.onnx" in page.read_text("utf-8"):
        pytest.importorskip("onnxruntime")
    folder = shutil.copytree(examples, tmp_path / "here")
    for name in "recipes", "examples", "benchmarks":
        shutil.copytree(ROOT / name, folder / name)
    if page.parent.name == "DESED":
        shutil.copytree(page.parent, folder, dirs_exist_ok=True)
    if "--output_folder run" not in page.read_text("utf-8"):
        shutil.copytree(finished, folder / "run")
    for words in commands(page):
        # The shell would expand a pattern.
        words = [
            str(path)
            for word in words
            for path in (sorted(folder.glob(word)) if "*" in word else [word])
        ]
        done = subprocess.run(
            made_tiny(words),
            cwd=folder,
            env=os.environ | runs.LOOPBACK,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, f"{shlex.join(words)}\n{done.stderr}"


def test_the_second_stages_flags_are_settings():
    page = (ROOT / "recipes/DESED/README.md").read_text("utf-8")
    [flags] = re.findall(r"`(--method .*--init_from.*)`", page)
    model = str(ROOT / "tests/stored/format_1/fdy/model")
    flags = shlex.split(flags.replace("stage1/model", model))
    [file], overrides = split_flags(
        ["hparams/cmt.yaml", "--data_folder=D", *flags]
    )
    settings = Settings(runs.HPARAMS, file, overrides)
    assert settings.text and settings.warnings + settings.idle_warnings() == []
