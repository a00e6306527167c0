"""From a run's settings to its model, ready to train."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

from cmt_plugin.errors import blamed_on
from cmt_plugin.model.assembly import encoder_of
from cmt_plugin.model.description import Part
from cmt_plugin.model.exportable import ExportableModel
from cmt_plugin.model.folder import load_model
from cmt_plugin.model.transfer import copy_weights
from cmt_plugin.training.encoder_cache import EncoderCache
from cmt_plugin.training.trial import try_model
from cmt_plugin.training.views import ViewMaker

logger = logging.getLogger(__name__)


def initial_model(
    factory: Callable,
    description: Part,
    classes: Sequence[str],
    init_from: Path | None = None,
) -> ExportableModel:
    """Builds a run's model, and tries it.

    Arguments
    ---------
    factory : callable
        The setting ``build_model``.
    description : Part
        That setting's description.
    classes : sequence of str
        The names of the outputs.
    init_from : pathlib.Path, optional
        A model folder of the same architecture, whose weights to start from.

    Returns
    -------
    described : ExportableModel
    """
    described = ExportableModel.build(factory, description, classes)
    if init_from:
        with blamed_on(f"--init_from {init_from}"):
            wider = factory(classes=[*classes, "one more"])
            copy_weights(load_model(init_from), described.model, wider)
    elif encoder := encoder_of(described.model):
        encoder.measure_position_code()
    try_model(described)
    return described


def open_encoder_cache(
    folder: Path, described: ExportableModel, view_maker: ViewMaker
) -> EncoderCache | None:
    """The cache of a frozen encoder's outputs, if the run can use one.

    Arguments
    ---------
    folder : pathlib.Path
        The run's cache folder.
    described : ExportableModel
        The model, whose encoder names the cache.
    view_maker : ViewMaker
        If it changes the waveforms, stored outputs are of no use.

    Returns
    -------
    cache : EncoderCache or None
    """
    encoder = encoder_of(described.model.front_ends)
    if encoder is None:
        return None
    if view_maker.waveform_augment:
        logger.info("Waveforms are augmented, so the encoder is not cached.")
        return None
    return EncoderCache(folder, encoder, described.encoder_fingerprint())
