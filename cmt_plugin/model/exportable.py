"""A model with what it takes to build it again."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import cmt_plugin
from cmt_plugin.encoders.framed import POSITION_CODE
from cmt_plugin.errors import InputError
from cmt_plugin.model.assembly import encoders_of
from cmt_plugin.model.description import Part, flattened, parts_of
from cmt_plugin.model.model import SoundEventModel
from cmt_plugin.model.own_code import own_sources


@dataclass
class ExportableModel:
    """A model, the part of the YAML that built it, and the user's own code.

    Arguments
    ---------
    model : SoundEventModel
        The model.
    description : Part
        A function that builds it from its classes, with no other file.
    sources : dict
        The user's modules that it needs, as they were when it was built.
    """

    model: SoundEventModel
    description: Part
    sources: dict[str, bytes]

    @classmethod
    def build(
        cls, factory: Callable, description: Any, classes: Sequence[str]
    ) -> "ExportableModel":
        """Calls the setting ``build_model``, and completes its description."""
        is_factory = isinstance(description, Part) and description.tag == "name"
        if not is_factory or description.args:
            raise InputError("build_model must be a !name: with keywords.")
        model = factory(classes=classes)
        description = description.given(magnitudes=model.front_ends.magnitudes)
        for name, part in encoders_of(model).items():
            if hasattr(part.encoder, "architecture"):
                # Its source is no longer needed: its weights go with the model.
                offline = Part("new", _import_path(type(part.encoder)))
                description = description.given(
                    **{name: offline.given(**part.encoder.architecture)}
                )
        targets = (part.target for part in parts_of(description))
        return cls(model, description, own_sources(targets))

    def encoder_fingerprint(self, name: str) -> str:
        """A hash of all that decides an encoder's output for a window."""
        part = self.description.keywords[name]
        sources = own_sources(p.target for p in parts_of(part))
        settings = flattened("", part), self.model.grid, sorted(sources.items())
        text = f"{settings} {weights_digest(encoders_of(self.model)[name])}"
        return hashlib.sha1(text.encode()).hexdigest()[:16]


def weights_digest(weights: Any) -> str:
    """A hash of a module's state, or of a state dict."""
    digest = hashlib.sha1()
    state = weights if isinstance(weights, Mapping) else weights.state_dict()
    for name, weight in state.items():
        # That follows from the rest, with rounding that varies by machine.
        if not name.endswith(POSITION_CODE):
            digest.update(weight.float().cpu().numpy().tobytes())
    return digest.hexdigest()


def _import_path(kind: type) -> str:
    """Names a class, by its public name if any, since that outlives a move."""
    is_public = getattr(cmt_plugin, kind.__qualname__, None) is kind
    return (
        f"{'cmt_plugin' if is_public else kind.__module__}.{kind.__qualname__}"
    )
