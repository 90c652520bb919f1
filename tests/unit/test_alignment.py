"""The alignment report, from synthetic sysfs trees."""

import pytest

from ansible_collections.multinic.gitops.plugins.module_utils.kubelet import describe_kubelet
from ansible_collections.multinic.gitops.plugins.plugin_utils.topology.html import render_alignment_page
from ansible_collections.multinic.gitops.plugins.plugin_utils.topology.report import (
    INSTANCE_TYPE,
    align,
    alignment_lines,
    rails_by_subnet,
)
from tests.support.gpu_servers import ALIGNED, gpu_server
from tests.support.machines import SyntheticMachine

IDLE = {"speed": (2.5, 32)}


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    facts = gpu_server(tmp_path_factory.mktemp("sound")).facts() | {"kubelet": ALIGNED}
    return {"node-1": facts, "node-2": facts}


def oddities(facts, labels=None):
    return [tuple(found.values()) for found in align(facts, labels or {}, rails_by_subnet(facts))["oddities"]]


def test_a_sound_fleet_has_one_layout_and_each_gpu_its_nic(sound):
    alignment = align(sound, {}, rails_by_subnet(sound))
    gpu = alignment["nodes"][0]["numaNodes"][1]["devices"][0]
    assert (alignment["oddities"], gpu["nearestNics"], gpu["shares"]) == ([], ["ib2"], "PCIe switch")
    assert alignment_lines(alignment) == [
        "node-1, node-2: topology manager single-numa-node per pod, CPU manager static",
        "NUMA NODE  CPUS  PCIE SWITCH   NICS                    ACCELERATORS",
        "0          0-3   0000:11:00.0  ib0 (rail 10.0.0.0/24)  gpu 0000:13:00.0",
        "0          0-3   0000:21:00.0  ib1 (rail 10.0.1.0/24)  gpu 0000:23:00.0",
        "1          4-7   0000:31:00.0  ib2 (rail 10.0.2.0/24)  gpu 0000:33:00.0",
        "1          4-7   0000:41:00.0  ib3 (rail 10.0.3.0/24)  gpu 0000:43:00.0",
    ]


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        (
            {"rails": (0, 2, 1, 3)},
            [
                ("rail", "10.0.1.0/24 (ib2) is on NUMA node 1, and on 0"),
                ("rail", "10.0.2.0/24 (ib1) is on NUMA node 0"),
            ],
        ),
        (
            {"without": ["gpu3"]},
            [
                ("missing", "3 gpu devices, and its peers have 4. Nothing answers at 0000:43:00.0"),
                ("rail", "no PCIe switch"),
            ],
        ),
        ({"without": ["nic3"]}, [("missing", "3 nic devices, and its peers have 4")]),
        ({"links": {"nic1": {"width": (8, 16)}}}, [("link", "ib1 runs at x8 of x16. Reseat")]),
        (
            {"links": {"nic1": {"speed": (16, 32)}, "slot1": {"speed": (16, 16)}}},
            [("link", "16 GT/s of 32 GT/s. That is all")],
        ),
        ({"links": {"uplink0": {"width": (4, 16)}}}, [("link", "switch above gpu 0000:13:00.0, ib0 runs at x4")]),
        ({"links": {"gpu0": {"speed": (8, 32)}}}, [("link", "gpu 0000:13:00.0 runs at 8 GT/s")]),
        ({"links": {"gpu0": IDLE}}, [("link", "An idle GPU does that too")]),
        ({"links": {f"gpu{n}": IDLE for n in range(4)}}, []),
        ({"links": {f"gpu{n}": IDLE for n in range(4)} | {"gpu0": IDLE | {"width": (8, 16)}}}, [("link", "x8 of x16")]),
        ({"names": {0: "enp1s0"}}, []),
        ({"without": ["gpu0", "gpu1", "gpu2", "gpu3"], "cores": 2}, []),
    ],
)
def test_only_the_odd_node_is_flagged(sound, tmp_path, fault, expected):
    found = oddities(sound | {"node-3": gpu_server(tmp_path, 3, **fault).facts() | {"kubelet": ALIGNED}})
    assert [(node, kind) for node, kind, _detail in found] == [("node-3", kind) for kind, _text in expected]
    assert all(text in detail for (_node, _kind, detail), (_same, text) in zip(found, expected, strict=True))


