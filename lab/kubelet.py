"""A real kubelet and containerd on one of the fabric's nodes, with a file system and processes of its own."""

from __future__ import annotations

import json
import os
import select
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from lab.fabric import Node
from lab.install import debian_library_path
from lab.paths import CHECKOUT, CNI_PLUGINS, CONDA, DEBIAN, RUNTIME, LabError

CONF_DIR = "/etc/cni/multus/net.d"
DATA_DIR = "/run/cni/networks"
SOCKET = "/run/containerd/containerd.sock"
_RUNC = ("runc", "--root", "/run/containerd/runc/k8s.io")
_FROM_ETC = ("passwd", "group", "ld.so.cache", "os-release", "nsswitch.conf")
# A kubelet sets these for the whole machine. Ours gets files in their place.
_SYSCTLS = (
    *("vm/overcommit_memory", "vm/panic_on_oom", "kernel/panic", "kernel/panic_on_oops"),
    *("kernel/keys/root_maxkeys", "kernel/keys/root_maxbytes"),
)
_BOOT = """set -e
hostname {name}
cd {home}
for name in {sysctls}; do
    copy=$(mktemp -p .); cat /proc/sys/$name > $copy; mount --bind $copy /proc/sys/$name
done
mount --rbind /sys/fs/cgroup cgroup
mount -t sysfs sysfs /sys
mount --move cgroup /sys/fs/cgroup
mount -t tmpfs -o mode=755 node /var/lib
mount -t tmpfs -o mode=755 node /var/log
mkdir -p etc/cni/multus/net.d run/cni/networks .{runtime}
mount --bind net.d .{conf_dir}
mount --bind leases .{data_dir}
mount --bind {runtime} .{runtime}
mount --rbind etc /etc
mount --rbind run /run
# No hostPath volume may write to the real machine.
mount -o remount,bind,ro /
mount --make-rshared /
echo 1 > /proc/sys/net/ipv4/ip_forward
echo ready
# As PID 1, it reaps the shims.
while :; do sleep 3600 & wait; done
"""
_CONTAINERD = """version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{sandbox_image}"
restrict_oom_score_adj = true
disable_apparmor = true
# Containers stay below the cgroup that started the lab, and have no limits of their own.
disable_cgroup = true
containerd.snapshotter = "{snapshotter}"
cni.bin_dir = "{home}/cni"
"""
_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "containerRuntimeEndpoint": f"unix://{SOCKET}",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "failSwapOn": False,
    "makeIPTablesUtilChains": False,
    "localStorageCapacityIsolation": False,
    "evictionHard": {},
    # An image that is collected cannot be pulled again.
    "imageGCHighThresholdPercent": 100,
    "oomScoreAdj": 0,
    "volumePluginDir": "/var/lib/kubelet/volume-plugins",
}


