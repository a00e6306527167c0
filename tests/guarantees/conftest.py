"""These tests use only the commands and the public names."""

import json
import shlex
from pathlib import Path

import pytest

from cmt_plugin.cli.main import main
from tests import runs
from tests.corpora import write_audio

HEADER = "filename|onset|offset|event_label\n"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command(capsys):
    """Runs cmt-sed, and gives what it prints."""

    def run(line):
        capsys.readouterr()
        main(shlex.split(line))
        return capsys.readouterr().out

    return run


@pytest.fixture
def detect(command, model_folder):
    def run(line, model=model_folder):
        return command(f"detect {model} {line} --keep_freed_memory False")

    return run


@pytest.fixture
def evaluate(command):
    return lambda line: json.loads(command(f"evaluate {line} --json"))


def train(*switches, output="run", **flags):
    return runs.run(Path(output), *switches, **runs.BRIEF | flags)


def save(name, text):
    """Writes a text file, in which a bar stands for a tab."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text.replace("|", "\t") + "\n", encoding="utf-8")
    return name


def table(name, clips, offset=1.5):
    """Writes labels for clips such as "1" or "a/1", and any missing audio."""
    rows = []
    for clip in map(str, clips):
        label = ["007", "no"][int(clip.rpartition("/")[2]) % 2]
        if not Path(f"{clip}.wav").exists():
            write_audio(Path(f"{clip}.wav"), 2, [(0.5, offset, label)])
        rows.append(f"{clip}.wav|0.5|{offset}|{label}")
    return save(name, HEADER + "\n".join(rows))


def manifest(split, output="run"):
    path = Path(output, f"manifests/{split}.json")
    return json.loads(path.read_text("utf-8"))


def notes(results):
    return " ".join(results["student"]["notes"])


def contents(folder):
    """Every file's bytes, but for those of the cache and the log."""
    return {
        path: path.read_bytes()
        for path in Path(folder).rglob("*")
        if path.is_file() and not {"cache", "log.txt"} & set(path.parts)
    }
