"""YAML files as documents that can be laid over one another, still unbuilt.

HyperPyYAML's own overrides keep the old class of a ``!new:``.
"""

import io
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.comments import CommentedMap

from cmt_plugin.errors import InputError
from cmt_plugin.model import description

_REFERENCE = re.compile(r"<([^>.\[]+)")


def read(path: Path) -> CommentedMap:
    """Parses a file."""
    return parse(path.read_bytes(), path)


def parse(text: str | bytes, source: object) -> CommentedMap:
    """Reads a file's keys, with their tags and comments, and builds nothing."""
    try:
        document = YAML().load(text)
    except YAMLError as error:
        raise InputError(f"{source}: not valid YAML. {error}") from error
    if not isinstance(document, CommentedMap | None):
        raise InputError(f"{source}: expected settings, such as `lr: 0.001`.")
    return CommentedMap() if document is None else document


def lay_over(
    document: CommentedMap, layer: Mapping[str, Any], merge_tagged: bool = False
) -> None:
    """Sets a document's keys from a layer.

    A bare mapping changes only the keywords that it names. Any other value
    replaces the old one whole.

    Arguments
    ---------
    document : CommentedMap
        Changed in place.
    layer : mapping
        The new values.
    merge_tagged : bool
        Whether a mapping with the old one's tag counts as bare, as it does in
        SpeechBrain's flags.

    Example
    -------
    >>> document = parse("a: !new:A {x: 1, y: 2}\\nb: !new:A {x: 1}", "")
    >>> lay_over(document, parse("a: {x: 3}\\nb: !new:B {z: 4}", ""), True)
    >>> print(dump(document))
    a: !new:A {x: 3, y: 2}
    b: !new:B {z: 4}
    <BLANKLINE>
    """
    for key, value in layer.items():
        old = document.get(key)
        alike = ("", tag(old)) if merge_tagged else ("",)
        both = isinstance(old, Mapping) and isinstance(value, Mapping)
        if both and tag(value) in alike:
            lay_over(old, value, merge_tagged)
        else:
            document[key] = value


def differences(copy: Mapping[str, Any], original: Mapping[str, Any]) -> dict:
    """The layer that makes an edited copy of a document from the original.

    Example
    -------
    >>> original = parse("a: 1\\nb: !new:B {x: 1, y: 2}", "")
    >>> differences(parse("a: 1\\nb: !new:B {x: 1, y: 3}", ""), original)
    {'b': {'y': 3}}
    """
    layer = {}
    for key, new in copy.items():
        old = original.get(key, ...)
        if _content(new) != _content(old):
            both = isinstance(old, Mapping) and isinstance(new, Mapping)
            is_edit = both and tag(new) == tag(old) and old.keys() <= new.keys()
            layer[key] = differences(new, old) if is_edit else new
    return layer


def _content(value: Any) -> tuple[str, Any]:
    """A parsed value's tags and content, without its comments and layout."""
    if isinstance(value, Mapping):
        return tag(value), {key: _content(each) for key, each in value.items()}
    if isinstance(value, list):
        return tag(value), list(map(_content, value))
    return tag(value), getattr(value, "value", value)


def references(value: Any, built: Mapping[str, Any] | None = None) -> set[str]:
    """The top-level keys that a value refers to.

    Given the keys' built values, it passes over what a ``choose`` rejected.
    """
    if tag(value) in ("!ref", "!copy"):
        return set(_REFERENCE.findall(str(value.value)))
    is_choice = ".choose" in tag(value) and isinstance(value, list)
    if is_choice and built is not None:
        selector, table, *default = value
        if tag(selector) == "!ref" and isinstance(table, Mapping):
            choices = [built.get(key) for key in references(selector)]
            chosen = [v for k, v in table.items() if k in choices]
            value = [selector, chosen or default]
    if isinstance(value, Mapping):
        value = list(value.values())
    items = value if isinstance(value, list) else ()
    return set().union(*(references(item, built) for item in items))


def needed_for(
    names: Iterable[str], document: Mapping[str, Any]
) -> CommentedMap:
    """Some keys, each after all that it refers to, as HyperPyYAML needs."""
    keys, needed = list(document), CommentedMap()

    def place(key: str, waiting: tuple[str, ...]) -> None:
        """Places what the key needs, and then the key."""
        if key in needed or key not in document:
            return
        others = references(document[key]) - {key}
        if circular := others & set(waiting):
            raise InputError(f"{key} and {min(circular)} refer to each other.")
        for other in sorted(others & set(keys), key=keys.index):
            place(other, (*waiting, key))
        needed[key] = document[key]

    for name in names:
        place(name, ())
    return needed


def put_in_order(document: CommentedMap, first: Iterable[str]) -> None:
    """Moves each key, with its comments, after those that it refers to."""
    for key in needed_for([*first, *document], document):
        document.move_to_end(key)


def as_text(text: str) -> Any:
    """Users' text as a value: "<a>" is no reference, and "(a)" no tuple."""
    if text.isprintable() and not re.search(r"<|^\(|  ", text):
        return text
    quoted = description.as_yaml({"text": description.as_text(text)})
    return parse(quoted, text)["text"]


def dump(document: Mapping[str, Any]) -> str:
    """The document's text."""
    stream = io.StringIO()
    writer: Any = YAML()
    # As SpeechBrain's checks expect.
    writer.indent(sequence=4, offset=2)
    writer.boolean_representation = ["False", "True"]
    writer.width = 2**20
    writer.dump(document, stream)
    return stream.getvalue()


def tag(value: Any) -> str:
    """Such as "!new:torch.nn.Linear"; empty for a value without one."""
    return getattr(getattr(value, "tag", None), "value", None) or ""
