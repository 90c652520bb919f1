"""What the collection declares about itself, read from its files without importing them."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from lab.paths import CHECKOUT

Obj = dict[str, Any]

COLLECTION = "multinic.gitops"
_JINJA_DEFAULT = re.compile(r"(?<![\w.])([a-z]\w*) \| default\(")


@dataclass(frozen=True)
class Plugin:
    documentation: Obj
    returns: Obj

    @property
    def fragments(self) -> list[str]:
        """Ours, such as `cluster.plan`."""
        named = self.documentation.get("extends_documentation_fragment", ())
        return [name.removeprefix(f"{COLLECTION}.") for name in named if name.startswith(COLLECTION)]

    @property
    def options(self) -> Obj:
        """With those of its fragments."""
        shared = {name: option for part in self.fragments for name, option in fragments()[part]["options"].items()}
        return shared | dict(self.documentation.get("options", {}))


def load(text: str) -> Any:
    return yaml.load(text, yaml.CSafeLoader)


@cache
def roles() -> dict[str, Obj]:
    paths = sorted(CHECKOUT.glob("roles/*/meta/argument_specs.yml"))
    return {path.parts[-3]: load(path.read_text())["argument_specs"]["main"] for path in paths}


@cache
def crds() -> dict[str, list[Obj]]:
    """Returns the specs of each role's CRDs."""
    found: dict[str, list[Obj]] = {}
    for path in sorted(CHECKOUT.glob("roles/*/files/crds/*.yml")):
        document = load(path.read_text())
        found.setdefault(path.parts[-4], []).extend(crd["spec"] for crd in document.get("items", [document]))
    return found


@cache
def playbooks() -> dict[str, Obj]:
    """Each one's title, and the variables that it reads but no role declares."""
    declared = {name for role in roles().values() for name in role["options"]}
    found = {}
    for path in sorted(CHECKOUT.glob("playbooks/*.yml")):
        text = path.read_text()
        parts = re.findall(rf"name: {COLLECTION}\.(\w+)\s+tasks_from: (\w+)", text)
        tasks = "".join((CHECKOUT / f"roles/{role}/tasks/{part}.yml").read_text() for role, part in parts)
        read = {name for name in _JINJA_DEFAULT.findall(text + tasks) if name.startswith((*roles(), path.stem))}
        found[path.stem] = {"title": load(text)[0]["name"], "variables": sorted(read - declared)}
    return found


@cache
def modules() -> dict[str, Plugin]:
    return _python_plugins("modules")


@cache
def inventory_plugins() -> dict[str, Plugin]:
    return _python_plugins("inventory")


@cache
def callbacks() -> dict[str, Plugin]:
    return _python_plugins("callback")


@cache
def filters() -> dict[str, Plugin]:
    pages = {path.stem: load(path.read_text()) for path in sorted(CHECKOUT.glob("plugins/filter/*.yml"))}
    return {name: Plugin(page["DOCUMENTATION"], page["RETURN"]) for name, page in pages.items()}


@cache
def fragments() -> dict[str, Obj]:
    return {
        f"{path.stem}.{name.lower()}".removesuffix(".documentation"): value
        for path in sorted(CHECKOUT.glob("plugins/doc_fragments/*.py"))
        for name, value in _yaml_constants(path).items()
    }


def _python_plugins(directory: str) -> dict[str, Plugin]:
    found = {path.stem: _yaml_constants(path) for path in sorted(CHECKOUT.glob(f"plugins/{directory}/*.py"))}
    return {name: Plugin(page["DOCUMENTATION"], page.get("RETURN") or {}) for name, page in found.items()}


def _yaml_constants(path: Path) -> Obj:
    """Those of the file or of its class that are written as a block of text."""
    top = ast.parse(path.read_text()).body
    statements = [inner for outer in top for inner in (outer.body if isinstance(outer, ast.ClassDef) else [outer])]
    found = {}
    for statement in statements:
        match statement:
            case ast.Assign([ast.Name(name)], ast.Constant(str(text))) if name.isupper() and text.startswith("\n"):
                found[name] = load(text)
    return found
