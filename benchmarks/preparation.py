"""Times preparation for DESED's number of clips, and for multiples of it.

Clips are 10 ms long, so that this measures all that is not decoding. Decoding
is done once for each file, a block at a time.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

from measure import in_fresh_process, peak_memory_gb
from noise_corpus import write_noise_corpus

from cmt_plugin.packaged import import_recipe
from cmt_plugin.text import format_table

SIZES = {
    "strong": 10_000,
    "weak": 1_600,
    "unlabeled": 14_700,
    "valid": 2_500,
    "test": 1_200,
}


def prepare(folder: Path) -> None:
    """Prints the time, and the memory beyond that of the imports."""
    train = import_recipe("train")
    start, before = time.perf_counter(), peak_memory_gb()
    paths = [f"--data_folder={folder}/data", f"--output_folder={folder}/run"]
    train.main(["hparams/cmt.yaml", *paths, "--prepare_only=True"])
    print(json.dumps([time.perf_counter() - start, peak_memory_gb() - before]))


def main() -> None:
    """Prints a row for each size."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=int, nargs="+", default=[1, 3, 10])
    parser.add_argument("--child", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        return prepare(options.child)
    rows: list[list] = [["clips", "seconds", "added GB"]]
    for times in options.times:
        sizes = {split: times * size for split, size in SIZES.items()}
        with tempfile.TemporaryDirectory() as folder:
            write_noise_corpus(Path(folder, "data"), sizes, (160, 1), 16_000)
            figures = in_fresh_process(__file__, "--child", folder)
        rows.append([sum(sizes.values()), *figures])
    print(format_table(rows))


if __name__ == "__main__":
    main()
