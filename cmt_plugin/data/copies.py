"""Copies of the audio files that are too slow to read at every step."""

import logging
import os
import shutil
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tqdm import tqdm

from cmt_plugin.audio.decoding.sndfile import SndfileDecoder
from cmt_plugin.audio.reading import AudioFile, measure_duration
from cmt_plugin.data.cache import AudioCache, Probe
from cmt_plugin.data.manifest import Recording

logger = logging.getLogger(__name__)

_BYTES_PER_SAMPLE = 4
# The rest is left for checkpoints, and for whoever shares the disk.
_MOST_OF_FREE_SPACE = 0.8


def copy_slow_files(
    recordings: Iterable[Recording], cache: AudioCache, sample_rate: int
) -> dict[str, str]:
    """Copies the files that need decoding, mixing down or resampling.

    If the disk has no room for them, it warns and makes no new copy.

    Arguments
    ---------
    recordings : iterable of Recording
        Those that will be read again and again. They may repeat.
    cache : AudioCache
        Where the copies go. Those already there are used.
    sample_rate : int
        The rate at which they will be read.

    Returns
    -------
    copies : dict
        For each file that has a copy, the copy's path.
    """
    # Copies are named by their digest, so a file without one can have none.
    stretches = {(r.wav, r.start): r for r in recordings if r.digest}.values()
    digests = {r.wav: r.digest for r in stretches}
    places = {w: cache.copy_path(d, sample_rate) for w, d in digests.items()}
    copies = {wav: str(path) for wav, path in places.items() if path.exists()}
    seconds: dict[str, float] = defaultdict(float)
    for recording in stretches:
        if recording.wav not in copies:
            seconds[recording.wav] += recording.duration
    slow = [wav for wav in seconds if _is_slow(wav, sample_rate)]
    n_bytes = (
        sum(seconds[wav] for wav in slow) * sample_rate * _BYTES_PER_SAMPLE
    )
    if not (slow and _has_room(cache.folder, n_bytes)):
        return copies

    def copy(wav: str) -> str:
        """A recording's duration may be that of only a stretch of its file."""
        probed = Probe(measure_duration(Path(wav)), digests[wav])
        return cache.resampled(wav, probed, sample_rate)

    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        made = tqdm(pool.map(copy, slow), "Caching audio", len(slow), delay=2)
        return copies | dict(zip(slow, made))


def _is_slow(wav: str, sample_rate: int) -> bool:
    with AudioFile(Path(wav)) as file:
        # The FLAC decoder derives from this one.
        is_plain = type(file.decoder) is SndfileDecoder and not file.is_lossy
        form = file.samplerate, file.decoder.channels
    return not (is_plain and form == (sample_rate, 1))


def _has_room(folder: Path, n_bytes: float) -> bool:
    folder.mkdir(parents=True, exist_ok=True)
    free = shutil.disk_usage(folder).free
    size = f"{n_bytes / 1e9:.2f} GB"
    if n_bytes > _MOST_OF_FREE_SPACE * free:
        logger.warning(
            f"Warning: resampled copies of the audio need {size}, and {folder} "
            f"has {free / 1e9:.2f} GB free. Without them the GPU may wait for "
            "data. Give a --cache_folder on another disk."
        )
        return False
    logger.info(
        f"Caching resampled audio: {size}, in {folder}. To go without, give "
        "--cache_audio_on_gpu False."
    )
    return True
