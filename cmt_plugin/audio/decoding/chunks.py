"""Comparing the length in a WAV or AIFF header with what the file holds."""

import os
import re
import struct
from typing import BinaryIO, NamedTuple

_BYTE_ORDERS = {b"RIFF": "<", b"RF64": "<", b"RIFX": ">", b"FORM": ">"}
_CHUNK_NAME = re.compile(rb"[\w][ -~]{3}")
_TAGS = (b"ID3", b"TAG", b"APETAGEX")
# Programs that write to a pipe put about 2 or 4 GB for "not known".
_PLACEHOLDERS = (range(0x7F000000, 0x80000025), range(0xFFFF0000, 2**32))
# Some recorders count the header as part of the samples.
_HEADER_BYTES = 44
_MOST_CHUNKS = 1000
_NEGLIGIBLE_BYTES = 1024
_MOST_PADDING_BYTES = 2**16


class SoundChunk(NamedTuple):
    """What the header says of the samples, and what is there.

    Arguments
    ---------
    codec : int
        WAV's number for the encoding, or 0 in an AIFF file.
    stated_bytes : int
        The size in the header, or 0 if it was never filled in.
    is_cut_short : bool
        Whether the file ends before that size does.
    surplus_bytes : int
        How much follows that size and is neither a chunk, a tag nor padding.
    is_joined : bool
        Whether another file of the kind follows.
    """

    codec: int
    stated_bytes: int
    is_cut_short: bool = False
    surplus_bytes: int = 0
    is_joined: bool = False


def find_sound_chunk(file: BinaryIO, head: bytes) -> SoundChunk | None:
    """Finds the samples of a WAV or AIFF file that starts with ``head``."""
    order = _BYTE_ORDERS.get(head[:4])
    if order is None or head[8:12] not in (b"WAVE", b"AIFF", b"AIFC"):
        return None
    form_end = 8 + struct.unpack_from(f"{order}I", head, 4)[0]
    position, codec, long_size = 12, 0, None
    for _ in range(_MOST_CHUNKS):
        name, size, body = _chunk_at(file, position, order)
        if len(body) == 16 and name == b"fmt ":
            codec = struct.unpack_from(f"{order}H", body)[0]
        elif len(body) == 16 and name == b"ds64":
            form_size, long_size = struct.unpack("<QQ", body)
            form_end = 8 + form_size
        elif name in (b"data", b"SSND"):
            if long_size is not None:
                size = long_size
            return _compare(file, position + 8, size, form_end, order, codec)
        elif not name:
            break
        position += 8 + size
        # Not every writer pads a chunk of odd size.
        if size % 2 and not _CHUNK_NAME.match(
            _chunk_at(file, position, order)[0]
        ):
            position += 1
    return SoundChunk(codec, 0) if codec else None


def _compare(
    file: BinaryIO, start: int, size: int, form_end: int, order: str, codec: int
) -> SoundChunk:
    file_end = file.seek(0, os.SEEK_END)
    end = start + size
    if end >= file_end:
        is_unknown = any(size in sizes for sizes in _PLACEHOLDERS)
        if is_unknown:
            return SoundChunk(codec, 0)
        return SoundChunk(
            codec, size, is_cut_short=end > file_end + _HEADER_BYTES
        )
    for position in {end, end + size % 2}:
        after = _skip_chunks(file, position, max(form_end, file_end), order)
        file.seek(min(after, file_end))
        rest = file.read(_MOST_PADDING_BYTES + 1)
        if rest[:4] in _BYTE_ORDERS:
            return SoundChunk(codec, size, is_joined=True)
        is_closed = position < after <= form_end and size > 0
        is_padding = len(rest) <= _NEGLIGIBLE_BYTES or (
            len(rest) <= _MOST_PADDING_BYTES and not rest.strip(b"\0")
        )
        if not rest or is_closed or (size and is_padding):
            return SoundChunk(codec, size)
        if rest.startswith(_TAGS):
            return SoundChunk(codec, size)
    return SoundChunk(codec, size, surplus_bytes=file_end - end)


def _skip_chunks(file: BinaryIO, position: int, end: int, order: str) -> int:
    for _ in range(_MOST_CHUNKS):
        name, size, _ = _chunk_at(file, position, order)
        is_chunk = _CHUNK_NAME.match(name) and position + 8 + size <= end
        if not is_chunk or name in _BYTE_ORDERS:
            break
        position = min(position + 8 + size + size % 2, end)
    return position


def _chunk_at(
    file: BinaryIO, position: int, order: str
) -> tuple[bytes, int, bytes]:
    """Gives a chunk's name, its size and its first 16 bytes."""
    file.seek(position)
    start = file.read(24)
    if len(start) < 8:
        return b"", 0, b""
    return start[:4], struct.unpack_from(f"{order}I", start, 4)[0], start[8:]
