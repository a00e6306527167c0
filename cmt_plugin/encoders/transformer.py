"""Weights from ``transformers`` in torch's own layers.

A model folder then needs neither that package nor its names for weights.
"""

from pathlib import Path, PurePath
from typing import Any

import torch
from torch import Tensor, nn

from cmt_plugin.errors import InputError, first_few


def transformer_layers(
    n_layers: int, width: int, n_heads: int, hidden: int, eps: float = 1e-5
) -> nn.ModuleList:
    """Layers that normalise first and use GELU, as Whisper's and AST's do.

    Arguments
    ---------
    n_layers : int
        How many layers to make.
    width : int
        The size of their inputs and outputs.
    n_heads : int
        The attention heads in each.
    hidden : int
        The inner size of the feed-forward part.
    eps : float
        The layer norms' epsilon.

    Returns
    -------
    layers : torch.nn.ModuleList
    """
    return nn.ModuleList(
        nn.TransformerEncoderLayer(
            width,
            n_heads,
            hidden,
            dropout=0.0,
            activation="gelu",
            layer_norm_eps=eps,
            batch_first=True,
            norm_first=True,
        )
        for _ in range(n_layers)
    )


def layer_weights(
    query_key_value: list[nn.Linear], **others: nn.Module
) -> dict[str, Tensor]:
    """One such layer's state dict; ``others`` are under torch's names."""
    biases: list[Tensor] = [
        torch.zeros(p.out_features) if p.bias is None else p.bias
        for p in query_key_value
    ]
    others["self_attn.out_proj"] = others.pop("out_proj")
    return {
        "self_attn.in_proj_weight": torch.cat(
            [projection.weight for projection in query_key_value]
        ),
        "self_attn.in_proj_bias": torch.cat(biases),
        **{
            f"{name}.{key}": weight
            for name, module in others.items()
            for key, weight in module.state_dict().items()
        },
    }


def load_pretrained(source: str | Path, kind: str, **changes: Any) -> Any:
    """Loads a ``transformers`` model whole, or says in one message why not.

    Arguments
    ---------
    source : str or pathlib.Path
        A name on the Hugging Face hub, or a folder.
    kind : str
        The ``model_type`` that it must have.
    **changes
        Entries of its configuration to replace.

    Returns
    -------
    model : transformers.PreTrainedModel
    """
    try:
        import transformers
    except ImportError as error:
        raise InputError(
            "it needs the transformers package. Install it with: pip install "
            "'transformers>=5.20,<6'"
        ) from error
    verbosity = transformers.logging.get_verbosity()
    # It would list the weights that we leave out on purpose.
    transformers.logging.set_verbosity_error()
    try:
        if Path(source).is_file():
            raise InputError(f"{source} is a file. Give the folder it is in.")
        config = transformers.AutoConfig.from_pretrained(hub_name(source))
        if config.model_type != kind:
            raise InputError(
                f"{source} holds a {config.model_type} model, not {kind}."
            )
        config.update(changes)
        model, report = transformers.AutoModel.from_pretrained(
            hub_name(source),
            config=config,
            dtype=torch.float32,
            output_loading_info=True,
        )
    except InputError:
        raise
    # The hub, the file formats and the network each have errors of their own.
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"could not load {source}. Give --encoder_source the name of a "
            "model on the Hugging Face hub, which needs a network connection "
            "the first time, or a folder with its config.json and weights. "
            f"({cause})"
        ) from error
    finally:
        transformers.logging.set_verbosity(verbosity)
    if missing := sorted(report["missing_keys"]):
        raise InputError(f"{source} lacks weights: {first_few(missing)}.")
    return model


def hub_name(source: str | PurePath) -> str:
    """Gives forward slashes, which a name on the hub has even on Windows."""
    return source.as_posix() if isinstance(source, PurePath) else source


def layers_to_keep(wanted: int | None, default: int, available: int) -> int:
    """Applies the setting ``encoder_layers``."""
    if wanted is not None and wanted > available:
        raise InputError(
            f"--encoder_layers is {wanted}, but it has {available} layers."
        )
    return wanted or min(default, available)
