"""The rules for what the network hears: band, frames, windows and filters."""

import math
from functools import cache
from typing import Any

import numpy as np

from cmt_plugin.data.cutting import choose_cuts
from cmt_plugin.encoders.whisper import WhisperEncoder
from cmt_plugin.errors import InputError
from cmt_plugin.field.auto.choices import Choices, seconds_text
from cmt_plugin.field.auto.survey import Survey
from cmt_plugin.grid import FrameGrid

_RATES = (1, 2, 4, 8, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384)  # kHz
_SHORTEST_FRAME, _LONGEST_FRAME = 0.001, 0.256
_FRAMES_PER_EVENT, _FRAMES_PER_SHORT_EVENT, _FRAMES_PER_CLIP = 5, 4, 100
_WINDOW_FRAMES = 156.25
_MOST_WINDOWS_PER_TAG = 8
_MOST_HALVINGS, _USUAL_VALID_SHARE = 2, 0.1
_FEWEST_MELS = 16
_LONGEST_FILTER, _MERGED_SHARE = 31, 0.01
_CHANCE_OVERLAPS = 10
# The pretrained encoders' steps are 20 ms or more, and they learnt this band.
_ENCODER_FRAMES, _ENCODER_BAND = (0.032, 0.128), (200, 8000)
_BAND_MARGIN = 1.25
# Time goes with the number of frames, so a student doubles shorter ones.
_STUDENT_FRAME = 0.032
_FAINT_DECIBELS, _CROWDED_SHARE, _NOISE_QUANTILE = 10, 0.5, 0.3


