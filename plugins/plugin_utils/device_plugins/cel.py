"""Small pieces of CEL that the policies share."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from ..engine.admission import resource_rule
from ..engine.objects import Obj

CONTAINERS = "object.spec.containers"


def literal(value: Any) -> str:
    return json.dumps(value)


def message(template: str, expression_of: Callable[[str], str]) -> str:
    """What `template.format` would give."""
    parts = re.split(r"\{(\w+)\}", template)
    return " + ".join(expression_of(part) if position % 2 else literal(part) for position, part in enumerate(parts))


def named(expressions: Mapping[str, str]) -> list[Obj]:
    return [{"name": name, "expression": expression} for name, expression in expressions.items()]


def resources(container: str, section: str = "limits") -> str:
    return f"{container}.resources.?{section}.orValue({{}})"


def asks_for(prefix: str) -> str:
    return f"{CONTAINERS}.exists(c, {resources('c')}.exists(name, name.startsWith({literal(prefix)})))"


def is_well_formed(prefix: str) -> str:
    """A pod that is not is left alone, and the API server's own validation then refuses it."""
    limits, requests = resources("c"), resources("c", "requests")
    is_count = "quantity(amount).isInteger() && quantity(amount).asInteger() >= 0"
    each = f"!name.startsWith({literal(prefix)}) || ({limits}[?name].orValue('') == amount && {is_count})"
    return f"{CONTAINERS}.all(c, {requests}.all(name, amount, {each}))"


def add(path: str, value: str) -> str:
    return f"JSONPatch{{op: 'add', path: {path}, value: {value}}}"


def in_container(path: str) -> str:
    """The JSON pointer to a part of container number `i`."""
    return f"'/spec/containers/' + string(i) + '/{path}'"


def on_new_pods(conditions: Mapping[str, str], namespaces: Obj | None = None) -> Obj:
    selector = {"matchExpressions": [{"key": "kubernetes.io/metadata.name", **namespaces}]} if namespaces else {}
    constraints: Obj = {"resourceRules": [resource_rule("", "pods", "CREATE")], "namespaceSelector": selector}
    return {"matchConstraints": constraints, "matchConditions": named(conditions)}


def mutating(variables: Mapping[str, str], patch: str) -> Obj:
    return {
        "failurePolicy": "Ignore",
        # A sidecar that is injected later may ask for a device too.
        "reinvocationPolicy": "IfNeeded",
        "variables": named(variables),
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": patch}}],
    }
