import pytest

from cmt_plugin.cli.main import main
from tests.corpora import CLASSES, write_audio


@pytest.fixture
def detect(model_folder, tmp_path, monkeypatch):
    """Runs the command in a folder where in/ holds two recordings."""
    monkeypatch.chdir(tmp_path)
    write_audio(tmp_path / "in/a/x.wav", 2, [(0.5, 1.5, CLASSES[2])])
    write_audio(tmp_path / "in/b/x.flac", 2, [(0.5, 1.5, "no")])

    def run(*arguments, model=model_folder):
        main(["detect", str(model), *arguments, "--keep_freed_memory", "False"])

    return run
