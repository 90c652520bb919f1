"""A stand-in for a guest's kubelet and containerd, and for the scheduler. The real runc runs each container.

A container gets the command, user, capabilities, namespaces and mounts of its spec, as containerd would give them.
Its image is the guest's /usr. What differs from the real ones:

- There is no seccomp profile, no masked path and no default network.
- An answer that is in the log is put into the termination message, since nothing serves logs.
- A container that asks for a device gets all of /dev/infiniband, since soft-RoCE makes a probe's device only later.
- A ConfigMap's Python files come with their bytecode, since compiling is slow under emulation.
"""

from __future__ import annotations

import hashlib
import io
import json
import shlex
import subprocess
import tarfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

from lab.apiserver import ApiServer
from lab.light import nads_of
from lab.multus_standin import NETWORKS, Devices
from lab.paths import DEBIAN
from lab.vm.guest import PATIENCE, Guest
from lab.vm.pods import GuestPod

Obj = dict[str, Any]
HOME, POLL_SECONDS = "/run/pods", 1
_RUNC, _ROOT = f"{HOME}/runc", f"{HOME}/root"
_INSTALL = f"""mkdir -p {_ROOT}/etc; busybox tar -x -C {HOME}; chmod +x {_RUNC}
cp -a /bin /sbin /lib /lib64 {_ROOT}; cp -a /etc/ld.so.cache /etc/libibverbs.d {_ROOT}/etc
modprobe ib_uverbs; mkdir -p /dev/infiniband"""
# The major number of /dev/infiniband/uverbs*.
_VERBS = 231


