"""A node trusts no name or path that it is sent."""

from __future__ import annotations

import ipaddress
import re
from pathlib import Path
from typing import Any

from .contract import DNS_LABEL, FILE_MARKER, PLUGIN_NAME, LinkSettings, Order
from .records import NodeError, data_dir_of

# No character that a systemd unit or a shell would interpret.
_DIRECTORY = re.compile(r"(/[-A-Za-z0-9_.+@=]+)+/?")
_INTERFACE = re.compile(r"[^\s/:]{1,15}")
_LINK_NUMBERS = {"mtu": range(68, 1 << 16), "vfs": range(1 << 16), "vlan": range(1, 4095)}
_LONGEST_TRIAL = 3600
# The container runtime takes the first file here as the cluster's default network.
_RUNTIME_DIRECTORIES = (Path("/etc/cni/net.d"), Path("/etc/kubernetes/cni/net.d"))


def directory(option: str, value: str, variable: str = "") -> Path:
    """An error names the `variable` from which the option has its value, if there is one."""
    name = variable or option
    if not _DIRECTORY.fullmatch(value) or ".." in value.split("/"):
        raise NodeError(f"{name} is {value!r}. Give an absolute path of letters, digits and -_.+@=, with no '..'.")
    if option == "conf_dir" and Path(value) in _RUNTIME_DIRECTORIES:
        raise NodeError(
            f"{name} is {value}, where a file of ours could become every pod's default network. "
            "Give Multus's confDir, which is /etc/cni/multus/net.d by default."
        )
    return Path(value)


def check_order(order: Order) -> None:
    name = order["name"]
    try:
        _require(DNS_LABEL.fullmatch(name), "the name is not a DNS label")
        for cni_name, config in order["files"].items():
            _require(re.fullmatch(rf"{name}-[0-9]+", cni_name), f"file {cni_name!r} is not named {name}-<index>")
            _require(config["name"] == cni_name, f"file {cni_name} holds another CNI name")
            _require(config[FILE_MARKER] == name, f"file {cni_name} is marked for another network")
            for plugin in config["plugins"]:
                for program in (plugin["type"], plugin.get("ipam", plugin)["type"]):
                    _require(PLUGIN_NAME.fullmatch(program), f"{program!r} is not a plugin's name")
        for cni_name, pods in order.get("seeds", {}).items():
            _require(cni_name in order["files"], f"seeds names {cni_name!r}, which is none of its files")
            for address in pods:
                _require("%" not in address and ipaddress.ip_address(address), f"{address!r} is not a lease")
        for address in order.get("leaked", {}).get("addresses", ()):
            _require("%" not in address and ipaddress.ip_address(address), f"{address!r} is not a lease")
        if order.get("seeds") or order.get("replaces_daemon") or order.get("leaked"):
            directory("dataDir", str(data_dir_of(order) or "/run"))
        for settings in order.get("links", ()):
            _check_link(settings)
        if order.get("trial"):
            _require(re.fullmatch(r"[0-9a-f]+", order["trial"]["id"]), "the trial's ID is not a hexadecimal number")
            _require(0 < order["trial"]["seconds"] <= _LONGEST_TRIAL, "the trial's time is out of range")
        if order["routing"]:
            _check_routing(order["routing"], order["peers"])
    except KeyError as error:
        raise NodeError(f"The order for {name!r} lacks the key {error}.") from error
    except (AttributeError, TypeError, ValueError) as error:
        raise NodeError(f"The order for {name!r} is refused: {error}.") from error


def _check_link(settings: LinkSettings) -> None:
    for name in (settings["name"], settings.get("parent", settings["name"])):
        _require(_INTERFACE.fullmatch(name) and name not in (".", ".."), f"{name!r} is not an interface name")
    _require(settings.get("parent") != settings["name"], f"{settings['name']} is its own parent")
    _require(("parent" in settings) == ("vlan" in settings), "a VLAN interface needs both parent and vlan")
    for key, allowed in _LINK_NUMBERS.items():
        value = settings.get(key, allowed.start)
        _require(isinstance(value, int) and value in allowed, f"{key} of {settings['name']} is {value!r}")
    for address in (*settings.get("addresses", ()), *settings.get("kept", ())):
        _require(address == str(ipaddress.ip_interface(address)), f"{address!r} is not an address with its length")


def _check_routing(routing: dict[str, Any], peers: dict[str, list[list[str]]]) -> None:
    for source in routing["sources"]:
        _require(_network(source).prefixlen, "a rule from everywhere would capture the node's own traffic")
    for rail in routing["rails"]:
        _require(_INTERFACE.fullmatch(rail["device"]), f"{rail['device']!r} is not an interface name")
        for prefix in rail["ranges"] + rail["blocks"]:
            _network(prefix)
        for address in rail["gateways"] + rail["addresses"]:
            ipaddress.ip_address(address)
        for prefix, via in peers.get(str(rail["index"]), ()):
            _require(_network(prefix).version == ipaddress.ip_address(via).version, f"{prefix} cannot go via {via}")


def _network(prefix: str) -> ipaddress.IPv4Network | ipaddress.IPv6Network:
    _require("/" in prefix, f"{prefix!r} has no prefix length")
    return ipaddress.ip_network(prefix)


def _require(condition: object, complaint: str) -> None:
    if not condition:
        raise ValueError(complaint)
