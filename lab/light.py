"""The light lab: an API server and three nodes on two rails, as inventories/lab describes them."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from lab.apiserver import ApiServer
from lab.cloud import account
from lab.cloud.server import CloudStandIn
from lab.fabric import Fabric, two_rails
from lab.multus_standin import NadLookup
from lab.paths import INVENTORY, RUNTIME

ENI_VARIABLES = RUNTIME / "eni.json"


@contextmanager
def light_lab() -> Iterator[tuple[ApiServer, Fabric]]:
    with closing(ApiServer(RUNTIME / "api")) as api, closing(Fabric(RUNTIME)) as fabric:
        two_rails(fabric)
        api.install_nad_crd()
        for node in fabric.nodes.values():
            api.register_node(node.name, node.address)
        os.environ.update(KUBECONFIG=str(api.kubeconfig), ANSIBLE_INVENTORY=str(INVENTORY))
        # Molecule would remember having prepared an earlier lab.
        os.environ["MOLECULE_EPHEMERAL_DIRECTORY"] = str(RUNTIME / "molecule")
        yield api, fabric


@contextmanager
def cloud_of(api: ApiServer, fabric: Fabric) -> Iterator[None]:
    """Makes each node an instance of the cloud's stand-in, and writes the variables that point `eni` at it."""
    region = account.small_region()
    for name in fabric.nodes:
        api.call("PATCH", f"/api/v1/nodes/{name}", account.add_node(region, name, "vsw-a1"))
    with closing(CloudStandIn(region)) as cloud:
        variables = {f"eni_{name}": value for name, value in account.variables(cloud.url).items()}
        ENI_VARIABLES.write_text(json.dumps(variables, indent=2) + "\n")
        yield


def nads_of(api: ApiServer) -> NadLookup:
    def find(namespace: str, name: str) -> Any:
        return api.call("GET", f"/apis/k8s.cni.cncf.io/v1/namespaces/{namespace}/network-attachment-definitions/{name}")

    return find
