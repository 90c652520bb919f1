"""A network's rails as its spec asks for them."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from ....module_utils.contract import DNS_LABEL, Nic
from ...engine.findings import Refusal, missing_library
from ...engine.intent.schema import TEXT, validate
from ...engine.kube.objects import Obj
from .addresses import Range, parse_address, parse_prefix
from .nic_settings import NicSettings, parse_settings

try:
    import jmespath
except ImportError:
    HAS_JMESPATH = False
else:
    HAS_JMESPATH = True

_SELECTORS = ("supernet", "interfaceName", "pciAddress", "match", "deviceClass")
_RESOURCE = re.compile(r"[a-z0-9][-a-z0-9.]*/[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?", re.ASCII)


@dataclass(frozen=True)
class RailSpec:
    # One from spec.rails has a name. One from masterNets or discovery has its exact network instead.
    name: str = ""
    network: Range | None = None
    supernet: Range | None = None
    interface_names: tuple[str, ...] = ("*",)
    pci_address: str = "*"
    match: str = ""
    device_class: str = ""
    gateway: str = ""
    gateways: tuple[str, ...] = ()
    resource_name: str = ""
    # Laid over spec.ipam, for an IPAM that is not ours.
    ipam: Obj = field(default_factory=dict)
    # From its own and the network's host and vlan. None where the NIC is left as it is.
    settings: NicSettings | None = None

    @cached_property
    def net_address(self) -> str:
        prefix = self.network or self.supernet or (self.settings.own_subnet if self.settings else None)
        return prefix.cidr if prefix else ""

    @cached_property
    def key(self) -> str:
        return self.name or self.net_address

    @property
    def nic_range(self) -> Range | None:
        """A range that is known to hold its NICs' own addresses."""
        return self.supernet or (self.settings.subnet if self.settings else None)

    @property
    def takes_bare_nics(self) -> bool:
        """Whether host.subnet will put a NIC into the supernet, and another selector says which NIC."""
        subnet = self.settings.subnet if self.settings else None
        has_selector = self.interface_names != ("*",) or self.pci_address != "*" or self.match or self.device_class
        return bool(subnet and self.supernet and self.supernet.covers(subnet) and has_selector)

    def describes(self, nic: Nic) -> bool:
        """The selectors that are not about addresses."""
        if not any(fnmatchcase(nic["interfaceName"], pattern) for pattern in self.interface_names):
            return False
        if not fnmatchcase(nic.get("pciAddress", ""), self.pci_address):
            return False
        try:
            found = jmespath.search(self.match, nic) if self.match else True
        except jmespath.exceptions.JMESPathTypeError:
            # Such as starts_with(driver, 'mlx') on a NIC that has no driver.
            return False
        except (jmespath.exceptions.JMESPathError, TypeError, ValueError, RecursionError) as error:
            raise Refusal(f"spec.rails[{self.name}].match cannot be evaluated: {error}. Correct it.") from None
        return _is_truthy(found)


def parse_rails(spec: Obj) -> tuple[RailSpec, ...]:
    """Empty when the rails are to be discovered."""
    if spec.get("rails") and spec.get("masterNets"):
        raise Refusal(
            "spec.rails and spec.masterNets are both set. Keep one; a rail's `supernet` does masterNets' job."
        )
    rails = [_parse(spec, rail, f"spec.rails[{position}]") for position, rail in enumerate(spec.get("rails", ()))]
    rails += [
        RailSpec(network=parse_prefix(text, f"spec.masterNets[{position}]"), settings=parse_settings(spec))
        for position, text in enumerate(spec.get("masterNets", ()))
    ]
    keys = [rail.key for rail in rails]
    for key in keys:
        if keys.count(key) > 1:
            raise Refusal(f"spec.{'rails' if spec.get('rails') else 'masterNets'} lists {key} twice. Keep one.")
    return tuple(rails)


def _parse(spec: Obj, rail: Obj, path: str) -> RailSpec:
    if not DNS_LABEL.fullmatch(rail["name"]):
        raise Refusal(f"{path}.name is {rail['name']!r}. Use lower-case letters, digits and '-'.")
    if not any(rail.get(selector) for selector in _SELECTORS):
        raise Refusal(f"{path} selects no NIC. Add one of: {', '.join(_SELECTORS)}.")
    if rail.get("gateway") and rail.get("gateways"):
        raise Refusal(f"{path} has both gateway and gateways. Keep one.")
    if "resourceName" in rail and not _RESOURCE.fullmatch(rail["resourceName"]):
        raise Refusal(f"{path}.resourceName is {rail['resourceName']!r}. Write prefix/name, such as rdma/rail0.")
    if rail.get("match"):
        _check_expression(rail["match"], f"{path}.match")
    return RailSpec(
        name=rail["name"],
        supernet=parse_prefix(rail["supernet"], f"{path}.supernet") if rail.get("supernet") else None,
        interface_names=_patterns(rail.get("interfaceName", ""), f"{path}.interfaceName"),
        pci_address=_with_domain(rail.get("pciAddress", "").lower()) or "*",
        match=rail.get("match", ""),
        device_class=rail.get("deviceClass", ""),
        gateway=rail.get("gateway", ""),
        gateways=tuple(parse_address(text, f"{path}.gateways") for text in rail.get("gateways", ())),
        resource_name=rail.get("resourceName", ""),
        ipam=rail.get("ipam", {}),
        settings=parse_settings(spec, rail, path),
    )


def _patterns(written: Any, path: str) -> tuple[str, ...]:
    """A CRD cannot say "text, or a list of it", so the API server has not checked this."""
    if not isinstance(written, list):
        return (validate(written, TEXT, path) or "*",)
    patterns = tuple(validate(written, {"type": "array", "items": TEXT}, path))
    if not (patterns and all(patterns)):
        raise Refusal(f"{path} is an empty list, or has an empty name. List names or patterns, such as [eth1, ens5f*].")
    return patterns


def _with_domain(pci_address: str) -> str:
    # lspci leaves out a domain of zero.
    return f"0000:{pci_address}" if re.fullmatch(r"[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]", pci_address) else pci_address


def _check_expression(expression: str, path: str) -> None:
    if not HAS_JMESPATH:
        raise missing_library("jmespath")
    try:
        jmespath.compile(expression)
    except (jmespath.exceptions.JMESPathError, RecursionError) as error:
        problem = str(error).splitlines()[0].rstrip(":")
        raise Refusal(f"{path} is not valid JMESPath: {problem}. Write it like numaNode == `0`.") from None


def _is_truthy(value: Any) -> bool:
    """As JMESPath has it: zero is true."""
    return value is not None and value is not False and value not in ("", [], {})
