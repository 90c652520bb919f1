"""Synthetic hosts: sysfs trees and kernel state made up to resemble public descriptions, not dumps of real machines."""

import ipaddress

from ansible_collections.multinic.gitops.plugins.module_utils.discovery import describe
from ansible_collections.multinic.gitops.plugins.module_utils.netlink import Hop, Link, Route


class SyntheticHost:
    def __init__(self, root):
        self.root, self.links, self.routes = root, [Link(1, "lo", link_type="loopback", addresses=("127.0.0.1/8",))], []

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(f"{text}\n")

    def symlink(self, path, target):
        (self.root / target).mkdir(parents=True, exist_ok=True)
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).symlink_to(self.root / target)

    def pci(self, address, vendor, product, driver, numa=0, **attributes):
        for name, value in {"vendor": f"0x{vendor}", "device": f"0x{product}", "numa_node": numa, **attributes}.items():
            self.write(f"devices/{address}/{name}", value)
        self.symlink(f"devices/{address}/driver", f"drivers/{driver}")
        return address

    def nic(self, name, *addresses, device=None, speed=-1, **link):
        self.links.append(Link(len(self.links) + 1, name, addresses=addresses, **link))
        self.write(f"class/net/{name}/speed", speed)
        if device:
            self.symlink(f"class/net/{name}/device", f"devices/{device}")
        return len(self.links)

    def rdma(self, name, device, link_layer, state="4: ACTIVE", gids=()):
        port = f"class/infiniband/{name}/ports/1"
        self.symlink(f"class/infiniband/{name}/device", f"devices/{device}")
        self.write(f"{port}/state", state)
        self.write(f"{port}/link_layer", link_layer)
        entries = [(kind, address, nic) for address, nic in gids for kind in ("IB/RoCE v1", "RoCE v2")]
        for index, (kind, address, nic) in enumerate(entries):
            packed = ipaddress.IPv6Address(address if ":" in address else f"::ffff:{address}").packed
            self.write(f"{port}/gids/{index}", packed.hex(":", 2))
            self.write(f"{port}/gid_attrs/types/{index}", kind)
            self.write(f"{port}/gid_attrs/ndevs/{index}", nic)
        self.write(f"{port}/gids/{len(entries)}", bytes(16).hex(":", 2))

    def default_route(self, link, gateway, **fields):
        self.routes.append(Route("::/0" if ":" in gateway else "0.0.0.0/0", (Hop(link, gateway),), **fields))

    def facts(self):
        return describe(self.links, self.routes, self.root)


def dgx_like(root, number=1):
    """Eight InfiniBand rails with IPoIB down, and two bonded Ethernet ports for management."""
    host = SyntheticHost(root)
    host.write("module/ib_core/parameters/netns_mode", "Y")
    for bus, index in zip((24, 64, 79, 94, 154, 192, 206, 220), (0, 3, 4, 5, 6, 9, 10, 11), strict=True):
        device = host.pci(f"0000:{bus:02x}:00.0", "15b3", "1021", "mlx5_core", numa=int(bus > 128))
        mac = ":".join(["00"] * 18 + [f"{number:02x}", f"{bus:02x}"])
        host.nic(f"ibp{bus}s0", device=device, link_type="infiniband", mac=mac, mtu=4092, state="down", admin_up=False)
        host.rdma(f"mlx5_{index}", device, "InfiniBand")
    bond = host.nic("bond0", f"10.100.0.{number}/24", kind="bond", speed=200000)
    for bus, index in ((41, 2), (170, 8)):
        device = host.pci(f"0000:{bus:02x}:00.1", "15b3", "1021", "mlx5_core", numa=int(bus > 128))
        host.nic(f"enp{bus}s0f1np1", device=device, master=bond, speed=100000)
        host.rdma(f"mlx5_{index}", device, "Ethernet")
    host.default_route(bond, "10.100.0.254")
    return host


def aws_like(root, number=1):
    """Four ENAs in one /19, each with a default route, and four EFA devices that have no NIC."""
    host = SyntheticHost(root)
    for card, name in enumerate(("ens32", "ens65", "ens129", "ens161")):
        device = host.pci(f"0000:{16 * (card + 1):x}:01.0", "1d0f", "ec20", "ena", numa=card // 2)
        link = host.nic(name, f"10.1.{card}.{number}/19", device=device, mtu=9001)
        host.default_route(link, "10.1.0.254", metric=100 + card)
        host.rdma(
            f"rdmap{16 * (card + 1)}s27",
            host.pci(f"0000:{16 * (card + 1):x}:1b.0", "1d0f", "efa0", "efa"),
            "Unspecified",
        )
    host.nic("eni1a2b3c4d5e6", "fe80::1/64", kind="veth")
    return host


def bond_with_vlan(root, number=1):
    """A RoCE VLAN over a bond of two SR-IOV physical functions, one VF, a virtio NIC, and a CNI's devices."""
    host = SyntheticHost(root)
    host.write("module/ib_core/parameters/netns_mode", "N")
    host.pci("0000:00:03.0", "1af4", "1041", "virtio-pci", numa=-1)
    host.symlink("devices/0000:00:03.0/virtio1/driver", "drivers/virtio_net")
    host.default_route(host.nic("eth0", f"10.100.0.{number}/24", device="0000:00:03.0/virtio1"), "10.100.0.254")
    bond = host.nic("tenant-bond", kind="bond", mtu=9000, speed=200000)
    for function in (0, 1):
        device = host.pci(
            f"0101:3b:00.{function}", "15b3", "101d", "mlx5_core", sriov_totalvfs=8, sriov_numvfs=1 - function
        )
        host.nic(f"ens1f{function}", device=device, master=bond, mtu=9000, speed=100000)
    host.nic("vlan1134", f"10.5.0.{number}/16", kind="vlan", parent=bond, vlan_id=1134, mtu=9000, speed=200000)
    host.rdma(
        "mlx5_bond_0", "0101:3b:00.0", "Ethernet", gids=[("fe80::1", "tenant-bond"), (f"10.5.0.{number}", "vlan1134")]
    )
    host.nic("ens1f0v0", device=host.pci("0101:3b:00.2", "15b3", "101e", "mlx5_core"), admin_up=False, state="down")
    host.symlink("devices/0101:3b:00.2/physfn", "devices/0101:3b:00.0")
    bridge = host.nic("cni0", "10.244.0.1/24", kind="bridge")
    host.nic("veth1a2b3c", kind="veth", master=bridge)
    host.nic("flannel.1", "10.244.0.0/32", kind="vxlan")
    return host
