"""The door for stored formats: each function gives today's form of a record.

Format 1 is that of version 0.1.0's model and run folders. Nothing here writes
to a folder, and nothing outside this module knows of older formats.
"""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from hyperpyyaml import resolve_references

from cmt_plugin.data.changes import changed_clips, data_digests
from cmt_plugin.data.history import HEARD_FILE, HISTORY_FILE, ClipHistory
from cmt_plugin.data.manifest import TRAINING_SPLITS, Corpus
from cmt_plugin.events import merge_overlaps
from cmt_plugin.files import read_json
from cmt_plugin.model.description import describe, flattened
from cmt_plugin.model.front_ends import FEATURES, FrontEnds
from cmt_plugin.model.model import SoundEventModel
from cmt_plugin.model.own_code import CODE_FOLDER, code_digests
from cmt_plugin.run_record import CODE_SETTING, INIT_SETTING, recorded_settings

# Format 1 recorded plain values alone, and not these objects.
_OBJECTS = "features build_network grid views chosen_method schedule opt_class"


def whole_model(hparams: Mapping[str, Any]) -> SoundEventModel:
    """A built folder's model. Format 1 holds its features and network apart."""
    if isinstance(hparams["model"], SoundEventModel):
        return hparams["model"]
    parts = {FEATURES: hparams["features"]}
    front_ends = FrontEnds(hparams["grid"], parts, magnitudes=[FEATURES])
    return SoundEventModel(hparams["classes"], front_ends, hparams["model"])


def model_keywords(descriptions: Mapping[str, Any]) -> dict[str, Any]:
    """Of a described model folder, the keywords of ``build_model``."""
    model = descriptions["model"]
    if descriptions["format_version"] > 1:
        return model.keywords
    keywords = {k: v for k, v in model.keywords.items() if k != "n_classes"}
    network = replace(model, tag="name", keywords=keywords)
    return {"features": descriptions["features"], "build_network": network}


def heard_by(model: Path) -> dict[str, Any]:
    """What a model was trained and chosen on. Its run's record may stand in."""
    if (model / HEARD_FILE).exists():
        return read_json(model / HEARD_FILE)
    run = model.resolve().parent
    if model.resolve().name != "model" or not (run / HISTORY_FILE).exists():
        return ClipHistory(is_whole=False).for_model()
    # Such a run knew nothing of a model that it had started from.
    is_whole = not recorded_settings(run).get(INIT_SETTING)
    return run_history(run).for_model() | {"is_whole": is_whole}


def run_history(folder: Path) -> ClipHistory:
    """What a run has done with its clips. Its manifests may stand in."""
    history = ClipHistory()
    if (folder / HISTORY_FILE).exists():
        history.inherit({"is_whole": True} | read_json(folder / HISTORY_FILE))
    elif corpus := stored_corpus(folder):
        history.add(corpus)
    return history


def run_settings(folder: Path, present: Mapping[str, Any]) -> dict[str, Any]:
    """A run's settings.json, completed from its other files.

    Arguments
    ---------
    folder : pathlib.Path
        The run's folder.
    present : mapping
        Today's settings, which stand in for own code that left no trace.

    Returns
    -------
    settings : dict
    """
    record = recorded_settings(folder)
    if "build_model" not in record and (folder / "hyperparams.yaml").exists():
        text = (folder / "hyperparams.yaml").read_text("utf-8")
        computed = r"!apply:(?=cmt_plugin\.choose|operator\.|math\.)"
        resolved = resolve_references(re.sub(computed, "!applyref:", text))
        descriptions = describe(resolved.read())
        for name in descriptions.keys() & _OBJECTS.split():
            record |= flattened(name, descriptions[name])
    if CODE_SETTING in present and CODE_SETTING not in record:
        code = folder / "model" / CODE_FOLDER
        files = {p.relative_to(code).as_posix(): p for p in code.rglob("*.py")}
        exported = code_digests({n: p.read_bytes() for n, p in files.items()})
        for name, value in present.items():
            root, _, file = name.partition(".")
            if root == CODE_SETTING:
                record[name] = exported.get(file, value)
    return record


def checkpoint_meta(meta: Mapping[str, Any]) -> dict[str, Any]:
    """A checkpoint's metadata, with how it was judged and on which data."""
    is_format_1 = meta.get("release_rules", True)
    return {
        "selected_by": "F1" if is_format_1 else "average precision",
        "data_changes": {
            "training": meta.get("training_set", 0),
            "validation": meta.get("validation_set", 0),
        },
        **meta,
    }


def checkpoint_data(
    meta: Mapping[str, Any], folder: Path, corpus: Corpus
) -> dict[str, str]:
    """The ``data_digests`` of what a run's newest checkpoint was made from.

    Without a record, they are the present corpus's unless the run's other files
    show a change.
    """
    if "data" in meta:
        return meta["data"]
    stored, digests = stored_corpus(folder), data_digests(corpus)
    for kind in digests:
        if stored and changed_clips(stored, corpus, kind):
            digests[kind] = "other"
    # A finished run's manifests may list labels that it never trained on.
    recorded = recorded_settings(folder).get("the training data")
    if (
        recorded not in (None, _labels_digest(corpus))
        and "training_data" not in meta
    ):
        digests["training"] = "other"
    return digests


def load_method(
    method: torch.nn.Module, path: Path, end_of_epoch: bool
) -> None:
    """A checkpointer's hook. Format 1's cmt_plus had no confidence limits."""
    state = method.state_dict()
    limits = {name: state[name] for name in state if name.endswith(".limits")}
    stored = torch.load(path, map_location="cpu", weights_only=True)
    method.load_state_dict(limits | stored)


def stored_corpus(folder: Path) -> Corpus | None:
    """The corpus in a run's manifests, if it has them."""
    if not (folder / "manifests/corpus.json").exists():
        return None
    corpus = Corpus.load(folder / "manifests")
    for recordings in corpus.splits.values():
        for number, r in enumerate(recordings):
            # Format 1 has a digest only in the name of a cached copy.
            if not r.digest and r.wav.endswith(".cached"):
                digest = Path(r.wav).name.partition("-")[0]
                recordings[number] = r._replace(original=digest)
    return corpus


def _labels_digest(corpus: Corpus) -> str:
    """The hash of the training labels that both older formats recorded."""
    digest = hashlib.sha1()
    for r in (r for split in TRAINING_SPLITS for r in corpus.splits[split]):
        extras = r.start, r.soft, r.unknown
        events = r.events and merge_overlaps(r.events)
        text = (
            f"Recording(id={r.id!a}, wav='', duration={r.duration!a}, "
            f"events={events!a}, labels={r.labels!a})"
        )
        digest.update((text + ascii(extras) * any(extras)).encode())
    return digest.hexdigest()
