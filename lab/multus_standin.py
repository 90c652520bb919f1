"""A stand-in for Multus. It resolves a pod's annotation as Multus does, then runs the real CNI plugins."""

from __future__ import annotations

import json
import os
import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lab.fabric import Fabric, Node
from lab.netns import Netns
from lab.paths import CNI_PLUGINS, LabError

NadLookup = Callable[[str, str], dict[str, Any] | None]

# With namespace isolation, a pod may use the NADs of its own namespace and of these.
GLOBAL_NAMESPACES = ("default",)
_LABEL = "[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_SELECTION = re.compile(rf"(?:(?P<namespace>{_LABEL})/)?(?P<name>{_LABEL})(?:@(?P<interface>[^\s/@]{{1,15}}))?")


@dataclass
class Pod:
    node: Node
    netns: Netns
    results: dict[str, dict[str, Any]] = field(default_factory=dict)

    def addresses(self, interface: str) -> list[str]:
        return [entry["address"].partition("/")[0] for entry in self.results[interface]["ips"]]


def start_pod(fabric: Fabric, node: Node, annotation: str, find_nad: NadLookup, namespace: str = "default") -> Pod:
    pod = Pod(node, fabric.namespace("pod"))
    for position, item in enumerate(annotation.split(","), start=1):
        selection = _SELECTION.fullmatch(item.strip())
        if not selection:
            raise LabError(f"cannot parse {item!r} in the networks annotation")
        name, owner = selection["name"], selection["namespace"] or namespace
        if owner not in (namespace, *GLOBAL_NAMESPACES):
            raise LabError(f"namespace isolation: a pod in {namespace} may not use {owner}/{name}")
        nad = find_nad(owner, name)
        if nad is None:
            raise LabError(f"no NetworkAttachmentDefinition {owner}/{name}")
        inline = nad.get("spec", {}).get("config")
        _add(pod, selection["interface"] or f"net{position}", json.loads(inline) if inline else _load(node, name))
    return pod


def _load(node: Node, name: str) -> dict[str, Any]:
    # Like Multus, fail on any broken file in the directory, whichever network it is for.
    files = [path for path in sorted(node.conf_dir.glob("*")) if path.suffix in (".conf", ".json", ".conflist")]
    configs: list[dict[str, Any]] = [json.loads(path.read_text()) for path in files]
    for config in configs:
        if config["name"] == name:
            return config
    raise LabError(f"no CNI file for {name} on {node.name}")


def _add(pod: Pod, interface: str, config: dict[str, Any]) -> None:
    environment = {
        "CNI_COMMAND": "ADD",
        "CNI_CONTAINERID": pod.netns.name,
        "CNI_NETNS": str(pod.netns.path),
        "CNI_IFNAME": interface,
        "CNI_PATH": str(CNI_PLUGINS),
        "PATH": os.environ["PATH"],
    }
    for plugin in config.get("plugins", [config]):
        request = plugin | {"name": config["name"], "cniVersion": config["cniVersion"]}
        if interface in pod.results:
            request["prevResult"] = pod.results[interface]
        program = Path(CNI_PLUGINS, plugin["type"])
        with pod.node.netns.entered():
            done = subprocess.run(
                [program], input=json.dumps(request), env=environment, capture_output=True, text=True, timeout=60
            )
        if done.returncode:
            raise LabError(f"{plugin['type']} failed on {pod.node.name}: {done.stdout}{done.stderr}")
        pod.results[interface] = json.loads(done.stdout)
