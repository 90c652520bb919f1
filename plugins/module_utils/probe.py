"""A probe: a network namespace that the real CNI plugins attach to the rails, as they would a pod."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from . import cni_files, routing, validation
from .common import parse_object
from .contract import DNS_LABEL, PROBED_PLUGINS, Order
from .echo import Echo, round_trips
from .link_tests import LinkTests, rdma_end
from .namespaces import CLONE_NEWNET, inside
from .netlink import Netlink
from .records import NodeError, Records, read_text, write_atomically
from .table_names import TableNames

# The namespace ends with the process that holds it, so a killed run leaves none for long.
LIFETIME = 1800
SMALL_PACKET = 64
_HOLDER = f"import ctypes, time; print(ctypes.CDLL(None).unshare({CLONE_NEWNET}), flush=True); time.sleep({LIFETIME})"


class Probe:
    def __init__(self, conf_dir: str, data_dir: str, bin_dir: str, rt_tables: str) -> None:
        self._names = TableNames(validation.directory("rt_tables", rt_tables))
        self._conf_dir = validation.directory("conf_dir", conf_dir)
        self._bin_dir = validation.directory("bin_dir", bin_dir)
        self._state = validation.directory("data_dir", data_dir) / ".multinic-probe"
        self._link_tests = LinkTests(self._state.with_name(".multinic-links"))
        self._holder: subprocess.Popen[bytes] | None = None

    def perform(self, options: dict[str, Any]) -> dict[str, Any]:
        if options["phase"] == "attach":
            return {"rails": self.attach(options["rails"])}
        if options["phase"] == "send":
            return {"echoes": self.send(options["targets"])}
        if options["phase"] == "start":
            with inside(self._present_namespace()):
                self._link_tests.start(options["job"], LIFETIME)
            return {"started": True}
        if options["phase"] == "collect":
            return self._link_tests.collect()
        self.detach()
        return {}

    def attach(self, rails: list[dict[str, Any]]) -> dict[str, Any]:
        """Each rail has a `name`, a `network`, a `device`, and a `config` unless the node has a file of that name."""
        self.detach()
        holder = self._holder = subprocess.Popen(
            [sys.executable, "-I", "-c", _HOLDER],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        if holder.stdout is None or holder.stdout.readline().strip() != b"0":
            holder.kill()
            raise NodeError("Cannot make a network namespace. The task needs root's rights.")
        state: dict[str, Any] = {"pid": holder.pid, "inode": _namespace(holder.pid).stat().st_ino, "attached": {}}
        write_atomically(self._state, json.dumps(state))
        results = {rail["name"]: self._attach(rail, f"probe{number}", state) for number, rail in enumerate(rails)}
        with closing(Netlink()) as netlink:
            kernel = routing.read_kernel(netlink)
        records = Records(self._conf_dir).load()
        for rail in rails:
            results[rail["name"]].update(self._local_faults(rail, records.get(rail["network"]), kernel))
        return results

    def send(self, targets: list[dict[str, Any]], patience: float = 1) -> list[dict[str, Any]]:
        """Each target has an `interface`, an `address` and an `mtu`. Gives the time of a small and of a full packet."""
        namespace = self._present_namespace()
        echoes = [
            Echo(found["interface"], found["address"], size)
            for found in targets
            for size in (SMALL_PACKET, found["mtu"])
        ]
        with inside(namespace):
            times = round_trips(echoes, patience)
        return [
            {**found, "small": times[2 * place], "full": times[2 * place + 1]} for place, found in enumerate(targets)
        ]

    def detach(self) -> None:
        self._link_tests.stop()
        state = parse_object(read_text(self._state))
        namespace = self._own_namespace(state)
        for interface, config in state.get("attached", {}).items():
            with suppress(NodeError):
                self._run_plugin("DEL", config, interface, namespace)
        if namespace:
            os.kill(state["pid"], signal.SIGKILL)
        self._state.unlink(missing_ok=True)

    def detach_own(self) -> None:
        """Removes the probe that this object has made, unless a later verification has replaced it."""
        if self._holder and self._own_namespace(parse_object(read_text(self._state))) == _namespace(self._holder.pid):
            self.detach()

    def _present_namespace(self) -> Path:
        namespace = self._own_namespace(parse_object(read_text(self._state)))
        if namespace is None:
            raise NodeError("The probe has gone. Another verification may have run at the same time.")
        return namespace

    def _attach(self, rail: dict[str, Any], interface: str, state: dict[str, Any]) -> dict[str, Any]:
        namespace = _namespace(state["pid"])
        try:
            state["attached"][interface] = config = self._config(rail)
            # Before the plugin runs, so that the next probe frees the lease if this one is killed.
            write_atomically(self._state, json.dumps(state))
            result = self._run_plugin("ADD", config, interface, namespace)
        except NodeError as error:
            return {"error": str(error)}
        addresses = [found["address"].partition("/")[0] for found in result["ips"]]
        with inside(namespace), closing(Netlink()) as netlink:
            mtu = next(link.mtu for link in netlink.links() if link.name == interface)
            rdma = {"rdma": rdma_end(addresses[0], interface)} if rail.get("rdma") else {}
        return {"interface": interface, "mtu": mtu, "addresses": addresses, **rdma}

    def _config(self, rail: dict[str, Any]) -> dict[str, Any]:
        if not DNS_LABEL.fullmatch(rail["name"]):
            raise NodeError(f"{rail['name']!r} is not a NAD's name.")
        path = self._conf_dir / cni_files.file_name(rail["name"])
        config = rail.get("config") or parse_object(read_text(path))
        plugin = (config.get("plugins") or [{}])[0]
        if plugin.get("type") not in PROBED_PLUGINS or plugin.get("ipam", {}).get("type") not in (
            "host-local",
            "static",
        ):
            raise NodeError(f"{path} is missing, or is not as a run wrote it.")
        return {**plugin, "name": rail["name"], "cniVersion": config["cniVersion"]}

    def _run_plugin(
        self, command: str, config: dict[str, Any], interface: str, namespace: Path | None
    ) -> dict[str, Any]:
        environment = {
            "CNI_COMMAND": command,
            "CNI_CONTAINERID": "multinic-probe",
            "CNI_NETNS": str(namespace or ""),
            "CNI_IFNAME": interface,
            "CNI_PATH": str(self._bin_dir),
        }
        program = self._bin_dir / Path(config["type"]).name
        try:
            done = subprocess.run(
                [program],
                input=json.dumps(config),
                env=environment,
                capture_output=True,
                text=True,
                timeout=60,
                check=False,
            )
        except subprocess.TimeoutExpired as error:
            raise NodeError(f"{program} did not finish within {error.timeout:.0f} s.") from error
        except OSError as error:
            raise NodeError(f"Cannot run {program}: {error.strerror}. Check multinic_cni_bin_dir.") from error
        if done.returncode:
            raise NodeError(f"{config['type']}: {parse_object(done.stdout).get('msg') or done.stderr.strip()}")
        return parse_object(done.stdout)

    def _local_faults(self, rail: dict[str, Any], record: Order | None, kernel: routing.Kernel) -> dict[str, Any]:
        """What the node can tell by itself, also of peers that it will not probe."""
        link = next((link for link in kernel.links if link.name == rail["device"]), None)
        # Routes that the daemon installed are in no record.
        order = record or rail.get("order", {})
        named = self._names.find(rail.get("table_name", rail["network"])) if order and not record else None
        table = record["table"] if record else named
        lacking = routing.difference(order, table or -1, kernel)
        routes = [
            route.destination for route, _onlink in lacking.put_routes if link and route.hops[0].link == link.number
        ]
        rules = [f"from {rule.source}" for rule in lacking.add_rules]
        return {
            "state": link.state if link else "absent",
            **({"device_mtu": link.mtu} if link else {}),
            "missing_routes": (rules + routes)[:5],
        }

    @staticmethod
    def _own_namespace(state: dict[str, Any]) -> Path | None:
        """None once the holder has ended, even if another process has its number by now."""
        with suppress(OSError, KeyError):
            namespace = _namespace(state["pid"])
            if (
                namespace.stat().st_ino == state["inode"]
                and _HOLDER.encode() in (namespace.parents[1] / "cmdline").read_bytes()
            ):
                return namespace
        return None


def _namespace(pid: int) -> Path:
    return Path(f"/proc/{int(pid)}/ns/net")
