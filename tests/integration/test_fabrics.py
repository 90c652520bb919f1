"""Packets through macvlan on the fabric shapes that it suits. test_ipvlan.py has the others."""

import json
import shutil

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.hosts.matching import Visit
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.transport.ansible import record_visit
from lab.traffic import probe_all
from tests.support import hosts, shapes
from tests.support.builders import network, plugin


def named(*patterns, **fields):
    return [{"name": f"rail{index}", "interfaceName": pattern, **fields} for index, pattern in enumerate(patterns)]


CASES = {
    "NICs in one subnet": ("shared_subnet", {"rails": named("ens65", "ens129")}, 12),
    "no addresses": ("unaddressed", {"rails": named("rdma0", "rdma1")}, 12),
    "IPv6 only": ("ipv6_only", {"subnet": "fd99::/48"}, 12),
    "dual stack": ("dual_stack", {"ipv6Subnet": "fd99::/48"}, 24),
    "the rails' own networks": ("two_rails", {"subnet": None, "hostBlock": 4}, 12),
}


@pytest.mark.parametrize(
    ("shape", "rails"),
    [
        ("point_to_point", [{"supernet": f"10.{n}.0.0/15", "gateway": "peer"} for n in (16, 18)]),
        ("two_leaves", [{"supernet": f"10.{n}.0.0/16", "gateway": "last"} for n in (20, 21)]),
    ],
)
def test_a_pod_that_takes_the_nic_reaches_its_rail_through_the_nics_gateway(bare_site, shape, rails):
    site = bare_site.build(getattr(shapes, shape))
    fields = {"plugin": plugin("host-device"), "ipam": {"type": "host-device-ipam"}, "subnet": None}
    manifest = network(rails=[rail | {"name": f"rail{index}"} for index, rail in enumerate(rails)], **fields)
    refusal = site.run(network(rails=named("eth*", gateway="peer"), **fields)).failures
    assert "nothing says what lies behind it. Give the rail a supernet." in refusal
    site.converge(manifest)
    files, pods = site.files("node-3"), site.attach()
    # The leaves' IPv6 addresses go along too, and no gateway was asked for those.
    assert [probe.reached for probe in probe_all(pods) if ":" not in probe.address] == [True] * 12
    site.given(manifest)
    assert site.files("node-3") == files


def test_a_pod_cannot_take_a_nic_whose_gateway_is_off_its_link(bare_site):
    site = bare_site.build(shapes.host_routes)
    rails = [{"name": "rail0", "supernet": "10.2.0.0/24", "gateway": "route"}]
    manifest = network(rails=rails, plugin=plugin("host-device"), ipam={"type": "host-device-ipam"}, subnet=None)
    assert (
        "gpu0rdma0 has 10.2.0.2/32, from which a pod cannot reach the gateway 10.2.0.1" in site.run(manifest).failures
    )


@pytest.mark.parametrize(("shape", "fields", "connections"), CASES.values(), ids=CASES)
def test_pods_reach_each_other(bare_site, shape, fields, connections):
    site = bare_site.build(getattr(shapes, shape))
    site.converge(network(**fields))
    assert [probe.reached for probe in probe_all(site.attach())] == [True] * connections


def test_two_routed_leaves_with_a_gateway_in_each_block(bare_site):
    site = bare_site.build(shapes.two_leaves)
    site.converge(network(rails=named("eth0", "eth1", gateway="block")), export_dir=str(site.home / "export"))
    pods = site.attach()
    assert not any(probe.reached for probe in probe_all(pods[1:], timeout=0.3))

    for route in json.loads((site.home / "export/train.routes.json").read_text()):
        leaf = f"leaf{route['rail'][-1]}-{int(route['node'][-1]) // 3}"
        site.fabric.route(leaf, f"{route['gateway']}/{route['prefix'].partition('/')[2]}")

    assert [probe.reached for probe in probe_all(pods)] == [True] * 12


