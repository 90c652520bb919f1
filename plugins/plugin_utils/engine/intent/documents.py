"""Text of a manifest file to documents, within limits."""

from __future__ import annotations

import codecs
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import yaml

from ..findings import RunError

MAX_BYTES = 16 * 1024 * 1024
MAX_DEPTH = 64
MAX_ALIASES = 1000
MAX_VALUES = 1_000_000
_SMALLER = "Simplify or split it."

_STRAYS = (
    ("^ *\t", "Indent with spaces there, not with a tab."),
    ("\u00a0", "Write a plain space for each non-breaking one there."),
    ("^```", "Remove the Markdown fences."),
    (r"^\s*(//|/\*)", "Remove the comment there."),
)
# What the YAML library of kubectl and Argo CD takes for a boolean or a number. PyYAML takes some of these for text.
GO_SCALAR = re.compile(
    r"([yYnN]|[-+]?(0[xX][0-9a-fA-F_]+|0[oO][0-7_]+|0[bB][01_]+"
    r"|(\.[0-9][0-9_]*|[0-9][0-9_]*(\.[0-9_]*)?)([eE][-+]?[0-9]{1,3})?))\Z"
)
GO_SCALAR_TAG, GO_SCALAR_STARTS = "!go-scalar", list("yYnN-+.0123456789")
_SafeLoader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass(frozen=True)
class Unquoted:
    """A scalar that YAML takes for a number or a boolean. Only the schema knows whether 0000:18:00.0 is one."""

    text: str
    value: Any


class _Loader(_SafeLoader):  # type: ignore[misc]
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[str, Any]:
        seen = set()
        for key, _value in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.value in seen:
                problem = (
                    f"the key {key.value} appears twice" if isinstance(key, yaml.ScalarNode) else "a key is not text"
                )
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value)
        self.flatten_mapping(node)
        return {key.value: self.construct_object(value, deep) for key, value in node.value}


def _unquoted(loader: Any, node: yaml.ScalarNode) -> Unquoted | str:
    # YAML 1.1 reads anything with colons in base 60, which nobody means.
    return (
        node.value if ":" in node.value else Unquoted(node.value, _SafeLoader.yaml_constructors[node.tag](loader, node))
    )


for _tag in ("bool", "int", "float"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _unquoted)
for _tag in ("timestamp", "value", "binary"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda loader, node: loader.construct_scalar(node))
_Loader.add_implicit_resolver(GO_SCALAR_TAG, GO_SCALAR, GO_SCALAR_STARTS)
_Loader.add_constructor(GO_SCALAR_TAG, lambda loader, node: Unquoted(node.value, node.value))


def parse(data: bytes, origin: str) -> list[Any]:
    """Every document of a YAML or JSON file."""
    if len(data) > MAX_BYTES:
        raise RunError(f"{origin} is larger than {MAX_BYTES >> 20} MiB. Split it.")
    try:
        text = data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise RunError(f"{origin}, line {line}: the file is not UTF-8. Save it as UTF-8.") from None
    try:
        if text.lstrip().startswith(("{", "[")):
            # JSON may hold tabs and escapes that YAML refuses.
            text = _as_plain_json(text)
        _check_limits(text, origin)
        return list(yaml.load_all(text, _Loader))
    except yaml.MarkedYAMLError as error:
        # Without the text that PyYAML would quote: the file may hold a Secret.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        near = "\n".join(text.splitlines()[max(0, line - 2) : line])
        hint = next((f" {fix}" for pattern, fix in _STRAYS if re.search(pattern, near, re.MULTILINE)), "")
        raise RunError(f"{origin}, line {line}: not valid YAML or JSON: {error.problem}.{hint}") from None
    except (yaml.YAMLError, ValueError, KeyError) as error:
        raise RunError(f"{origin} is not valid YAML or JSON: {str(error).splitlines()[0]}.") from None


def parse_own(data: bytes | str) -> list[Any]:
    """Returns every document of a file of the collection's, which needs none of the checks."""
    return list(yaml.load_all(data, _SafeLoader))


