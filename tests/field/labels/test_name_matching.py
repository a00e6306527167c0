from pathlib import Path

import pytest

from cmt_plugin import InputError
from cmt_plugin.field.labels.name_matching import NameIndex

FILES = ["top.wav", "north/pond.flac", "north/a.wav", "south/a.wav"]
INDEX = NameIndex(FILES, Path("audio"))


@pytest.mark.parametrize(
    "name, file",
    [
        ("north/pond", "north/pond.flac"),
        ("pond.wav", "north/pond.flac"),
        ("audio/south/a.wav", "south/a.wav"),
        ("D:/survey/north/a.wav", "north/a.wav"),
        ("/mnt/card/pond.wav", "north/pond.flac"),
        ("south/pond.wav", None),
        ("east/pond.wav", None),
        ("south/top.wav", None),
        ("D:/survey/south/pond.wav", None),
    ],
)
def test_a_name_finds_its_file_and_no_namesake(name, file):
    match = INDEX.match(name)
    assert (match and match.file) == file


def test_a_file_goes_to_the_name_that_fits_it_best():
    names = ["east/top.wav", "top.wav"]
    assert list(INDEX.match_all(names, "table", names)) == ["top.wav"]
    names = ["east/top.wav", "west/top.wav"]
    with pytest.raises(InputError, match="both mean top.wav"):
        INDEX.match_all(names, "table", names)


@pytest.mark.parametrize(
    "name, file",
    [
        ("x", "a/x.wav"),
        ("x.flac", "a/x.wav"),
        ("x.mp4", "a/x.mp4"),
        ("y.mp4", "a/y.mp4.wav"),
        ("z.wav", "a/z.m4a"),
    ],
)
def test_a_video_and_its_extracted_sound_are_told_apart(name, file):
    files = ["a/x.mp4", "a/x.wav", "a/y.mp4.wav", "a/z.m4a"]
    assert NameIndex(files, Path()).match(name).file == file
