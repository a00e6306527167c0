"""Times cmt-sed detect with the full CRNN on long 48 kHz stereo files."""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile
from measure import in_fresh_process, peak_memory_gb
from noise_corpus import CLASSES, RECIPE

from cmt_plugin.cli.main import main as cmt_sed
from cmt_plugin.text import format_table

RATE = 48_000


def write_model(folder: Path) -> None:
    """An untrained model, which takes as long as a trained one."""
    from cmt_plugin.evaluation.postprocessing import median_filters
    from cmt_plugin.inference.model_folder import write_model_folder
    from cmt_plugin.training.arguments import load_hparams

    hparams = load_hparams(RECIPE / "hparams/cmt.yaml", {"preset": "full"})
    build = hparams["build_network"]
    write_model_folder(
        folder,
        build(n_classes=len(CLASSES)),
        build,
        CLASSES,
        hparams["grid"],
        hparams["features"],
        median_filters(7, CLASSES),
    )


def write_noise(path: Path, minutes: int) -> None:
    """16-bit stereo, written a minute at a time."""
    rng = np.random.default_rng(0)
    with soundfile.SoundFile(path, "w", RATE, 2) as file:
        for _ in range(minutes):
            file.write(rng.integers(-999, 999, (60 * RATE, 2), dtype=np.int16))


def main() -> None:
    """Prints the time, start-up included, and the memory for each length."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, nargs="+", default=[6, 60])
    parser.add_argument(
        "--child", nargs=argparse.REMAINDER, help=argparse.SUPPRESS
    )
    options = parser.parse_args()
    if options.child:
        cmt_sed(options.child)
        print(json.dumps({"peak": peak_memory_gb()}))
        return
    rows: list[list] = [["minutes", "seconds", "times real time", "peak GB"]]
    with tempfile.TemporaryDirectory() as name:
        model, audio = Path(name, "model"), Path(name, "noise.wav")
        write_model(model)
        for minutes in options.minutes:
            write_noise(audio, minutes)
            start = time.perf_counter()
            child = in_fresh_process(
                __file__, "--child", "detect", model, audio
            )
            seconds = time.perf_counter() - start
            rows.append(
                [minutes, seconds, 60 * minutes / seconds, child["peak"]]
            )
    print(format_table(rows))


if __name__ == "__main__":
    main()
