"""A role's variables, as its argument specs declare them."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError, AnsibleValueOmittedError

from ..findings import Finding, warning
from ..intent.documents import parse_own
from ..kube.objects import Obj
from ..run.sources import COLLECTION
from .values import plain_input, validated

# About one letter in seven may be wrong. People's own variables with a role's prefix differ by more.
_LIKENESS = 0.85
_SPECS = "meta/argument_specs.yml"


@cache
def declared_variables(role: str) -> Obj:
    path = COLLECTION / "roles" / role / _SPECS
    return dict(parse_own(path.read_bytes())[0]["argument_specs"]["main"]["options"])


def own_role(variables: Mapping[str, Any]) -> str:
    """Returns the role of ours that a task belongs to, if it does."""
    collection, _dot, role = str(variables.get("ansible_role_name", "")).rpartition(".")
    if collection == "multinic.gitops":
        return role
    return _role_at(str(variables["role_path"])) if "role_path" in variables else ""


def is_own_playbook(path: str) -> bool:
    """Returns whether a task's file is one of the collection's playbooks."""
    return Path(path).resolve().parent == (COLLECTION / "playbooks").resolve()


@cache
def _role_at(directory: str) -> str:
    """Returns the role of ours that is in the directory. Ansible names no collection for one that it finds by path."""
    specs = Path(directory, _SPECS)
    text = specs.read_bytes() if specs.is_file() else None
    return next(
        (path.parents[1].name for path in COLLECTION.glob(f"roles/*/{_SPECS}") if path.read_bytes() == text), ""
    )


def value_of(name: str, variables: Mapping[str, Any], template: Callable[[Any], Any]) -> Any:
    """Returns a variable's value, or None if it is not set or is `omit`."""
    try:
        return template(variables.get(name))
    except AnsibleValueOmittedError:
        return None


def options_from_variables(role: str, spec: Obj, variables: Mapping[str, Any], template: Callable[[Any], Any]) -> Obj:
    """Returns the options of a step for which its role has a variable that is set."""
    declared, options = declared_variables(role), {}
    for option in spec:
        # The steps on nodes call the CNI directories by shorter names.
        for name in declared.keys() & {f"{role}_{option}", f"{role}_cni_{option}"}:
            value = value_of(name, variables, template)
            means_unset = value == "" == declared[name].get("default") and "default" not in spec[option]
            if value is not None and not means_unset:
                options[option] = value
    return options


def check_variables(spec: Obj, variables: Mapping[str, Any], template: Callable[[Any], Any]) -> None:
    """Raises if any of the spec's variables has a value of the wrong type."""
    given = {}
    for name in spec.keys() & variables.keys():
        # One that cannot be had, as from a locked vault, fails the task that needs it.
        with suppress(AnsibleError):
            given[name] = plain_input(name, template(variables[name]))
    validated(given, spec)


def misspelt_variables(role: str, names: Iterable[str]) -> list[Finding]:
    """Ansible checks the variables that a role declares, and says nothing of any other."""
    prefix = f"{role}_"
    known = [name.removeprefix(prefix) for name in declared_variables(role)]
    unknown = sorted({name.removeprefix(prefix) for name in names if name.startswith(prefix)} - set(known))
    return [
        warning(prefix + name, f"There is no such variable, so it is ignored. Did you mean {prefix}{nearest}?")
        for name in unknown
        for nearest in difflib.get_close_matches(name.lower(), known, n=1, cutoff=_LIKENESS)
    ]
