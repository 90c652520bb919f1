"""The light lab: an API server and three nodes on two rails, as inventories/lab describes them."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from lab.apiserver import ApiServer
from lab.fabric import Fabric, two_rails
from lab.multus_standin import NadLookup
from lab.paths import INVENTORY, RUNTIME


@contextmanager
def light_lab() -> Iterator[tuple[ApiServer, Fabric]]:
    with closing(ApiServer(RUNTIME / "api")) as api, closing(Fabric(RUNTIME)) as fabric:
        two_rails(fabric)
        api.install_nad_crd()
        for node in fabric.nodes.values():
            api.register_node(node.name, node.address)
        os.environ.update(
            KUBECONFIG=str(api.kubeconfig), ANSIBLE_INVENTORY=str(INVENTORY), ANSIBLE_REMOTE_TMP=str(RUNTIME / "tmp")
        )
        yield api, fabric


def nads_of(api: ApiServer) -> NadLookup:
    def find(namespace: str, name: str) -> Any:
        return api.call("GET", f"/apis/k8s.cni.cncf.io/v1/namespaces/{namespace}/network-attachment-definitions/{name}")

    return find
