"""Detecting events in audio while it is being recorded."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from cmt_plugin.data.downmix import Downmix
from cmt_plugin.data.plain_audio import SAMPLE_RATES
from cmt_plugin.data.resampling import Resampler
from cmt_plugin.errors import InputError
from cmt_plugin.evaluation.stitching import Stitcher
from cmt_plugin.events import Event
from cmt_plugin.inference.filtering import Curve, RunningFilters
from cmt_plugin.inference.scanning import Scanner
from cmt_plugin.inference.windowing import Cut, WindowCutter
from cmt_plugin.scores import EventFinder, Threshold, class_thresholds

_MOST_CHANNELS = 64


class EventStream:
    """Takes audio in blocks, and gives each event once it has ended.

    The events are those that ``detect_file`` finds in the same audio.
    ``SoundEventDetector.stream`` makes one.

    Arguments
    ---------
    scanner : Scanner
        The network and its post-processing.
    classes : sequence of str
        The names of its outputs.
    threshold : float or mapping
        The score above which a class is active, or such scores by class.
    sample_rate : int
        The rate of the blocks.

    Attributes
    ----------
    delays : dict
        For each class, the most seconds of audio that must follow an event
        before it is given. With change-point boxes, this holds if the score
        falls by ``box_margin`` within ``box_frames`` of the event's end. Until
        it has fallen that far, the next box may yet be joined to the event.

    Example
    -------
    >>> from cmt_plugin import SoundEventDetector
    >>> detector = SoundEventDetector.from_hparams(getfixture("model_folder"))
    >>> stream = detector.stream()
    >>> stream.feed(np.zeros(8000)), stream.finish()
    ([], [])
    """

    def __init__(
        self,
        scanner: Scanner,
        classes: Sequence[str],
        threshold: Threshold,
        sample_rate: int,
    ) -> None:
        if sample_rate not in SAMPLE_RATES:
            raise InputError(f"{sample_rate} is not a usable sample rate.")
        self.scanner, self.sample_rate = scanner, int(sample_rate)
        grid = scanner.grid
        self.resampler = Resampler(self.sample_rate, grid.sample_rate)
        self.cutter, self.stitcher = WindowCutter(grid), Stitcher(grid)
        self.filters = RunningFilters(grid, scanner.filters)
        thresholds = class_thresholds(threshold, classes)
        self.finders = [EventFinder(*pair) for pair in thresholds.items()]
        self.held = np.empty(0, dtype=np.float32)
        self.n_samples, self.is_finished = 0, False
        self.downmixes: dict[int, Downmix] = {}

        periods = self.resampler.margin + 1
        wait = grid.window_seconds + periods * self.resampler.down / sample_rate
        self.delays = {
            label: wait
            + (grid.overlapping_step + each.reach + each.box_frames)
            * grid.frame_seconds
            for label, each in zip(classes, scanner.filters)
        }

    def feed(self, block: Any) -> list[Event]:
        """Takes the next audio.

        Arguments
        ---------
        block : numpy.ndarray or torch.Tensor
            Floating-point samples, [samples] or [samples, channels], of any
            length. They are copied, so the caller may reuse its buffer.

        Returns
        -------
        events : list of Event
            Those now known to have ended, timed from the stream's start.
        """
        if self.is_finished:
            raise InputError("This stream is finished. Start another.")
        samples = self._as_mono(_checked(block))
        self.held = np.concatenate([self.held, samples])
        self.n_samples += len(samples)
        self._stitch(self._cut(self.resampler.count_settled(self.n_samples)))
        if not self.stitcher.n_settled:
            return []
        return sorted(self._events(self.filters.add(self.stitcher.take())))

    def finish(self) -> list[Event]:
        """Ends the audio, and gives the events that have not yet been given."""
        was_finished, self.is_finished = self.is_finished, True
        if was_finished or not self.n_samples:
            return []
        duration = self.n_samples / self.sample_rate
        cuts = self._cut(self.scanner.grid.count_samples(duration))
        self._stitch([*cuts, *self.cutter.finish()])
        rest = self.stitcher.result(duration)
        events = self._events(self.filters.finish(rest))
        return sorted(events + [e for f in self.finders for e in f.finish()])

    def _as_mono(self, samples: np.ndarray) -> np.ndarray:
        if samples.ndim == 1:
            return samples
        n_channels = samples.shape[1]
        downmix = self.downmixes.setdefault(n_channels, Downmix(n_channels))
        mono = downmix(samples)
        # A moment's sound may cancel by chance.
        if downmix.cancels and self.n_samples + len(mono) >= self.sample_rate:
            raise InputError(
                "The stream's channels cancel when averaged. Feed one of them."
            )
        return mono

    def _cut(self, stop: int) -> list[Cut]:
        if stop <= self.cutter.n_samples:
            return []
        samples = self.resampler.span(self._read, self.cutter.n_samples, stop)
        return list(self.cutter.add(samples))

    def _read(self, start: int, stop: int) -> np.ndarray:
        self.held = self.held[start - (self.n_samples - len(self.held)) :]
        return self.held[: stop - start].copy()

    def _stitch(self, cuts: Sequence[Cut]) -> None:
        for output in self.scanner.predict(cuts):
            self.stitcher.add(*output)

    def _events(self, curves: Iterable[Curve]) -> list[Event]:
        return [
            event
            for (edges, levels), finder in zip(curves, self.finders)
            for event in finder.add(self.filters.seconds(edges), levels)
        ]


def _checked(block: Any) -> np.ndarray:
    if hasattr(block, "detach"):  # A tensor, where torch is installed
        block = block.detach().cpu()
    samples = np.asarray(block)
    has_channels = samples.ndim == 2 and 0 < samples.shape[1] <= _MOST_CHANNELS
    if samples.dtype.kind != "f" or not (samples.ndim == 1 or has_channels):
        raise InputError(
            "A block must be floating-point audio, [samples] or [samples, "
            f"channels], not {samples.dtype} of shape {list(samples.shape)}."
        )
    samples = samples.astype(np.float32, copy=False)
    if not np.isfinite(samples).all():
        raise InputError("A block holds samples that are not finite.")
    return samples