def choose_hearing(survey: Survey, choices: Choices) -> FrameGrid:
    """Chooses the encoder, the features, the time axis and the filters."""
    frame, why_frame = _frame_seconds(survey)
    shortest, longest = _ENCODER_FRAMES
    is_in_band = (
        survey.band(0.5)[1] <= _ENCODER_BAND[1]
        and survey.band(0.9)[1] >= _ENCODER_BAND[0]
    )
    is_familiar = is_in_band and frame >= shortest
    encoder = _encoder(choices, is_familiar)
    is_fitted = encoder == "whisper" and not is_familiar
    has_own_scale = encoder != "none" and not is_fitted
    if encoder != "none":
        choices.make("fuse_cnn", False, "Alone, it trains faster.")
    if has_own_scale and not shortest <= frame <= longest:
        frame = float(np.clip(frame, shortest, longest))
        why_frame += f" The encoder's nearest is {seconds_text(frame)}."
    rate, low, high = _band(survey, choices, has_own_scale)
    scales = [frame, *_other_scales(survey, frame)]
    if choices.given.get("teachers"):
        scales = [frame * (2 if frame < _STUDENT_FRAME else 1)]
        why_frame += " A student's is twice that." * (scales[0] > frame)
    elif has_own_scale:
        scales = [s for s in scales if shortest <= s <= longest]
    hop, *rivals = (2 * max(round(scale * rate / 2), 1) for scale in scales)
    hop = choices.make("hop_length", hop, why_frame, rivals)
    columns = math.prod(choices.given.get("time_pooling", [1]))
    if is_fitted:
        why = "Whisper hears this band, in a step for each frame."
        choices.make("encoder_hop_length", max(hop * columns // 2, 1), why)
    window = _window_seconds(survey, choices, hop * columns / rate)
    grid = FrameGrid(rate, hop, columns, window)
    _spectrogram(survey, choices, grid, low, high)
    _filters(survey, choices, grid)
    return grid


def _window_seconds(survey: Survey, choices: Choices, frame: float) -> float:
    window, why = round(_WINDOW_FRAMES * frame, 6), "That is 156 frames."
    coarse = choices.given.get("coarse_encoder")
    if coarse and window < coarse.window_seconds < 2 * window:
        window, why = coarse.window_seconds, "That is the encoder's."
    if survey.typical_recording < 0.9 * window:
        window = round(max(survey.typical_recording, 4 * frame), 6)
        why = "A labelled recording fits in one window."
    if (shorter := _window_to_hold_out(survey, window)) < window:
        window, why = shorter, "A longer one would leave none to validate on."
    return choices.make("window_seconds", window, why)


def _window_to_hold_out(survey: Survey, window: float) -> float:
    """With nothing else to validate on, a recording must have one to spare."""
    if survey.can_validate_on_whole_recordings:
        return window
    strong = [r for r in survey.splits["strong"] if not r.marked]
    for seconds in (round(window / 2**n, 6) for n in range(_MOST_HALVINGS + 1)):
        if seconds < 2 * survey.long_event:
            break  # The two sides would only share out one event.
        if any(choose_cuts(r, _USUAL_VALID_SHARE, seconds) for r in strong):
            return seconds
    return window


def _frame_seconds(survey: Survey) -> tuple[float, str]:
    typical, short = survey.typical_event, min(survey.short_events)
    wanted = min(typical / _FRAMES_PER_EVENT, short)
    why = (
        f"Events last {seconds_text(typical)}, short ones {seconds_text(short)}"
    )
    if (gap := survey.short_gap()) < wanted:
        # However short, a pause gets a frame, so far finer ones gain little.
        wanted = max(gap, wanted / 2)
        why += f", and short pauses {seconds_text(gap)}"
    if wanted > (finest := survey.typical_recording / _FRAMES_PER_CLIP):
        wanted = finest
        why = f"Recordings last {seconds_text(survey.typical_recording)}"
    if not survey.has_times:
        why = f"With no times given, bursts last {seconds_text(typical)}"
        most_frames = _MOST_WINDOWS_PER_TAG * _WINDOW_FRAMES
        wanted = max(wanted, 2 * survey.typical_recording / most_frames)
    wanted = float(np.clip(wanted, _SHORTEST_FRAME, _LONGEST_FRAME))
    frame = 0.001 * 2 ** math.floor(math.log2(1000 * wanted) + 0.1)
    return frame, f"{why}, so a frame is about {seconds_text(frame)}."


def _other_scales(survey: Survey, frame: float) -> list[float]:
    """Half the frame, if that might suit short events or pauses better."""
    short = min(survey.short_events) / _FRAMES_PER_SHORT_EVENT
    is_coarse = frame > max(min(short, survey.short_gap()), _SHORTEST_FRAME)
    return [frame / 2] * (survey.has_times and is_coarse)


def _encoder(choices: Choices, is_familiar: bool) -> Any:
    """The encoder that hears frame by frame, or "none" for the CNN."""
    given = choices.given
    name = "fine_encoder" if given.get("coarse_encoder") else "encoder"
    for each in dict.fromkeys(["encoder", name]):
        if each in given:
            choices.make(each, given[each], "")  # The record repeats it.
    if name in given:
        return given[name]
    if given.get("teachers"):
        return choices.make(
            name, "none", "The student is to be small and fast."
        )
    if given.get("network", "crnn") != "crnn" or (
        given.keys() & {"features", "build_network"}
    ):
        why = "It would take the place of the parts that you gave."
        return choices.make(name, "none", why)
    try:
        _require_whisper(given.get(f"{name}_source"))
    except InputError:
        if f"{name}_source" in given:
            raise
        why = f"Whisper could not be loaded; --{name} whisper says why."
        return choices.make(name, "none", why)
    if is_familiar:
        why = "The events have the band and the pace that it learnt."
        return choices.make(name, "whisper", why, ["none"])
    return choices.make(name, "none", "The CNN is the plainest.", ["whisper"])


@cache
def _require_whisper(source: str | None) -> None:
    WhisperEncoder.pretrained(source)


def _band(
    survey: Survey, choices: Choices, has_own_scale: bool
) -> tuple[int, float, float]:
    low, high = survey.band(0.99)
    why = f"The events stand out from {low:,.0f} to {high:,.0f} Hz."
    needed = 2 * _BAND_MARGIN * high
    enough = [1000 * r for r in _RATES if 1000 * r >= needed]
    rate = min([*enough, survey.sample_rate])
    if has_own_scale:
        rate, why = WhisperEncoder.sample_rate, "That is the encoder's."
    coarse = choices.given.get("coarse_encoder")
    if coarse and rate < (heard := min(coarse.sample_rate, survey.sample_rate)):
        rate, why = heard, "The encoder hears that much."
    rate = choices.make("sample_rate", rate, why)
    top = choices.make(
        "f_max", round(min(_BAND_MARGIN * high, rate / 2)), "Just above them."
    )
    top = top or rate // 2
    # Two octaves leave room for what the events must be told from.
    bottom = round(min(low / 2, top / 4))
    return rate, choices.make("f_min", bottom, "An octave or so below."), top


def _spectrogram(
    survey: Survey, choices: Choices, grid: FrameGrid, low: float, high: float
) -> None:
    hop = grid.hop_length
    n_fft = 2 ** math.ceil(math.log2(max(hop * (1 + (hop < 1024)), 64)))
    why = "It spans a frame or two."
    mels = math.log((700 + high) / (700 + low))

    def lowest_band_hertz(n_mels: int) -> float:
        """A band that is narrower than a bin of the FFT may be empty."""
        return (700 + low) * math.expm1(2 * mels / (n_mels + 1))

    # Infrasound may lie within a few of those bins.
    longest = min(*survey.short_events, grid.window_seconds) * grid.sample_rate
    needed = grid.sample_rate / max(lowest_band_hertz(_FEWEST_MELS), 1e-3)
    while n_fft <= min(needed, longest / 2):
        n_fft, why = 2 * n_fft, "A shorter one would not resolve the band."
    n_fft = choices.make("n_fft", n_fft, why)
    bin_hertz = grid.sample_rate / n_fft
    fitting = (n for n in (64, 48, 32) if lowest_band_hertz(n) > bin_hertz)
    choices.make(
        "n_mels",
        next(fitting, _FEWEST_MELS),
        "As many bands as n_fft can tell apart, up to 64.",
    )

    decibels = survey.decibels_over_background()
    if survey.long_event > grid.window_seconds / 4:
        quantile, why = 0.0, "Long events would be taken for background."
    elif survey.event_share() > _CROWDED_SHARE:
        quantile, why = 0.0, "Events fill too much to find a background."
    elif decibels > _FAINT_DECIBELS:
        quantile, why = 0.0, "The events stand well above their background."
    else:
        quantile = _NOISE_QUANTILE
        why = (
            f"Events are {decibels:.0f} dB over the noise, so it is evened out."
        )
    choices.make("noise_quantile", quantile, why)


def _filters(survey: Survey, choices: Choices, grid: FrameGrid) -> None:
    choices.make("separate_events", True, "Events are counted one by one.")
    # A median filter removes what is shorter than half of it.
    event = round(0.7 * min(survey.short_events) / grid.frame_seconds - 0.25)
    pause = survey.short_gap(_MERGED_SHARE) / grid.frame_seconds - 1
    length = min(2 * int(min(event, pause)) + 1, _LONGEST_FILTER)
    length = max(min(length, grid.window_frames // 4 | 1), 1)
    why = "It keeps short events and pauses."
    choices.make("median_frames", length, why)
    choices.make("pseudo_label_median_frames", length, why)
    if survey.count_chance_overlaps() >= _CHANCE_OVERLAPS:
        why = "No two classes overlap, though by chance many would."
        choices.make("one_class_at_a_time", True, why)
    choices.make("time_shift", grid.window_frames // 2, "Half of a window.")
