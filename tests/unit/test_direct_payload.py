"""The code that a visit sends to a node, without Ansible's wrapper."""

import ast
import io
import json
import marshal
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
    stream = io.BytesIO(direct._payload())
    _importer, (sources, _magic_number, _bytecode) = marshal.load(stream), marshal.load(stream)
    imports = (node for text in sources.values() for node in ast.walk(ast.parse(zlib.decompress(text))))

    imported = {
        node.module or alias.name
        for node in imports
        if isinstance(node, ast.ImportFrom) and node.level
        for alias in node.names
    }

    assert imported | {"", "module_work"} == {name.partition(".")[2] for name in sources}


@pytest.mark.parametrize("python", [sys.executable, NEWEST.program("python")], ids=["ours", "conda-forge"])
def test_it_runs_on_our_python_and_on_another_version_that_lacks_memfd_create(python, tmp_path):
    if python != sys.executable and not NEWEST.is_installed:
        pytest.skip("needs the environments that `make test` installs")
    (tmp_path / "json.py").write_text("raise SystemExit('imported from the working directory')")
    places = {name: str(tmp_path / name) for name in ("conf_dir", "data_dir", "unit_dir", "rt_tables", "bin_dir")}
    request = direct._payload() + json.dumps(["nic_facts", places, True]).encode()

    said = subprocess.check_output([python, "-BS", "-c", direct._LOADER], input=request, cwd=tmp_path).decode()

    assert json.loads(said.partition(RESULT)[2])["ansible_facts"]["multinic_node"]["confDir"] == places["conf_dir"]
    assert [path.name for path in tmp_path.iterdir()] == ["json.py"]
