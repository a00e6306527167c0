"""A run's settings: cmt.yaml, under a preset, a user's file and the flags."""

import io
import logging
import os
import re
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any

from hyperpyyaml import load_hyperpyyaml, resolve_references
from speechbrain.utils.run_opts import RunOptions

from cmt_plugin.errors import InputError, blamed_on
from cmt_plugin.hparams import checks, layers
from cmt_plugin.hparams.choices import choose
from cmt_plugin.model.description import as_yaml
from cmt_plugin.model.folder import inherited_settings
from cmt_plugin.model.own_code import make_importable, settings_read_by

logger = logging.getLogger(__name__)


def is_path_setting(name: str) -> bool:
    """Whether a setting holds a path, which must not be read as YAML."""
    return name.endswith(
        ("_folder", "_tsv", "encoder_source", "init_from", "teachers")
    )


class Settings(Mapping[str, Any]):
    """Lays the layers over one another, and refuses what they cannot mean.

    Give ``text`` to ``load_hyperpyyaml``. Looking up a key builds that alone.

    Arguments
    ---------
    recipe : pathlib.Path
        The recipe's cmt.yaml, with the presets' files beside it.
    file : str
        The user's file, or else a path from the recipe's folder. It needs only
        what differs, and the modules beside it can be named.
    overrides : mapping
        The words of each flag, from ``split_flags``.

    Attributes
    ----------
    given : set of str
        The keys that the user's file or flags set.
    warnings : list of str
        What is odd about their values, but does not stop a run.
    """

    # The first of these that is given names the corpus.
    data_settings: tuple[str, ...] = ("data_folder", "manifest_folder")
    other_settings = (
        "Those for your own recordings, such as --strong_tsv and --channel, "
        "are for the command cmt-sed train."
    )

    def __init__(
        self, recipe: Path, file: str, overrides: Mapping[str, list[str]]
    ) -> None:
        self.recipe, self.file = recipe, Path(file)
        if not self.file.is_file():
            self.file = recipe.parents[1] / file
        if not self.file.is_file():
            raise InputError(f"{file}: no such hyperparameter file.")
        make_importable(self.file.parent)
        make_importable(Path.cwd())
        self.document = document = layers.read(recipe)
        own = self.own_layer()
        layers.lay_over(document, self.defaults())
        self.flags = {n: self.flag_value(n, w) for n, w in overrides.items()}
        for layer in own, self.flags:
            for name in filter(is_path_setting, layer):
                layer[name] = _as_paths(name, layer[name])
        self.given = {*own, *self.flags}
        self._refuse_strange_keys(own)
        self._ingredients = layers.references(document)

        # These two decide which further layers there are.
        preview = ChainMap(self.flags, own, document)
        preset = self._built("preset", preview)
        start = self._built("init_from", preview)
        if not self._is_resolved:
            layers.lay_over(document, self.preset(preset))
        layers.lay_over(document, own)
        if start is not None:
            self._inherit(Path(str(start)).expanduser(), preview["encoder"])
        layers.lay_over(document, self.flags, merge_tagged=True)
        layers.put_in_order(document, first=["seed", "__set_seed", *own])
        self._values: dict[str, Any] = {}
        self.warnings = list(self._check_values())
        self._complete_names()

    def __getitem__(self, name: str) -> Any:
        if name not in self._values:
            self._values[name] = self._built(name, self.document)
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.document)

    def __len__(self) -> int:
        return len(self.document)

    @cached_property
    def text(self) -> str:
        """The whole YAML, with its references and choices resolved."""
        with blamed_on(str(self.file)):
            return resolve_references(self._stream(self.document)).read()

    def defaults(self) -> Mapping[str, Any]:
        """A layer for further settings, of which the recipe has none."""
        return {}

    def preset(self, name: str) -> Mapping[str, Any]:
        """What a preset changes. cmt.yaml itself is the preset full."""
        if name == "auto":
            raise InputError(
                "The preset auto is for the command cmt-sed train."
            )
        file = choose(name, {"full": None, "small": "small.yaml"})
        return layers.read(self.recipe.with_name(file)) if file else {}

    def flag_value(self, name: str, words: list[str]) -> Any:
        """Reads a flag as YAML, or as a path. Without a value it is true."""
        if not is_path_setting(name):
            text = f"value: {' '.join(words) if words else True}"
            return layers.parse(text, f"--{name}")["value"]
        if name in self.document and (len(words) != 1 or not words[0]):
            raise InputError(
                f"--{name} takes one path; quote it if it has spaces."
            )
        return "".join(words)

    def build(self, names: Iterable[str]) -> None:
        """Builds many keys at once, which shows their mistakes."""
        part = layers.needed_for(names, self.document)
        with blamed_on(str(self.file)):
            self._values |= load_hyperpyyaml(self._stream(part))

    def idle_warnings(self) -> list[str]:
        """Names the given settings that reach nothing."""
        if self._is_resolved:
            stale = sorted(self.flags.keys() & self._ingredients)
            cause = f"changes no other key, since {self.file} has no references"
            return [f"--{name} {cause}." for name in stale]
        used = layers.references(self.document, self)
        return [
            f"{name} has no effect, since no part that was chosen takes it."
            for name in sorted(self.given & self._ingredients - used)
        ]

    def log_warnings(self) -> None:
        """Logs all that is odd about the settings."""
        for warning in self.warnings + self.idle_warnings():
            logger.warning(f"Warning: {warning}")

    def own_layer(self) -> dict[str, Any]:
        """The user's file. Of a copy of cmt.yaml, only its changes count."""
        is_recipe = self.file.samefile(self.recipe)
        own: Mapping[str, Any] = {} if is_recipe else layers.read(self.file)
        is_whole = {"build_model", "views"} <= own.keys()
        self._is_resolved = is_whole and not layers.references(own)
        if is_whole and not self._is_resolved:
            own = layers.differences(own, self.document)
        return {str(name): value for name, value in own.items()}

    def _refuse_strange_keys(self, own: Mapping[str, Any]) -> None:
        known = {*self.document, *RunOptions().as_dict()}
        strange = {n: f"--{n}" for n in self.flags.keys() - known - own.keys()}
        unused = own.keys() - known - layers.references(own)
        if unused := {name for name in unused if not name.startswith("__")}:
            parts = re.findall(r"!\w+:([\w.]+)", layers.dump(own))
            unused -= settings_read_by(parts)
        # A run's own file may hold keys of its version, but no idle labels.
        for name in unused:
            if name.endswith("_tsv") or not self._is_resolved:
                strange[name] = f"{self.file}: {name}"
        for name in sorted(strange):
            near = get_close_matches(name, sorted(known), 1, cutoff=0.85)
            hint = f"Did you mean {near[0]}? " if near else ""
            if name in own and not near:
                hint = f'No code of yours reads hparams["{name}"]. '
            raise InputError(
                f"{strange[name]} is not a setting. {hint}{self.other_settings}"
            )

    def _inherit(self, folder: Path, encoder: Any) -> None:
        """Takes the parts of the model to start from."""
        parts = inherited_settings(folder)
        if encoder != "none" and "chosen_encoder" not in parts:
            raise InputError(
                f"--init_from {folder}: that model has no encoder, and a "
                "trained network cannot take one on. Leave out one of the two."
            )
        if not self._is_resolved:
            layers.lay_over(self.document, layers.parse(as_yaml(parts), folder))

    def _check_values(self) -> Iterator[str]:
        for name in (name for name in self.document if name in self.given):
            is_flag = name in self.flags
            needed = checks.NEEDED + checks.NEEDED_BY_THE_CRNN * is_flag
            for complaint in checks.complaints(needed, name, self):
                place = "--" if is_flag else f"{self.file}: "
                raise InputError(place + complaint)
            odd = checks.USUAL + checks.NEEDED_BY_THE_CRNN
            yield from checks.complaints(odd, name, self)
        is_of_desed = self["strong_real"] or self["test_set"] != "dev"
        if is_of_desed and self.document["data_folder"] is None:
            raise InputError(
                "--strong_real and --test_set need a --data_folder."
            )
        optimizer = self.document["opt_class"]
        if isinstance(optimizer, Mapping) and "lr" in optimizer:
            yield "The schedule replaces the lr in opt_class; set lr instead."

    def _complete_names(self) -> None:
        """Names the corpus and the folders, if they were left open."""
        document = self.document
        if document["corpus"] is None:
            document["corpus"] = layers.as_text(self._corpus_name())
        if document["output_folder"] is None:
            names = self["corpus"], self.run_name(self["preset"]), self["seed"]
            folder = "results/{}/{}/{}".format(*names)
            document["output_folder"] = layers.as_text(folder)
        if document["cache_folder"] is None:
            cache = os.path.expanduser(Path(self["output_folder"], "cache"))
            document["cache_folder"] = layers.as_text(cache)
        # A reference, too, may lead to a path that begins with "~".
        for name in filter(is_path_setting, list(document)):
            if layers.references(document[name]):
                document[name] = _as_paths(name, self[name])
        self._values.clear()

    def run_name(self, preset: str) -> str:
        """Names a run after the choices that make it another experiment."""
        own = layers.tag(self.document["encoder"]).rpartition(".")[2]
        words = [
            preset,
            # The folder is named before that preset has chosen its method.
            (preset, self["method"]) != ("auto", "cmt") and self["method"],
            self["network"],
            own or self["encoder"] != "none" and self["encoder"],
            self["encoder_lr"] > 0 and "finetuned",
            self["init_from"] and "continued",
        ]
        return "-".join(str(word) for word in words if word)

    def _corpus_name(self) -> str:
        """The name of the first folder, or of the first table's folder."""
        for name in filter(self.get, self.data_settings):
            paths = self[name] if isinstance(self[name], list) else [self[name]]
            path = Path(os.path.abspath(paths[0]))
            return (path.parent if name.endswith("_tsv") else path).name
        return "demo"

    def _built(self, name: str, document: Mapping[str, Any]) -> Any:
        """Builds one key, and only what that refers to."""
        if type(value := document[name]) in (str, int, bool, type(None)):
            return value
        if isinstance(value, float):
            return float(value)
        with blamed_on(f"{self.file}: {name}"):
            part = layers.needed_for([name], document)
            return load_hyperpyyaml(self._stream(part))[name]

    def _stream(self, document: Mapping[str, Any]) -> io.StringIO:
        stream = io.StringIO(layers.dump(document))
        stream.name = str(self.file)  # !include: is relative to it.
        return stream


def _as_paths(name: str, value: Any) -> Any:
    """Keeps a path, or each of several, text, and expands its "~"."""
    if value is None or layers.tag(value):
        return value
    if name == "teachers" and not isinstance(value, list):
        value = [value]
    if isinstance(value, list) and name.endswith(("_tsv", "teachers")):
        return [_as_paths("", table) for table in value]
    return layers.as_text(os.path.expanduser(str(value)))
