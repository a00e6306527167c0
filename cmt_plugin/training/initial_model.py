"""From a run's settings to its model, ready to train."""

from collections.abc import Callable, Sequence
from pathlib import Path

from cmt_plugin.errors import blamed_on
from cmt_plugin.model.assembly import encoder_of
from cmt_plugin.model.description import Part
from cmt_plugin.model.exportable import ExportableModel
from cmt_plugin.model.folder import load_model
from cmt_plugin.model.transfer import copy_weights
from cmt_plugin.training.rehearsal import try_model


def initial_model(
    factory: Callable,
    description: Part,
    classes: Sequence[str],
    init_from: str | None = None,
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
    init_from : str, optional
        A model folder of the same architecture, whose weights to start from.

    Returns
    -------
    exportable : ExportableModel
    """
    exportable = ExportableModel.build(factory, description, classes)
    if init_from:
        with blamed_on(f"--init_from {init_from}"):
            wider = factory(classes=[*classes, "one more"])
            copy_weights(load_model(Path(init_from)), exportable.model, wider)
    elif encoder := encoder_of(exportable.model):
        encoder.measure_position_code()
    try_model(exportable)
    return exportable
