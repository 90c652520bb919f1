"""Check a value against a CRD's OpenAPI schema, and give loosely written scalars the type that it asks for."""

from __future__ import annotations

import re
from typing import Any

from ..findings import Refusal, suggest
from ..kube.objects import Obj
from ..kube.selectors import narrows, no_value
from .documents import Unquoted, resolve_scalars

TEXT: Obj = {"type": "string"}
COUNT: Obj = {"type": "integer", "minimum": 0}
FLAG: Obj = {"type": "boolean"}
TEXTS: Obj = {"type": "object", "additionalProperties": TEXT}
ANY_MAPPING: Obj = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
_WORDS = {
    "object": "a mapping",
    "array": "a list",
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "int-or-string": "a whole number or text",
}


def validate(value: Any, schema: Obj, path: str) -> Any:
    """Raises a Refusal that lists every mistake."""
    mistakes: list[str] = []
    result = _conform(value, schema, path, mistakes)
    if mistakes:
        raise Refusal(" ".join(mistakes[:10]))
    return result


def with_defaults(value: Any, schema: Obj) -> Any:
    """As the API server fills them in. Intent from a manifest has not been through it."""
    if isinstance(value, list):
        return [with_defaults(item, schema.get("items", {})) for item in value]
    if not isinstance(value, dict):
        return value
    properties, others = schema.get("properties", {}), schema.get("additionalProperties", {})
    defaults = {name: inner["default"] for name, inner in properties.items() if "default" in inner}
    return {name: with_defaults(item, properties.get(name, others)) for name, item in (defaults | value).items()}


def as_text(value: Any) -> str | None:
    """A scalar as it was written. None for a list or a mapping."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, dict | list):
        return None
    text = value.text if isinstance(value, Unquoted) else str(value)
    return text.lower() if isinstance(resolve_scalars(value), bool) and text.lower() in ("true", "false") else text


def _conform(value: Any, schema: Obj, path: str, mistakes: list[str]) -> Any:
    wanted = "int-or-string" if schema.get("x-kubernetes-int-or-string") else schema.get("type")
    if wanted == "object" and isinstance(value, dict):
        return _conform_object(value, schema, path, mistakes)
    if value is None:
        mistakes.append(f"{path} has no value. Give it one, or remove it.")
        return None
    if wanted == "string" and isinstance(value, str) and "enum" not in schema and "pattern" not in schema:
        return str(value)
    if wanted is None:
        return resolve_scalars(value)
    if wanted == "array" and isinstance(value, list):
        return [_conform(item, schema["items"], f"{path}[{position}]", mistakes) for position, item in enumerate(value)]
    result = _scalar(value, wanted)
    if result is None:
        shown = (
            "a list" if isinstance(value, list) else "a mapping" if isinstance(value, dict) else repr(as_text(value))
        )
        mistakes.append(f"{path} is {shown[:80]}, but must be {_WORDS[wanted]}.")
    elif result not in schema.get("enum", [result]):
        mistakes.append(f"{path} cannot be {result!r}. {suggest(str(result), schema['enum'])}")
    elif "minimum" in schema and result < schema["minimum"]:
        mistakes.append(f"{path} is {result}, but must be at least {schema['minimum']}.")
    elif "maximum" in schema and result > schema["maximum"]:
        mistakes.append(f"{path} is {result}, but must be at most {schema['maximum']}.")
    elif isinstance(result, str) and "pattern" in schema and not re.search(schema["pattern"], result):
        mistakes.append(f"{path} is {result[:80]!r}, but must match {schema['pattern']}.")
    return result


def _conform_object(value: Obj, schema: Obj, path: str, mistakes: list[str]) -> Obj:
    properties, result, prefix = schema.get("properties", {}), {}, f"{path}." if path else ""
    others = schema.get("additionalProperties")
    for name, item in value.items():
        inner = properties.get(name, others)
        if isinstance(item, str) and inner == TEXT:
            # Most of a large fleet's fields.
            result[name] = str(item)
        elif inner is None and not schema.get("x-kubernetes-preserve-unknown-fields"):
            mistakes.append(f"{prefix}{name} is not a known field. {_right_field(name, prefix, properties)}")
        elif item is not None:
            result[name] = _conform(item, inner, prefix + name, mistakes) if inner else resolve_scalars(item)
        elif _needs_value(path, name, is_known=inner is not None):
            mistakes.append(no_value(prefix + name))
    for name in schema.get("required", ()):
        if name not in result:
            mistakes.append(f"{prefix}{name} is missing. Add it.")
    return result


def _right_field(name: str, prefix: str, properties: Obj) -> str:
    """A line that is indented too little has a right name, of the level below."""
    below = [f"{prefix}{outer}.{name}" for outer, found in properties.items() if name in found.get("properties", ())]
    return f"Did you mean {' or '.join(below)}?" if below else suggest(name, properties)


def _needs_value(path: str, name: str, is_known: bool) -> bool:
    """Whether a null there is a mistake. Elsewhere it counts as left out, as it does for the API server."""
    if is_known:
        return narrows(path, name) or path.endswith(("labels", "annotations"))
    # What a schema leaves open at the top of a spec is somebody else's, such as the rest of a pod.
    return path != "spec" and narrows(path, name)


def _scalar(value: Any, wanted: str | None) -> Any:
    if wanted == "string" and isinstance(value, str):
        return str(value)
    text = as_text(value)
    if text is None or wanted == "string":
        return text
    if wanted == "integer" and re.fullmatch(r"[-+]?[0-9]{1,18}(\.0*)?", text.strip()):
        return int(text.partition(".")[0])
    if wanted == "int-or-string":
        return number if isinstance(number := resolve_scalars(value), int) and not isinstance(number, bool) else text
    if wanted == "number" and re.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?", text.strip()):
        return float(text)
    if wanted == "boolean":
        return (
            resolve_scalars(value)
            if isinstance(resolve_scalars(value), bool)
            else {"true": True, "false": False}.get(text.lower())
        )
    return None
