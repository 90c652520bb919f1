"""Kubernetes label selectors."""

from __future__ import annotations

from .findings import Refusal, suggest
from .objects import Obj

OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")


def check_selector(selector: Obj, path: str) -> None:
    for position, term in enumerate(selector.get("matchExpressions") or ()):
        where, operator = f"{path}.matchExpressions[{position}]", term.get("operator", "")
        if operator not in OPERATORS:
            raise Refusal(f"{where}.operator cannot be {operator!r}. {suggest(operator, OPERATORS)}")
        if bool(term.get("values")) != (operator in ("In", "NotIn")):
            raise Refusal(f"{where}.values does not fit {operator}. Give values with In and NotIn, and only with them.")


def selects(selector: Obj, labels: dict[str, str]) -> bool:
    """An empty selector selects everything."""
    return (selector.get("matchLabels") or {}).items() <= labels.items() and all(
        _holds(term, labels) for term in selector.get("matchExpressions") or ()
    )


def _holds(term: Obj, labels: dict[str, str]) -> bool:
    if term["operator"] in ("Exists", "DoesNotExist"):
        return bool((term["key"] in labels) == (term["operator"] == "Exists"))
    return bool((labels.get(term["key"]) in (term.get("values") or ())) == (term["operator"] == "In"))
