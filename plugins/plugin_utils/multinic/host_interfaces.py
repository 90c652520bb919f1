"""HostInterface objects: what is remembered of each node's NICs between runs."""

from __future__ import annotations

from ...module_utils.common import known, natural
from ..engine.objects import Obj, marked
from .kinds import HOST_INTERFACE

# The Node's boot at the last visit.
BOOT_ID = "multinic.fms.io/boot-id"


def stored_nics(spec: Obj) -> list[Obj]:
    return [*spec.get("interfaces", ()), *spec.get("otherInterfaces", ())]


def remember(stored: list[Obj], seen: list[Obj]) -> list[Obj]:
    """A rail's NIC that is not seen may be lent to a pod, so it stays listed until another takes its place."""

    def is_replaced(old: Obj) -> bool:
        identity = [key for key in ("interfaceName", "mac", "pciAddress", "hostIP") if old.get(key)]
        return any(old[key] == nic.get(key) for nic in seen for key in identity)

    return seen + [old | {"missing": True} for old in stored if "leftOut" not in old and not is_replaced(old)]


def host_interface(name: str, nics: list[Obj], rdma: Obj, decommissioned: str, boot_id: str = "") -> Obj:
    # Pods' own devices would rewrite the object at every run.
    lasting = sorted((nic for nic in nics if not nic.get("transient")), key=lambda nic: natural(nic["interfaceName"]))
    devices = [
        device
        | {
            "ports": [
                {key: value for key, value in port.items() if key != "roceV2Gids"} for port in device.get("ports", ())
            ]
        }
        for device in rdma.get("devices", ())
    ]
    # Upstream takes everything under `interfaces` for a rail.
    upstream = {"hostName": name, "interfaces": [nic for nic in lasting if "leftOut" not in nic]}
    ours = {
        "otherInterfaces": [_steady(nic) for nic in lasting if "leftOut" in nic],
        "rdma": known(rdma | {"devices": devices}),
        "decommissioned": decommissioned,
    }
    return marked(HOST_INTERFACE.new(name, spec=upstream | known(ours)), None, known({BOOT_ID: boot_id}))


def _steady(nic: Obj) -> Obj:
    """A bridge takes these from its ports, which come and go with the pods."""
    return {
        key: value for key, value in nic.items() if nic.get("kind") != "bridge" or key not in ("mac", "state", "speed")
    }