def test_of_two_nodes_the_one_with_fewer_gpus_is_odd_and_a_rail_is_in_doubt_on_both(sound, tmp_path):
    other = gpu_server(tmp_path, 2, rails=(0, 1, 2, 3), without=["gpu0"]).facts()
    assert {found[:2] for found in oddities(sound | {"node-2": other})} == {("node-2", "missing")}
    assert oddities(sound | {"node-2": other}, {"node-2": {INSTANCE_TYPE: "three-gpus"}}) == []
    swapped = gpu_server(tmp_path / "swapped", 2, rails=(2, 1, 0, 3)).facts()
    assert {found[:2] for found in oddities(sound | {"node-2": swapped})} == {("node-1", "rail"), ("node-2", "rail")}


def test_on_a_routed_fabric_rails_go_by_name(tmp_path):
    def server(number, **details):
        return gpu_server(tmp_path / str(number), rails=range(number * 4, number * 4 + 4), **details).facts()

    found = oddities({"a": server(1), "b": server(2), "c": server(3, names={0: "ib3", 3: "ib0"})})
    assert [(node, detail[:14]) for node, _kind, detail in found] == [("c", "Rail ib0 (ib0)"), ("c", "Rail ib3 (ib3)")]


@pytest.mark.parametrize(
    ("kubelet", "message"),
    [
        ({"topologyManagerPolicy": "none"}, "does not align"),
        ({"topologyManagerPolicy": "best-effort"}, "admits pods that it cannot align"),
        ({"cpuManagerPolicy": "none"}, "no pod's CPUs are pinned"),
    ],
)
def test_a_policy_that_defeats_alignment(sound, tmp_path, kubelet, message):
    ((node, kind, detail),) = oddities(sound | {"node-3": sound["node-1"] | {"kubelet": ALIGNED | kubelet}})
    assert (node, kind, message in detail) == ("node-3", "policy", True)
    assert oddities({"small": SyntheticMachine(tmp_path, sockets=1).facts() | {"kubelet": ALIGNED | kubelet}}) == []


def test_a_strict_policy_strands_the_gpus_of_a_socket_with_no_rail(tmp_path):
    ((_node, _kind, detail),) = oddities(
        {"a": gpu_server(tmp_path, without=["nic2", "nic3"]).facts() | {"kubelet": ALIGNED}}
    )
    assert detail.startswith("NUMA node 1 has a GPU and no rail")


def test_firmware_that_hides_the_topology(sound, tmp_path):
    flat = SyntheticMachine(tmp_path / "flat", sockets=1, cores=8)
    flat.function("pci0000:00/0000:00:01.0", "15b3", "1021", "0200", numa=-1)
    assert oddities({"a": flat.facts()}) == []
    assert any("1 NUMA node, and its peers have 2" in found[2] for found in oddities(sound | {"a": flat.facts()}))
    vague = SyntheticMachine(tmp_path / "vague")
    vague.nic("ib0", "10.0.0.1/24", device=vague.function("pci0000:00/0000:00:01.0", "15b3", "1021", "0200", numa=-1))
    assert "no NUMA node for ib0" in oddities({"a": vague.facts()})[0][2]


def add_odd_nic(machine, driver="mlx5_core"):
    """A card on a quarter of its lanes, below a slow switch, and with no NUMA node."""
    above = "pci0000:90"
    for bus in range(3):
        above = machine.bridge(f"{above}/0000:9{bus}:00.0", width=(1, 4))
    return machine.function(f"{above}/0000:93:00.0", "15b3", "1021", "0200", driver, numa=-1, width=(1, 4))


def as_management(machine, device):
    machine.default_route(machine.nic("eno1", "10.100.0.3/24", device=device), "10.100.0.254")
    machine.rdma("mlx5_9", device, "Ethernet")


def as_management_bond(machine, device):
    bond = machine.nic("bond0", "10.100.0.3/24", kind="bond")
    machine.nic("eno1", device=device, master=bond)
    machine.default_route(bond, "10.100.0.254")


def as_spare(machine, device):
    machine.nic("eno1", device=device, admin_up=False, state="down")


def as_unplugged_infiniband(machine, device):
    as_spare(machine, device)
    machine.rdma("mlx5_9", device, "InfiniBand", state="1: DOWN")


def as_bare_infiniband(machine, device):
    as_spare(machine, device)
    machine.rdma("mlx5_9", device, "InfiniBand")


