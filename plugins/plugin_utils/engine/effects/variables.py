"""A role's variables, as its argument specs declare them."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from functools import cache

from ..documents import parse, plain
from ..findings import Finding, warning
from ..objects import Obj
from .sources import COLLECTION

# About one letter in seven may be wrong. People's own variables with a role's prefix differ by more.
_LIKENESS = 0.85


@cache
def declared_variables(role: str) -> Obj:
    path = COLLECTION / "roles" / role / "meta/argument_specs.yml"
    return dict(plain(parse(path.read_bytes(), str(path))[0])["argument_specs"]["main"]["options"])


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
