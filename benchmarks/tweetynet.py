"""Trains vak's TweetyNet on the finch, in an environment that has vak.

The settings are those that vak suggests for Bengalese finches, and it keeps the
step that validates best. This writes the test set's events, which
``field.py --tweetynet`` scores.
"""

import argparse
import shutil
import time
from pathlib import Path
from typing import Any
from unittest import mock

import dask
import lightning
import pandas as pd
import tomlkit
import torch
from vak.cli.predict import predict
from vak.cli.prep import prep
from vak.cli.train import train
from vak.prep import split

SPECTROGRAM = {
    "fft_size": 512,
    "step_size": 64,
    "freq_cutoffs": [500, 10000],
    "thresh": 6.25,
    "transform_type": "log_spect",
}
SHARED = {
    "batch_size": 8,
    "num_workers": 0,
    "dataset": {"params": {"window_size": 176}},
    "model": {"TweetyNet": {"network": {"hidden_size": 256}}},
    "trainer": {"accelerator": "cpu", "devices": 1},
}
TRAINING = {
    "num_epochs": 2,
    "standardize_frames": True,
    "val_step": 400,
    "ckpt_step": 200,
    "patience": 4,
}
COLUMNS = {"onset": "onset_s", "offset": "offset_s", "event_label": "label"}


def configure(file: Path, data: dict, **tables: dict) -> Path:
    """Writes one of vak's configurations, and prepares its data."""
    data = data | {
        "dataset_type": "frame classification",
        "input_type": "spect",
        "audio_format": "flac",
        "output_dir": str(file.parent),
        "spect_params": SPECTROGRAM,
    }
    file.write_text(tomlkit.dumps({"vak": {"prep": data, **tables}}))
    prep(file)
    return file


def fit(finch: Path, work: Path) -> None:
    """Trains with the corpus's own split, where vak would draw one."""
    (work / "labelled").mkdir(parents=True)
    roles, classes = {}, set()
    for table, role in ("strong", "train"), ("valid", "val"):
        labels = pd.read_csv(finch / f"{table}.tsv", sep="\t")
        classes |= set(labels["event_label"])
        for name, rows in labels.groupby("filename"):
            copy = shutil.copy(finch / str(name), work / "labelled")
            rows.rename(columns=COLUMNS)[list(COLUMNS.values())].to_csv(
                f"{copy}.csv", index=False
            )
            roles[Path(copy).name] = role

    def given_split(files: pd.DataFrame, *_: Any, **__: Any) -> pd.DataFrame:
        names = files["audio_path"].map(lambda path: Path(path).name)
        return files.assign(split=names.map(roles))

    data = {
        "data_dir": str(work / "labelled"),
        "annot_format": "simple-seq",
        "labelset": sorted(classes),
        "train_dur": 1,  # Any two lengths make vak ask for a split.
        "val_dur": 1,
    }
    settings = SHARED | TRAINING | {"root_results_dir": str(work)}
    with mock.patch.object(
        split, "frame_classification_dataframe", given_split
    ):
        train(configure(work / "train.toml", data, train=settings))


def detect(finch: Path, work: Path) -> pd.DataFrame:
    """The test set's events, with the clean-up of TweetyNet's paper."""
    files = {
        "checkpoint_path": "max-val-acc-checkpoint.pt",
        "labelmap_path": "results_*/labelmap.json",
        "frames_standardizer_path": "FramesStandardizer",
    }
    settings = SHARED | {k: str(next(work.rglob(v))) for k, v in files.items()}
    settings |= {"majority_vote": True, "min_segment_dur": 0.01}
    settings |= {"output_dir": str(work), "annot_csv_filename": "found.csv"}
    data = {"data_dir": str(shutil.copytree(finch / "test", work / "test"))}
    predict(configure(work / "predict.toml", data, predict=settings))
    found = pd.read_csv(work / "found.csv")
    events = {ours: found[theirs] for ours, theirs in COLUMNS.items()}
    return pd.DataFrame({"filename": "test/" + found["notated_path"], **events})


def main() -> None:
    """Writes OUTPUT/SEED.tsv for each seed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--finch", type=Path, required=True)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    options = parser.parse_args()
    # One thread of one process, as in our own runs.
    dask.config.set(scheduler="synchronous")
    torch.set_num_threads(1)
    for seed in options.seeds:
        lightning.seed_everything(seed)
        start, work = time.process_time(), options.output.resolve() / str(seed)
        fit(options.finch, work)
        events = detect(options.finch, work)
        events.to_csv(work.with_suffix(".tsv"), sep="\t", index=False)
        print(f"{(time.process_time() - start) / 60:.1f} CPU minutes")


if __name__ == "__main__":
    main()
