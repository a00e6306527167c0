"""The recipe's settings, with those for users' files and the preset auto."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cmt_plugin.errors import InputError
from cmt_plugin.field.labels.options import LABEL_FLAGS
from cmt_plugin.hparams import layers
from cmt_plugin.hparams.settings import Settings
from cmt_plugin.packaged import recipe_folder

_OWN_FILES = Path(__file__).with_name("own_files.yaml")
OWN_SETTINGS = tuple(layers.read(_OWN_FILES))
OWN_PATHS = tuple(n for n in OWN_SETTINGS if n.endswith(("_tsv", "_folder")))
_PRIVATE = (*OWN_PATHS, *LABEL_FLAGS, "manifest_folder")


class FieldSettings(Settings):
    """What ``cmt-sed train`` takes.

    Arguments
    ---------
    file, overrides
        As for ``Settings``.
    chosen : mapping, optional
        What the preset auto chose, for the settings that the user left alone.
    """

    data_settings = (*Settings.data_settings, *OWN_PATHS)
    other_settings = "The recipe's cmt.yaml lists them."

    def __init__(
        self,
        file: str,
        overrides: Mapping[str, list[str]],
        chosen: Mapping[str, Any] | None = None,
    ) -> None:
        self.chosen = chosen or {}
        super().__init__(recipe_folder() / "hparams/cmt.yaml", file, overrides)

    def defaults(self) -> Mapping[str, Any]:
        """Our settings, which also decide the demo and the usual preset."""
        paths = ", ".join(f"!ref <{name}>" for name in self.data_settings)
        text = f"""
            demo: !applyref:cmt_plugin.hparams.choices.none_given [{paths}]
            preset: !applyref:{__name__}.usual_preset
              [!ref <demo>, !ref <data_folder>, !ref <manifest_folder>]
        """
        return {**layers.read(_OWN_FILES), **layers.parse(text, __name__)}

    def preset(self, name: str) -> Mapping[str, Any]:
        """The preset auto starts from the preset small."""
        if name != "auto":
            return super().preset(name)
        own = {"preset": "auto", "fuse_cnn": True}
        return {**super().preset("small"), **own, **self.chosen}

    def flag_value(self, name: str, words: list[str]) -> Any:
        """Classes and columns stay text, and paths may be several."""
        if name in LABEL_FLAGS:
            if not words:
                raise InputError(f"--{name} takes a value.")
            return layers.as_text(" ".join(words))
        if (
            name.endswith(("_tsv", "teachers"))
            and len(words) > 1
            and all(words)
        ):
            return words
        return super().flag_value(name, words)

    def for_recipe(self, manifest_folder: Path) -> str:
        """A whole file for train.py, in which our own settings are private.

        Of those, only the channel and the teachers stay public, for the run.
        """
        document = layers.parse(self.text, self.file)
        for name in list(document):
            if name in _PRIVATE or name.endswith("_tsv"):
                document[f"__{name}"] = document.pop(name)
        document["manifest_folder"] = layers.as_text(str(manifest_folder))
        return layers.dump(document)

    def own_layer(self) -> dict[str, Any]:
        """From a run's hyperparams.yaml, the label files are read again."""
        own = super().own_layer()
        for name in (name for name in _PRIVATE if f"__{name}" in own):
            own[name] = own.pop(f"__{name}")
        return own


def usual_preset(is_demo: bool, *corpus_folders: Any) -> str:
    """DESED's setting suits DESED, and not what people bring."""
    has_corpus = any(folder is not None for folder in corpus_folders)
    return "small" if is_demo else "full" if has_corpus else "auto"
