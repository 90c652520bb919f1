"""Runs a node module without Ansible's wrapper, which costs several times as much as the module's own work.

The code goes over standard input as a ZIP file, and Python imports it from memory. So nothing is written to the node,
and no file there but Python's own is run.
"""

from __future__ import annotations

import io
import json
import marshal
import shlex
import zipfile
from importlib.machinery import SourceFileLoader
from importlib.util import MAGIC_NUMBER
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.executor.interpreter_discovery import discover_interpreter
from ansible.plugins.action import ActionBase

from ....module_utils import module_work
from ..run.workspace import Key, Workspace

_PACKAGE = "multinic_gitops"
_CODE: Key[bytes] = Key("node code")
# PEP 552: bytecode that is not checked against its source. Another version of Python takes the source instead.
_UNCHECKED = MAGIC_NUMBER + (1).to_bytes(4, "little") + bytes(8)
# The working directory comes off the path before anything is imported.
_LOADER = (
    "import sys; sys.path[:] = filter(None, sys.path); import gc, os; gc.disable(); "
    "code = open(os.memfd_create('code'), 'wb'); code.write(sys.stdin.buffer.read(int(sys.argv[1]))); code.flush(); "
    f"sys.path.insert(0, '/proc/self/fd/%d' % code.fileno()); from {_PACKAGE}.module_work import main; main()"
)
_DISCOVERED = "discovered_interpreter_python"


def can_run(action: ActionBase, module: str) -> bool:
    """Pipelining is the user's word that the connection and `become` pass standard input on."""
    return module in module_work.MODULES and not action._task.delegate_to and action._connection.is_pipelining_enabled()


def run(
    action: ActionBase, workspace: Workspace, module: str, params: dict[str, Any], task_vars: dict[str, Any]
) -> dict[str, Any]:
    """Returns what the module would."""
    code, (python, facts) = workspace.shared(_CODE, _archive), _interpreter(action, task_vars)
    command = f"{action._compute_environment_string()} {python} -BS -c {shlex.quote(_LOADER)} {len(code)}"
    request = json.dumps([module, params, bool(action._task.check_mode)]).encode()
    answer = action._low_level_execute_command(command.strip(), in_data=code + request)
    _noise, found, text = answer["stdout"].rpartition(module_work.RESULT)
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


def _archive() -> bytes:
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(f"{_PACKAGE}/__init__.py", "")
        for path, code in _with_its_imports(Path(module_work.__file__)).items():
            archive.writestr(f"{_PACKAGE}/{path.name}", path.read_bytes())
            archive.writestr(f"{_PACKAGE}/{path.name}c", _UNCHECKED + marshal.dumps(code))
    return stream.getvalue()


def _with_its_imports(entry: Path) -> dict[Path, Any]:
    """Returns the bytecode of a file, and of those beside it that it imports at its top, directly or not."""
    beside, due, found = {path.stem: path for path in entry.parent.glob("*.py")}, [entry], {}
    while due:
        if (path := due.pop()) not in found:
            code: Any = SourceFileLoader(path.stem, str(path)).get_code(path.stem)
            found[path] = code
            due += [beside[name] for name in code.co_names if name in beside]
    return found
