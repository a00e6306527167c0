"""Decoding with FFmpeg, through PyAV, from the front of a file to its end."""

import re
from collections.abc import Generator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import av
import numpy as np

from cmt_plugin.audio.decoding.base import JOINED_FILE, SAMPLE_RATES, AudioError
from cmt_plugin.audio.decoding.chunks import SoundChunk
from cmt_plugin.audio.decoding.gaps import Timeline
from cmt_plugin.audio.decoding.parts import Part, stated_mp3_bytes

# None of these refers to other files, as playlists and scripts do.
_CONTAINERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dts,eac3,flac,flv,loas,matroska,mov,"
    "mp3,mpeg,mpegts,mxf,ogg,tta,w64,wav,wv"
)
# These store no times, only one frame after another.
_BARE_STREAMS = ("aac", "ac3", "amr", "dts", "eac3", "loas", "mp3")
# The lengths of other kinds are FFmpeg's guesses, and show no damage.
_STATE_EACH_LENGTH = ("ape", "avi", "flac", "mov", "mxf", "tta", "wv")
_STATE_LONGEST_LENGTH = ("asf", "flv", "matroska")
_TAGS = (b"TAG", b"ID3", b"APETAGEX", b"LYRICSBEGIN")
_MOST_PADDING_BYTES = 2048
_SHORTFALL_SECONDS = 0.5
# From version 19, PyAV takes tags that are not UTF-8 without being told to.
_LENIENT_TAGS: dict[str, Any] = (
    {"metadata_errors": "replace"} if av.__version__ < "19" else {}
)


