"""A run's hyperparameters: the recipe's, under a user's file, under flags."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml.comments import CommentedMap
from speechbrain.utils.run_opts import RunOptions

from cmt_plugin import released
from cmt_plugin.errors import InputError
from cmt_plugin.grid import FrameGrid
from cmt_plugin.hparams import layers
from cmt_plugin.hparams.building import Hyperparameters, build
from cmt_plugin.hparams.checks import broken_rules
from cmt_plugin.model.description import as_yaml
from cmt_plugin.model.folder import inherited_settings
from cmt_plugin.model.own_code import make_importable
from cmt_plugin.packaged import recipe_folder

_PATH_ENDINGS = ("_folder", "_tsv", "encoder_source", "init_from")
_SEEDING = ("seed", "__set_seed")
_GRID_BEFORE_CHOOSING = FrameGrid(16000, 1024, 1, 10.0)


def is_path_setting(name: object) -> bool:
    """Whether a setting holds a path, which must not be read as YAML."""
    return str(name).endswith(_PATH_ENDINGS)


def load_hparams(
    path: Path,
    overrides: Mapping[str, str],
    script: Path | None = None,
    chosen: Mapping[str, Any] | None = None,
) -> Hyperparameters:
    """Builds a hyperparameter file, refusing settings that it cannot mean.

    Arguments
    ---------
    path : pathlib.Path
        The file. What it leaves out comes from the recipe's cmt.yaml, and the
        modules beside it can be named.
    overrides : mapping
        The YAML text of each flag.
    script : pathlib.Path, optional
        The recipe's train.py; by default the packaged one.
    chosen : mapping, optional
        Values in place of the recipe's defaults, for what the user left alone.
        Without them, the preset auto builds no model and no views.

    Returns
    -------
    hparams : Hyperparameters
    """
    script = script or recipe_folder() / "train.py"
    make_importable(path.parent)
    make_importable(Path.cwd())
    own = layers.parse(path.read_bytes(), path)
    document = _defaults(script)
    used_by_default = _used(document)
    is_complete = {"data_paths", "views", "chosen_method"} <= own.keys()
    if is_complete and "build_model" not in own:
        for name in released.SETTINGS_THAT_OLD_FILES_LACK:
            del document[name]
    known = {*document, *layers.references(own), *RunOptions().as_dict()}
    # A whole copy of the recipe's file gives only what was changed in it.
    given = {
        name
        for name in own
        if not (is_complete and layers.are_alike(own[name], document.get(name)))
    }
    layers.lay_over(document, own, merge_tagged=False)
    flags = CommentedMap()
    for name, text in overrides.items():
        flags.update(layers.parse(f"{name}: {text}", f"--{name}"))
    for name in sorted(flags.keys() - document.keys()):
        raise InputError(f"--{name} is not a setting of {path}.")
    given |= flags.keys()
    document.update({n: v for n, v in (chosen or {}).items() if n not in given})
    _inherit_model(document, flags, path)
    layers.lay_over(document, flags, merge_tagged=True)

    # A whole file may hold keys for other scripts, and tables that flags void.
    changed = {*flags, *(() if is_complete else own)}
    code = script.read_text(encoding="utf-8")
    unused = {n for n in changed - _used(document) if f'"{n}"' not in code}
    for name in sorted(unused - known - flags.keys()):
        if not str(name).startswith("__"):
            raise InputError(f"{path}: {name} is not a setting of the recipe.")
    layers.put_in_order(document, [*_SEEDING, *own])
    unbuilt: set[str] = set()
    if chosen is None and _value_of("preset", document, path) == "auto":
        # What was given may clash with defaults that the preset will replace.
        unbuilt = {"features", "build_model", "views"}
        is_fixed = "grid" in given or document["init_from"] is not None
        unbuilt |= set() if is_fixed else {"grid"}
    hparams = _build_checked(document, path, overrides, unbuilt)
    hparams.setdefault("grid", _GRID_BEFORE_CHOOSING)
    hparams.given = given
    idle = changed & used_by_default - _used(document, hparams.descriptions)
    hparams.warnings += (
        f"{name} has no effect, since no part that was chosen takes it."
        for name in sorted(idle)
        if f'"{name}"' not in code
    )
    if "lr" in getattr(hparams["opt_class"], "keywords", {}):
        hparams.warnings.append(
            "The schedule replaces the lr in opt_class; set lr instead."
        )
    _make_paths(hparams)
    return hparams


def _defaults(script: Path) -> CommentedMap:
    """The YAML that belongs to the script, unless that is an old copy."""
    path = script.parent / "hparams/cmt.yaml"
    document = layers.parse(path.read_bytes() if path.is_file() else "", path)
    if "build_model" in document:
        return document
    return _defaults(recipe_folder() / "train.py")


def _used(
    document: Mapping[str, Any], built: Mapping[str, Any] | None = None
) -> set[str]:
    """The keys that others refer to, other than to name the output folder."""
    others = [v for key, v in document.items() if key != "output_folder"]
    return layers.references(others, built)


def _value_of(name: str, document: Mapping[str, Any], path: Path) -> Any:
    """Builds one key, and only what that refers to."""
    needed, pending = CommentedMap(), [name]
    while pending:
        if (key := pending.pop()) in document and key not in needed:
            needed[key] = document[key]
            pending += layers.references(document[key])
    layers.put_in_order(needed, ())
    return build(layers.dump(needed), path, [name])[name]


def _inherit_model(
    document: CommentedMap, flags: Mapping[str, Any], path: Path
) -> None:
    """With init_from, lays that model's parts over the document."""
    setting = flags.get("init_from", document["init_from"])
    if setting is None:
        return
    folder = _value_of("init_from", {**document, **flags}, path)
    parts = inherited_settings(Path(str(folder)).expanduser())
    encoder = flags.get("encoder", document["encoder"])
    if encoder != "none" and "chosen_encoder" not in parts:
        raise InputError(
            f"--init_from {folder}: that model has no encoder, and a trained "
            "network cannot take one on. Leave out one of the two."
        )
    layers.lay_over(
        document, layers.parse(as_yaml(parts), folder), merge_tagged=False
    )


def _build_checked(
    document: CommentedMap,
    path: Path,
    flags: Collection[str],
    unbuilt: set[str],
) -> Hyperparameters:
    warnings = []

    def check(name: str, value: Any) -> None:
        """Refuses a value that cannot run, and notes one that is odd."""
        is_flag = name in flags
        where = f"--{name}" if is_flag else f"{path}: {name}"
        for rule in broken_rules(name, value):
            message = f"{where} takes {rule.wanted}, not {value}."
            if rule.refuses in ("always", "flags" * is_flag):
                raise InputError(message)
            warnings.append(message)

    hparams = build(
        layers.dump(document), path, document.keys() - unbuilt, check
    )
    hparams.warnings += warnings
    return hparams


def _make_paths(settings: dict) -> None:
    """Makes a ``Path`` of each path, whether or not it was a flag."""
    for name, value in settings.items():
        if isinstance(value, dict):
            _make_paths(value)
        elif str(name).endswith("_tsv") and isinstance(value, list):
            settings[name] = [_path(table) for table in value]
        elif is_path_setting(name) and value is not None:
            settings[name] = _path(value)


def _path(value: Any) -> Path:
    return Path(os.path.expanduser(str(value)))
