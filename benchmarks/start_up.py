"""Times detect and evaluate on one short file, beside another checkout's."""

import argparse
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile
from measure import time_in_turns

from cmt_plugin.text import format_table

ROOT = Path(__file__).resolve().parents[1]
MODEL = ROOT / "tests/stored/format_1/crnn/model"


def cmt_sed(checkout: Path) -> list:
    """The command, as a checkout has it. Its bytecode is made first."""
    compiling = "-m", "compileall", "-q", checkout / "cmt_plugin"
    subprocess.run([sys.executable, *compiling], check=True)
    code = (
        f"import sys; sys.path.insert(0, {str(checkout)!r}); "
        "from cmt_plugin.cli.main import main; main()"
    )
    return [sys.executable, "-c", code]


def main() -> None:
    """Prints the seconds of each, and our share of the other's."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="of an earlier cmt-sed")
    ours, theirs = cmt_sed(ROOT), cmt_sed(parser.parse_args().checkout)
    with TemporaryDirectory() as folder:
        onnx, audio, events, scores = (
            Path(folder, name)
            for name in ("a.onnx", "a.wav", "a.tsv", "scores")
        )
        noise = np.random.default_rng(0).uniform(-0.1, 0.1, 5 * 44_100)
        soundfile.write(audio, noise, 44_100)
        subprocess.run([*ours, "export", MODEL, "--output", onnx], check=True)
        written = "--output", events, "--scores", scores, "--threshold=0"
        subprocess.run([*ours, "detect", onnx, audio, *written], check=True)
        evaluate = ["evaluate", "--reference", events]
        pairs: dict[str, tuple[list, list]] = {
            "detect, ONNX": (["detect", onnx, audio], ["detect", MODEL, audio]),
            "detect, folder": (["detect", MODEL, audio],) * 2,
            "evaluate --events": ([*evaluate, "--events", events],) * 2,
            "evaluate --scores": ([*evaluate, "--scores", scores],) * 2,
        }
        commands = {
            (name, side): [*program, *words]
            for name, pair in pairs.items()
            for side, (program, words) in enumerate(zip((ours, theirs), pair))
        }
        timed = time_in_turns(commands, repeats=9)
    rows: list[list] = [["", "ours, s", "theirs, s", "share"]]
    for name in pairs:
        now, before = timed[name, 0].seconds, timed[name, 1].seconds
        rows.append([name, now, before, now / before])
    print(format_table(rows))


if __name__ == "__main__":
    main()