class FfmpegDecoder:
    """A ``Decoder`` for MP3, AAC, video, and files with a faulty header.

    Arguments
    ---------
    path : pathlib.Path
        The file. FFmpeg is given its bytes, and can open nothing by itself.
    parts : list of range, optional
        The bytes of each of the files that were joined to make this one.
    chunk : SoundChunk, optional
        What its header claims, if it is a WAV or AIFF file.
    is_damaged : bool
        Whether it is known to be damaged in a way that FFmpeg may not report.
    """

    seeks_exactly = False
    may_be_infinite = True

    def __init__(
        self,
        path: Path,
        parts: list[range] | None = None,
        chunk: SoundChunk | None = None,
        is_damaged: bool = False,
    ) -> None:
        self.path, self.chunk = path, chunk or SoundChunk(0, 0)
        self.is_damaged = is_damaged
        self.timeline = Timeline()
        self.pieces = self._decode(parts or [range(path.stat().st_size)])
        self.cause = "not readable as audio"
        self.stated_seconds = self.latest = 0.0
        first = self._next_piece()
        if first is None:
            rate = self.timeline.rate
            is_odd = rate and rate not in SAMPLE_RATES
            cause = f"unusable sample rate, {rate}" if is_odd else self.cause
            raise AudioError(path, cause)
        self.held = first
        self.sample_rate, self.channels = self.timeline.rate, first.shape[1]
        self.stated_frames = int(self.stated_seconds * self.sample_rate) or None

    @property
    def warnings(self) -> list[str]:
        """Phrases for what was lost, once the file is read to its end."""
        chunk, seconds = self.chunk, self.timeline.seconds
        if chunk.is_cut_short or (self.is_damaged and not self.timeline.holes):
            self.timeline.lose()
        found = self.timeline.warnings() + [JOINED_FILE] * chunk.is_joined
        if chunk.stated_bytes and chunk.surplus_bytes:
            share = chunk.stated_bytes / (
                chunk.stated_bytes + chunk.surplus_bytes
            )
            found.append(
                f"its header claims {share * seconds:.1f} s, but it holds "
                f"{seconds:.1f} s, and all were read"
            )
        return found

    def read(self, n_frames: int) -> np.ndarray:
        """Gives up to this many frames, [frames, channels]; none at the end."""
        pieces, count = [self.held], len(self.held)
        while count < n_frames:
            if (piece := self._next_piece()) is None:
                break
            pieces.append(piece)
            count += len(piece)
        joined = np.empty((count, self.channels), dtype=np.float32)
        np.concatenate(pieces, out=joined)
        self.held = joined[n_frames:]
        return joined[:n_frames]

    def seek(self, frame: int) -> None:
        """Refuses, because FFmpeg does not land on an exact sample."""
        raise ValueError("This decoder reads only from front to back.")

    def close(self) -> None:
        """Releases the file."""
        self.pieces.close()

    def _next_piece(self) -> np.ndarray | None:
        try:
            return next(self.pieces, None)
        except (av.FFmpegError, ValueError) as error:
            raise AudioError(self.path, "damaged audio") from error

    def _decode(self, parts: list[range]) -> Generator[np.ndarray, None, None]:
        hint = "audio" + re.sub(r"[^.a-z0-9]", "", self.path.suffix.lower())
        with open(self.path, "rb") as file:
            for span in parts:
                part = Part(file, span, hint)
                try:
                    yield from self._decode_part(part)
                except av.FFmpegError:
                    self._note_failure(part)
                yield from self.timeline.flush()

    def _note_failure(self, part: Part) -> None:
        part.seek(0)
        head = part.read(12)
        if not head.startswith(_TAGS):
            self.timeline.lose()
        if head[4:8] == b"ftyp":
            self.cause = "an MP4 file whose index is lost or damaged"

    def _decode_part(self, part: Part) -> Iterator[np.ndarray]:
        # An MP3 that is larger than its header says has others joined to it.
        is_counted_mp3 = len(part.span) <= (stated_mp3_bytes(part) or 0)
        options = {
            "format_whitelist": _CONTAINERS,
            "protocol_whitelist": "none",
        }
        if self.chunk.surplus_bytes > 0:
            options["ignore_length"] = "1"
        with av.open(
            part, "r", container_options=options, **_LENIENT_TAGS
        ) as container:
            if (track := self._sound_track(container)) is None:
                return
            kind = container.format.name.partition(",")[0]
            stated = 0.0
            if kind in _STATE_EACH_LENGTH or is_counted_mp3:
                stated = float((track.duration or 0) * track.time_base)
            self.stated_seconds += stated
            began = self.timeline.seconds
            self.timeline.start_part(_film_start(container), kind == "flac")
            yield from self._decode_track(container, track, kind)
            shortfall = stated - (self.timeline.seconds - began)
            if kind in _STATE_LONGEST_LENGTH:
                shortfall = (
                    container.duration or 0
                ) / av.time_base - self.latest
            if shortfall > (1e-3 if kind == "flac" else _SHORTFALL_SECONDS):
                self.timeline.lose()

    def _sound_track(self, container: Any) -> Any:
        tracks = container.streams.audio
        known = [track for track in tracks if track.codec_context]
        if not known:
            self.cause = "an unknown encoding" if tracks else "no sound track"
            return None
        default = av.stream.Disposition.default
        track = min(known, key=lambda track: default not in track.disposition)
        if len(known) > 1:
            self.timeline.note(
                f"has {len(known)} sound tracks, and only track "
                f"{tracks.index(track) + 1} was read"
            )
        track.codec_context.thread_count = 1
        if track.codec_context.name == "flac":
            track.codec_context.options = {"err_detect": "crccheck+explode"}
        return track

    def _decode_track(
        self, container: Any, track: Any, kind: str
    ) -> Iterator[np.ndarray]:
        timeline, is_bare = self.timeline, kind in _BARE_STREAMS
        decode, tick = track.codec_context.decode, float(track.time_base)

        def clock(stamped: Any) -> float | None:
            is_timed = not is_bare and stamped.pts is not None
            return stamped.pts * tick if is_timed else None

        good_bytes, good_seconds = 0, 0.0
        for packet in self._packets(container, track, kind):
            try:
                frames = decode(packet)
            except av.FFmpegError:
                if not _is_filler(bytes(packet)):
                    # Without a clock, the size of a hole tells its length.
                    pace = good_seconds / max(good_bytes, 1) * is_bare
                    timeline.lose(packet.size * pace, clock(packet))
                continue
            good_bytes += packet.size if frames else 0
            for frame in frames:
                good_seconds += frame.samples / max(frame.sample_rate, 1)
                yield from timeline.place(frame, clock(frame))
            # A WAV file of unknown length always ends in a short packet.
            if packet.is_corrupt and kind != "wav":
                timeline.lose()
        for frame in decode(None):
            yield from timeline.place(frame, clock(frame))

    def _packets(self, container: Any, track: Any, kind: str) -> Iterator[Any]:
        """Gives a track's packets, noting the latest time in any track."""
        self.latest = 0.0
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
