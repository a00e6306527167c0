"""Decoding with FFmpeg, through PyAV, from the front of a file to its end."""

import re
from collections.abc import Generator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import av
import numpy as np

from cmt_plugin.audio.decoding import flac
from cmt_plugin.audio.decoding.parts import Part, find_parts
from cmt_plugin.audio.decoding.timeline import Refusal, Timeline
from cmt_plugin.audio.errors import CONVERT, AudioError
from cmt_plugin.data.file_bytes import SplicedFile

# None of these refers to other files, as playlists and scripts do.
_CONTAINERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dts,eac3,flac,flv,loas,matroska,mov,"
    "mp3,mpeg,mpegts,mxf,ogg,tta,w64,wav,wv"
)
# These store no times, only one frame after another.
_BARE_STREAMS = ("aac", "ac3", "amr", "dts", "eac3", "loas", "mp3")
# The lengths of other kinds are FFmpeg's guesses, and show no damage.
_STATE_EACH_LENGTH = ("ape", "avi", "flac", "mov", "mxf", "tta", "wav", "wv")
_STATE_LONGEST_LENGTH = ("asf", "flv", "matroska")
_MP3_SIZE = re.compile(
    rb"(?s)(?:(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f].{4}|VBRI.{6})(.{4})"
)
_TAGS = (b"TAG", b"ID3", b"APETAGEX", b"LYRICSBEGIN")
_MOST_PADDING_BYTES = 2048
_SHORTFALL_SECONDS = 0.5
# From version 19, PyAV takes tags that are not UTF-8 without being told to.
_LENIENT_TAGS: dict[str, Any] = (
    {"metadata_errors": "replace"} if av.__version__ < "19" else {}
)


class Decoder:
    """Decodes a file's parts in turn, and is read as a ``ForwardFile`` is.

    Arguments
    ---------
    path : pathlib.Path
        The file. FFmpeg is given its bytes, and can open nothing by itself.
    first : int
        The frame at which reading begins.

    Attributes
    ----------
    samplerate, channels : int
        Those of the file's start.
    stated_seconds : float
        The length that the parts opened so far state; 0 if they state none.
    warnings : list of str
        Phrases for what was lost or is suspect, once all has been read.
    """

    subtype, seeks_exactly = "", False

    def __init__(self, path: Path, first: int = 0) -> None:
        self.path, self.timeline = path, Timeline()
        self.stated_seconds = self.latest = 0.0
        self.warnings: list[str] = []
        self.blocks, self.held = self._decode(), np.empty((0, 1), np.float32)
        for block in self.blocks:
            self.held, first = block[first:], first - len(block)
            if first <= 0:
                break
        if not self.timeline.rate:
            raise AudioError(path, "no samples")
        self.samplerate = self.timeline.rate
        self.channels = self.timeline.channels

    def floats(self, n_frames: int) -> np.ndarray:
        """Up to so many of the next frames, [frames, channels]."""
        if not len(self.held):
            self.held = next(self.blocks, self.held)
        block, self.held = self.held[:n_frames], self.held[n_frames:]
        return block

    def close(self) -> None:
        """Releases the file."""
        self.blocks.close()

    def _decode(self) -> Generator[np.ndarray, None, None]:
        hint = "audio" + re.sub(r"[^.a-z0-9]", "", self.path.suffix.lower())
        with open(self.path, "rb") as file:
            for part in find_parts(file) or [Part([])]:
                content = SplicedFile(file, part.pieces, hint)
                began = self.timeline.seconds
                try:
                    yield from self._decode_part(part, content)
                except Refusal as refusal:
                    raise AudioError(self.path, str(refusal)) from refusal
                except (av.FFmpegError, ValueError) as error:
                    self._bear_or_refuse(content, began, error)
                yield from self.timeline.flush()
        self.warnings += self.timeline.warnings()

    def _bear_or_refuse(
        self, content: SplicedFile, began: float, error: Exception
    ) -> None:
        """A failure is borne only if no sound can follow it in the part."""
        if self.timeline.seconds == 0:
            content.seek(4)
            cause = "not readable as audio"
            if content.read(4) == b"ftyp":
                cause = "an MP4 file whose index is lost or damaged"
            raise AudioError(self.path, cause) from error
        if self.timeline.seconds > began and content.position >= content.size:
            self.timeline.lose()
        elif content.size > _MOST_PADDING_BYTES:
            cause = _unreadable_after(self.timeline.seconds)
            raise AudioError(self.path, cause) from error

    def _decode_part(
        self, part: Part, content: SplicedFile
    ) -> Iterator[np.ndarray]:
        timeline, began, self.latest = self.timeline, self.timeline.seconds, 0.0
        # An MP3 that is larger than its header says has others joined to it.
        size = _MP3_SIZE.search(head := content.read(64) or b"")
        is_counted = size and content.size <= int.from_bytes(size[1], "big")
        content.seek(0)
        options = {
            "format_whitelist": _CONTAINERS,
            "protocol_whitelist": "none",
        }
        if len(part.pieces) > 1:
            # FFmpeg takes seconds to search a WAV's silence for another codec.
            options["max_probe_packets"] = "1"
        with av.open(
            content, "r", container_options=options, **_LENIENT_TAGS
        ) as container:
            track = self._sound_track(container)
            kind, stated = container.format.name.partition(",")[0], 0.0
            if kind in _STATE_EACH_LENGTH or is_counted:
                stated = float((track.duration or 0) * track.time_base)
            self.stated_seconds += stated
            origin = 0.0 if part.lost_start else _film_start(container)
            timeline.start_part(origin, is_exact=kind == "flac")
            if part.lost_start:
                timeline.lose()
            codec = _codec(track, is_big_endian=head.startswith(b"RIFX"))
            packets = self._packets(container, track, kind)
            tick = float(track.time_base)
            yield from self._decode_packets(packets, codec, kind, tick)
            held = timeline.seconds - began
            shortfall = (stated - held) * (kind != "wav")
            if kind in _STATE_LONGEST_LENGTH:
                longest = (container.duration or 0) / av.time_base
                shortfall = longest - self.latest
        # FLAC's checksums show that its last frame is whole.
        is_whole_flac = kind == "flac" and timeline.lost_seconds is None
        claimed = stated if is_whole_flac else held * part.stated_share
        is_unnoticed = part.is_damaged and max([-1, *timeline.holes]) < began
        if round(claimed, 1) not in (0, round(held, 1)):
            self.warnings.append(
                f"its header claims {claimed:.1f} s, but it holds {held:.1f} "
                "s, and all were read"
            )
        elif is_unnoticed or shortfall > _SHORTFALL_SECONDS:
            timeline.lose()

    def _sound_track(self, container: Any) -> Any:
        tracks = container.streams.audio
        known = [track for track in tracks if track.codec_context]
        if not known:
            raise Refusal("an unknown encoding" if tracks else "no sound track")
        default = av.stream.Disposition.default
        track = min(known, key=lambda track: default not in track.disposition)
        if len(known) > 1:
            self.warnings.append(
                f"has {len(known)} sound tracks, and only track "
                f"{tracks.index(track) + 1} was read"
            )
        return track

    def _decode_packets(
        self, packets: Iterator[Any], codec: Any, kind: str, tick: float
    ) -> Iterator[np.ndarray]:
        timeline, is_bare = self.timeline, kind in _BARE_STREAMS
        decode = _flac_frames if kind == "flac" and codec.extradata else _frames

        def clock(stamped: Any) -> float | None:
            is_timed = not is_bare and stamped.pts is not None
            return stamped.pts * tick if is_timed else None

        good_bytes, good_seconds, largest, unread = 0, 0.0, 0, 0
        for packet in packets:
            frames = decode(codec, packet)
            for frame in frames:
                if frame is not None:
                    good_seconds += frame.samples / max(frame.sample_rate, 1)
                    good_bytes += packet.size
                    size = packet.size * (len(frames) == 1)
                    largest, unread = max(largest, size), 0
                    yield from timeline.place(frame, clock(frame))
                elif not _is_filler(content := bytes(packet)):
                    unread += len(content) - content.count(0)
                    # Without a clock, the size of a hole tells its length.
                    pace = good_seconds / max(good_bytes, 1) * is_bare
                    timeline.lose(packet.size * pace, clock(packet))
            # A WAV file of unknown length always ends in a short packet.
            if packet.is_corrupt and kind != "wav":
                timeline.lose()
        for frame in codec.decode(None):
            yield from timeline.place(frame, clock(frame))
        # More than a broken last packet may be sound of another kind.
        if unread > largest + _MOST_PADDING_BYTES:
            raise Refusal(_unreadable_after(timeline.seconds))

    def _packets(self, container: Any, track: Any, kind: str) -> Iterator[Any]:
        """Gives a track's packets, noting the latest time in any track."""
        watches_all = kind in _STATE_LONGEST_LENGTH
        packets = container.demux() if watches_all else container.demux(track)
        # PyAV raises this at the end if a track began late in the file.
        with suppress(IndexError):
            for packet in packets:
                if watches_all and packet.pts is not None and packet.time_base:
                    end = packet.pts + (packet.duration or 0)
                    self.latest = max(
                        self.latest, float(end * packet.time_base)
                    )
                # An empty packet would tell the decoder that the track is over.
                if packet.size and packet.stream_index == track.index:
                    yield packet


