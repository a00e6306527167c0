"""Synthesises the recordings of the field tutorial, in a folder named survey.

A recorder kept half a minute of each hour for a week. It slept at midday, and
missed a day. Beeps come at dawn, and hums at night.
"""

from itertools import product
from pathlib import Path

import numpy as np
import soundfile

from cmt_plugin.data.demo import demo_sounds
from cmt_plugin.files import write_tsv

FOLDER, RATE, SLOT_SECONDS, SLOTS = Path("survey"), 16_000, 5, 6
SOUNDS, DRAWS = demo_sounds(), np.random.default_rng(0)


def record(name: str, beep_chance: float, hum_chance: float) -> list[tuple]:
    """Writes a recording, and gives the rows of its events."""
    samples, rows = DRAWS.normal(0, 0.02, SLOTS * SLOT_SECONDS * RATE), []
    chances = {"beep": beep_chance, "hum": hum_chance}
    for slot, (label, chance) in product(range(SLOTS), chances.items()):
        if DRAWS.random() < chance:
            sound = SOUNDS[f"{label}/{DRAWS.integers(30)}.wav"]
            onset = round(slot * SLOT_SECONDS + DRAWS.uniform(0, 1.5), 2)
            gain = DRAWS.uniform(0.02, 0.2)
            samples[round(onset * RATE) :][: len(sound)] += gain * sound
            rows.append(
                (name, onset, round(onset + len(sound) / RATE, 2), label)
            )
    (FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(FOLDER / name, samples, RATE)
    return sorted(rows) or [(name, "", "", "")]


def main() -> None:
    """Writes two sets of labelled recordings, and the recorder's card."""
    for split, count in ("train", 32), ("test", 10):
        rows = []
        for number in range(count):
            chance = [0.6, 0.4, 0.2, 0.0][number % 4]
            rows += record(f"{split}/{number:02}.wav", chance, chance)
        header = "filename", "onset", "offset", "event_label"
        write_tsv(FOLDER / f"{split}.tsv", [header, *rows])
    hours = [*range(11), *range(14, 24)]
    for day, hour in product([11, 12, 13, 15, 16, 17], hours):
        at_dawn = np.exp(-((hour - 5.5) ** 2) / 5) * (day - 8) / 9
        at_night = 0.4 * (hour > 20 or hour < 2)
        record(f"card/202406{day}_{hour:02}0000.WAV", at_dawn, at_night)


if __name__ == "__main__":
    main()
