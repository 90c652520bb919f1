"""A rail whose links end at routers needs a gateway, and no other rail is asked for one."""

import pytest

from tests.support.builders import L3
from tests.support.paper_site import PaperSite
from tests.support.paper_steps import advice, follow, nic, rails, run, scrap, take


def links(*addresses):
    """eth1's addresses on each node, with spaces between several."""
    return [nic("eth1", f"node-{number}", addresses=own.split()) for number, own in enumerate(addresses, start=1)]


ROUTED = links("10.16.0.2/31", "10.16.0.4/31", "10.16.0.6/31")


@advice(
    ("`gateway: block` in spec.rails", [ROUTED, rails()], rails({"gateway": "block"})),
    ("`gateway: peer` in spec.rails", [ROUTED, L3 | rails()], rails({"gateway": "peer"})),
    (
        "Give the rail `gateway: peer`",
        [links("10.16.0.1/30", "10.16.0.5/30", "10.16.0.9/30"), L3 | rails()],
        rails({"gateway": "peer"}),
    ),
    (
        "leads to no other node",
        [links(*(f"10.16.0.{2 * number}/31 fd10:{number}::1/64" for number in (1, 2, 3))), rails()],
        rails({"gateway": "block"}),
    ),
    (
        "Give the rail `gateway: block`",
        [links(*(f"fd10::{2 * number}/127 fe80::{number}/64" for number in (1, 2, 3))), rails()],
        rails({"gateway": "block"}),
    ),
)
def test_a_forgotten_gateway(case):
    follow(*case)


@pytest.mark.parametrize(
    "steps",
    [
        pytest.param([scrap("node-3"), links("10.16.0.2/31", "10.16.0.3/31")], id="back to back"),
        pytest.param([ROUTED, scrap("node-2"), scrap("node-3")], id="one node"),
        pytest.param([ROUTED, rails(), run, scrap("node-2"), scrap("node-3")], id="one node is left"),
        pytest.param(
            [scrap("node-3"), links("10.16.0.2/31", "10.16.0.3/31"), rails(), run, nic("eth1", "node-2", addresses=[])],
            id="back to back, and one end loses its address",
        ),
        pytest.param(links("10.16.0.1/30", "", ""), id="among NICs without addresses"),
        pytest.param(links("10.0.1.1/30", "10.0.1.9/24"), id="a wrong prefix length"),
        pytest.param(links("10.16.0.2/31 10.0.1.1/24"), id="a second address"),
        pytest.param(links("10.16.0.2/32", "10.16.0.4/32", "10.16.0.6/32"), id="single addresses"),
        pytest.param([ROUTED, {"vlan": 5}], id="a VLAN"),
    ],
)
def test_what_may_be_one_segment_is_ready(steps):
    site = PaperSite()
    take(site, [steps, rails(), run])
    assert site.unready() == {}
