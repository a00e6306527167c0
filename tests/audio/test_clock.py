from datetime import datetime

import pytest

from cmt_plugin.audio.clock import TimePattern, find_time, stated_start
from cmt_plugin.errors import InputError
from tests.media import audiomoth_comment, chunk, sndfile_bytes, sweep

SWEEP = sweep(8000, 0.5)
WAV = sndfile_bytes(SWEEP, 8000, "WAV")
DAWN = "2024-06-11T05:30:00"


def spelt(time):
    return time and time.isoformat()


@pytest.mark.parametrize(
    "name, expected",
    [
        ("20240611_053000.WAV", DAWN),
        ("20240611_053000T.WAV", DAWN),
        ("S4A01234_20240611_053000.wav", DAWN),
        ("248D9B045EC9EE79_20240611_053000.WAV", DAWN),
        ("SM304472_0+1_20240611$053000.wav", DAWN),
        ("SMU01234_20240611_053000_000.wav", DAWN),
        ("20240611053000.flac", DAWN),
        ("2024-06-11 05-30-00.wav", DAWN),
        ("Recording 2024-06-11 05.30.00.m4a", DAWN),
        ("20240611_053000_20240611_063000.wav", DAWN),
        ("20240611_053000-0600.wav", DAWN),
        ("20240611_053000-0001.wav", DAWN),
        ("2024-06-11-05-30-00-01.wav", DAWN),
        ("2024-06-11_05-30-00-0100.wav", DAWN),
        ("20240611_053000_AMOTH.wav", DAWN),
        ("20240611T053000+02.wav", DAWN + "+02:00"),
        ("20240611_053000_GMT+2.wav", DAWN + "+02:00"),
        ("20240611_053000Zoo.wav", DAWN),
        ("20240611_053000Z.wav", DAWN + "+00:00"),
        ("2024-06-11-05-30-00-UTC.wav", DAWN + "+00:00"),
        ("20240611T053000+1000_REC.wav", DAWN + "+10:00"),
        ("20240611T053000-0330.wav", DAWN + "-03:30"),
        ("SWIFT_20240611_053000(-0400).wav", DAWN + "-04:00"),
        ("SWIFT_20240611_053000_-0400.wav", DAWN + "-04:00"),
        *(
            (name, None)
            for name in (
                "dawn.wav",
                "2024-06-11 05.30.00 PM.wav",
                "20240611.wav",
                "20240611_0530_01.wav",
                "11062024_053000.wav",
                "240611_053000.wav",
                "20241311_053000.wav",
                "20240611_253000.wav",
                "120240611_053000.wav",
                "19700101_000012.WAV",
            )
        ),
    ],
)
def test_the_usual_names(name, expected):
    assert spelt(find_time(name)) == expected


def guano(time):
    return chunk(b"guan", b"GUANO|Version: 1.0\nTimestamp: " + time + b"\n")


def bext(date_and_time):
    return chunk(b"bext", bytes(320) + date_and_time + bytes(264))


@pytest.mark.parametrize(
    "chunks, expected",
    [
        (guano(b"2024-06-11T05:30:00"), DAWN),
        (guano(b"2024-06-11 05:30:00-6:00"), DAWN + "-06:00"),
        (guano(b"2024-06-11T05:30:00.25+0545"), DAWN + ".250000+05:45"),
        (guano(b"2024-06-11T05:30:00Z"), DAWN + "+00:00"),
        (guano(b"2024-06-11"), None),
        (audiomoth_comment("05:30:00 11/06/2024"), DAWN),
        (audiomoth_comment("05:30:00 11/06/2024 (UTC)"), DAWN + "+00:00"),
        (audiomoth_comment("05:30:00 11/06/2024 (UTC+10)"), DAWN + "+10:00"),
        (audiomoth_comment("05:30:00 11/06/2024 (UTC-3:30)"), DAWN + "-03:30"),
        (audiomoth_comment("00:00:07 01/01/1970 (UTC)"), None),
        (bext(b"2024-06-1105:30:00"), DAWN),
        (bext(b"2024:06:1105-30-00"), DAWN),
        (bext(bytes(18)), None),
        (bext(b"2025-01-0112:00:00") + guano(DAWN.encode()), DAWN),
        (b"", None),
    ],
    ids=range(15),
)
def test_metadata_before_or_after_the_samples(chunks, expected, tmp_path):
    for content in WAV + chunks, WAV[:36] + chunks + WAV[36:]:
        (tmp_path / "a.wav").write_bytes(content)
        assert spelt(stated_start(tmp_path / "a.wav")) == expected


@pytest.mark.parametrize(
    "pattern, path, expected",
    [
        ("%d%m%y-%H%M", "/data/pond7_110624-0530.wav", DAWN),
        ("%Y-%m-%d/%H%M%S", "/2023-01-01/000000/2024-06-11/053000.wav", DAWN),
        ("%d%b%Y (%H.%M%z)", "11Jun2024 (05.30+0200).wav", DAWN + "+02:00"),
        ("%Y.%j.%H%M", "OBS.2024.163.0530.wav", DAWN),
        ("%d%m%y %I.%M %p", "110624 05.30 pm.wav", "2024-06-11T17:30:00"),
        ("%Y%m%d_%H%M%S", "19700101_000010.WAV", None),
        ("%d%m%y-%H%M", "9110624-0530.wav", None),
        ("%d%m%y-%H%M", "111324-0530.wav", None),
    ],
)
def test_a_pattern_of_ones_own(pattern, path, expected):
    found = TimePattern(pattern).find(path)
    assert found == (expected and datetime.fromisoformat(expected))


@pytest.mark.parametrize(
    "pattern", ["%H%M%S", "%Y%m%d", "%m%d_%H", "%Y%m%d%H%H", "%Y%m%d%H%q", "x"]
)
def test_a_pattern_must_leave_nothing_to_invent(pattern):
    with pytest.raises(InputError, match="needs the year"):
        TimePattern(pattern)
