"""The `allow_*` variables, each of which releases a brake, and the report of those that a run did not need."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from .findings import Finding, join_names, warning


class Override(NamedTuple):
    # The variable, without the role's prefix.
    option: str
    # One of the names that it lists. Empty where it is true or false.
    name: str = ""


def unneeded_overrides(role: str, options: Mapping[str, Any], needed: Collection[Override]) -> list[Finding]:
    """Returns a warning for each `allow_*` option that is set, or lists a name, without being among the `needed`."""
    findings = []
    for option, value in options.items():
        if not (option.startswith("allow_") and value):
            continue
        names = [""] if value is True else value
        if idle := {name for name in names if Override(option, name) not in needed}:
            findings.append(unneeded(f"{role}_{option}", idle - {""}))
    return findings


def unneeded(variable: str, names: Collection[str] = ()) -> Finding:
    """Returns the warning of one override, or of some of the names that it lists."""
    what = f"it for {join_names(names)}" if names else "it"
    rest = f"{what}. Remove that override, or the brake stays off for later changes."
    return warning(variable, f"This run did not need {rest}", would=f"A real run would not need {rest}")
