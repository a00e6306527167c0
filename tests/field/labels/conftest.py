import csv
import io
import shlex

import pytest

from cmt_plugin.cli.main import main


@pytest.fixture
def convert(capsys):
    """Runs the command, and gives its rows, with numbers, and its notes."""

    def run(path, flags=""):
        main(["convert", str(path), *shlex.split(flags)])
        printed, notes = capsys.readouterr()
        _, *rows = [*csv.reader(io.StringIO(printed), delimiter="\t")] or [[]]
        return [
            (name, onset and float(onset), offset and float(offset), label)
            for name, onset, offset, label, *unknown_class in rows
            if not any(unknown_class)
        ], notes

    return run


@pytest.fixture
def saved(tmp_path):
    """Writes a label file, in which a bar stands for a tab."""

    def save(text, name="pond.txt"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text.replace("|", "\t"), encoding="utf-8")
        return path

    return save
