"""A linear classifier on BirdNET's embeddings, as BirdNET-Analyzer trains one.

It learns which classes each 3 s holds. A segment starts every second, and the
epoch, the learning rate and the thresholds are chosen on validation data.
"""

import argparse
import copy
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from experiments import RESULTS, record_run, recorded_figures
from torch import Tensor, nn

from cmt_plugin import BirdNETEncoder, ClassFilter, Event
from cmt_plugin.audio.reading import read_audio
from cmt_plugin.data.manifest import Recording
from cmt_plugin.evaluation.metrics import ALL_METRICS
from cmt_plugin.evaluation.stitching import RawScores
from cmt_plugin.evaluation.tuning import tune_filters
from cmt_plugin.events import repair_events
from cmt_plugin.training.collector import SplitScores

RATE, SECONDS = 48_000, 3
EPOCHS, BATCH_SIZE, LEARNING_RATES = 50, 32, (1e-4, 1e-3, 1e-2)
# Each recording, with its segments' embeddings.
Split = list[tuple[Recording, Tensor]]


def embed(table: Path, encoder: nn.Module) -> Split:
    """Reads a table's recordings, and encodes their segments."""
    split = []
    for name, rows in pd.read_csv(table, sep="\t").groupby("filename"):
        wav = torch.from_numpy(read_audio(table.parent / str(name), RATE))
        seconds = len(wav) / RATE
        labels = rows.dropna()[["onset", "offset", "event_label"]].to_numpy()
        events, _ = repair_events([Event(*row) for row in labels], seconds)
        padding = max(math.floor(seconds + 0.5), SECONDS) * RATE - len(wav)
        wav = nn.functional.pad(wav, (0, padding))
        embeddings = encoder(wav.unfold(0, SECONDS * RATE, RATE))[:, 0]
        split.append((Recording(str(name), "", seconds, events), embeddings))
    return split


def examples(split: Split, classes: list[str]) -> tuple[Tensor, Tensor]:
    """Every segment's embedding, and the classes that it holds."""
    held = [
        {e.label for e in r.events or () if e.onset - SECONDS < t < e.offset}
        for r, embeddings in split
        for t in range(len(embeddings))
    ]
    targets = [[label in labels for label in classes] for labels in held]
    return torch.cat([x for _, x in split]), torch.tensor(targets).float()


def epochs(x: Tensor, y: Tensor) -> Iterator[nn.Linear]:
    """The classifier after each epoch, at each learning rate."""
    for rate in LEARNING_RATES:
        linear = nn.Linear(x.shape[1], y.shape[1])
        optimizer = torch.optim.Adam(linear.parameters(), rate)
        for _ in range(EPOCHS):
            for rows in torch.randperm(len(x)).split(BATCH_SIZE):
                optimizer.zero_grad()
                nn.BCEWithLogitsLoss()(linear(x[rows]), y[rows]).backward()
                optimizer.step()
            yield copy.deepcopy(linear).requires_grad_(False)


def scored(split: Split, classes: list[str], linear: nn.Linear) -> SplitScores:
    """Each second scores the mean of the segments that hold it."""
    pairs = []
    for recording, embeddings in split:
        segments = linear(embeddings).sigmoid().numpy()
        n_heard = len(segments) + SECONDS - 1
        n_seconds = min(n_heard, math.ceil(recording.duration))
        frame = np.stack(
            [
                segments[max(t - SECONDS + 1, 0) : t + 1].mean(0)
                for t in range(n_seconds)
            ]
        )
        times = np.r_[np.arange(n_seconds), recording.duration]
        pairs.append((recording, RawScores(times, frame, frame)))
    return SplitScores(classes, pairs)


def main() -> None:
    """Trains with three seeds, and records the test figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--birds", type=Path, required=True)
    parser.add_argument("--birdnet", type=Path, required=True)
    parser.add_argument("--records", type=Path, default=RESULTS / "field.json")
    options = parser.parse_args()
    encoder = BirdNETEncoder.pretrained(options.birdnet)
    strong, valid, test = (
        embed(options.birds / f"{split}.tsv", encoder)
        for split in ("strong", "valid", "test")
    )
    classes = sorted({e.label for r, _ in strong for e in r.events or ()})
    x, y = examples(valid, classes)
    for seed in 1, 2, 3:
        torch.manual_seed(seed)
        linear = min(
            epochs(*examples(strong, classes)),
            key=lambda each: nn.BCEWithLogitsLoss()(each(x), y),
        )
        chosen_on = scored(valid, classes, linear)
        filters = tune_filters(
            chosen_on.strong,
            classes,
            chosen_on.reference,
            [ClassFilter(1)] * len(classes),
            separate_events=True,
        )
        tested = scored(test, classes, linear)
        result = tested.evaluate_events(filters, ALL_METRICS)
        figures = {"exported": recorded_figures(result.as_json())}
        record_run(options.records, f"birds-linear/fold{seed}", figures)


if __name__ == "__main__":
    main()
