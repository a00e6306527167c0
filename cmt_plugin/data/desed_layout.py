"""DESED's folder layout, which preparation reads and the mixer writes."""

from typing import NamedTuple


class Place(NamedTuple):
    """A part's audio folder and table, relative to the corpus's folder."""

    audio: str
    table: str
    is_synthetic: bool = False


SYNTHETIC_PREFIX = "dcase_synth/"


def _soundscapes(subset: str) -> Place:
    path = f"{subset}/synthetic21_{subset}/soundscapes"
    return Place(
        f"{SYNTHETIC_PREFIX}audio/{path}",
        f"{SYNTHETIC_PREFIX}metadata/{path}.tsv",
        is_synthetic=True,
    )


DESED_LAYOUT = {
    "strong": _soundscapes("train"),
    "weak": Place("audio/train/weak", "metadata/train/weak.tsv"),
    "unlabeled": Place(
        "audio/train/unlabel_in_domain", "metadata/train/unlabel_in_domain.tsv"
    ),
    "valid": _soundscapes("validation"),
    # DESED calls its dev-test set "validation".
    "test": Place(
        "audio/validation/validation", "metadata/validation/validation.tsv"
    ),
    "strong_real": Place(
        "audio/train/strong_label_real", "metadata/train/audioset_strong.tsv"
    ),
    "public": Place("audio/eval/public", "metadata/eval/public.tsv"),
}
