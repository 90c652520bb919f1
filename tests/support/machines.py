"""Synthetic sysfs trees with CPUs and a PCIe hierarchy: made up, not dumps of real machines."""

from ansible_collections.multinic.gitops.plugins.module_utils.hardware import describe_hardware
from tests.support.hosts import SyntheticHost


class SyntheticMachine(SyntheticHost):
    def __init__(self, root, sockets=2, cores=4):
        super().__init__(root)
        for socket in range(sockets):
            node, first = f"devices/system/node/node{socket}", socket * cores
            self.write(f"{node}/cpulist", f"{first}-{first + cores - 1}")
            self.write(f"{node}/meminfo", f"Node {socket} MemTotal:       1048576 kB")
            self.write(f"{node}/distance", " ".join("10" if other == socket else "21" for other in range(sockets)))
            for cpu in range(first, first + cores):
                self.write(f"devices/system/cpu/cpu{cpu}/topology/physical_package_id", socket)

    def function(self, path, vendor, product, device_class, driver="pcieport", numa=0, width=None, speed=None):
        """`path` is such as pci0000:15/0000:15:01.0/0000:16:00.0. Width and speed are (current, maximum)."""
        attributes = {"class": f"0x{device_class}00"}
        for position, prefix in enumerate(("current", "max")):
            attributes |= {f"{prefix}_link_width": width[position]} if width else {}
            attributes |= {f"{prefix}_link_speed": f"{speed[position]:.1f} GT/s PCIe"} if speed else {}
        self.symlink(f"bus/pci/devices/{path.rpartition('/')[2]}", f"devices/{path}")
        return self.pci(path, vendor, product, driver, numa, **attributes)

    def bridge(self, path, **details):
        return self.function(path, "1000", "c030", "0604", **details)

    def modules(self, *names):
        for name in names:
            self.write(f"module/{name}/initstate", "live")

    def sgx(self, *epc_bytes):
        self.write("class/misc/sgx_enclave/dev", "10:125")
        for node, size in enumerate(epc_bytes):
            self.write(f"devices/system/node/node{node}/x86/sgx_total_bytes", size)

    def facts(self):
        network = super().facts()
        return network | describe_hardware(self.root, network["interfaces"], network["rdma"])
