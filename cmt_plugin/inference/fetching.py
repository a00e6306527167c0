"""Getting a model's files from the source that was named, and no other."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from speechbrain.utils.fetching import FetchFrom, FetchSource, fetch

from cmt_plugin.errors import InputError
from cmt_plugin.files import keep_aside
from cmt_plugin.model.folder import WEIGHTS, check_format, require_files
from cmt_plugin.model.own_code import CODE_FOLDER

_URL = re.compile(r"https?://.+")
# A slip in "run/model" must not fetch, and run, a stranger's model.
_HUB = "hf://"
_FETCH_OPTIONS = {"savedir", "local_strategy", "fetch_config"}
# In a savedir, this file names the source of what is there.
_ORIGIN = ".source"


class Fetched(NamedTuple):
    """A model whose description and code are on this machine.

    Arguments
    ---------
    source : str or FetchSource
        The source, for ``Pretrained.from_hparams``.
    options : dict
        Its other arguments.
    folder : pathlib.Path
        Where the description is.
    code : list of str
        The files under that folder's code/.
    digest : str
        Of the description and the code.
    """

    source: Any
    options: dict[str, Any]
    folder: Path
    code: list[str]
    digest: str


@contextmanager
def fetched_model(
    source: Any, description: str, options: dict[str, Any]
) -> Iterator[Fetched]:
    """Fetches all but the weights, which the caller loads within the block.

    Arguments
    ---------
    source : str, pathlib.Path or FetchSource
        A folder, a URL, or "hf://" and a name on the Hugging Face Hub.
    description : str
        The name of its YAML file.
    options : dict
        The other arguments of ``Pretrained.from_hparams``.

    Yields
    ------
    fetched : Fetched
    """
    named = source
    if isinstance(source, str) and source.startswith(_HUB):
        source = FetchSource(FetchFrom.HUGGING_FACE, source.removeprefix(_HUB))
    is_local = isinstance(source, str | Path) and not _URL.fullmatch(
        str(source)
    )
    savedir = Path(options["savedir"]) if options.get("savedir") else None
    if is_local:
        require_files(Path(source), description)
        source, original = str(source), Path(source, description)
        if savedir and (savedir / description).resolve() == original.resolve():
            savedir, options = None, options | {"savedir": None}
    revision = getattr(options.get("fetch_config"), "revision", None)
    origin = ascii((source, revision))
    earlier = None
    if savedir and (savedir / _ORIGIN).is_file():
        earlier = (savedir / _ORIGIN).read_text("ascii")
    # SpeechBrain takes whatever a savedir holds, wherever that came from.
    stale = savedir if is_local or earlier != origin else None
    shared = {name: options[name] for name in options.keys() & _FETCH_OPTIONS}
    if stale:
        (stale / _ORIGIN).unlink(missing_ok=True)
        for name in description, WEIGHTS:
            _make_room(stale / name, is_copy=earlier is not None)
    try:
        path = fetch(description, source, **shared)
    # Each version of the Hub's client has errors of its own.
    except Exception as error:
        if is_local:
            raise
        raise InputError(
            f"{named}: could not fetch a model from there "
            f"({str(error).partition(chr(10))[0]})"
        ) from error
    code = check_format(path)
    digest = hashlib.sha256(path.read_bytes())
    for name in (f"{CODE_FOLDER}/{file}" for file in code):
        if stale:
            _make_room(stale / name, is_copy=earlier is not None)
        digest.update(fetch(name, source, **shared).read_bytes())
    yield Fetched(source, options, path.parent, code, digest.hexdigest())
    if stale:
        (stale / _ORIGIN).write_text(origin, "ascii")


def _make_room(path: Path, is_copy: bool) -> None:
    """Frees a name in a savedir, keeping what may be a model's only copy."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if is_copy or path.is_symlink():
        path.unlink(missing_ok=True)
    elif path.exists():
        keep_aside(path)
