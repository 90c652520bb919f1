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
# That module, and what its functions import.
_ENTRIES = ("module_work", "host", "lldp")
_CODE: Key[bytes] = Key("node code")
# Every Python 3 reads text and bytes in this version of the format.
_MARSHAL_VERSION = 2
# The working directory comes off the path before anything is imported.
_LOADER = "import sys; sys.path[:] = filter(None, sys.path); import marshal; exec(marshal.load(sys.stdin.buffer))"
_DISCOVERED = "discovered_interpreter_python"


def can_run(action: ActionBase, module: str) -> bool:
    """Pipelining is the user's word that the connection and `become` pass standard input on."""
    return module in MODULES and not action._task.delegate_to and action._connection.is_pipelining_enabled()


def run(
    action: ActionBase, workspace: Workspace, module: str, params: dict[str, Any], task_vars: dict[str, Any]
) -> dict[str, Any]:
    """Returns what the module would."""
    code, (python, facts) = workspace.shared(_CODE, _payload), _interpreter(action, task_vars)
    command = f"{action._compute_environment_string()} {python} -BS -c {shlex.quote(_LOADER)}"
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


def _payload() -> bytes:
    """Returns the importer's text, and what that reads. Another version of Python takes the sources."""
    sources, bytecode = {stdin_importer.PACKAGE: zlib.compress(b"")}, {}
    importer = Path(stdin_importer.__file__)
    for path, code in _with_their_imports([importer.with_stem(name) for name in _ENTRIES]).items():
        name = f"{stdin_importer.PACKAGE}.{path.stem}"
        sources[name], bytecode[name] = zlib.compress(path.read_bytes(), 1), code
    # As one value, the modules share the names that they have in common.
    parts = (importer.read_bytes(), (sources, MAGIC_NUMBER, zlib.compress(marshal.dumps(bytecode), 1)))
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
