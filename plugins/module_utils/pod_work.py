"""nic_facts and node_config, as a pod runs them."""

from __future__ import annotations

from typing import Any

from .node import Node

# The boot unit runs outside the pod, where the image's interpreter does not exist.
_NODES_PYTHON = "/usr/bin/env python3"


def discover(own: dict[str, Any], shared: dict[str, Any]) -> dict[str, Any]:
    return Node(**shared["places"], python=_NODES_PYTHON).inspect()


def configure(own: dict[str, Any], shared: dict[str, Any]) -> dict[str, Any]:
    orders = [{**order, "peers": shared["peers"].get(order["name"])} for order in own["orders"]]
    result = Node(**shared["places"], python=_NODES_PYTHON).configure(orders)
    return {key: value for key, value in result.items() if key != "diff"}
