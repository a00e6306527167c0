import pytest

from cmt_plugin.audio.metadata import read_chunk, time_expansion
from tests.media import chunk, sndfile_bytes, sweep

SWEEP = sweep(8000, 0.1)
WAV = sndfile_bytes(SWEEP, 8000, "WAV")


def guano(line):
    return chunk(b"guan", b"GUANO|Version: 1.0\nNote: TE: 3\xff\n" + line)


@pytest.mark.parametrize(
    "content, factor",
    [
        (WAV + guano(b"TE: 10\n"), 10),
        (WAV[:36] + guano(b" TE :2.5\r\n\0") + WAV[36:], 2.5),
        (WAV + chunk(b"note", b"odd") + guano(b"TE:8"), 8),
        (WAV + chunk(b"note", b"odd", padding=b"") + guano(b"TE:8"), 8),
        (sndfile_bytes(SWEEP, 8000, "RF64") + guano(b"TE: 20"), 20),
        *((WAV + guano(b"TE: " + x), 1) for x in (b"", b"0", b"nan", b"ten")),
        (WAV + guano(b"Maker|TE: 5"), 1),
        (WAV, 1),
        (WAV[:30], 1),
        (b"caff\0\1\0\0free" + b"\xff" * 8, 1),
        (sndfile_bytes(SWEEP, 8000, "FLAC"), 1),
        (b"", 1),
    ],
    ids=range(15),
)
def test_time_expansion_is_guanos_te(content, factor, tmp_path):
    (tmp_path / "a.wav").write_bytes(content)
    assert time_expansion(tmp_path / "a.wav") == factor


def test_any_chunk_can_be_read(tmp_path):
    (path := tmp_path / "a.wav").write_bytes(WAV + chunk(b"bext", b"abc"))
    assert (read_chunk(path, b"bext"), read_chunk(path, b"iXML")) == (
        b"abc",
        b"",
    )
