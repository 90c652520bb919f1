"""Discovery of CPUs, the PCIe tree and accelerators."""

import os
from pathlib import Path

import pytest

from ansible_collections.multinic.gitops.plugins.module_utils.hardware import describe_hardware
from tests.support.machines import SyntheticMachine


@pytest.fixture
def machine(tmp_path):
    return SyntheticMachine(tmp_path)


def test_a_gpu_and_a_nic_below_one_switch(machine):
    root_port = machine.bridge("pci0000:97/0000:97:01.0")
    switch = machine.bridge(f"{root_port}/0000:98:00.0")
    first, second = (machine.bridge(f"{switch}/0000:99:0{slot}.0") for slot in (0, 1))
    machine.function(f"{first}/0000:9a:00.0", "10de", "2330", "0302", "nvidia", 1, width=(8, 16), speed=(2.5, 32))
    card = machine.function(f"{second}/0000:9b:00.0", "15b3", "1021", "0207", "mlx5_core", 1)
    machine.nic("ib0", device=card)
    machine.rdma("mlx5_0", card, "InfiniBand")
    *bridges, gpu, nic = machine.facts()["pciDevices"]
    assert gpu == {
        "pciAddress": "0000:9a:00.0",
        "vendor": "10de",
        "product": "2330",
        "class": "0302",
        "driver": "nvidia",
        "numaNode": 1,
        "accelerator": "gpu",
        "rootComplex": "pci0000:97",
        "bridges": ["0000:97:01.0", "0000:98:00.0", "0000:99:00.0"],
        "link": {"width": 8, "maxWidth": 16, "speed": 2.5, "maxSpeed": 32},
    }
    assert (nic["interfaces"], nic["rdmaDevices"], nic["bridges"][:2]) == (["ib0"], ["mlx5_0"], gpu["bridges"][:2])
    assert [bridge["isBridge"] for bridge in bridges] == [True] * 4


@pytest.mark.parametrize(
    ("vendor", "product", "device_class", "expected"),
    [
        ("8086", "56c0", "0380", "gpu"),
        ("1a03", "2000", "0300", None),
        ("8086", "4940", "0b40", "qat"),
        ("8086", "0b25", "0880", "dsa"),
        ("8086", "09a2", "0880", None),
        ("1da3", "1020", "1200", "accelerator"),
    ],
)
def test_what_counts_as_an_accelerator(machine, vendor, product, device_class, expected):
    machine.function("pci0000:00/0000:00:02.0", vendor, product, device_class)
    assert machine.facts()["pciDevices"][0].get("accelerator") == expected


def test_values_that_mean_unknown_are_left_out(machine):
    path = machine.function("pci0000:00/0000:00:02.0", "8086", "0b25", "0880", numa=-1, width=(0, 255))
    machine.write(f"devices/{path}/current_link_speed", "Unknown")
    assert not {"link", "numaNode"} & machine.facts()["pciDevices"][0].keys()


def test_numa_nodes_with_siblings_gaps_and_no_cpus(machine):
    machine.write("devices/system/node/node1/cpulist", "4-6,7")
    machine.write("devices/system/node/node10/cpulist", "")
    machine.write("devices/system/node/online", "0-1,10")
    _first, second, memory_only = machine.facts()["numaNodes"]
    assert second == {
        "id": 1,
        "cpus": "4-6,7",
        "cpuCount": 4,
        "sockets": [1],
        "memoryBytes": 1 << 30,
        "distances": [21, 10],
    }
    assert (memory_only["id"], memory_only["cpuCount"]) == (10, 0)


def test_enclave_memory_is_summed(machine):
    assert "sgx" not in machine.facts()
    machine.sgx(1 << 30, 1 << 29)
    assert machine.facts()["sgx"] == {"enabled": True, "epcBytes": 3 << 29}


def test_this_machines_own_sysfs():
    facts = describe_hardware(Path("/sys"), [], {})
    assert {device["pciAddress"] for device in facts["pciDevices"]} == {
        path.name for path in Path("/sys/bus/pci/devices").glob("*")
    }
    # A kernel without NUMA support lists no node.
    assert sum(node["cpuCount"] for node in facts["numaNodes"]) in (os.cpu_count(), 0)
