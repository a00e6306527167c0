"""Where the recipe that comes with this package is."""

from pathlib import Path


def recipe_folder() -> Path:
    """The folder of train.py, in a wheel or in an editable install."""
    package = Path(__file__).resolve().parent
    in_wheel = package / "recipe"
    return in_wheel if in_wheel.is_dir() else package.parent / "recipes/DESED"
