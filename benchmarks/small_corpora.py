"""Writes strong.tsv, valid.tsv and test.tsv for the mice and for the drums."""

import argparse
from pathlib import Path

import pandas as pd

from cmt_plugin.data.dcase_tables import STRONG_COLUMNS

_DRUMS = ("KD", "SD", "HH")


def mice(source: Path) -> list[pd.DataFrame]:
    """Reads AMVOC's data/vocalizations_evaluation."""
    return [
        pd.read_csv(
            audio.with_name(f"gt_{audio.parent.name}.csv"),
            names=["onset", "offset"],
        ).assign(filename=audio, event_label="call")
        for audio in sorted(source.glob("*/rec_*.wav"))
    ]


def drums(source: Path) -> list[pd.DataFrame]:
    """Reads the kicks, snares and hi-hats of the folder MDB Drums."""
    tables = []
    for audio in sorted(source.glob("audio/drum_only/*.wav")):
        name = audio.name.replace("Drum.wav", "class.txt")
        hits = pd.read_csv(
            source / "annotations/class" / name,
            sep=r"\s+",
            names=["onset", "event_label"],
        )
        hits = hits[hits["event_label"].isin(_DRUMS)]
        tables.append(hits.assign(filename=audio, offset=hits["onset"]))
    return tables


def main() -> None:
    """Deals the recordings out in turn, so that half are trained on."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", choices=["mice", "drums"])
    parser.add_argument("source", type=Path)
    parser.add_argument("output", type=Path)
    options = parser.parse_args()
    read = mice if options.corpus == "mice" else drums
    tables = read(options.source.resolve())
    options.output.mkdir(parents=True)
    splits = {
        "strong": tables[::2],
        "test": tables[1::4],
        "valid": tables[3::4],
    }
    for split, some in splits.items():
        table = pd.concat(some)[list(STRONG_COLUMNS)]
        table.to_csv(options.output / f"{split}.tsv", sep="\t", index=False)


if __name__ == "__main__":
    main()
