import errno
import os

import pytest

from cmt_plugin.errors import InputError
from cmt_plugin.events import clip_id
from cmt_plugin.field.file_search import list_files


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name in (
        "a.WAV b/c.m4a b/d.mp4 b/e.wac b/take1 locked/f.wav .hidden/g.wav "
        "._a.wav events.tsv cover.jpg README"
    ).split():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "link.wav").symlink_to("a.WAV")
    (tmp_path / "b/up").symlink_to(tmp_path)
    (tmp_path / "gone.wav").symlink_to("nowhere")
    (tmp_path / "loop").symlink_to("loop")
    os.mkfifo(tmp_path / "pipe.wav")
    scandir = os.scandir

    # Permissions would not stop a test that runs as root.
    def refuse_locked(path):
        if str(path).endswith("locked/"):
            raise PermissionError(errno.EACCES, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refuse_locked)
    return tmp_path


def test_all_that_is_left_out_is_named(folder):
    reasons = {}
    found = list_files(folder, passed_over=reasons.__setitem__)
    assert found == ["a.WAV", "b/c.m4a", "b/d.mp4", "link.wav"]
    assert reasons.pop("loop").startswith("a link that cannot be followed")
    assert reasons == {
        "b/e.wac": "the suffix .wac is not one that is read",
        "b/take1": "it has no suffix",
        "gone.wav": "a link that leads nowhere",
        "locked": "a folder that cannot be read (Permission denied)",
        "pipe.wav": "not a regular file",
    }


def test_audio_is_not_named_in_a_search_for_tables(folder):
    reasons = {}
    found = list_files(folder, frozenset([".tsv"]), reasons.__setitem__)
    assert found == ["events.tsv"]
    assert reasons.keys() == {"b/e.wac", "b/take1", "locked", "loop"}


def test_faults_are_logged_without_a_callback(folder, caplog):
    list_files(folder)
    assert "gone.wav" in caplog.text and "locked" in caplog.text


def test_an_unreadable_top_folder_is_an_error(folder):
    with pytest.raises(
        InputError, match="locked: a folder that cannot be read"
    ):
        list_files(folder / "locked")


def test_clips_of_the_first_release_keep_their_names():
    names = ["a.wav", "a.mp4.wav", "a.caf", "a.au", "a.m4a"]
    assert list(map(clip_id, names)) == ["a", "a.mp4", "a.caf", "a.au", "a"]
