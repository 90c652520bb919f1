"""The code that a visit sends to a node, without Ansible's wrapper."""

import ast
import io
import zipfile
from pathlib import PurePath

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.ansible import direct


def test_it_has_what_any_of_its_functions_imports_and_nothing_else():
    archive = zipfile.ZipFile(io.BytesIO(direct._archive()))
    sources = {PurePath(name).stem: archive.read(name) for name in archive.namelist() if name.endswith(".py")}
    imports = (node for text in sources.values() for node in ast.walk(ast.parse(text)))

    imported = {
        node.module or alias.name
        for node in imports
        if isinstance(node, ast.ImportFrom) and node.level
        for alias in node.names
    }

    assert imported | {"__init__", "module_work"} == sources.keys()
