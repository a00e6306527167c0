"""Reading the audio of entries, and describing how it sounds."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from tqdm import tqdm

from cmt_plugin.audio.reading import AudioError, AudioReader
from cmt_plugin.field.archive.listing import ListedFile
from cmt_plugin.field.review.entries import Entry

_COLUMNS = 1000
_BANDS, _STEPS = 24, 16
FINGERPRINT_SHAPE = 2, _BANDS * _STEPS
_BACKGROUND_QUANTILE = 0.2


def read_stretches(
    entries: Sequence[Entry],
    rate: int,
    channel: int | None,
    title: str,
    fail: Callable[[ListedFile, AudioError], None],
) -> Iterator[tuple[int, np.ndarray]]:
    """Reads each entry's stretch, in one pass over each recording.

    Arguments
    ---------
    entries : sequence of Entry
        What to read.
    rate : int
        The sample rate that is wanted.
    channel : int, optional
        The channel to read, counted from 1. By default, all are averaged.
    title : str
        The progress bar's.
    fail : callable
        Gets a file that has become unreadable, and its error.

    Yields
    ------
    index : int
        The entry's position.
    samples : numpy.ndarray
        Its stretch.
    """
    by_sound = defaultdict(list)
    for index, entry in enumerate(entries):
        by_sound[entry.sound].append((entry.start, entry.end, index))
    for sound, spans in tqdm(by_sound.items(), title, delay=2):
        try:
            with AudioReader(sound.path, rate, channel) as reader:
                for start, end, index in sorted(spans):
                    first = round(start * rate)
                    length = max(round(end * rate) - first, 1)
                    samples = reader.read(first, first + length)
                    yield index, np.pad(samples, (0, length - len(samples)))
        except AudioError as error:
            fail(sound, error)


def spectrogram(samples: np.ndarray) -> np.ndarray:
    """Magnitudes from 0 Hz to half the rate, [bins, about 1,000 steps]."""
    hop = max(len(samples) // _COLUMNS, 1)
    n_fft = int(np.clip(2 ** np.ceil(np.log2(3 * hop)), 256, 2048))
    window = torch.hann_window(n_fft)
    spectra = torch.stft(
        torch.from_numpy(samples).float(),
        n_fft,
        hop,
        window=window,
        pad_mode="constant",
        return_complex=True,
    )
    return spectra.abs().numpy()


def fingerprint(entry: Entry, samples: np.ndarray) -> np.ndarray:
    """Describes an entry's event and its whole stretch, whatever their level.

    Arguments
    ---------
    entry : Entry
        Where the event lies.
    samples : numpy.ndarray
        Its stretch.

    Returns
    -------
    fingerprint : numpy.ndarray
        Two coarse spectrograms of what rises above the background, as centred
        unit vectors, so that their dot products are correlations.
    """
    magnitudes = spectrogram(samples)
    edges = np.linspace(0, len(magnitudes) ** 0.5, _BANDS + 1) ** 2
    bands = np.add.reduceat(magnitudes, edges[:-1].astype(int)) ** (1 / 3)
    bands -= np.quantile(bands, _BACKGROUND_QUANTILE, axis=1, keepdims=True)
    steps_a_second = (bands.shape[1] - 1) / (entry.end - entry.start)
    first, last = (
        int((time - entry.start) * steps_a_second) for time in entry.event[:2]
    )
    whole = torch.from_numpy(bands)
    views = torch.stack(
        [
            torch.nn.functional.adaptive_avg_pool1d(part, _STEPS).flatten()
            for part in (whole[:, first : last + 1], whole)
        ]
    )
    centred = views - views.mean(1, keepdim=True)
    return torch.nn.functional.normalize(centred).numpy()