class GuestKubelet:
    def __init__(self, guest: Guest, api: ApiServer, devices: Devices) -> None:
        """`devices` has, for each resource, the IDs that a pod gets."""
        self._guest, self._api, self._devices = guest, api, devices
        self._pods: dict[str, Future[None]] = {}
        self._unpacked: set[str] = set()
        self._lock, self._stopping, self._pool = threading.Lock(), threading.Event(), ThreadPoolExecutor(8)
        self._send(f"rm -rf {HOME}; {_INSTALL}", {"runc": (DEBIAN / "usr/sbin/runc").read_bytes()})
        self._watching = self._pool.submit(self._watch)

    def close(self) -> None:
        """Stops the pods, and raises what has gone wrong with any."""
        self._stopping.set()
        self._pool.shutdown()
        for done in (self._watching, *self._pods.values()):
            done.result()

    def _watch(self) -> None:
        while not self._stopping.wait(POLL_SECONDS):
            for pod in self._api.call("GET", "/api/v1/pods")["items"]:
                if _node_of(pod) == self._guest.name and pod["metadata"]["uid"] not in self._pods:
                    self._pods[pod["metadata"]["uid"]] = self._pool.submit(self._serve, pod)

    def _serve(self, pod: Obj) -> None:
        spec, name = pod["spec"], pod["metadata"]["name"]
        if "nodeName" not in spec:
            binding = {"metadata": {"name": name}, "target": {"kind": "Node", "name": self._guest.name}}
            self._api.call("POST", f"{_path(pod)}/binding", binding)
        with ExitStack() as stack:
            stack.callback(self._api.call, "DELETE", f"{_path(pod)}?gracePeriodSeconds=0")
            if not spec.get("hostNetwork"):
                stack.callback(self._sandbox(pod).stop)
            volumes = {volume["name"]: self._volume(pod, volume) for volume in spec["volumes"]}
            for kind in ("initContainer", "container"):
                states: dict[str, Obj] = {}
                for container in spec.get(f"{kind}s", ()):
                    for state in self._run(pod, container, volumes) if self._live(pod) else ():
                        states[container["name"]] = {key: container[key] for key in ("name", "image")} | {
                            "state": state
                        }
                        status = {f"{kind}Statuses": list(states.values())}
                        self._api.call("PATCH", f"{_path(pod)}/status", {"status": status})
            while self._live(pod):
                self._stopping.wait(POLL_SECONDS)

    def _live(self, pod: Obj) -> Obj | None:
        live = None if self._stopping.is_set() else self._api.call("GET", _path(pod))
        return live if live and "deletionTimestamp" not in live["metadata"] else None

    def _sandbox(self, pod: Obj) -> GuestPod:
        metadata, asked = pod["metadata"], {name for one in pod["spec"]["containers"] for name in _devices_of(one)}
        devices = {resource: ids for resource, ids in self._devices.items() if resource in asked}
        sandbox = GuestPod(self._guest, metadata["name"])
        sandbox.start(metadata["annotations"][NETWORKS], nads_of(self._api), devices)
        sandbox.run("ip link set lo up")
        for setting in pod["spec"]["securityContext"].get("sysctls", ()):
            sandbox.run(shlex.join(["busybox", "sysctl", "-w", f"{setting['name']}={setting['value']}"]))
        status = json.dumps(sandbox.network_status())
        annotations = {"k8s.v1.cni.cncf.io/network-status": status}
        self._api.call("PATCH", f"{_path(pod)}/status", {"metadata": {"annotations": annotations}})
        return sandbox

    def _volume(self, pod: Obj, volume: Obj) -> str:
        """Returns its directory on the guest."""
        if "hostPath" in volume:
            return str(volume["hostPath"]["path"])
        directory = f"{HOME}/{pod['metadata']['name']}/{volume['name']}"
        script = f"mkdir -p -m 777 {directory}"
        for source in volume.get("projected", {}).get("sources", ()):
            path = f"/api/v1/namespaces/{pod['metadata']['namespace']}/configmaps/{source['configMap']['name']}"
            script += f"; cp -a {self._files(self._api.call('GET', path)['data'])}/. {directory}"
        self._guest.run(script)
        return directory

    def _files(self, data: dict[str, str]) -> str:
        directory = f"{HOME}/{hashlib.sha256(json.dumps(data).encode()).hexdigest()}"
        with self._lock:
            if directory not in self._unpacked:
                compiling = f"; python3 -S -m compileall -q {directory}" if "pod_entry.py" in data else ""
                script = f"mkdir {directory}; busybox tar -x -C {directory}{compiling}"
                self._send(script, {name: text.encode() for name, text in data.items()})
                self._unpacked.add(directory)
        return directory

    def _run(self, pod: Obj, container: Obj, volumes: dict[str, str]) -> Iterator[Obj]:
        """Runs the container, and yields each of its states."""
        name = f"{pod['metadata']['name']}.{container['name']}"
        bundle = f"{HOME}/{name}"
        # The runtime makes a hostPath that is missing.
        script = "".join(f"[ -e {path} ] || mkdir -p {path}; " for path in volumes.values())
        script += f"mkdir {bundle}; cd {bundle}; cat >config.json; install -m 666 /dev/null message"
        self._guest.run(script, json.dumps(_config(pod, container, volumes, f"{bundle}/message")))
        command = f"{_RUNC} run --no-new-keyring --bundle {bundle} {name} >{bundle}/log 2>&1"
        shown = None
        with subprocess.Popen(self._ssh(command), stdin=subprocess.DEVNULL) as process:
            yield {"running": {}}
            while process.poll() is None:
                live = self._live(pod)
                if live is None:
                    self._guest.run(f"{_RUNC} kill {name} KILL || true")
                elif shown != live["metadata"].get("annotations"):
                    shown = live["metadata"].get("annotations")
                    self._show_annotations(live, volumes)
                time.sleep(POLL_SECONDS)
        message, _zero, log = self._guest.run(f'cat {bundle}/message; printf "\\0"; cat {bundle}/log').partition("\0")
        text = log if process.returncode or log.startswith("multinic-gitops-answer:") else message
        yield {"terminated": {"exitCode": process.returncode, "message": text}}

    def _show_annotations(self, pod: Obj, volumes: dict[str, str]) -> None:
        for volume in pod["spec"]["volumes"]:
            for item in volume.get("downwardAPI", {}).get("items", ()):
                key, path = item["fieldRef"]["fieldPath"].split("'")[1], f"{volumes[volume['name']]}/{item['path']}"
                self._guest.run(f"cat >{path}.new; mv {path}.new {path}", pod["metadata"]["annotations"].get(key, ""))

    def _send(self, script: str, files: dict[str, bytes]) -> None:
        """Runs a script that reads the files as a tar archive."""
        content = io.BytesIO()
        with tarfile.open(fileobj=content, mode="w", format=tarfile.GNU_FORMAT) as archive:
            for name, data in files.items():
                entry = tarfile.TarInfo(name)
                entry.size = len(data)
                archive.addfile(entry, io.BytesIO(data))
        subprocess.run(self._ssh(f"set -e; {script}"), input=content.getvalue(), timeout=PATIENCE, check=True)

    def _ssh(self, command: str) -> list[str]:
        return [str(self._guest.home / "ssh"), self._guest.address, command]


