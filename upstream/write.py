"""Writes our contribution into a checkout of SpeechBrain.

> python upstream/write.py /path/to/speechbrain [losses]

With "losses" it writes only the first pull request: the losses and the EMA.
"""

import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import cmt_plugin
from cmt_plugin.hparams import layers

ROOT = Path(__file__).resolve().parents[1]
RECIPE = ROOT / "recipes/DESED"
PLACES = {
    "semisup": "speechbrain.nnet.semisup",
    "nnet": "speechbrain.lobes.models.sed",
}
BASE_MODULES = "speechbrain.utils.sed"
# The other rooms need libraries that SpeechBrain does not.
OTHER_ROOMS = "speechbrain.integrations.sed"
LOSSES = "cmt_plugin.semisup.losses cmt_plugin.semisup.ema"
LOG_CONFIG = Path("cmt_plugin/training/log-config.yaml")
IMPORT = r"(?m)^( *(?:>>> )?)from (cmt_plugin\S*) import (\([^)]*\)|.*)"
PUBLIC = vars(cmt_plugin)["__all__"]
# An author and an audio format, which the spelling check does not know.
WORDS = {"nam", "caf"}
HEADING = r"\A(?:#.*\n)*"


def spelt_out(text: str) -> str:
    """Names everything by its module, so that each can be found and moved."""

    def home(package: str, name: str) -> str:
        is_public = package == "cmt_plugin" and name in PUBLIC
        return getattr(cmt_plugin, name).__module__ if is_public else package

    def one_by_one(found: re.Match) -> str:
        start, package, names = found.groups()
        lines = (
            f"{start}from {home(package, name)} import {name}"
            for name in re.findall(r"\w+", names)
        )
        return "\n".join(lines)

    text = re.sub(IMPORT, one_by_one, text)
    dotted = r"(cmt_plugin)\.(\w+)"
    return re.sub(dotted, lambda m: f"{home(m[1], m[2])}.{m[2]}", text)


def modules_in(text: str) -> Iterator[Path]:
    """Our files that a spelt-out text names."""
    for name in re.findall(r"cmt_plugin[.\w]+", text.replace(" import ", ".")):
        path = Path(*name.split("."))
        files = (each.with_suffix(".py") for each in (path, *path.parents[:-1]))
        yield from (file for file in files if (ROOT / file).is_file())


def moved(text: str) -> str:
    """A spelt-out text, with the names that SpeechBrain will have."""
    text = text.replace("small.yaml", "small.yml")
    text = text.replace("from cmt_plugin import", f"from {BASE_MODULES} import")

    def place(found: re.Match) -> str:
        if (ROOT / f"cmt_plugin/{found[1]}.py").is_file():
            return f"{BASE_MODULES}.{found[1]}"
        return PLACES.get(found[1], f"{OTHER_ROOMS}.{found[1]}")

    text = re.sub(r"cmt_plugin\.(\w+)", place, text)
    return text.replace("cmt_plugin", OTHER_ROOMS)


def new_path(file: Path) -> Path:
    """Where a file of our package goes."""
    name = moved(".".join(file.with_suffix("").parts))
    return Path(*name.split(".")).with_suffix(file.suffix)


def recipe_texts() -> Iterator[tuple[Path, str]]:
    """The recipe. Upstream checks each YAML alone, so they are made whole."""
    for file in RECIPE.glob("[!.]*.*"):
        ours_alone = r"(?s)<!-- package -->.*?<!-- end -->\n+"
        yield file, re.sub(ours_alone, "", file.read_text("utf-8"))
    # The preset is no experiment, and must stay short to be laid over one.
    preset = RECIPE / "hparams/small.yaml"
    yield preset.with_suffix(".yml"), preset.read_text("utf-8")
    for file in {*RECIPE.glob("hparams/*.yaml")} - {preset}:
        whole = layers.read(file.with_name("cmt.yaml"))
        layers.lay_over(whole, layers.read(file))
        layers.put_in_order(whole, ())
        [heading] = re.findall(HEADING, file.read_text("utf-8"))
        yield (
            file,
            heading + re.sub(HEADING + r"| +(?=\n)", "", layers.dump(whole)),
        )


def contribution(only_losses: bool) -> dict[Path, str]:
    """Each file's text, by its path in SpeechBrain."""
    tests = (ROOT / "tests/semisup/test_losses.py").read_text("utf-8")
    texts = {Path("tests/unittests/test_semisup_losses.py"): spelt_out(tests)}
    if not only_losses:
        texts |= {f.relative_to(ROOT): spelt_out(t) for f, t in recipe_texts()}
        texts[new_path(LOG_CONFIG)] = (ROOT / LOG_CONFIG).read_text("utf-8")
    pending = list(modules_in(" ".join([LOSSES, *texts.values()])))
    while pending:
        if (path := new_path(file := pending.pop())) not in texts:
            texts[path] = spelt_out((ROOT / file).read_text("utf-8"))
            room = import_module(".".join(file.parent.parts))
            texts[path.with_name("__init__.py")] = f'"""{room.__doc__}"""\n'
            pending += modules_in(texts[path])
    return {path: moved(text) for path, text in texts.items()}


def main(checkout: Path, only_losses: bool) -> None:
    """Writes the files, and lays them out by upstream's settings."""
    if not (checkout / "speechbrain/core.py").is_file():
        sys.exit(f"error: {checkout} is not a checkout of SpeechBrain.")
    if not only_losses:
        shutil.copytree(ROOT / "upstream/added", checkout, dirs_exist_ok=True)
        known = checkout / ".dict-speechbrain.txt"
        lines = known.read_text("utf-8").splitlines()
        lines += sorted(WORDS.difference(lines))
        known.write_text("\n".join([*lines, ""]), "utf-8")
    texts = contribution(only_losses)
    for path, text in texts.items():
        (checkout / path).parent.mkdir(parents=True, exist_ok=True)
        (checkout / path).write_text(text, "utf-8")
    code = [str(path) for path in texts if path.suffix == ".py"]
    for step in ["check", "--fix"], ["format"]:
        ruff = [sys.executable, "-m", "ruff", *step, "--quiet", "--no-cache"]
        if subprocess.run([*ruff, *code], cwd=checkout).returncode:
            sys.exit("error: the files are written, but ruff objects to them.")
    print(f"Wrote {len(code)} modules into {checkout}.")


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[2:] not in ([], ["losses"]):
        sys.exit(__doc__)
    main(Path(sys.argv[1]), only_losses=len(sys.argv) > 2)
