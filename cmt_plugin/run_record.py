"""A run's settings.json, which holds the settings that it must keep."""

from pathlib import Path
from typing import Any

from cmt_plugin.files import read_json

SETTINGS_FILE = "settings.json"
CLASSES_SETTING, INIT_SETTING = "the classes", "starting from a model"
# Entries under these are absent by default, so each marks its own record.
CODE_SETTING, OPTIONS_SETTING = "own code", "run options"
# A record that lacks one of these is of a run that trained with this value.
UNRECORDED: dict[str, Any] = {
    "add_events": 0.0,
    "attention": True,
    "clip_gate": True,
    "confidence_weights": True,
    "fine_encoder": "none",
    "own_losses": [],
    "separate_events": False,
}


def recorded_settings(folder: Path) -> dict[str, Any]:
    """The settings of the run in a folder; none if it is not a run's."""
    try:
        record = read_json(folder / SETTINGS_FILE)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return {}
    is_ours = isinstance(record, dict) and CLASSES_SETTING in record
    return UNRECORDED | record if is_ours else {}