class Kubelet:
    """Inside the node, Multus's confDir and host-local's dataDir are at their usual paths."""

    def __init__(self, node: Node, kubeconfig: Path, pod_subnet: str, sandbox_image: str) -> None:
        self.node = node
        self._kubeconfig = kubeconfig
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._snapshotter = "overlayfs" if "overlay" in Path("/proc/filesystems").read_text() else "native"
        self._environment = os.environ | {
            "PATH": f"{DEBIAN}/usr/bin:{DEBIAN}/usr/sbin:{os.environ['PATH']}",
            "LD_LIBRARY_PATH": debian_library_path(),
        }
        self._write_files(pod_subnet, sandbox_image)
        self._init = self._boot()
        self._start("containerd", "containerd")

    def start(self, arguments: Sequence[str] = (), config: Mapping[str, Any] | None = None) -> None:
        """Start the kubelet, or restart it. `config` goes into its KubeletConfiguration."""
        self.stop()
        (self.node.home / "etc/kubelet.json").write_text(json.dumps(_KUBELET | dict(config or {})))
        own = ["--config=/etc/kubelet.json", f"--kubeconfig={self._kubeconfig}", f"--node-ip={self.node.address}"]
        self._start("kubelet", str(CONDA / "bin/kubelet"), *own, *arguments)

    def stop(self) -> None:
        """Its containers go on running."""
        if process := self._processes.pop("kubelet", None):
            _end(process)

    def run(self, *command: str) -> str:
        """A command inside the node, as its root."""
        done = subprocess.run(self._inside(command), env=self._environment, capture_output=True, text=True, timeout=300)
        if done.returncode:
            raise LabError(f"{shlex.join(command)} failed on {self.node.name}: {done.stderr}")
        return done.stdout

    def configure_multus(self, **settings: Any) -> None:
        """Change keys of Multus's configuration, such as namespaceIsolation. containerd sees the file change."""
        path = self.node.home / "etc/cni/net.d/00-multus.conf"
        draft = path.with_suffix(".tmp")
        draft.write_text(json.dumps(json.loads(path.read_text()) | settings))
        draft.replace(path)

    def import_image(self, archive: Path) -> None:
        for _attempt in range(600):
            if (self.node.home / SOCKET.lstrip("/")).exists():
                break
            time.sleep(0.05)
        self.run("ctr", "--namespace=k8s.io", "images", "import", f"--snapshotter={self._snapshotter}", str(archive))

    def log_tails(self) -> str:
        return "\n".join(f"--- {log}\n{log.read_text()[-2000:]}" for log in sorted(self.node.home.glob("*.log")))

    def close(self) -> None:
        self.stop()
        # Cgroups are the one thing that would outlive the namespaces.
        with suppress(LabError):
            for container in self.run(*_RUNC, "list", "--quiet").split():
                with suppress(LabError):
                    self.run(*_RUNC, "delete", "--force", container)
        for process in (*self._processes.values(), self._init):
            _end(process)

    def _write_files(self, pod_subnet: str, sandbox_image: str) -> None:
        home = self.node.home
        for directory in ("net.d", "leases", "cgroup", "cni", "etc/containerd", "etc/cni/net.d"):
            (home / directory).mkdir(parents=True, exist_ok=True)
        for name in _FROM_ETC:
            with suppress(FileNotFoundError):
                shutil.copy(Path("/etc", name), home / "etc")
        default_network = {
            "cniVersion": "0.3.1",
            "name": "pods",
            "type": "bridge",
            "isDefaultGateway": True,
            "ipam": {"type": "host-local", "subnet": pod_subnet},
        }
        multus = {
            "cniVersion": "0.3.1",
            "name": "multus",
            "type": "multus",
            "kubeconfig": str(self._kubeconfig),
            "confDir": CONF_DIR,
            "delegates": [default_network],
        }
        stand_in = ["env", f"PYTHONPATH={CHECKOUT}", sys.executable, "-S", "-m", "lab.multus_cni"]
        program = [os.environ["LAB_MULTUS"]] if os.environ.get("LAB_MULTUS") else stand_in
        settings = _CONTAINERD.format(sandbox_image=sandbox_image, snapshotter=self._snapshotter, home=home)
        for name, text in {
            "etc/hosts": "127.0.0.1 localhost\n",
            "etc/resolv.conf": "",
            "etc/machine-id": f"{os.urandom(16).hex()}\n",
            "etc/containerd/config.toml": settings,
            "etc/cni/net.d/00-multus.conf": json.dumps(multus),
            "cni/multus": f"#!/bin/sh\nexec {shlex.join(program)}\n",
        }.items():
            (home / name).write_text(text)
        (home / "cni/multus").chmod(0o755)
        for plugin in CNI_PLUGINS.iterdir():
            (home / "cni" / plugin.name).symlink_to(plugin)

    def _boot(self) -> subprocess.Popen[bytes]:
        places = {"home": self.node.home, "runtime": RUNTIME, "conf_dir": CONF_DIR, "data_dir": DATA_DIR}
        script = _BOOT.format(name=self.node.name, sysctls=" ".join(_SYSCTLS), **places)
        unshare = ["unshare", "--mount", "--uts", "--ipc", "--pid", "--fork", "--mount-proc", "--kill-child"]
        with self.node.netns.entered():
            init = subprocess.Popen(
                [*unshare, "sh", "-c", script], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, start_new_session=True
            )
        assert init.stdout
        with init.stdout:
            said = init.stdout.readline().decode()
        if said != "ready\n":
            _end(init)
            raise LabError(f"{self.node.name} did not boot: {said}")
        return init

    def _inside(self, command: Sequence[str]) -> list[str]:
        namespaces = ["--mount", "--uts", "--ipc", "--net", f"--pid=/proc/{self._init.pid}/ns/pid_for_children"]
        return ["nsenter", f"--target={self._init.pid}", *namespaces, *command]

    def _start(self, name: str, *command: str) -> None:
        with (self.node.home / f"{name}.log").open("ab") as log:
            self._processes[name] = subprocess.Popen(
                self._inside(command), env=self._environment, stdout=log, stderr=log, start_new_session=True
            )


def _end(process: subprocess.Popen[bytes]) -> None:
    """Also waits for its children. nsenter ends before the kubelet that it forked has given up its ports."""
    children = []
    with suppress(OSError):
        for child in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split():
            children.append(os.pidfd_open(int(child)))
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    for descriptor in children:
        select.select([descriptor], [], [], 10)
        os.close(descriptor)
