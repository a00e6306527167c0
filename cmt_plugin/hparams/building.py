"""Building a HyperPyYAML file once, and keeping a description of each key."""

import copy
import io
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import ruamel.yaml
from hyperpyyaml import load_hyperpyyaml, resolve_references
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from cmt_plugin.errors import InputError, blamed_on
from cmt_plugin.model.description import Part, is_plain
from cmt_plugin.settings import choose, choose_or_own

_CHOOSERS: dict[str, Callable] = {
    "!apply:cmt_plugin.choose": choose,
    "!apply:cmt_plugin.settings.choose": choose,
    "!apply:cmt_plugin.settings.choose_or_own": choose_or_own,
}
_TAGS = ("!new:", "!name:", "!apply:", "!module:")


class Hyperparameters(dict[str, Any]):
    """A built file.

    Attributes
    ----------
    descriptions : dict
        How each value was built; see ``Part``.
    resolved : str
        The file's text, with its references resolved.
    warnings : list of str
        What is odd about the settings, but does not stop a run.
    given : set of str
        The keys that the user's file or flags set.
    """

    def __init__(self) -> None:
        super().__init__()
        self.descriptions: dict[str, Any] = {}
        self.resolved = ""
        self.warnings: list[str] = []
        self.given: set[str] = set()


def build(
    text: str,
    path: Path,
    only: Collection[str] | None = None,
    check: Callable[[str, Any], None] | None = None,
) -> Hyperparameters:
    """Builds a file's keys, and of a ``choose`` only the chosen alternative.

    Arguments
    ---------
    text : str
        HyperPyYAML.
    path : pathlib.Path
        The file that messages name, and that ``!include:`` is relative to.
    only : collection of str, optional
        The keys to build; by default all.
    check : callable, optional
        Sees each key and its value, before anything later is built from it.

    Returns
    -------
    hparams : Hyperparameters

    Example
    -------
    >>> hparams = build("p: 0.1\\nd: !new:torch.nn.Dropout [!ref <p>]", Path())
    >>> hparams["d"].p, hparams.descriptions["d"].args
    (0.1, [0.1])
    """

    class Loader(_DescribingLoader):
        """HyperPyYAML takes a class, so the arguments come by closure."""

        def construct_document(self, root: MappingNode) -> Hyperparameters:
            """Builds the keys one by one."""
            hparams = Hyperparameters()
            for key, node in root.value:
                if only is None or key.value in only:
                    with blamed_on(f"{path}: {key.value}"):
                        hparams[key.value] = self.construct_object(node)
                    hparams.descriptions[key.value] = self.describe(node)
                    if check:
                        check(key.value, hparams[key.value])
            return hparams

    stream = io.StringIO(text)
    stream.name = str(path)
    try:
        resolved = resolve_references(stream).read()
        hparams = load_hyperpyyaml(resolved, loader=Loader)
    except (ruamel.yaml.YAMLError, RecursionError, OSError) as error:
        raise InputError(f"{path}: {error}") from error
    except InputError:
        raise
    except (ValueError, TypeError, ImportError, ArithmeticError) as error:
        raise InputError(f"{path}: {error}") from error
    hparams.resolved = resolved
    return hparams


class _DescribingLoader(ruamel.yaml.Loader):
    """Makes choices before it builds, and can say what it built."""

    def __init__(self, stream: Any) -> None:
        super().__init__(stream)
        self.chosen: dict[Node, Node] = {}
        self.described: dict[Node, Any] = {}

    def construct_object(self, node: Any, deep: bool = True) -> Any:
        """Builds a node, passing over the alternatives that were not chosen."""
        if _is_choice(node) and node not in self.chosen:
            selector, table = node.value
            entries = {self.construct_object(k): v for k, v in table.value}
            choice = _CHOOSERS[str(node.tag)](
                self.construct_object(selector), entries
            )
            self.chosen[node] = choice if isinstance(choice, Node) else selector
        if node in self.chosen:
            return self.construct_object(self.chosen[node])
        return super().construct_object(node, deep=True)

    def describe(self, node: Node) -> Any:
        """The description of a node that has been built."""
        if node not in self.described:
            self.described[node] = self._describe(node)
        return self.described[node]

    def _describe(self, node: Node) -> Any:
        if node in self.chosen:
            return self.describe(self.chosen[node])
        value = self.constructed_objects[node]
        if is_plain(value):
            return copy.deepcopy(value)
        args, keywords = [], {}
        if isinstance(node, SequenceNode):
            args = [self.describe(item) for item in node.value]
        elif isinstance(node, MappingNode):
            keywords = {
                self.describe(k): self.describe(v) for k, v in node.value
            }
        if not str(node.tag).startswith(_TAGS):
            return args or keywords or value
        tag, _, target = str(node.tag)[1:].partition(":")
        if target == "getattr" and _is_table(args[0]):
            return args[0].keywords[args[1]]
        return Part(tag, target, args, keywords)


def _is_choice(node: Node) -> bool:
    return (
        str(node.tag) in _CHOOSERS
        and isinstance(node, SequenceNode)
        and len(node.value) == 2
        and str(node.value[1].tag).endswith(":map")
    )


def _is_table(description: Any) -> bool:
    return getattr(description, "target", "") == "types.SimpleNamespace"