def _path(pod: Obj) -> str:
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"


def _node_of(pod: Obj) -> str:
    """Returns the node that it names, or the only one that its affinity allows."""
    spec = pod["spec"]
    if "nodeName" in spec:
        return str(spec["nodeName"])
    (term,) = spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"]
    return str(term["matchFields"][0]["values"][0])


def _devices_of(container: Obj) -> list[str]:
    return [name for name in container.get("resources", {}).get("limits", {}) if "/" in name]


def _config(pod: Obj, container: Obj, volumes: dict[str, str], message: str) -> Obj:
    """Returns the container's OCI configuration."""

    def bind(source: str, target: str, is_read_only: bool = False) -> Obj:
        options = ["rbind", "rprivate", "ro" if is_read_only else "rw"]
        return {"type": "bind", "source": source, "destination": target, "options": options}

    security, has_devices = container["securityContext"], bool(_devices_of(container))
    assert security["capabilities"]["drop"] == ["ALL"], "the runtime's default capabilities are not known here"
    capabilities = [f"CAP_{name}" for name in security["capabilities"].get("add", ())]
    always_read_only = {one["name"] for one in pod["spec"]["volumes"] if one.keys() & {"projected", "downwardAPI"}}
    mounts = [
        {"type": "proc", "source": "proc", "destination": "/proc"},
        {"type": "tmpfs", "source": "tmpfs", "destination": "/dev", "options": ["mode=755"]},
        {"type": "sysfs", "source": "sysfs", "destination": "/sys", "options": ["ro"]},
        bind("/usr", "/usr", is_read_only=True),
        bind(message, "/dev/termination-log"),
        *([bind("/dev/infiniband", "/dev/infiniband")] if has_devices else []),
        *(
            bind(volumes[one["name"]], one["mountPath"], one.get("readOnly") or one["name"] in always_read_only)
            for one in sorted(container.get("volumeMounts", ()), key=lambda one: one["mountPath"])
        ),
    ]
    namespaces: list[Obj] = [{"type": kind} for kind in ("mount", "pid", "ipc")]
    if not pod["spec"].get("hostNetwork"):
        namespaces.append({"type": "network", "path": f"/run/netns/{pod['metadata']['name']}"})
    verbs = [{"allow": True, "type": "c", "major": _VERBS, "access": "rw"}] if has_devices else []
    return {
        "ociVersion": "1.0.2",
        "root": {"path": _ROOT, "readonly": security["readOnlyRootFilesystem"]},
        "process": {
            "args": [*container["command"], *container.get("args", ())],
            "cwd": container.get("workingDir", "/"),
            "env": ["PATH=/usr/sbin:/usr/bin"],
            "user": {"uid": security["runAsUser"], "gid": security.get("runAsGroup", 0)},
            "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), capabilities),
            "noNewPrivileges": not security["allowPrivilegeEscalation"],
        },
        "mounts": mounts,
        "linux": {
            "namespaces": namespaces,
            "readonlyPaths": ["/proc/sys"],
            "resources": {"devices": [{"allow": False, "access": "rwm"}, *verbs]},
        },
    }
