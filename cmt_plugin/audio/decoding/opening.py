"""Choosing the library that reads all of a file, by what the file holds."""

import os
import re
import stat
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import soundfile

from cmt_plugin.audio.decoding import parts
from cmt_plugin.audio.decoding.base import AudioError, Decoder
from cmt_plugin.audio.decoding.chunks import find_sound_chunk
from cmt_plugin.audio.decoding.flac import FlacDecoder, seekable_block_frames
from cmt_plugin.audio.decoding.sndfile import SndfileDecoder

_MPEG_FRAME = re.compile(rb"\xff[\xe0-\xff]")
_MPEG_IN_WAV = (0x50, 0x55)


def open_decoder(path: Path) -> Decoder:
    """Opens a file with libsndfile, unless that would not read all of it.

    Arguments
    ---------
    path : pathlib.Path
        The file. Its content decides, not its suffix.

    Returns
    -------
    decoder : Decoder
    """
    try:
        # Opening a pipe would wait for ever.
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise AudioError(path, "not a regular file")
        with open(path, "rb") as file:
            return _choose(path, file)
    except OSError as error:
        raise AudioError(path, describe(error)) from error


def describe(error: OSError) -> str:
    """Words the reason why a file cannot be opened."""
    if isinstance(error, FileNotFoundError):
        return "no such file"
    return (error.strerror or "not readable").lower()


def _choose(path: Path, file: BinaryIO) -> Decoder:
    start = file.seek(parts.skip_id3(file))
    head = file.read(12)
    if head.startswith(b"fLaC"):
        if block_frames := seekable_block_frames(file, start):
            with suppress(soundfile.LibsndfileError):
                return FlacDecoder(path, block_frames)
        return _ffmpeg(path, parts.flac_parts(file))
    chunk = None if start else find_sound_chunk(file, head)
    if head.startswith(b"OggS"):
        # libsndfile reads one link, and closes up holes without a word.
        links, is_damaged = parts.check_ogg_pages(file)
        if len(links) > 1 or is_damaged:
            return _ffmpeg(path, links, is_damaged=is_damaged)
    elif not chunk:
        # libsndfile stops at the length that it guesses for an MP3.
        if start or _MPEG_FRAME.match(head):
            return _ffmpeg(path, parts.mpeg_parts(file))
        if path.suffix.lower() == ".mp3":
            return _ffmpeg(path)
    if chunk and head[8:] == b"WAVE":
        if (
            chunk.surplus_bytes
            or chunk.is_joined
            or chunk.codec in _MPEG_IN_WAV
        ):
            return _ffmpeg(path, chunk=chunk)
    # soundfile raises TypeError for the suffix .raw.
    with suppress(soundfile.LibsndfileError, TypeError):
        decoder = SndfileDecoder(path, chunk)
        if decoder.stated_frames or chunk:
            return decoder
        decoder.close()
    return _ffmpeg(path, chunk=chunk)


def _ffmpeg(path: Path, *arguments: Any, **options: Any) -> Decoder:
    # FFmpeg's libraries are large, and most corpora never need them.
    from cmt_plugin.audio.decoding.ffmpeg import FfmpegDecoder

    return FfmpegDecoder(path, *arguments, **options)
