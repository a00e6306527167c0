"""Where the recipe that comes with this package is."""

import importlib
import sys
from pathlib import Path
from typing import Any


def recipe_folder() -> Path:
    """The folder of train.py, in a wheel or in an editable install."""
    package = Path(__file__).resolve().parent
    in_wheel = package / "recipe"
    return in_wheel if in_wheel.is_dir() else package.parent / "recipes/DESED"


def import_recipe(name: str) -> Any:
    """The recipe's module "train" or "desed_prepare"."""
    if (folder := str(recipe_folder())) not in sys.path:
        sys.path.insert(0, folder)
    return importlib.import_module(name)
