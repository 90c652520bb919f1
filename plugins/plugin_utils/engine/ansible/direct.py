"""Runs a node module without Ansible's wrapper, which costs several times as much as the module's own work.

The code goes over standard input, and Python imports it from memory. So nothing is written to the node,
and no file there but Python's own is run.
"""

from __future__ import annotations

import json
import marshal
import shlex
import zlib
from importlib.machinery import SourceFileLoader
from importlib.util import MAGIC_NUMBER
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.executor.interpreter_discovery import discover_interpreter
from ansible.plugins.action import ActionBase

from ....module_utils import stdin_importer
from ....module_utils.contract import RESULT
from ..run.workspace import Key, Workspace

# Those of module_work, which would bring all of the nodes' code into ansible-playbook.
MODULES = ("nic_facts", "host_facts", "node_config")
# What the nodes' code imports late, by the parameter that makes it do so.
_IMPORTED_FOR = {"orders": "node_orders", "sysfs": "host", "lldp_seconds": "lldp"}
_CODE: Key[bytes] = Key("node code")
# Every Python 3 reads text and bytes in this version of the format.
_MARSHAL_VERSION = 2
# Without -I, the login user's directory and PYTHONPATH are searched, and from 3.13 on even before the first statement.
_ARGUMENTS = ("-IBS", "-c", "import marshal, sys; exec(marshal.load(sys.stdin.buffer))")
_DISCOVERED = "discovered_interpreter_python"


def can_run(action: ActionBase, module: str) -> bool:
    """Pipelining is the user's word that the connection and `become` pass standard input on."""
    return module in MODULES and not action._task.delegate_to and action._connection.is_pipelining_enabled()


def run(
    action: ActionBase, workspace: Workspace, module: str, params: dict[str, Any], task_vars: dict[str, Any]
) -> dict[str, Any]:
    """Returns what the module would."""
    entries = _entries(params)
    code = workspace.shared(_CODE.of(" ".join(entries)), lambda: _payload(entries))
    python, facts = _interpreter(action, task_vars)
    command = f"{action._compute_environment_string()} {python} {shlex.join(_ARGUMENTS)}"
    request = json.dumps([module, params, bool(action._task.check_mode)]).encode()
    answer = action._low_level_execute_command(command.strip(), in_data=code + request)
    _noise, found, text = answer["stdout"].rpartition(RESULT)
    if answer["rc"] or not found:
        said = (answer["stderr"] or answer["stdout"]).strip()[-500:]
        return {
            "failed": True,
            "msg": f"{python}, which must be Python 3.9 or later, ended with {answer['rc']}: {said}",
        }
    result: dict[str, Any] = json.loads(text.partition("\n")[0])
    return result | {"ansible_facts": result.get("ansible_facts", {}) | facts}


def _interpreter(action: ActionBase, task_vars: dict[str, Any]) -> tuple[str, dict[str, str]]:
    """Returns the host's Python, and the fact by which later tasks know one that had to be discovered."""
    setting = str(
        action._templar.template(constants.config.get_config_value("INTERPRETER_PYTHON", variables=task_vars))
    )
    if not setting.startswith("auto"):
        return setting, {}
    python = task_vars.get("ansible_facts", {}).get(_DISCOVERED)
    python = python or discover_interpreter(action, "python", setting, task_vars)
    return python, {_DISCOVERED: python}


def _entries(params: dict[str, Any]) -> list[str]:
    return ["module_work", *(name for parameter, name in _IMPORTED_FOR.items() if parameter in params)]


def _payload(entries: list[str]) -> bytes:
    """Returns the importer's text, and what that reads. Another version of Python takes the sources."""
    sources, bytecode = {stdin_importer.PACKAGE: b""}, {}
    importer = Path(stdin_importer.__file__)
    for path, code in _with_their_imports([importer.with_stem(name) for name in entries]).items():
        name = f"{stdin_importer.PACKAGE}.{path.stem}"
        sources[name], bytecode[name] = path.read_bytes(), code
    # As one value, the modules share the names that they have in common.
    packed = zlib.compress(marshal.dumps(sources, _MARSHAL_VERSION)), zlib.compress(marshal.dumps(bytecode))
    parts = (importer.read_bytes(), (MAGIC_NUMBER, *packed))
    return b"".join(marshal.dumps(part, _MARSHAL_VERSION) for part in parts)


def _with_their_imports(entries: list[Path]) -> dict[Path, Any]:
    """Returns the bytecode of the files, and of those beside them that they import at their top, directly or not."""
    beside, due, found = {path.stem: path for path in entries[0].parent.glob("*.py")}, list(entries), {}
    while due:
        if (path := due.pop()) not in found:
            code: Any = SourceFileLoader(path.stem, str(path)).get_code(path.stem)
            found[path] = code
            due += [beside[name] for name in code.co_names if name in beside]
    return found
