"""Rendering at scale, with no cluster."""

from __future__ import annotations

import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from lab.bench.fleet import API_VERSION, RAILS, host_interface

NODES = 1000


def run() -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        (home / "networks.json").write_text(json.dumps([_network(), *map(host_interface, range(NODES))]))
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
    return {"apiVersion": API_VERSION, "kind": "MultiNicNetwork", "metadata": {"name": "train"}, "spec": spec}
