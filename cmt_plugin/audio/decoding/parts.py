"""Finding the files that were joined end to end to make one."""

import io
import os
import re
import zlib
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

_ID3_HEADER = re.compile(
    rb"ID3[\x02-\x04]\x00[\x00\x10\x40\x80\xc0][\0-\x7f]{4}"
)
_MP3_SIZE = re.compile(
    rb"(?:(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f].{4}|VBRI.{6})(.{4})", re.DOTALL
)
_ID3V1_BYTES = 128
_FLAC_HEADER = re.compile(rb"fLaC[\x00\x80]\x00\x00\x22")
_OGG_PAGE = re.compile(rb"OggS\x00")
_OPENS_STREAM, _CLOSES_STREAM = 2, 4
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_LONGEST_MARKER = 10
_BLOCK_BYTES = 2**20


class Part(io.RawIOBase):
    """Some of a file's bytes, as a file of their own.

    Arguments
    ---------
    file : BinaryIO
        The whole file, which stays open when the part is closed.
    span : range
        The positions of the bytes.
    name : str
        A name, whose suffix is a hint at the format.
    """

    def __init__(self, file: BinaryIO, span: range, name: str) -> None:
        self.file, self.span, self.name = file, span, name
        self.position = 0

    def readable(self) -> bool:
        """Says that a part can be read."""
        return True

    def seekable(self) -> bool:
        """Says that a part can be read in any order."""
        return True

    def read(self, size: int = -1) -> bytes:
        """Reads up to ``size`` bytes, or all that are left."""
        left = max(len(self.span) - self.position, 0)
        if not left:
            return b""
        self.file.seek(self.span.start + self.position)
        content = self.file.read(left if size < 0 else min(size, left))
        self.position += len(content)
        return content

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        """Moves within the part, or gives -1, as FFmpeg expects on failure."""
        target = offset + (0, self.position, len(self.span))[whence]
        if not 0 <= target < 2**63:
            return -1
        self.position = target
        return target


def skip_id3(file: BinaryIO, position: int = 0) -> int:
    """Gives the position after the ID3 tags that start here, if any do."""
    while True:
        file.seek(position)
        if not _ID3_HEADER.match(header := file.read(10)):
            return position
        size = sum(byte << 7 * (3 - i) for i, byte in enumerate(header[6:]))
        has_footer = bool(header[5] & 0x10)
        position += 10 + size + 10 * has_footer


def mpeg_parts(file: BinaryIO) -> list[range]:
    """Finds the audio between ID3 tags, whose pictures can pass for sound."""
    parts, start = [], skip_id3(file)
    for tag in _find(file, _ID3_HEADER, start):
        if tag >= start:
            parts.append(range(start, tag))
            start = skip_id3(file, tag)
    parts.append(range(start, file.seek(0, os.SEEK_END)))
    return [part for part in parts if part]


def stated_mp3_bytes(part: Part) -> int | None:
    """Gives the size in an MP3's Xing or VBRI header, if it has one."""
    part.seek(0)
    header = _MP3_SIZE.search(part.read(64))
    part.seek(0)
    return int.from_bytes(header[1], "big") if header else None


def flac_parts(file: BinaryIO) -> list[range]:
    """Finds the FLAC streams in a file."""
    spans = _between(file, list(_find(file, _FLAC_HEADER, 0)))
    # PyAV 17 drops the last frame if an ID3v1 tag follows it.
    if spans and len(spans[-1]) > _ID3V1_BYTES:
        file.seek(-_ID3V1_BYTES, os.SEEK_END)
        if file.read(3) == b"TAG":
            spans[-1] = spans[-1][:-_ID3V1_BYTES]
    return spans


class OggPages(NamedTuple):
    """What the pages of an Ogg file show.

    Arguments
    ---------
    links : list of range
        The bytes of each of the files that were chained to make it.
    is_damaged : bool
        Whether a page is broken or cut short.
    """

    links: list[range]
    is_damaged: bool


def check_ogg_pages(file: BinaryIO) -> OggPages:
    """Finds an Ogg file's links, and checks each page against its checksum."""
    starts, end, flags, is_damaged = [0], 0, _OPENS_STREAM, False
    for start in _find(file, _OGG_PAGE, 0):
        if start < end or not (page := _whole_ogg_page(file, start)):
            continue
        is_damaged |= start > end and not flags & _CLOSES_STREAM
        # The streams of one link, such as sound and picture, open together.
        if page[5] & _OPENS_STREAM and not flags & _OPENS_STREAM:
            starts.append(start)
        end, flags = start + len(page), page[5]
    is_damaged |= file.seek(0, os.SEEK_END) > end and not flags & _CLOSES_STREAM
    return OggPages(_between(file, starts), is_damaged)


def _whole_ogg_page(file: BinaryIO, start: int) -> bytes:
    file.seek(start)
    header = file.read(27)
    sizes = file.read(header[-1])
    rest = header[26:] + sizes + file.read(sum(sizes))
    # Ogg's checksum is zlib's with the bits in reverse, and none inverted.
    summed = (header[:22] + bytes(4) + rest).translate(_REVERSED_BITS)
    checksum = zlib.crc32(summed, 0xFFFFFFFF) ^ 0xFFFFFFFF
    stated = header[22:26].translate(_REVERSED_BITS)
    return header[:26] + rest if checksum.to_bytes(4, "big") == stated else b""


def _between(file: BinaryIO, starts: list[int]) -> list[range]:
    return list(map(range, starts, [*starts[1:], file.seek(0, os.SEEK_END)]))


def _find(file: BinaryIO, marker: re.Pattern, start: int) -> Iterator[int]:
    for first in range(start, file.seek(0, os.SEEK_END), _BLOCK_BYTES):
        file.seek(first)
        for match in marker.finditer(file.read(_BLOCK_BYTES + _LONGEST_MARKER)):
            if match.start() < _BLOCK_BYTES:
                yield first + match.start()
