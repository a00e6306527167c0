"""What an output folder holds: a run, nothing, or the user's own files."""

from pathlib import Path
from typing import Any

from cmt_plugin.data.manifest import CLASSES_SETTING, SETTINGS_FILE
from cmt_plugin.errors import InputError
from cmt_plugin.files import read_json
from cmt_plugin.hparams.building import Hyperparameters
from cmt_plugin.settings import run_name

# SpeechBrain copies experiment.py there, taking it for the recipe.
_WRITTEN = """
    model scores save/CKPT* manifests earlier train.py experiment.py
    hyperparams.yaml settings.json auto.yaml clips.json results.json curves.json
    curves.png pseudo_labels.json pseudo_labels.png psd_roc.png log.txt
    train_log.txt env.log
""".split()


def recorded_settings(folder: Path) -> dict[str, Any]:
    """The settings of the run in a folder; none if it is not a run's."""
    try:
        record = read_json(folder / SETTINGS_FILE)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return {}
    is_ours = isinstance(record, dict) and CLASSES_SETTING in record
    return record if is_ours else {}


def require_no_foreign_files(folder: Path) -> None:
    """Refuses a folder in which a run would replace what it did not write."""
    taken = [path for name in _WRITTEN for path in folder.glob(name)]
    if taken and not recorded_settings(folder):
        raise InputError(
            f"{folder} is not a run's folder, and a run would replace its "
            f"{taken[0].relative_to(folder)}. Choose a new --output_folder."
        )


def has_checkpoint(folder: Path) -> bool:
    """Whether a run has saved anything from which it can go on."""
    return any((folder / "save").glob("CKPT*/CKPT.yaml"))


def earlier_preset(hparams: Hyperparameters) -> str | None:
    """The preset of a run that is continued without naming one."""
    folder = hparams["output_folder"]
    if "preset" in hparams.given or hparams["preset"] != "auto":
        return None
    if not (has_checkpoint(folder) or "output_folder" in hparams.given):
        # The default folder is named after the preset.
        names = "method network encoder encoder_lr init_from".split()
        full = run_name("full", *(hparams[name] for name in names))
        folder = folder.parent.with_name(full) / folder.name
    return (
        recorded_settings(folder).get("preset")
        if has_checkpoint(folder)
        else None
    )
