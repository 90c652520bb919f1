"""A large cluster with no machines behind it: Nodes, and unmanaged HostInterfaces that give their facts."""

from __future__ import annotations

import json
import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import yaml

from lab.apiserver import CRDS, ApiServer
from lab.paths import CHECKOUT, CONDA, DEBIANS_ETCD, RUNTIME

RAILS = 8
API_VERSION = "multinic.fms.io/v1"
OURS = f"/apis/{API_VERSION}"


def newest_etcd() -> Path:
    """Returns its prefix."""
    return DEBIANS_ETCD / "usr" if DEBIANS_ETCD.exists() else CONDA


@contextmanager
def fresh_server() -> Iterator[ApiServer]:
    """With the CRDs, so that the baselines and we start from the same."""
    home = Path(tempfile.mkdtemp(dir=RUNTIME, prefix="bench"))
    with closing(ApiServer(home / "api", audit=True, etcd=newest_etcd())) as api:
        api.install_nad_crd()
        for path in sorted((CHECKOUT / "roles/multinic/files/crds").glob("*.yml")):
            crd = yaml.safe_load(path.read_text())
            api.call("POST", CRDS, crd)
            api.wait_for(f"{OURS}/{crd['spec']['names']['plural']}")
        yield api
    shutil.rmtree(home)


def host_interface(number: int) -> dict[str, Any]:
    name = f"node-{number:04}"
    nics = [
        {"interfaceName": f"eth{rail}", "hostIP": _address(rail, number), "netAddress": f"10.{rail}.0.0/16"}
        for rail in range(1, RAILS + 1)
    ]
    metadata = {"name": name, "labels": {"multi-nic-unmanaged": "true"}}
    spec = {"hostName": name, "interfaces": nics}
    return {"apiVersion": API_VERSION, "kind": "HostInterface", "metadata": metadata, "spec": spec}


def add_nodes(api: ApiServer, numbers: range) -> None:
    def add(number: int) -> None:
        facts = host_interface(number)
        api.register_node(facts["metadata"]["name"], _address(99, number))
        api.call("POST", f"{OURS}/hostinterfaces", facts)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, numbers))


def main_job(api: ApiServer, data_plane: str, hosts: dict[str, Any] | None = None, **variables: Any) -> list[str]:
    """The command that converges one network over all rails."""
    spec = {
        "subnet": "100.64.0.0/10",
        "ipam": {"type": "multi-nic-ipam", "interfaceBlock": 3, "hostBlock": 13},
        "multiNICIPAM": True,
        "plugin": {"cniVersion": "0.3.1", "type": "macvlan"},
        "namespaces": ["default"],
        "dataPlane": data_plane,
    }
    manifest, inventory = api.home / "train.json", api.home / "inventory.json"
    network = {"apiVersion": API_VERSION, "kind": "MultiNicNetwork", "metadata": {"name": "train"}, "spec": spec}
    manifest.write_text(json.dumps(network))
    everyone = {"vars": {"multinic_manifests": [str(manifest)], **variables}}
    inventory.write_text(json.dumps({"all": everyone, "multinic_nodes": {"hosts": hosts or {}}}))
    return ["ansible-playbook", "multinic.gitops.multinic", "-i", str(inventory)]


def one_task(api: ApiServer, module: str, hosts: str) -> list[str]:
    """The command that runs one task, on the inventory of the last `main_job`."""
    playbook = api.home / f"{module}.yml"
    playbook.write_text(json.dumps([{"hosts": hosts, "gather_facts": False, "tasks": [{module: None}]}]))
    return ["ansible-playbook", str(playbook), "-i", str(api.home / "inventory.json")]


def _address(network: int, number: int) -> str:
    return f"10.{network}.{number // 250}.{number % 250 + 1}"
