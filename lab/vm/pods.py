"""Pods in a guest. Each is a network namespace, which the real CNI plugins attach from the files that a run wrote."""

from __future__ import annotations

import json
import shlex
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lab.multus_standin import Attachment, Devices, Multus, NadLookup, run_plugins
from lab.vm.guest import PATIENCE, Guest

CONF_DIR, BIN_DIR = "/etc/cni/multus/net.d", "/opt/cni/bin"
# The port on which perftest's two ends exchange their queue pairs.
_PERFTEST_PORT = 18515
WRITES, WRITE_BYTES = 20, 16384


class GuestPod:
    """Stands in for a kubelet's pod. Soft-RoCE on each of its interfaces stands in for the NIC's own RDMA device."""

    def __init__(self, guest: Guest, name: str) -> None:
        self.guest, self.name = guest, name
        self.addresses: dict[str, str] = {}
        self._attachments: list[Attachment] = []

    def start(self, annotation: str, find_nad: NadLookup, devices: Devices | None = None) -> GuestPod:
        with tempfile.TemporaryDirectory() as conf_dir:
            files = self.guest.run(
                f'ip netns add {self.name}; for f in {CONF_DIR}/*.conflist; do cat "$f"; printf "\\0"; done'
            )
            for number, text in enumerate(files.split("\0")[:-1]):
                Path(conf_dir, f"{number}.conflist").write_text(text)
            wanted = Multus({"confDir": conf_dir}, find_nad, devices or {}).networks(annotation, "default")
        for attachment in wanted:
            self._attachments.append(attachment)
            result = run_plugins("ADD", attachment, self.name, f"/run/netns/{self.name}", self._run_plugin)
            self.addresses[attachment.interface] = result["ips"][0]["address"].partition("/")[0]
            self.run(f"rdma link add {self.device(attachment.interface)} type rxe netdev {attachment.interface}")
        return self

    def network_status(self) -> list[dict[str, object]]:
        """Returns what Multus would write into the annotation network-status."""
        return [
            {"name": one.network, "interface": one.interface, "ips": [self.addresses[one.interface]]}
            for one in self._attachments
        ]

    def device(self, interface: str) -> str:
        return f"{self.name}-{interface}"

    def run(self, command: str) -> str:
        return self.guest.run(f"ip netns exec {self.name} {command}")

    def stop(self) -> None:
        for interface in self.addresses:
            self.run(f"rdma link delete {self.device(interface)}")
        for attachment in reversed(self._attachments):
            run_plugins("DEL", attachment, self.name, f"/run/netns/{self.name}", self._run_plugin)
        self.guest.run(f"ip netns delete {self.name}")

    def _run_plugin(self, plugin: str, request: str, environment: dict[str, str]) -> str:
        variables = shlex.join(f"{name}={value}" for name, value in environment.items())
        return self.guest.run(f"env CNI_PATH={BIN_DIR} {variables} {BIN_DIR}/{plugin}", request)


def write_over_rdma(client: GuestPod, server: GuestPod, interface: str) -> int:
    """Run ib_write_bw between two pods, and return how many packets the server's RDMA device has received of it.

    Its bandwidth says nothing here, and is 0 whenever a busy machine keeps it from measuring the processor's clock.
    """
    limit = f"timeout {PATIENCE // 3}"

    def command(pod: GuestPod) -> str:
        # Entry 1 of the device's GID table is the interface's IPv4 address.
        options = f"--ib-dev={pod.device(interface)} --gid-index=1 --iters={WRITES} --size={WRITE_BYTES} --CPU-freq"
        return f"{limit} ib_write_bw {options}"

    def received() -> int:
        return int(json.loads(server.run(f"rdma -j statistic show link {server.device(interface)}/1"))[0]["rcvd_pkts"])

    before, is_listening = received(), f"ss -Htln sport :{_PERFTEST_PORT} | grep -q ."
    with ThreadPoolExecutor(1) as pool:
        serving = pool.submit(server.run, command(server))
        server.run(f"{limit} sh -c 'until {is_listening}; do sleep 0.5; done'")
        client.run(f"{command(client)} {server.addresses[interface]}")
        serving.result()
    return received() - before