def as_second_port_of_a_rail(machine, device):
    bond = machine.nic("bond0", kind="bond")
    first = machine.function("pci0000:00/0000:00:01.0", "15b3", "1021", "0200")
    machine.nic("eno0", device=first, master=bond)
    machine.nic("eno1", device=device, master=bond)
    machine.nic("vlan7", "10.7.0.3/24", kind="vlan", parent=bond, vlan_id=7)


def as_physical_function(machine, device):
    as_spare(machine, device)
    virtual = machine.function(f"{device[:-1]}1", "15b3", "101e", "0200")
    machine.symlink(f"devices/{virtual}/physfn", f"devices/{device}")


@pytest.mark.parametrize(
    ("use", "driver", "is_flagged"),
    [
        (as_management, "mlx5_core", False),
        (as_management_bond, "mlx5_core", False),
        (as_spare, "mlx5_core", False),
        (as_unplugged_infiniband, "mlx5_core", False),
        (None, "mlx5_core", False),
        (None, "vfio-pci", True),
        (as_bare_infiniband, "mlx5_core", True),
        (as_second_port_of_a_rail, "mlx5_core", True),
        (as_physical_function, "mlx5_core", True),
    ],
)
def test_a_nic_is_flagged_only_if_pods_use_it(tmp_path, use, driver, is_flagged):
    machine = gpu_server(tmp_path)
    device = add_odd_nic(machine, driver)
    if use:
        use(machine, device)
    kinds = [kind for _node, kind, _detail in oddities({"a": machine.facts()})]
    assert kinds == (["link", "link", "numa"] if is_flagged else [])


def test_where_the_networks_are_known_a_nic_of_none_is_not_flagged(tmp_path):
    facts = {"a": gpu_server(tmp_path, links={"nic1": {"width": (8, 16)}}).facts()}
    assert align(facts, {}, {"a": {"ib0": "first"}})["oddities"] == []
    assert [found["kind"] for found in align(facts, {}, {"a": {"ib1": "first"}})["oddities"]] == ["link"]


def test_neither_an_absent_spare_nic_nor_a_rail_without_an_address_is_missing(sound, tmp_path):
    spared = gpu_server(tmp_path / "spared", 3)
    as_spare(spared, add_odd_nic(spared))
    assert oddities({"a": sound["node-1"], "b": spared.facts(), "c": spared.facts()}) == []
    rails = {name: {f"ib{number}": str(number) for number in range(count)} for name, count in (("a", 4), ("b", 3))}
    assert align(dict.fromkeys("ab", sound["node-1"]), {}, rails)["oddities"] == []


def test_the_page_escapes_what_nodes_say_and_stays_small(sound, tmp_path):
    odd = gpu_server(tmp_path, names={0: "<b>x"}, links={"nic0": {"width": (8, 16)}}).facts()
    facts = {f"n{number}": sound["node-1"] for number in range(999)} | {"odd": odd}
    page = render_alignment_page(align(facts, {}, rails_by_subnet(facts)))
    assert ("1 of 1000 nodes is odd" in page, "<b>x" in page, "&lt;b&gt;x" in page) == (True, False, True)
    assert len(page) < 10_000


@pytest.mark.parametrize(
    ("arguments", "files", "expected"),
    [
        ([], {}, "none container none"),
        (
            ["--config", "/k/c.yaml"],
            {"c.yaml": "topologyManagerPolicy: 'restricted' # topologyManagerPolicy: none\r\ncpuManagerPolicy: static"},
            "restricted container static",
        ),
        (
            ["--config=/k/c.json"],
            {"c.json": '{"cpuManagerPolicyOptions":{},"topologyManagerScope":"pod"}'},
            "none pod none",
        ),
        (
            ["--config=/k/c", "--config-dir=/k/d", "--cpu-manager-policy=static"],
            {
                "c": "topologyManagerPolicy: none\ncpuManagerPolicy: none",
                "d/9.conf": "topologyManagerPolicy: best-effort",
            },
            "best-effort container static",
        ),
        (["--config=/k/unreadable"], {}, ""),
    ],
)
def test_the_kubelets_settings_are_read_as_it_reads_them(tmp_path, arguments, files, expected):
    commands = {"1/cmdline": "/sbin/init\0", "77/cmdline": "\0".join(["/usr/bin/kubelet", *arguments, ""])}
    for name, text in (commands | {f"77/root/k/{name}": text for name, text in files.items()}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert " ".join(describe_kubelet(tmp_path).values()) == expected
