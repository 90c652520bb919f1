"""The collection's import rules: one direction between layers, pure planners, and lean node code."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator
from pathlib import Path

ENGINE, SITE = "plugin_utils.engine", "plugin_utils.site"
# What several roles use.
SHARED = ("plugin_utils.topology", "plugin_utils.links")
# From the bottom up. A folder imports only those before it.
LAYERS = {
    "engine": (
        *("findings", "option_types", "kube", "overrides", "role", "intent", "hosts", "report", "plan", "offline"),
        *("api", "run", "transport", "ansible"),
    ),
    "multinic": (
        *("model", "ipam", "admission", "daemon", "plan", "rollout", "cabling", "report", "verify", "explain", "tools"),
        *("transport", "steps"),
    ),
}
# Everything else under plugin_utils is pure: no I/O, no clock and no Ansible.
EFFECTFUL = (
    "plugin_utils.__init__",
    SITE,
    *(f"{ENGINE}.{folder}" for folder in ("api", "run", "transport", "ansible")),
)
ROLE_EFFECTS = ("steps", "transport")
PURE_LIBRARIES = frozenset(
    {
        "__future__",
        "bisect",
        "codecs",
        "collections",
        "contextlib",
        "copy",
        "dataclasses",
        "datetime",
        "difflib",
        "enum",
    }
    | {"base64", "csv", "fractions", "io", "ipaddress", "math", "operator", "shlex", "statistics", "string", "textwrap"}
    | {
        "fnmatch",
        "functools",
        "hashlib",
        "html",
        "itertools",
        "json",
        "re",
        "typing",
        "jinja2",
        "jmespath",
        "netaddr",
        "yaml",
    }
)
PURE_PARTS = (
    *("posixpath", "pathlib.PurePosixPath"),
    *(f"socket.{name}" for name in ("AF_INET", "AF_INET6", "inet_ntop", "inet_pton")),
)
PURE_NODE_CODE = tuple(f"module_utils.{name}" for name in ("contract", "common", "nic_kinds", "lldp_frames"))
IMPURE_CALLS = frozenset({"open", "print", "input", "eval", "exec", "__import__", "now", "utcnow", "today"})
FOR_BYTECODE = (
    *(f"importlib.util.{name}" for name in ("MAGIC_NUMBER", "spec_from_file_location")),
    *(f"importlib.machinery.{name}" for name in ("ModuleSpec", "SourceFileLoader")),
)
CREDENTIALS = f"{ENGINE}.api.credentials"


def violations(plugins: Path) -> list[str]:
    found = []
    for path in sorted(plugins.rglob("*.py")):
        module = ".".join(path.relative_to(plugins).with_suffix("").parts)
        tree = ast.parse(path.read_text())
        for line, target, internal in _imports(tree, module):
            reason = _internal_rule(module, target) if internal else _external_rule(module, target)
            if reason:
                found.append(f"{path}:{line}: imports {target}, but {reason}")
        if _is_pure(module):
            calls = (node.func for node in ast.walk(tree) if isinstance(node, ast.Call))
            found += [
                f"{path}:{call.lineno}: calls {name}, but planners are pure"
                for call in calls
                if (name := ast.unparse(call).rpartition(".")[2]) in IMPURE_CALLS
            ]
    return found


def _imports(tree: ast.AST, module: str) -> Iterator[tuple[int, str, bool]]:
    own = "ansible_collections.multinic.gitops.plugins."
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            base: list[str] = []
            relative = isinstance(node, ast.ImportFrom) and node.level > 0
            if isinstance(node, ast.ImportFrom):
                base = (module.split(".")[: -node.level] if relative else []) + ([node.module] if node.module else [])
            for alias in node.names:
                target = ".".join([*base, alias.name])
                yield node.lineno, target.removeprefix(own), relative or target.startswith(own)


def _internal_rule(module: str, target: str) -> str | None:
    if _under(module, "modules", "module_utils") and not _under(target, "module_utils"):
        return "code that runs on nodes may import only module_utils"
    if _under(module, "plugin_utils") and not _under(module, SITE):
        package = ".".join(module.split(".")[:2])
        shared = (ENGINE,) if package == ENGINE else (ENGINE, *SHARED)
        if not _under(target, package, *shared, "module_utils"):
            return "imports point from plugins to one role's package to the engine"
        if _under(target, package) and _layer(target) > _layer(module):
            return "a folder imports only those below it"
    if _is_pure(module) and not _is_pure(target):
        return "planners are pure"
    return None


def _layer(name: str) -> int:
    """A folder that is not listed is above all others, so that nothing imports it until it has its place."""
    package, folder = [*name.split("."), ""][1:3]
    layers = LAYERS.get(package, ())
    return layers.index(folder) if folder in layers else len(layers)


def _external_rule(module: str, target: str) -> str | None:
    library = target.partition(".")[0]
    if _is_pure(module) and library not in PURE_LIBRARIES and target not in PURE_PARTS:
        return "planners are pure"
    if _under(module, "modules", "module_utils"):
        wiring = _under(module, "modules") and _under(target, "ansible.module_utils")
        if library not in sys.stdlib_module_names and not wiring:
            return "code that runs on nodes uses the standard library alone"
    if _under(module, ENGINE) and library == "importlib" and target not in FOR_BYTECODE:
        return "the engine knows no role, not even by name"
    if _under(target, "kubernetes", "ansible_collections.kubernetes") and module != CREDENTIALS:
        return f"only {CREDENTIALS} may"
    return None


def _is_pure(name: str) -> bool:
    if not _under(name, "plugin_utils"):
        return _under(name, *PURE_NODE_CODE)
    return not _under(name, *EFFECTFUL) and [*name.split("."), ""][2] not in ROLE_EFFECTS


def _under(name: str, *packages: str) -> bool:
    return any(name == package or name.startswith(f"{package}.") for package in packages)