def test_links_that_end_at_a_router_are_ready_only_with_a_gateway(bare_site):
    site = bare_site.build(shapes.point_to_point)
    result = site.run(network(rails=named("eth_rail0")))
    assert ("Give the rail `gateway: block`" in result.warnings, bool(result.failures)) == (True, True)
    assert site.status()["readyNodes"] == "0/3"

    site.given(network(rails=named("eth_rail0", gateway="block")), export_dir=str(site.home / "export"))
    for route in json.loads((site.home / "export/train.routes.json").read_text()):
        site.fabric.route(f"link0-{route['node'][-1]}", f"{route['gateway']}/{route['prefix'].partition('/')[2]}")

    assert [probe.reached for probe in probe_all(site.attach())] == [True] * 6


@pytest.mark.parametrize("source_routing", [False, True])
def test_source_routing_sends_a_packet_out_of_the_rail_that_has_its_address(site, source_routing):
    site.converge(network(routes=[{"dst": "10.50.0.0/16"}], sourceRouting=source_routing))
    pods = site.attach()
    ways = {
        pods[0].netns.ip(f"route get 10.50.0.1 from {pods[0].addresses(name)[0]}").split()[4]
        for name in pods[0].results
    }
    assert len(ways) == (2 if source_routing else 1)
    assert [probe.reached for probe in probe_all(pods, bind=True)] == [True] * 12


def test_the_real_tuning_plugin_runs_from_the_chain(site):
    site.converge(network(chainedPlugins=[{"type": "tuning", "mtu": 1300, "dataDir": str(site.home / "tuning")}]))
    assert "mtu 1300" in site.attach(nodes=["node-1"])[0].netns.ip("link show net1-1")


def run_on_synthetic_hosts(site, make, manifest, **options):
    """The nodes are real, but say that they have a synthetic host's NICs."""
    run = site.start(manifest, **options)
    for number, name in enumerate(site.fabric.nodes, start=1):
        shutil.rmtree(site.home / "synthetic", ignore_errors=True)
        host = make(site.home / "synthetic", number)
        real, made_up = site.inspect(name), host.facts()
        # It stays the machine that its Node and its orders are for.
        (management,) = (nic for nic in real["interfaces"] if nic.get("defaultRoute"))
        made_up["interfaces"].append({key: management[key] for key in management if "efaultRoute" not in key})
        record_visit(run.workspace, Visit(name, facts=real | made_up))
    return run.plan().configure().publish()


@pytest.mark.parametrize("make", [hosts.dgx_like, hosts.aws_like, hosts.bond_with_vlan])
def test_every_fact_survives_the_host_interface_crd(site, make):
    assert run_on_synthetic_hosts(site, make, network()).changes["HostInterface created"] == 3
    assert run_on_synthetic_hosts(site, make, network()).changes == {}


def test_an_infiniband_rail_gets_ipoib_a_resource_and_a_device_plugin_config(site):
    manifest = network(
        plugin=plugin("ipoib"), rails=[{"name": "a", "match": "rdmaDevice == 'mlx5_10'", "resourceName": "rdma/a"}]
    )
    result = run_on_synthetic_hosts(site, hosts.dgx_like, manifest, export_dir=str(site.home))
    assert (result.failures, result.warnings) == ("", "")
    assert (
        site.files("node-1")["train-0.conflist"]["plugins"][0].items()
        >= {"type": "ipoib", "master": "ibp206s0"}.items()
    )
    assert json.loads((site.home / "train.rdma-devices.json").read_text())["configList"][0]["selectors"] == {
        "ifNames": ["ibp206s0"]
    }


def test_the_run_warns_of_what_would_break_rdma(site):
    """tests/unit/test_unready_nodes.py has the other causes."""
    result = run_on_synthetic_hosts(site, hosts.bond_with_vlan, network(rails=named("vlan1134", resourceName="rdma/a")))
    assert "namespace mode is exclusive, so pods see no RDMA device" in result.warnings
