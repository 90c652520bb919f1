"""A real kube-apiserver and etcd on loopback."""

from __future__ import annotations

import json
import secrets
import socket
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import urllib3
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from lab.paths import CONDA, LabError

NAD_CRD = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "network-attachment-definitions.k8s.cni.cncf.io"},
    "spec": {
        "group": "k8s.cni.cncf.io",
        "scope": "Namespaced",
        "names": {
            "kind": "NetworkAttachmentDefinition",
            "plural": "network-attachment-definitions",
            "shortNames": ["net-attach-def"],
        },
        "versions": [
            {
                "name": "v1",
                "served": True,
                "storage": True,
                "schema": {
                    "openAPIV3Schema": {
                        "type": "object",
                        "properties": {"spec": {"type": "object", "properties": {"config": {"type": "string"}}}},
                    }
                },
            }
        ],
    },
}
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


class ApiServer:
    def __init__(self, home: Path) -> None:
        home.mkdir(parents=True)
        self.home = home
        self.token = secrets.token_hex(16)
        self.kubeconfig = home / "kubeconfig"
        self.certificate = home / "certs" / "apiserver.crt"
        self._processes: list[subprocess.Popen[bytes]] = []
        port, etcd_port, peer_port = _free_ports(3)
        self.url = f"https://127.0.0.1:{port}"
        self._write_credentials()
        etcd, peer = f"http://127.0.0.1:{etcd_port}", f"http://127.0.0.1:{peer_port}"
        self._start(
            "etcd",
            f"--data-dir={home}/etcd",
            f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}",
            f"--listen-peer-urls={peer}",
        )
        self._start(
            "kube-apiserver",
            f"--etcd-servers={etcd}",
            f"--secure-port={port}",
            f"--cert-dir={home}/certs",
            f"--token-auth-file={home}/tokens.csv",
            f"--service-account-key-file={home}/accounts.key",
            f"--service-account-signing-key-file={home}/accounts.key",
            "--service-account-issuer=https://lab.invalid",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--authorization-mode=RBAC",
            "--allow-privileged",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            # These wait for a controller-manager, and the light lab has none.
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
        )
        self._http = urllib3.PoolManager(ca_certs=str(self.certificate), retries=False, timeout=30)
        self.wait_for("/readyz")
        self.wait_for("/api/v1/namespaces/default")

    def call(self, method: str, path: str, body: Mapping[str, Any] | None = None) -> Any:
        """One request as the administrator. PATCH is a merge patch. A missing object gives None."""
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": content_type}
        reply = self._http.request(method, self.url + path, headers=headers, json=body)
        if reply.status == 404 and method != "POST":
            return None
        if reply.status >= 400:
            raise LabError(f"{method} {path}: {reply.status} {reply.data.decode()}")
        return reply.json() if reply.data.startswith(b"{") else reply.data.decode()

    def wait_for(self, path: str) -> None:
        for _attempt in range(900):
            try:
                if self.call("GET", path) is not None:
                    return
            except (LabError, urllib3.exceptions.HTTPError):
                pass
            if any(process.poll() is not None for process in self._processes):
                break
            time.sleep(0.1)
        logs = "\n".join(log.read_text()[-1500:] for log in self.home.glob("*.log"))
        raise LabError(f"The API server never served {path}:\n{logs}")

    def install_nad_crd(self) -> None:
        """What installing Multus would do."""
        self.call("POST", CRDS, NAD_CRD)
        self.wait_for("/apis/k8s.cni.cncf.io/v1/network-attachment-definitions")

    def register_node(self, name: str, address: str) -> None:
        """What a kubelet would do."""
        status = {"addresses": [{"type": "InternalIP", "address": address}]}
        self.call("POST", "/api/v1/nodes", {"metadata": {"name": name}, "status": status})

    def close(self) -> None:
        for process in reversed(self._processes):
            process.kill()
            process.wait()

    def _start(self, program: str, *arguments: str) -> None:
        with (self.home / f"{program}.log").open("wb") as log:
            command = [str(CONDA / "bin" / program), *arguments]
            self._processes.append(subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True))

    def _write_credentials(self) -> None:
        key = ec.generate_private_key(ec.SECP256R1()).private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        )
        (self.home / "accounts.key").write_bytes(key)
        (self.home / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        cluster = {"server": self.url, "certificate-authority": str(self.certificate)}
        kubeconfig = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": self.token}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "admin"}}],
            "current-context": "lab",
        }
        self.kubeconfig.write_text(json.dumps(kubeconfig))


def _free_ports(count: int) -> list[int]:
    listeners = [socket.create_server(("127.0.0.1", 0)) for _index in range(count)]
    ports = [int(listener.getsockname()[1]) for listener in listeners]
    for listener in listeners:
        listener.close()
    return ports
