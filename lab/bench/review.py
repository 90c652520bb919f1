"""Rendering at scale, with no cluster."""

from __future__ import annotations

import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

NODES, RAILS = 1000, 8


def run() -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        (home / "networks.json").write_text(json.dumps([_network(), *map(_host, range(NODES))]))
        first, second = _render(home), _render(home)
        files = sum(path.is_file() for path in (home / "rendered").rglob("*"))
    return [f"render, {NODES} nodes on {RAILS} rails: {files} files in {first:.1f} s, and {second:.1f} s unchanged"]


def _render(home: Path) -> float:
    command = [
        "ansible-playbook",
        "multinic.gitops.render",
        "-e",
        "render_dir=rendered multinic_manifests=networks.json",
    ]
    started = time.monotonic()
    subprocess.run(command, cwd=home, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    return time.monotonic() - started


def _network() -> dict[str, Any]:
    ipam = {"type": "multi-nic-ipam", "interfaceBlock": 3, "hostBlock": 10, "vlanMode": "l3"}
    spec = {"subnet": "100.64.0.0/10", "ipam": ipam, "plugin": {"cniVersion": "0.3.1", "type": "ipvlan"}}
    return _object("MultiNicNetwork", {"name": "train"}, spec)


def _host(number: int) -> dict[str, Any]:
    name, last = f"node-{number:04}", f"{number // 250}.{number % 250 + 1}"
    nics = [
        {"interfaceName": f"eth{rail}", "netAddress": f"10.{rail}.0.0/16", "hostIP": f"10.{rail}.{last}"}
        for rail in range(RAILS)
    ]
    metadata = {"name": name, "labels": {"multi-nic-unmanaged": "true"}}
    return _object("HostInterface", metadata, {"hostName": name, "interfaces": nics})


def _object(kind: str, metadata: dict[str, Any], spec: dict[str, Any]) -> dict[str, Any]:
    return {"apiVersion": "multinic.fms.io/v1", "kind": kind, "metadata": metadata, "spec": spec}
