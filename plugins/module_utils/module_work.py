"""What nic_facts, node_config and host_facts do, with or without Ansible's module wrapper around it.

Most of a visit is imports, so those that few visits need are made late.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .contract import ARGUMENT_SPEC, BIN_DIRS, RESULT
from .node import Node
from .records import NodeError


def _node(params: dict[str, Any]) -> Node:
    places: dict[str, Any] = {name: params.get(name) for name in ARGUMENT_SPEC}
    return Node(**places)


def _nic_facts(params: dict[str, Any], _check_mode: bool) -> dict[str, Any]:
    bin_dirs = [params["bin_dir"]] if params.get("bin_dir") else BIN_DIRS
    node = _node(params).inspect(bin_dirs=bin_dirs)
    facts: dict[str, object] = {"multinic_node": node}
    if params.get("lldp_seconds") is not None:
        from .lldp import neighbors

        only_bare = bool(params.get("lldp_only_bare"))
        node["neighbors"] = neighbors(node["interfaces"], params["lldp_seconds"], only_bare)
    if params.get("sysfs"):
        # A fault there must not hold up the networks. host_facts meets it again, and names it.
        with suppress(NodeError, OSError):
            facts |= _host_facts(params, True)["ansible_facts"]
    return {"changed": False, "ansible_facts": facts}


def _host_facts(params: dict[str, Any], _check_mode: bool) -> dict[str, Any]:
    from .host import describe_host

    return {"changed": False, "ansible_facts": {"multinic_host": describe_host(params["sysfs"])}}


def _node_config(params: dict[str, Any], check_mode: bool) -> dict[str, Any]:
    # Ansible would send the orders back, and they can name thousands of peers.
    result = _node(params).configure(params.pop("orders"), check_mode)
    errors = " ".join(f"{name}: {error}" for name, error in result["errors"].items())
    return {**result, "failed": True, "msg": errors} if errors else dict(result)


MODULES: dict[str, Callable[[dict[str, Any], bool], dict[str, Any]]] = {
    "nic_facts": _nic_facts,
    "host_facts": _host_facts,
    "node_config": _node_config,
}


def perform(module: str, params: dict[str, Any], check_mode: bool) -> dict[str, Any]:
    """Returns the module's result, which has `failed` and `msg` if it did."""
    try:
        return MODULES[module](params, check_mode)
    except (NodeError, OSError) as error:
        return {"failed": True, "msg": str(error)}


def main() -> None:
    """Reads the arguments of `perform` from standard input, prints its result, and ends the process."""
    sys.stdout.write(f"\n{RESULT}{json.dumps(perform(*json.load(sys.stdin.buffer)))}\n")
    sys.stdout.flush()
    # Every file is closed, and taking the interpreter apart would last as long as the work.
    os._exit(0)
