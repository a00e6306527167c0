"""Tiny corpora for tests."""

from pathlib import Path

import numpy as np
import soundfile
import torch

from cmt_plugin.files import write_tsv

STORED = Path(__file__).with_name("stored")
CLASSES = ["(1, 2)", "007", "Grünspecht $x^$", "NA", "no"]
STRONG_HEADER = ["filename", "onset", "offset", "event_label"]


def chirp():
    time = torch.arange(40_000, dtype=torch.float64) / 8000
    return (0.3 * torch.sin(2 * torch.pi * 300 * time**2)).float()


def write_audio(path, seconds=1.0, events=(), rate=8000, channels=1):
    """Noise, unlike any other file's, with a tone during each event."""
    rng = np.random.default_rng(list(str(path.parts[-3:]).encode()))
    time = np.arange(round(seconds * rate)) / rate
    samples = rng.normal(0, 0.01, len(time))
    for onset, offset, label in events:
        hertz = 500 * (1 + CLASSES.index(label))
        active = (onset <= time) & (time < offset)
        samples += 0.3 * active * np.sin(2 * np.pi * hertz * time)
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.tile(samples[:, None], channels), rate)


def write_own_corpus(folder):
    """Clips of mixed lengths and formats. Gives the recipe's data flags."""
    flags = {}
    for split in "strong", "weak", "unlabeled", "valid", "test":
        rows = []
        for n in range(10):
            name = f"site {n % 2}/{n}.{['wav', 'flac', 'ogg', 'mp3'][n % 4]}"
            seconds = 2 if split == "weak" else [2, 1.3, 5.5][n % 3]
            event = seconds / 4, seconds * 3 / 4, CLASSES[n % 5]
            audio = seconds, [event], [8000, 22050][n % 2], 1 + n % 2
            write_audio(folder / split / name, *audio)
            rows.append((name, *event))
        flags[f"{split}_folder"] = folder / split
        if split == "weak":
            rows = [
                (name, label) for name, _, _, label in rows if "," not in label
            ]
        if split != "unlabeled":
            weak_header = ["filename", "event_labels"]
            header = weak_header if split == "weak" else STRONG_HEADER
            flags[f"{split}_tsv"] = folder / f"{split}.tsv"
            write_tsv(flags[f"{split}_tsv"], [header, *rows])
    return flags


def write_plain_corpus(folder):
    """WAV clips, whose samples no decoder's version changes. Gives flags."""
    flags = {}
    for split in "strong", "unlabeled", "test":
        rows = [(f"{n}.wav", 0.5, 1.5, CLASSES[n % 3]) for n in range(8)]
        for name, *event in rows:
            write_audio(folder / "plain" / split / name, 2, [event])
        flags[f"{split}_folder"] = folder / "plain" / split
        if split != "unlabeled":
            flags[f"{split}_tsv"] = folder / "plain" / f"{split}.tsv"
            write_tsv(flags[f"{split}_tsv"], [STRONG_HEADER, *rows])
    return flags
