"""A user's own modules: finding their files, and importing a copy of them."""

import ast
import importlib
import re
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, resolve_name
from pathlib import Path

from cmt_plugin.files import digest_of

# In a model folder, the copies are here.
CODE_FOLDER = "code"
# These may be checkouts, and are still not the user's.
_OURS = frozenset(["cmt_plugin", "speechbrain", "torch", "torchaudio"])
# By get, by index, by getattr or as an attribute, in ast.unparse's spelling.
_LOOKUP = re.compile(r"hparams(?:\.get\('|\['|, '|\.)(\w+)")


def make_importable(folder: Path) -> None:
    """Lets a YAML file name the modules in a folder."""
    if (place := str(folder.resolve())) not in sys.path:
        sys.path.append(place)
    importlib.invalidate_caches()


def own_sources(targets: Iterable[str]) -> dict[str, bytes]:
    """The source files behind import paths, less those of installed packages.

    Arguments
    ---------
    targets : iterable of str
        Such as "mine.Net". The modules that they import are followed.

    Returns
    -------
    sources : dict
        Each file's content, by its path under an import root.
    """
    sources: dict[str, bytes] = {}
    pending = list(targets)
    while pending:
        for spec in _own_modules(pending.pop()):
            is_package = spec.submodule_search_locations is not None
            name = spec.name.replace(".", "/") + "/__init__" * is_package
            if f"{name}.py" not in sources:
                source = Path(str(spec.origin)).read_bytes()
                sources[f"{name}.py"] = source
                pending += _imports(source, spec.parent or "")
    return sources


def settings_read_by(targets: Iterable[str]) -> set[str]:
    """The keys of ``hparams`` that the script or these parts' code looks up."""
    script = Path(getattr(sys.modules["__main__"], "__file__", ""))
    source = script.read_bytes() if script.is_file() else b""
    sources = own_sources([*targets, *_imports(source, "")]).values()
    code = (ast.unparse(ast.parse(each)) for each in (source, *sources))
    return set(_LOOKUP.findall("\n".join(code)))


def code_digests(sources: Mapping[str, bytes]) -> dict[str, str]:
    """A short hash of each source. Comments and layout do not count."""
    return {
        name: digest_of(ast.unparse(ast.parse(source)))[:8]
        for name, source in sources.items()
    }


@contextmanager
def importing_from(folder: Path, files: Iterable[str]) -> Iterator[None]:
    """Imports these files from a folder, whatever else has their names.

    Afterwards the program's own modules are as they were, so two models may
    each have a different module of one name.
    """
    tops = {file.removesuffix(".py").partition("/")[0] for file in files}
    if not tops:
        yield
        return

    def take_modules() -> dict:
        """Removes the modules of those names from Python's record."""
        names = [n for n in sys.modules if n.partition(".")[0] in tops]
        return {name: sys.modules.pop(name) for name in names}

    theirs, wrote_bytecode = take_modules(), sys.dont_write_bytecode
    sys.path.insert(0, str(folder))
    sys.dont_write_bytecode = True
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        sys.dont_write_bytecode = wrote_bytecode
        take_modules()
        sys.modules.update(theirs)


def _own_modules(target: str) -> Iterator[ModuleSpec]:
    """The user's packages and module along an import path."""
    names = target.split(".")
    if names[0] in _OURS or names[0] in ("", "__main__"):
        return
    for depth in range(1, len(names) + 1):
        spec = find_spec(".".join(names[:depth]))
        if spec is None:
            return
        places = spec.submodule_search_locations
        if any(_is_installed(p) for p in places or [str(spec.origin)]):
            return
        if str(spec.origin).endswith(".py"):
            yield spec
        if places is None:
            return


def _is_installed(path: str) -> bool:
    libraries = [
        sysconfig.get_path("stdlib"),
        site.getusersitepackages(),
        *site.getsitepackages(),
    ]
    return any(Path(path).is_relative_to(folder) for folder in libraries)


def _imports(source: bytes, package: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            name = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{name}.{alias.name}" for alias in node.names)
