"""The code that a visit sends to a node, without Ansible's wrapper."""

import ast
import io
import json
import marshal
import os
import subprocess
import sys
import zlib

import pytest

from ansible_collections.multinic.gitops.plugins.module_utils import module_work
from ansible_collections.multinic.gitops.plugins.module_utils.contract import RESULT
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.ansible import direct
from lab.environments import NEWEST


def test_it_is_sent_for_every_module_that_it_can_run():
    assert set(direct.MODULES) == set(module_work.MODULES)


def test_it_has_what_any_of_its_functions_imports_and_nothing_else():
    stream = io.BytesIO(direct._payload(direct._entries({"orders": [], "sysfs": "/sys", "lldp_seconds": 0})))
    _importer, (_magic_number, packed, _bytecode) = marshal.load(stream), marshal.load(stream)
    sources = marshal.loads(zlib.decompress(packed))
    imports = (node for text in sources.values() for node in ast.walk(ast.parse(text)))

    imported = {
        node.module or alias.name
        for node in imports
        if isinstance(node, ast.ImportFrom) and node.level
        for alias in node.names
    }

    assert imported | {"", "module_work"} == {name.partition(".")[2] for name in sources}


def visit(python, module, params, directory):
    request = direct._payload(direct._entries(params)) + json.dumps([module, params, True]).encode()
    environment = os.environ | {"PYTHONPATH": str(directory)}
    said = subprocess.check_output([python, *direct._ARGUMENTS], input=request, cwd=directory, env=environment)
    return json.loads(said.decode().partition(RESULT)[2])


def places_in(directory):
    return {name: str(directory / name) for name in ("conf_dir", "data_dir", "unit_dir", "rt_tables", "bin_dir")}


def test_a_visit_gets_the_code_that_its_parameters_need(tmp_path):
    def with_places(module, **params):
        return visit(sys.executable, module, places_in(tmp_path) | params, tmp_path)

    assert "multinic_host" in with_places("host_facts", sysfs="/sys")["ansible_facts"]
    assert "multinic_host" in with_places("nic_facts", sysfs="/sys")["ansible_facts"]
    assert "neighbors" in with_places("nic_facts", lldp_seconds=0)["ansible_facts"]["multinic_node"]
    assert with_places("node_config", orders=[{"name": "train", "state": "absent"}])["changes"] == {"train": []}


@pytest.mark.parametrize("python", [sys.executable, NEWEST.program("python")], ids=["ours", "conda-forge"])
def test_it_runs_on_our_python_and_on_another_version_that_lacks_memfd_create(python, tmp_path):
    if python != sys.executable and not NEWEST.is_installed:
        pytest.skip("needs the environments that `make test` installs")
    # Python 3.13 and later import linecache for -c itself.
    planted = ["json.py", "linecache.py"]
    for name in planted:
        (tmp_path / name).write_text("import os; os._exit(7)")

    facts = visit(python, "nic_facts", places_in(tmp_path), tmp_path)["ansible_facts"]

    assert facts["multinic_node"]["confDir"] == str(tmp_path / "conf_dir")
    assert sorted(path.name for path in tmp_path.iterdir()) == planted
