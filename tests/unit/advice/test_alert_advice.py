"""What the alert on a full rail advises takes the rail's metrics below its threshold."""

import re

import pytest
import yaml

from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.report.metrics import BLOCKS, network_samples
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.report.summary import describe_network
from lab.paths import CHECKOUT
from tests.support.paper_site import PaperSite
from tests.support.paper_steps import DAEMON, NODE_PLANE, join, run, scrap, succeed, take, variables

(GROUP,) = yaml.safe_load((CHECKOUT / "deploy/monitoring/alerts.yml").read_text())["groups"]
(ALERT,) = (rule for rule in GROUP["rules"] if rule["alert"] == "MultinicGitopsRailNearlyFull")
FULL = [{"hostBlock": 2}, join(4), succeed]


def fires(site):
    plans = site.planned.networks
    samples = network_samples(plans, [describe_network(plan, set()) for plan in plans], site.planned.context, {})
    blocks = {one.labels["state"]: one.value for one in samples if one.metric == BLOCKS and one.labels["rail"] == "0"}
    return 1 - blocks["free"] / sum(blocks.values()) >= float(ALERT["expr"].rpartition(">=")[2])


def test_a_deleted_node_is_released():
    site = PaperSite()
    take(site, [FULL, scrap("node-4"), run])
    assert fires(site)
    assert "deleted nodes in multinic_release_nodes" in ALERT["annotations"]["description"]
    take(site, [variables(release_nodes=["node-4"]), succeed])
    assert not fires(site)


@pytest.mark.parametrize("plane", [NODE_PLANE, DAEMON], ids=["node", "daemon"])
def test_the_network_grows_as_the_log_says(plane):
    site = PaperSite()
    take(site, [plane, FULL])
    assert (fires(site), "as the last job's log says" in ALERT["annotations"]["description"]) == (True, True)
    bits = int(re.search(r"hostBlock (\d+) would fit", site.said())[1])
    if "After a run with spec.dataPlane node" in site.said():
        take(site, [NODE_PLANE, succeed])
    # The first run splits the blocks, and the schedule's next one frees the rest of each.
    take(site, [{"hostBlock": bits}, succeed, succeed])
    assert not fires(site)
