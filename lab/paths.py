"""Where the lab keeps things, and the environment that points tools at them."""

from __future__ import annotations

import os
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
CACHE = CHECKOUT / ".cache"
COLLECTIONS = CACHE / "collections"
CONDA = CACHE / "conda"
CONDA_FOR_OLDEST_KUBERNETES = CACHE / "conda-oldest-kubernetes"
CONDA_FOR_TESTS = CACHE / "conda-for-tests"
CONDA_FOR_ARGO_CD = CACHE / "conda-argocd"
CONDA_FOR_KYVERNO = CACHE / "conda-kyverno"
CNI_PLUGINS = CONDA / "lib" / "cni"
DEBIAN = CACHE / "debian"
DEBIANS_ETCD = CACHE / "etcd"
GUEST = CACHE / "guest"
GUEST_KERNEL = GUEST / "vmlinuz"
GUEST_INITRD = GUEST / "initrd"
MANAGERS = CACHE / "managers"
INVENTORY = CHECKOUT / "inventories" / "lab"

# On the sandbox's own tmpfs, so it ends with the sandbox.
RUNTIME = Path("/run/lab")


class LabError(Exception):
    """The lab cannot go on; the message says why."""


def tool_environment() -> dict[str, str]:
    """The caller's environment, less anything that could name a real cluster, plus the lab's tools."""
    foreign = ("K8S_AUTH_", "KUBERNETES_", "KUBECONFIG")
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(foreign) and not name.lower().endswith("_proxy")
    }
    tools = [Path(sys.executable).parent, CACHE / "bin", environment.get("PATH", os.defpath), "/usr/sbin", "/sbin"]
    return environment | {
        "PATH": os.pathsep.join(map(str, tools)),
        "ANSIBLE_COLLECTIONS_PATH": str(COLLECTIONS),
        "ANSIBLE_HOME": str(CACHE / "ansible"),
        "HYPOTHESIS_STORAGE_DIRECTORY": str(CACHE / "hypothesis"),
        "KUBECACHEDIR": str(RUNTIME / "kubectl"),
    }
