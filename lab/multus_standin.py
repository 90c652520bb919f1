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


@dataclass
class Attachment:
    # As "namespace/name".
    network: str
    interface: str
    config: dict[str, Any]


def start_pod(fabric: Fabric, node: Node, annotation: str, find_nad: NadLookup, namespace: str = "default") -> Pod:
    pod = Pod(node, fabric.namespace("pod"))
    for attachment in resolve(annotation, namespace, find_nad, node.conf_dir):
        with node.netns.entered():
            pod.results[attachment.interface] = run_plugins("ADD", attachment, pod.netns.name, str(pod.netns.path))
    return pod


def resolve(annotation: str, namespace: str, find_nad: NadLookup, conf_dir: Path) -> list[Attachment]:
    attachments = []
    for position, selection in enumerate(_selections(annotation), start=1):
        name, owner = selection["name"], selection.get("namespace") or namespace
        if owner not in (namespace, *GLOBAL_NAMESPACES):
            raise LabError(f"namespace isolation: a pod in {namespace} may not use {owner}/{name}")
        nad = find_nad(owner, name)
        if nad is None:
            raise LabError(f"no NetworkAttachmentDefinition {owner}/{name}")
        inline = nad.get("spec", {}).get("config")
        config = {"name": name} | json.loads(inline) if inline else _load(conf_dir, name)
        attachments.append(Attachment(f"{owner}/{name}", selection.get("interface") or f"net{position}", config))
    return attachments


def run_plugins(command: str, attachment: Attachment, container: str, netns: str) -> dict[str, Any]:
    """ADD or DEL, from the node's network namespace. Returns the last plugin's result."""
    environment = {
        "CNI_COMMAND": command,
        "CNI_CONTAINERID": container,
        "CNI_NETNS": netns,
        "CNI_IFNAME": attachment.interface,
        "CNI_PATH": str(CNI_PLUGINS),
        "PATH": os.environ["PATH"],
    }
    config = attachment.config
    result: dict[str, Any] = {}
    for plugin in config.get("plugins", [config])[:: 1 if command == "ADD" else -1]:
        request = plugin | {"name": config["name"], "cniVersion": config["cniVersion"]}
        if result:
            request["prevResult"] = result
        program = Path(CNI_PLUGINS, plugin["type"])
        done = subprocess.run(
            [program], input=json.dumps(request), env=environment, capture_output=True, text=True, timeout=60
        )
        if done.returncode:
            raise LabError(f"{plugin['type']} failed for {attachment.network}: {done.stdout}{done.stderr}")
        result = json.loads(done.stdout or "{}")
    return result


def _selections(annotation: str) -> list[dict[str, Any]]:
    if any(character in annotation for character in '[{"'):
        return list(json.loads(annotation))
    selections = []
    for item in annotation.split(","):
        selection = _SELECTION.fullmatch(item.strip())
        if not selection:
            raise LabError(f"cannot parse {item!r} in the networks annotation")
        selections.append(selection.groupdict())
    return selections


def _load(conf_dir: Path, name: str) -> dict[str, Any]:
    # Like Multus, fail on any broken file in the directory, whichever network it is for.
    files = [path for path in sorted(conf_dir.glob("*")) if path.suffix in (".conf", ".json", ".conflist")]
    configs: list[dict[str, Any]] = [json.loads(path.read_text()) for path in files]
    for config in configs:
        if config["name"] == name:
            return config
    raise LabError(f"no CNI file for {name} in {conf_dir}")