def check_size(value: Any, origin: str, times: int = 1) -> None:
    """Raises if a value that Ansible has read, whose parts may be aliases, is `times` past the limits of a file."""
    pending, size, values = [(value, 0)], 0, 0
    while pending:
        item, depth = pending.pop()
        if isinstance(item, Mapping):
            pending += ((part, depth + 1) for pair in item.items() for part in pair)
        elif isinstance(item, list | tuple):
            pending += ((part, depth + 1) for part in item)
        elif isinstance(item, str):
            size += len(item.encode(errors="replace"))
        values += 1
        if excess := _excess(depth, values + len(pending), size, times):
            raise RunError(f"{origin} {excess}")


def resolve_scalars(value: Any) -> Any:
    """The value as YAML reads it, where no schema says otherwise."""
    if isinstance(value, dict):
        return {key: resolve_scalars(item) for key, item in value.items()}
    if isinstance(value, list):
        return [resolve_scalars(item) for item in value]
    return value.value if isinstance(value, Unquoted) else value


def flatten(documents: list[Any]) -> Iterator[dict[str, Any]]:
    """The mappings among the documents, with sequences and `kind: List` opened."""
    for document in documents:
        if isinstance(document, list):
            yield from flatten(document)
        elif isinstance(document, dict):
            kind, items = str(document.get("kind", "")), document.get("items")
            if kind.endswith("List") and isinstance(items, list):
                # Items of a typed list, as the API server returns it, may leave out their kind.
                typed = {"apiVersion": document.get("apiVersion"), "kind": kind[:-4]} if kind != "List" else {}
                yield from flatten([typed | item for item in items if isinstance(item, dict)])
            else:
                yield document


def parse_json(text: str) -> Any:
    """Raises a ValueError also for what Python alone would take: a key twice, NaN and Infinity."""

    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        for key, count in Counter(key for key, _value in pairs).items():
            if count > 1:
                raise ValueError(f"the key {key} appears twice")
        return dict(pairs)

    def no_constant(name: str) -> None:
        raise ValueError(f"{name} is not a number")

    return json.loads(text, object_pairs_hook=once_each, parse_constant=no_constant)


def _as_plain_json(text: str) -> str:
    try:
        return json.dumps(parse_json(text), ensure_ascii=False)
    except (ValueError, RecursionError):
        # YAML's flow style, or a mistake that the YAML parser will find the line of.
        return text


def _check_limits(text: str, origin: str) -> None:
    """Walk the event stream, which costs no recursion, and measure what aliases would expand to."""
    anchors: dict[str | None, tuple[int, int, int]] = {}
    # For each open collection: its anchor, the values and the bytes before it, and the deepest level inside it.
    opened: list[list[Any]] = []
    values = size = aliases = 0
    for event in yaml.parse(text, _Loader):
        depth = len(opened)
        if isinstance(event, yaml.CollectionStartEvent):
            # Until it closes, an alias to it would never end.
            anchors[event.anchor] = (MAX_VALUES, 0, 0)
            opened.append([event.anchor, values, size, depth + 1])
            values, depth = values + 1, depth + 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before, size_before, depth = opened.pop()
            anchors[anchor] = (values - values_before, size - size_before, depth - len(opened))
        elif isinstance(event, yaml.AliasEvent):
            count, length, height = anchors.get(event.anchor, (1, 0, 0))
            values, size, aliases, depth = values + count, size + length, aliases + 1, depth + height
        elif isinstance(event, yaml.ScalarEvent):
            length = len(event.value.encode(errors="replace"))
            anchors[event.anchor] = (1, length, 0)
            values, size = values + 1, size + length
        if opened:
            opened[-1][3] = max(opened[-1][3], depth)
        excess = _excess(depth, values, size)
        if aliases > MAX_ALIASES:
            excess = f"has more than {MAX_ALIASES} YAML aliases. {_SMALLER}"
        if excess:
            line = event.start_mark.line + 1 if event.start_mark else 1
            raise RunError(f"{origin}, line {line}: the file {excess}")


def _excess(depth: int, values: int, size: int, times: int = 1) -> str:
    if depth > MAX_DEPTH:
        return f"nests deeper than {MAX_DEPTH} levels. Simplify it."
    if values > MAX_VALUES * times:
        return f"holds more than {MAX_VALUES * times} values once its aliases are expanded. {_SMALLER}"
    if size > MAX_BYTES * times:
        return f"is larger than {MAX_BYTES * times >> 20} MiB once its aliases are expanded. {_SMALLER}"
    return ""
