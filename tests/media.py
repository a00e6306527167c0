"""Audio files of the kinds that recorders, phones and cameras write."""

import io
import struct

import av
import numpy as np
import soundfile


def sweep(rate, seconds=6.0):
    """A tone that rises steadily, so that any shift in time shows."""
    time = np.arange(round(seconds * rate)) / rate
    return 0.4 * np.sin(2 * np.pi * (200 * time + 40 * time**2))


def sndfile_bytes(samples, rate, form, subtype=None, **options):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, subtype, format=form, **options)
    return file.getvalue()


def ffmpeg_bytes(
    samples, rate, form, codec, video=None, delay=0.0, vbr=False, **options
):
    """Encodes [frames] or [frames, channels], ``delay`` seconds into a film."""
    file = io.BytesIO()
    with av.open(file, "w", form, container_options=options) as container:
        film = video and container.add_stream(video, 25, width=64, height=48)
        packets = []
        if samples is not None:
            planes = np.atleast_2d(samples.T).astype("f4", order="C")
            layout = {1: "mono", 2: "stereo", 6: "5.1"}[len(planes)]
            sound = container.add_stream(codec, rate, layout=layout)
            if vbr:
                sound.codec_context.qscale = True
            elif codec.startswith("wma"):
                sound.bit_rate = 64000
            frame = av.AudioFrame.from_ndarray(planes, "fltp", layout)
            frame.sample_rate, frame.pts = rate, round(delay * rate)
            packets += [*sound.encode(frame), *sound.encode()]
        if film:
            for number in range(150):
                black = np.zeros((48, 64, 3), "u1")
                picture = av.VideoFrame.from_ndarray(black, "rgb24")
                picture.pts = number
                packets += film.encode(picture)
            packets += film.encode()
        container.mux(sorted(packets, key=lambda p: p.dts * p.time_base))
    return file.getvalue()


def id3_tag(body):
    size = [len(body) >> shift & 127 for shift in (21, 14, 7, 0)]
    return b"ID3\3\0\0" + bytes(size) + body


def chunk(name, content, padding=b"\0"):
    size = struct.pack("<I", len(content))
    return name + size + content + padding * (len(content) % 2)


def audiomoth_comment(time):
    text = f"Recorded at {time} by AudioMoth 248D9B045EC9EE79 at medium gain."
    return chunk(b"LIST", b"INFO" + chunk(b"ICMT", text.encode()))
