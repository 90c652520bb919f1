"""A real kube-apiserver and etcd."""

from __future__ import annotations

import json
import os
import secrets
import socket
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import urllib3
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from lab.audit import AuditLog
from lab.netns import Netns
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
SERVICE_ADDRESS = "10.96.0.1"
# The two plugins wait for a controller-manager.
_ALONE = ("--bind-address=127.0.0.1", "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition")
_WITH_KUBELETS = ("--bind-address=0.0.0.0", "--kubelet-preferred-address-types=InternalIP")
_MUTATING_POLICIES = (
    "--feature-gates=MutatingAdmissionPolicy=true",
    "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
)


@dataclass(frozen=True)
class ControlPlane:
    """Where the API server of a cluster with kubelets and controllers listens."""

    netns: Netns
    address: str


class ApiServer:
    """On loopback, unless it is given a control plane. `audit=True` fills `self.audit`.

    `kubernetes` and `etcd` are the prefixes in which those are installed.
    """

    def __init__(
        self,
        home: Path,
        mutating_policies: bool = True,
        audit: bool = False,
        control_plane: ControlPlane | None = None,
        flags: Sequence[str] = (),
        kubernetes: Path = CONDA,
        etcd: Path = CONDA,
    ) -> None:
        home.mkdir(parents=True)
        self.home = home
        self.token = secrets.token_hex(16)
        self.kubeconfig = home / "kubeconfig"
        self.certificate = home / "certs" / "apiserver.crt"
        self.audit = AuditLog(home / "audit.jsonl")
        self._control_plane = control_plane
        self._kubernetes, self._etcd = kubernetes, etcd
        self._processes: list[subprocess.Popen[bytes]] = []
        port, etcd_port, peer_port = (443, 2379, 2380) if control_plane else free_ports(3)
        address = control_plane.address if control_plane else "127.0.0.1"
        self.url = f"https://{address}:{port}"
        self._write_credentials()
        clients, peer = f"http://127.0.0.1:{etcd_port}", f"http://127.0.0.1:{peer_port}"
        self.start(
            "etcd",
            f"--data-dir={home}/etcd",
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peer}",
        )
        self.start(
            "kube-apiserver",
            f"--etcd-servers={clients}",
            f"--secure-port={port}",
            f"--cert-dir={home}/certs",
            f"--token-auth-file={home}/tokens.csv",
            f"--service-account-key-file={home}/accounts.key",
            f"--service-account-signing-key-file={home}/accounts.key",
            "--service-account-issuer=https://lab.invalid",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--authorization-mode=RBAC",
            "--allow-privileged",
            f"--advertise-address={address}",
            "--endpoint-reconciler-type=none",
            *(_WITH_KUBELETS if control_plane else _ALONE),
            *(_MUTATING_POLICIES if mutating_policies else ()),
            *(self.audit.flags() if audit else ()),
            *flags,
        )
        self._http = urllib3.PoolManager(ca_certs=str(self.certificate), retries=False, timeout=30)
        self.wait_for("/readyz")
        self.wait_for("/api/v1/namespaces/default")

    def call(self, method: str, path: str, body: Mapping[str, Any] | None = None) -> Any:
        """One request as the administrator. PATCH is a merge patch. A missing object gives None."""
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": content_type}
        reply = self._send(method, path, headers, None if body is None else json.dumps(body).encode())
        if reply.status == 404 and method != "POST":
            return None
        if reply.status >= 400:
            raise LabError(f"{method} {path}: {reply.status} {reply.data.decode()}")
        return json.loads(reply.data) if reply.data.startswith(b"{") else reply.data.decode()

    def _send(self, method: str, path: str, headers: dict[str, str], body: bytes | None) -> Any:
        return self._http.request(method, self.url + path, headers=headers, body=body)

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

    def service_account_token(self, namespace: str, name: str) -> str:
        """A real token, good for an hour. The account is created if it is missing; its namespace must exist."""
        accounts = f"/api/v1/namespaces/{namespace}/serviceaccounts"
        if self.call("GET", f"{accounts}/{name}") is None:
            self.call("POST", accounts, {"metadata": {"name": name}})
        return str(self.call("POST", f"{accounts}/{name}/token", {"spec": {}})["status"]["token"])

    def service_account_kubeconfig(self, namespace: str, name: str) -> Path:
        path = self.home / f"kubeconfig-{namespace}-{name}"
        self._write_kubeconfig(path, name, self.service_account_token(namespace, name))
        return path

    def cpu_seconds(self) -> float:
        """Returns the processor time that kube-apiserver has used."""
        fields = Path(f"/proc/{self._processes[1].pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def close(self) -> None:
        for process in reversed(self._processes):
            process.kill()
            process.wait()

    def start(self, program: str, *arguments: str) -> None:
        """Run a part of the control plane beside the API server, until `close`."""
        place = self._control_plane.netns.entered() if self._control_plane else nullcontext()
        with (self.home / f"{program}.log").open("wb") as log, place:
            prefix = self._kubernetes if program.startswith("kube") else self._etcd
            command = [str(prefix / "bin" / program), *arguments]
            self._processes.append(subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True))

    def _write_credentials(self) -> None:
        key = ec.generate_private_key(ec.SECP256R1()).private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        )
        (self.home / "accounts.key").write_bytes(key)
        (self.home / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        self._write_kubeconfig(self.kubeconfig, "admin", self.token)

    def _write_kubeconfig(self, path: Path, user: str, token: str) -> None:
        cluster = {"server": self.url, "certificate-authority": str(self.certificate)}
        kubeconfig = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": user}}],
            "current-context": "lab",
        }
        path.write_text(json.dumps(kubeconfig))


def free_ports(count: int) -> list[int]:
    listeners = [socket.create_server(("127.0.0.1", 0)) for _index in range(count)]
    ports = [int(listener.getsockname()[1]) for listener in listeners]
    for listener in listeners:
        listener.close()
    return ports
