"""The variables of a scheduled run that goes on with earlier settings."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ..engine.ansible.values import validated
from ..engine.ansible.variables import declared_variables
from ..engine.findings import Refusal, RunError
from ..multinic.ipam.conflicts import SET_ASIDE
from ..multinic.model.addresses import parse_exclusion
from .registry import ROLES

# Each releases a brake or frees addresses, and the edit may be the one that took it out.
_OVERRIDE = re.compile(
    rf"({'|'.join(ROLES)})_(allow_\w+|release_(after|nodes|networks)|(decommission|replace)_nodes|repair_allocations)"
)
# Each lets more be deleted the higher it is.
_SHARES = (*(f"{role}_max_prune_percent" for role in ROLES), "eni_max_leak_percent")
_DEFAULT_SHARE = 50
_LEAK_AGE, _DEFAULT_LEAK_AGE = "eni_leak_min_age", 600
# Each lets a run pass that would fail. None deletes anything, so they outlast an edit that cannot be read.
_TOLERANCES = (("multinic", "multinic_max_unreachable_percent"), ("benchmark", "benchmark_max_jobs"))
# A sync's run may have failed because it obeyed one of these, and the schedule must not then do what that refused.
_GUARDS = (SET_ASIDE, "benchmark_allowed_namespaces", "numa_trusted_digests", "eni_hand_back")


def without_overrides(accepted: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a group's or a host's variables, less those that loosen a default."""
    loose = {name for name in _SHARES if _share(name, accepted) >= _DEFAULT_SHARE}
    if _leak_age(accepted) <= _DEFAULT_LEAK_AGE:
        loose.add(_LEAK_AGE)
    return {name: value for name, value in accepted.items() if not (_OVERRIDE.fullmatch(name) or name in loose)}


def with_guards(accepted: Mapping[str, Any], edited: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the variables of `all`, with the limits that the edited settings have, as far as those are valid."""
    variables = dict(accepted)
    for name in _SHARES:
        if _share(name, edited) < _share(name, accepted):
            variables[name] = _share(name, edited)
    if _leak_age(edited) > _leak_age(accepted):
        variables[_LEAK_AGE] = _leak_age(edited)
    for role, name in _TOLERANCES:
        default = {name: declared_variables(role)[name]["default"]}
        before, after = (_valid(name, {**default, **one}) for one in (accepted, edited))
        if after is not None and (before is None or after < before):
            variables[name] = after
    for name in _GUARDS:
        if name in edited and (value := _valid(name, edited)) is not None:
            variables[name] = value
        elif name not in edited and name != SET_ASIDE:
            variables.pop(name, None)
    return variables


def _share(name: str, variables: Mapping[str, Any]) -> int:
    value = _valid(name, variables) if name in variables else None
    return _DEFAULT_SHARE if value is None else int(value)


def _leak_age(variables: Mapping[str, Any]) -> int:
    value = _valid(_LEAK_AGE, variables) if _LEAK_AGE in variables else None
    return _DEFAULT_LEAK_AGE if value is None else int(value)


def _valid(name: str, variables: Mapping[str, Any]) -> Any:
    """Returns a variable's value with its declared type, or None if a run would refuse it."""
    (role,) = (role for role in ROLES if name.startswith(f"{role}_"))
    with suppress(RunError, Refusal):
        value = validated({name: variables[name]}, {name: declared_variables(role)[name]})[name]
        for text in value if name == SET_ASIDE else ():
            parse_exclusion(text, name)
        return value
    return None