def _codec(track: Any, is_big_endian: bool) -> Any:
    codec: Any = track.codec_context
    stated = codec
    # FFmpeg takes the samples of a big-endian WAV to be little-endian.
    if is_big_endian and stated.name.endswith("le"):
        codec = av.CodecContext.create(f"{stated.name[:-2]}be", "r")
        codec.sample_rate, codec.layout = stated.sample_rate, stated.layout
    codec.thread_count = 1
    if codec.name == "flac":
        codec.options = {"err_detect": "crccheck+explode"}
    return codec


def _frames(codec: Any, packet: Any) -> list[Any]:
    """Decodes a packet, and gives None for whatever in it cannot be."""
    with suppress(av.FFmpegError):
        return codec.decode(packet)
    return [None]


def _flac_frames(codec: Any, packet: Any) -> list[Any]:
    """Like ``_frames``, but saves the whole ones, and times each itself."""
    packet.pts = flac.first_sample(bytes(packet), codec.extradata)
    if (frames := _frames(codec, packet)) == [None]:
        frames = []
        for piece in map(av.Packet, flac.split_frames(bytes(packet))):
            piece.pts = flac.first_sample(bytes(piece), codec.extradata)
            frames += _frames(codec, piece)
    return frames


def _film_start(container: Any) -> float | None:
    """Gives the time of a video's first picture; a cover is not a video."""
    cover = av.stream.Disposition.attached_pic
    for track in container.streams.video:
        if cover not in track.disposition and track.start_time is not None:
            return float(track.start_time * track.time_base)
    return None


def _is_filler(content: bytes) -> bool:
    is_padding = len(content) <= _MOST_PADDING_BYTES and not any(content)
    return is_padding or content.startswith(_TAGS)


def _unreadable_after(seconds: float) -> str:
    return (
        f"what follows {seconds:.1f} s is unreadable; give any joined files "
        f"one by one, or {CONVERT}"
    )
