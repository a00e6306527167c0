"""Times cmt-sed detect with several models, and BirdNET, on the same audio.

Each time is of a new process, less that of one which is given a single clip.
"""

import argparse
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import soundfile
from measure import time_in_turns

from cmt_plugin.text import format_table

CMT_SED = Path(sys.executable).with_name("cmt-sed")


def write_forms(clips: Path, folder: Path) -> float:
    """Writes the first clip, all clips, and all as one file; gives seconds."""
    paths = sorted(clips.glob("*.wav"))
    for form in "first", "clips", "joined":
        (folder / form).mkdir()
    shutil.copy(paths[0], folder / "first")
    rate = soundfile.info(paths[0]).samplerate
    with soundfile.SoundFile(folder / "joined/all.wav", "w", rate, 1) as joined:
        for path in paths:
            shutil.copy(path, folder / "clips")
            joined.write(soundfile.read(path, dtype="int16")[0])
        return joined.frames / rate


def main() -> None:
    """Prints how many times faster than real time each one is."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, help="a folder of mono WAV files")
    parser.add_argument("models", nargs="+", help="folders and ONNX files")
    parser.add_argument("--birdnet", type=Path, help="its TFLite file")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    commands: dict[str, list] = {
        m: [CMT_SED, "detect", m] for m in options.models
    }
    if options.birdnet:
        script = Path(__file__).with_name("birdnet_detection.py")
        commands["BirdNET"] = [sys.executable, script, options.birdnet]
    with TemporaryDirectory() as name:
        seconds = write_forms(options.clips, Path(name))
        timed = time_in_turns(
            {
                (model, form): [*command, Path(name, form)]
                for form in ("first", "clips", "joined")
                for model, command in commands.items()
            },
            options.repeats,
        )
    rows: list[list] = [["", "start-up, s", "clips", "joined", "spread", "GB"]]
    for model in commands:
        first, *whole = (timed[model, f] for f in ("first", "clips", "joined"))
        speeds = (round(seconds / (t.seconds - first.seconds)) for t in whole)
        spread, memory = max(t.spread for t in whole), whole[1].gigabytes
        rows.append([model, first.seconds, *speeds, spread, memory])
    print(f"{seconds:,.0f} s of audio\n{format_table(rows)}")


if __name__ == "__main__":
    main()
