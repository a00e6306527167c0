"""What a YAML file built, as data that can be compared and written again."""

import copy
import inspect
import json
import pydoc
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import yaml
from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode


@dataclass(frozen=True, eq=False)
class Part:
    """A tagged YAML value, with its references and choices resolved.

    A description is a part, a plain value, or a list or dict of descriptions.

    Arguments
    ---------
    tag : str
        "new", "name", "apply" or "module", as in HyperPyYAML.
    target : str
        The import path of the class, function or module.
    args : list
        Descriptions of its positional arguments.
    keywords : dict
        Descriptions of its keyword arguments.

    Example
    -------
    >>> part = Part("new", "torch.nn.Dropout", keywords={"p": 0.1})
    >>> print(as_yaml({"dropout": part}))
    dropout: !new:torch.nn.Dropout
      p: 0.1
    <BLANKLINE>
    """

    tag: str
    target: str
    args: list[Any] = field(default_factory=list)
    keywords: dict[str, Any] = field(default_factory=dict)

    def given(self, **keywords: Any) -> "Part":
        """The same part with further, or other, keywords."""
        return replace(self, keywords=self.keywords | keywords)


@dataclass(frozen=True)
class Reference:
    """A ``!ref`` to a key of the file that is being written."""

    key: str


def describe(
    resolved: str, built: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Each key's description, without importing or building anything.

    Arguments
    ---------
    resolved : str
        HyperPyYAML after ``resolve_references``.
    built : mapping, optional
        The keys' values. One that is plain stands for what computed it.

    Returns
    -------
    descriptions : dict

    Example
    -------
    >>> describe("drop: !new:torch.nn.Dropout [0.1]")["drop"].args
    [0.1]
    """
    parser = YAML(typ="safe", pure=True)
    root, known = parser.compose(resolved), {}
    for key, node in root.value:
        if is_plain(value := (built or {}).get(key.value, ...)):
            known[node] = copy.deepcopy(value)

    def described(node: Node) -> Any:
        """The same description for each use of a shared object."""
        if node not in known:
            known[node] = _describe_node(node, described, parser.constructor)
        return known[node]

    return {key.value: described(node) for key, node in root.value}


def _describe_node(
    node: Any, described: Callable[[Node], Any], scalars: SafeConstructor
) -> Any:
    content: Any
    if isinstance(node, MappingNode):
        content = {described(k): described(v) for k, v in node.value}
    elif not isinstance(node, ScalarNode):
        content = list(map(described, node.value))
    elif re.fullmatch(r"\(.*\)", node.value):
        return tuple(yaml.safe_load(f"[{node.value[1:-1]}]"))
    else:
        content = []
    if tagged := re.fullmatch(r"!(\w+):(.*)", str(node.tag)):
        if isinstance(content, dict):
            return Part(tagged[1], tagged[2], [], content)
        return Part(tagged[1], tagged[2], content)
    return scalars.construct_object(node) if node.id == "scalar" else content


def as_text(value: Any) -> Part:
    """Describes users' text. HyperPyYAML reads even "'(1, 2)'" as a tuple."""
    # It also folds long lines, which can make one space of two.
    text = json.dumps(value, ensure_ascii=False).replace("  ", " \\u0020")
    return Part("apply", "json.loads", [text])


def as_yaml(descriptions: Mapping[str, Any]) -> str:
    """A HyperPyYAML file that builds what is described."""
    return yaml.dump(
        dict(descriptions),
        Dumper=_Dumper,
        sort_keys=False,
        allow_unicode=True,
        width=2**20,
        default_flow_style=None,
    )


def parts_of(description: Any) -> Iterator[Part]:
    """Every part in a description, at any depth."""
    if isinstance(description, Part):
        yield description
        yield from parts_of([description.args, description.keywords])
    elif isinstance(description, dict):
        yield from parts_of(list(description.values()))
    elif isinstance(description, list | tuple):
        for item in description:
            yield from parts_of(item)


def flattened(name: str, description: Any) -> dict[str, Any]:
    """A description as plain values under dotted names.

    Arguments that equal their defaults are left out, so two ways of asking
    for the same object compare equal.

    Example
    -------
    >>> flattened("drop", Part("new", "torch.nn.Dropout", [0.1, False]))
    {'drop': '!new:torch.nn.Dropout', 'drop.p': 0.1}
    """
    if is_plain(description):
        return {name: description}
    if isinstance(description, Part):
        flat = {name: f"!{description.tag}:{description.target}"}
        children = _chosen_arguments(description)
    elif isinstance(description, dict):
        flat, children = {}, description
    elif isinstance(description, list | tuple):
        flat, children = {}, dict(enumerate(description))
    else:
        return {name: str(description)}
    for key, child in children.items():
        flat |= flattened(f"{name}.{key}", child)
    return flat


def is_plain(value: Any) -> bool:
    """Whether a value is a number, a text, null, or a list of such."""
    if type(value) in (list, tuple):
        return all(map(is_plain, value))
    return value is None or type(value) in (str, int, float, bool)


def _chosen_arguments(part: Part) -> dict[Any, Any]:
    function: Any = pydoc.locate(part.target)
    try:
        signature = inspect.signature(function)
        bound = signature.bind_partial(*part.args).arguments
    # Built-in functions, and modules, have no signature.
    except (TypeError, ValueError):
        return {**dict(enumerate(part.args)), **part.keywords}
    defaults = {n: p.default for n, p in signature.parameters.items()}
    return {
        name: value
        for name, value in (bound | part.keywords).items()
        if not (
            name in defaults
            and is_plain(defaults[name])
            and defaults[name] in (value, _as_tuple(value))
        )
    }


def _as_tuple(value: Any) -> Any:
    """A YAML file's list stands for a signature's tuple."""
    return tuple(value) if isinstance(value, list) else value


class _Dumper(yaml.SafeDumper):
    """Writes HyperPyYAML's tags."""

    def ignore_aliases(self, data: Any) -> bool:
        """Repeats values for the reader's sake, but keeps objects shared."""
        return not (isinstance(data, Part) and data.tag == "new")

    def represent_part(self, part: Part) -> yaml.Node:
        """A part has positional arguments or keywords, and never both."""
        tag = f"!{part.tag}:{part.target}"
        if part.args:
            return self.represent_sequence(tag, part.args)
        return self.represent_mapping(tag, part.keywords, not part.keywords)

    def represent_text(self, text: str) -> yaml.Node:
        """Protects a text that would be read as a tuple."""
        if text.startswith("(") and text.endswith(")"):
            return self.represent_part(as_text(text))
        return self.represent_str(text)


_Dumper.add_representer(Part, _Dumper.represent_part)
_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(
    tuple,
    lambda dumper, items: dumper.represent_data(
        Part("new", "builtins.tuple", [list(items)])
    ),
)
_Dumper.add_representer(
    Reference, lambda dumper, to: dumper.represent_scalar("!ref", f"<{to.key}>")
)
