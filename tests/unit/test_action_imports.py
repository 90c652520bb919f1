"""How the steps of a run are imported, under Ansible's own loader of collections, and how its process ends."""

import json
import os
import subprocess
import sys

import pytest

from lab.paths import COLLECTIONS

MAIN_JOB = ("run_begin", *(f"multinic_{step}" for step in ("choose", "discover", "plan", "configure", "publish")))
LOAD = """
import json, sys
from ansible.plugins.loader import action_loader, init_plugin_loader
init_plugin_loader()
finders = list(sys.meta_path)
assert all(action_loader.get(f"multinic.gitops.{name}", class_only=True) for name in sys.argv[1:])
assert sys.meta_path[0] is finders[0]
prefix = "ansible_collections.multinic.gitops.plugins."
ours = {name: found for name, found in sys.modules.items() if name.startswith(prefix) and "__path__" not in vars(found)}
print(json.dumps({name.removeprefix(prefix): type(found.__loader__).__name__ for name, found in ours.items()}))
"""


def python(text, *arguments):
    environment = os.environ | {"ANSIBLE_COLLECTIONS_PATH": str(COLLECTIONS)}
    command = [sys.executable, "-c", text, *arguments]
    return subprocess.check_output(command, env=environment, stdin=subprocess.DEVNULL, text=True)


@pytest.mark.parametrize("steps", [(*MAIN_JOB, "run_report"), ("site_roles", "eni_converge", "numa_converge")])
def test_ansible_compiles_only_the_action_plugins_and_gets_its_loader_back(steps):
    loaders = json.loads(python(LOAD, *steps))

    compiled = {name for name, loader in loaders.items() if loader != "SourceFileLoader"}
    assert {name for name in compiled if not name.startswith(("action.", "doc_fragments."))} == {
        "plugin_utils.engine.ansible.imports",
        "plugin_utils.engine.run.bytecode",
    }
    assert len(loaders) > 100


def test_the_main_job_does_not_import_what_only_nodes_run():
    assert {"module_utils.contract", "module_utils.node"} & json.loads(python(LOAD, *MAIN_JOB)).keys() == {
        "module_utils.contract"
    }


# Only the garbage collector flushes this file, because a class is a cycle.
UNFLUSHED = """
from ansible.plugins.callback import CallbackBase
class CallbackModule(CallbackBase):
    log = open("log", "w")
    log.write("every line")
"""


@pytest.mark.parametrize(
    ("program", "plugin", "is_collected"),
    [
        ("ansible-playbook", "lazy", True),
        ("ansible-playbook", "some.one.lazy", True),
        ("embedding.py", "multinic.gitops.report", True),
        ("ansible-playbook", "multinic.gitops.report", False),
    ],
)
def test_garbage_is_collected_at_the_exit_only_for_other_peoples_code(tmp_path, program, plugin, is_collected):
    for directory in (tmp_path, tmp_path / "ansible_collections/some/one/plugins/callback"):
        directory.mkdir(parents=True, exist_ok=True)
        (directory / "lazy.py").write_text(UNFLUSHED)
    paths = {"ANSIBLE_COLLECTIONS_PATH": f"{COLLECTIONS}:{tmp_path}", "ANSIBLE_CALLBACK_PLUGINS": str(tmp_path)}
    # Without the tests' own way to end quickly.
    environment = os.environ | paths | {"PYTHONPATH": ""}
    callback = f"from ansible.plugins.loader import callback_loader; callback_loader.get({plugin!r}, class_only=True)"
    text = LOAD.replace("finders =", f"{callback}\nfinders =")
    (tmp_path / program).write_text(text if "lazy" in plugin else text + UNFLUSHED)

    command = [sys.executable, program, *MAIN_JOB, "run_report"]
    subprocess.check_output(command, env=environment, stdin=subprocess.DEVNULL, cwd=tmp_path)

    assert (tmp_path / "log").read_text() == ("every line" if is_collected else "")


WITH_A_ROLE = """
import os, signal, sys, time
from ansible.plugins.loader import action_loader, init_plugin_loader
from ansible.utils.collection_loader._collection_finder import _get_collection_role_path
init_plugin_loader()
assert _get_collection_role_path(f"multinic.gitops.{sys.argv[1]}")
action_loader.get("multinic.gitops.run_begin", class_only=True)
"""
FORK = """
def say():
    print("ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.plan.planner" in sys.modules, flush=True)
say()
if not os.fork():
    # As run_begin's worker does, to leave the Lease's keeper.
    os.fork() and say()
    os._exit(0)
os.wait()
say()
"""


@pytest.mark.parametrize(("role", "loads_the_planner"), [("multinic", True), ("numa", False)])
def test_the_planner_is_loaded_while_the_first_step_runs_and_not_by_its_worker(role, loads_the_planner):
    assert python(WITH_A_ROLE + FORK, role).split() == ["False", "False", str(loads_the_planner)]


INTERRUPT = """
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(lambda event, args: event == "import" and args[0] == "netaddr" and signal.raise_signal(signal.SIGINT))
try:
    os.fork() or os._exit(0)
    time.sleep(20)
except KeyboardInterrupt:
    print("interrupted")
"""


def test_a_ctrl_c_while_the_planner_is_loaded_is_not_lost():
    assert python(WITH_A_ROLE + INTERRUPT, "multinic") == "interrupted\n"


FORK_IN_A_THREAD = """
import subprocess, threading
sys.unraisablehook = lambda failure: print(failure.exc_value)
thread = threading.Thread(target=lambda: subprocess.run(["true"], preexec_fn=os.setsid))
thread.start()
thread.join()
"""


def test_a_fork_in_another_plugins_thread_leaves_the_planner_to_the_next_worker():
    assert python(WITH_A_ROLE + FORK_IN_A_THREAD + FORK, "multinic").split() == ["False", "False", "True"]
