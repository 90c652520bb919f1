import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.transport import pod_runner
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.transport import daemon as daemon_transport
from tests.support.daemon_standin import DaemonStandIn
from tests.support.daemons import add_daemon_pod, config
from tests.support.kubelet_standin import Kubelets
from tests.support.node_pods import NAMESPACE, leftovers


@pytest.fixture
def start_daemons(bare_site, monkeypatch):
    """Starts the stand-ins, and puts the controller's calls to them on the nodes' management network."""
    started, call = {}, daemon_transport._call

    def from_the_management_network(*arguments):
        with bare_site.fabric.switches.entered():
            return call(*arguments)

    def start():
        started.update(
            {name: DaemonStandIn(node) for name, node in bare_site.fabric.nodes.items() if name not in started}
        )
        return started

    monkeypatch.setattr(daemon_transport, "_call", from_the_management_network)
    yield start
    for daemon in started.values():
        daemon.close()


@pytest.fixture
def daemons(site, start_daemons):
    """A cluster that only the daemons can reach."""
    site.given(config(), limit=[])
    return lambda: [add_daemon_pod(site, name) for name in site.fabric.nodes] and start_daemons()


@pytest.fixture
def kubelets(site, monkeypatch):
    monkeypatch.setattr(pod_runner, "POLL_SECONDS", 0.02)
    yield Kubelets(site)
    if site.api.call("GET", f"/api/v1/namespaces/{NAMESPACE}"):
        site._namespaces.append(NAMESPACE)
    assert leftovers(site.api) == []
