"""A site whose first node boots a real systemd, with a network manager that has its rails."""

import json
import subprocess
import sys
from contextlib import contextmanager

import pytest

from ansible_collections.multinic.gitops.plugins.module_utils.records import NodeError
from lab import booted, sandbox
from lab.booted import NETWORK_MANAGER, NETWORKD, BootedNode
from lab.paths import COLLECTIONS
from tests.support.cluster import wait_until

UNIT, SOCKET = "multinic-gitops-routes.service", "multinic-gitops-routes.socket"
# A NIC that is no rail, and the rails.
ADDRESSES = {"other0": "10.50.0.1/24", "eth1": "10.0.1.1/24", "eth2": "10.0.2.1/24"}
_AGENT = """
import json, sys
from pathlib import Path
sys.path.append(sys.argv[1])
from ansible_collections.multinic.gitops.plugins.module_utils.node import Node
from ansible_collections.multinic.gitops.plugins.module_utils.records import NodeError
places, method, arguments = json.load(sys.stdin)
if method == "inspect":
    arguments[0] = Path(arguments[0])
try:
    print(json.dumps({"value": getattr(Node(*places), method)(*arguments)}))
except NodeError as error:
    print(json.dumps({"error": str(error)}))
"""
_PURGE = """
import sys
sys.path.append(sys.argv[1])
from ansible_collections.multinic.gitops.plugins.module_utils.purge import purge
purge(*sys.argv[2:], check_mode=False)
"""


def require_systemd():
    if not (sandbox.has_real_root() and booted.is_available()):
        pytest.skip("needs root, cgroup v2, and the managers that `make test` unpacks on Debian and Ubuntu")


class Agent:
    """What the modules do, inside the booted node and with the default unit_dir."""

    def __init__(self, machine):
        self.machine, self.python = machine, sys.executable

    def inspect(self, sys_root, bin_dirs):
        return self._call("inspect", str(sys_root), bin_dirs)

    def configure(self, orders, check_mode, _sys_root):
        return self._call("configure", orders, check_mode)

    def purge(self):
        node = self.machine.node
        self.machine.run(self.python, "-c", _PURGE, str(COLLECTIONS), str(node.conf_dir), str(node.data_dir))

    def _call(self, method, *arguments):
        node = self.machine.node
        places = [str(node.conf_dir), str(node.data_dir), None, str(node.home / "rt_tables")]
        request = json.dumps([places, method, arguments])
        answer = json.loads(self.machine.run(self.python, "-c", _AGENT, str(COLLECTIONS), stdin=request))
        if "error" in answer:
            raise NodeError(answer["error"])
        return answer["value"]


class Managed(BootedNode):
    """`manager` is networkd, netplan, NetworkManager or none. `addresses` are what it has for each NIC, or None."""

    def __init__(self, fabric, manager, addresses=ADDRESSES):
        services = {"none": [], "NetworkManager": [NETWORK_MANAGER]}.get(manager, [NETWORKD])
        super().__init__(fabric.nodes["node-1"], services)
        self.fabric, self.manager, self.services, self.addresses = fabric, manager, services, addresses
        self.agent, self.ip = Agent(self), self.node.netns.ip
        fabric.plug(self.node, "other0", "other")
        for nic, address in addresses.items():
            self._describe(nic, address)
        self.write("NetworkManager/conf.d/lab.conf", "[keyfile]\nunmanaged-devices=mgmt0;cni0;veth*\n")

    def power_on(self):
        """With the rails as a kernel finds them. The management NIC keeps its address."""
        self.ip("route flush table all proto 177")
        for nic in ADDRESSES:
            self.ip(f"link set {nic} down mtu 1500", f"address flush dev {nic}")
        for rule in self.rules():
            family = "-6" if ":" in rule else "-4"
            subprocess.run(["ip", family, "-netns", self.node.netns.name, "rule", "del", "pref", "32000"], check=True)
        self.boot()
        if self.manager == "none":
            # As a script of the distribution's would.
            for nic, address in self.addresses.items():
                self.ip(f"link set {nic} up", *([f"address add {address} dev {nic}"] if address else ()))
        self.wait_for_manager()

    def wait_for_manager(self):
        nics = list(self.addresses)
        if self.manager == "NetworkManager":
            states = ["nmcli", "--get-values", "DEVICE,STATE", "device"]
            self.wait_until(lambda: {f"{nic}:connected" for nic in nics} <= set(self.run(*states).splitlines()))
        elif self.services:
            # Once it answers, it has seen what came before.
            self.run("busctl", "call", "org.freedesktop.network1", "/", "org.freedesktop.DBus.Peer", "Ping")
            wanted = (f"--interface={nic}:carrier" for nic in nics)
            self.run("/usr/lib/systemd/systemd-networkd-wait-online", "--timeout=60", *wanted)
        own = " ".join(filter(None, self.addresses.values())).split()
        self.wait_until(lambda: all(address in self.ip("address") for address in own))

    def rules(self):
        rules = self._show("rule") + self._show("-6", "rule")
        return sorted(f"{rule['src']}/{rule['srclen']} {rule['table']}" for rule in rules if rule["priority"] == 32000)

    def routes(self):
        routes = self._show("route", "show", "table", "all", "proto", "177")
        return sorted(" ".join(route.get(key, "") for key in ("dst", "gateway", "dev", "table")) for route in routes)

    def rails(self):
        """Whether each is up, its MTU and its addresses."""
        return {
            link["ifname"]: (
                "UP" in link["flags"],
                link["mtu"],
                sorted(found["local"] for found in link["addr_info"] if found["scope"] == "global"),
            )
            for link in self._show("address")
            if link["ifname"] in ("eth1", "eth2")
        }

    def _show(self, *what):
        return json.loads(subprocess.check_output(["ip", "-json", "-netns", self.node.netns.name, *what]))

    def our_files(self):
        return sorted(str(path.relative_to(self.etc)) for path in self.etc.rglob("*multinic-gitops*"))

    def unit(self, name, key):
        return self.run("systemctl", "show", "--value", f"--property={key}", name).strip()

    def wait_until(self, condition):
        try:
            return wait_until(condition)
        except AssertionError:
            state = self.ip("address", "rule", "route show table all proto 177")
            raise AssertionError(f"It never happened.\n{state}\n{self.log()}") from None

    def _describe(self, nic, address):
        if self.manager == "networkd":
            own = "".join(f"Address={one}\n" for one in (address or "").split())
            self.write(f"systemd/network/10-{nic}.network", f"[Match]\nName={nic}\n[Network]\nIPv6AcceptRA=no\n{own}")
        elif self.manager == "netplan":
            own = {"addresses": [address] if address else [], "accept-ra": False}
            self.write(f"netplan/{nic}.yaml", json.dumps({"network": {"version": 2, "ethernets": {nic: own}}}), 0o600)
        elif self.manager == "NetworkManager":
            own = f"method=manual\naddress1={address}" if address else "method=disabled"
            text = (
                f"[connection]\nid={nic}\ntype=ethernet\ninterface-name={nic}\n[ipv4]\n{own}\n[ipv6]\nmethod=disabled\n"
            )
            self.write(f"NetworkManager/system-connections/{nic}.nmconnection", text, 0o600)


@contextmanager
def managed(site, manager, addresses=ADDRESSES, prepare=lambda _machine: None):
    require_systemd()
    machine, plain_agent = Managed(site.fabric, manager, addresses), site.agent
    site.agent = lambda name: machine.agent if name == "node-1" else plain_agent(name)
    try:
        prepare(machine)
        machine.power_on()
        yield machine
    finally:
        machine.power_off()
