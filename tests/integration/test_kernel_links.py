"""What the planner takes for granted about VRFs, macvlan, ipvlan and link states, on a real kernel."""

import pytest

from tests.support import guest_links

MACVLAN, IPVLAN = ("macvlan", "bridge"), ("ipvlan", "l2")


def test_a_nic_that_has_just_got_its_carrier_is_seen_with_its_link_local_address(bare_site):
    fabric, node = bare_site.fabric, bare_site.fabric.add_node("node-1")
    # Linux's net/core/link_watch.c: a link that has its peer's index waits for work that runs once a second.
    for index in (50, 51):
        fabric.switches.ip(
            f"link add slow{index} index {index} up type veth peer eth{index} index {index} netns {node.netns.name}"
        )
        node.netns.ip(f"link set eth{index} up")
        (nic,) = (nic for nic in bare_site.inspect("node-1")["interfaces"] if nic["interfaceName"] == f"eth{index}")
        assert [address[:6] for address in nic.get("addresses", ())] == ["fe80::"]


def test_a_nic_in_a_vrf_is_discovered_and_carries_macvlan_pods(on_guest, tmp_path):
    found = on_guest(guest_links.rail_in_a_vrf, home=tmp_path)

    nic, vrf = found["discovered"]["eth1"], found["discovered"]["blue"]
    assert (nic["master"], nic["hostIP"], nic["netAddress"], nic["state"]) == ("blue", "10.0.1.1", "10.0.1.0/24", "up")
    assert (vrf["kind"], "leftOut" in vrf, "leftOut" in nic) == ("vrf", True, False)
    assert found["links"]["eth1"]["linkinfo"]["info_slave_kind"] == "vrf"
    assert [route["table"] for route in found["routes"] if route["dst"] == "10.0.1.0/24"] == ["10"]
    assert found["reached"] == [True, True]


@pytest.mark.parametrize(("first", "second"), [(MACVLAN, IPVLAN), (IPVLAN, MACVLAN)], ids=["macvlan", "ipvlan"])
def test_a_nic_takes_macvlan_or_ipvlan_but_not_both_at_once(on_guest, tmp_path, first, second):
    errors = on_guest(guest_links.second_plugin, home=tmp_path, first=first, second=second)

    assert f"failed to create {second[0]}: device or resource busy" in errors["beside"]
    assert errors["after"] is None


def test_a_second_ipvlan_mode_changes_the_first_pods_mode_and_cuts_it_off_for_good(on_guest, tmp_path):
    pod = on_guest(guest_links.second_ipvlan_mode, home=tmp_path)

    assert pod["alone"] == {"mode": "l2", "arp": True, "reached": True}
    assert pod["beside"] == pod["after"] == {"mode": "l3", "arp": False, "reached": False}


def test_virtual_devices_show_a_pulled_cable_except_vrfs_and_dummies(on_guest, tmp_path):
    found = on_guest(guest_links.virtual_devices, home=tmp_path)

    # Linux's Documentation/networking/operstates.rst: "unknown" is a driver that has not set a state, and is usable.
    working, cut_off = {"up", "unknown"}, {"down", "lowerlayerdown"}
    for kind in ("ipvlan", "macvlan", "vlan", "bond", "vrf", "dummy"):
        for cable, devices in found.items():
            device = devices[f"{kind}0"]
            has_carrier = cable == "plugged" or kind in ("vrf", "dummy")
            state, carrier = device["sysfs"]
            assert state in (working if has_carrier else cut_off), (kind, cable)
            assert (carrier == "1", "LOWER_UP" in device["netlink"]["flags"]) == (has_carrier, has_carrier), (
                kind,
                cable,
            )
            assert [device["discovered"][key] for key in ("kind", "state", "adminUp")] == [kind, state, True]
    assert found["plugged"]["dummy0"]["sysfs"] == ("unknown", "1")
    assert found["pulled"]["eth5"]["discovered"]["state"] in cut_off, "only its port shows that a VRF has lost its link"
