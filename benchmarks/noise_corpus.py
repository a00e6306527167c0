"""Noise with random labels, shaped like DESED, for timing."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import wavfile

from cmt_plugin.data.dcase_tables import STRONG_COLUMNS, WEAK_COLUMNS
from cmt_plugin.data.desed_layout import DESED_LAYOUT
from cmt_plugin.files import write_tsv

RECIPE = Path(__file__).resolve().parents[1] / "recipes/DESED"
CLASSES = [f"class_{number}" for number in range(10)]


def write_noise_corpus(
    folder: Path, sizes: dict[str, int], shape: tuple[int, int], rate: int
) -> None:
    """Writes so many clips of [samples, channels] for each split."""
    rng = np.random.default_rng(0)
    for split, size in sizes.items():
        audio, table, _ = DESED_LAYOUT[split]
        (folder / audio).mkdir(parents=True)
        rows: list[Any] = [WEAK_COLUMNS if split == "weak" else STRONG_COLUMNS]
        for number in range(size):
            name = f"{split}_{number}.wav"
            noise = rng.integers(-3000, 3000, shape, dtype=np.int16)
            wavfile.write(folder / audio / name, rate, noise)
            for event in range(3):
                label = CLASSES[(number + event) % len(CLASSES)]
                times = np.sort(rng.uniform(0, shape[0] / rate, 2)).round(4)
                timed = () if split == "weak" else times
                rows.append((name, *timed, label))
        write_tsv(folder / table, rows)
