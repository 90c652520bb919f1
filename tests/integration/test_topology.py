"""The topology playbook, with the real lldpd as the switches."""

import json
import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest
import yaml

from ansible_collections.multinic.gitops.plugins.filter.multinic import switch_routes
from ansible_collections.multinic.gitops.plugins.module_utils import lldp, pod_entry, pod_work
from ansible_collections.multinic.gitops.plugins.module_utils.lldp_agents import from_networkd
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import RunError
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.hosts.matching import Visit
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.plan.rbac import run_name
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.change_log import report_of
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.driver import Driver
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model.kinds import ROLE
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.steps import backup
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.steps.topology import learn
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.transport.ansible import record_visit
from lab import lldp as lab_lldp
from lab import sandbox
from lab.booted import NETWORKD, BootedNode
from lab.deploy.files import home_of
from lab.paths import CHECKOUT, CONDA
from tests.integration.test_uninstall import uninstall
from tests.support.builders import network
from tests.support.cluster import Result, wait_until
from tests.support.daemons import THROUGH_DAEMONS, config
from tests.support.kubelet_standin import ended
from tests.support.kustomize import apply_objects, build, kubectl
from tests.support.managed import require_systemd
from tests.support.node_pods import NAMESPACE, PODS, leftovers, pods_made, privileges
from tests.support.permissions import HOME, await_access, granted
from tests.support.probe_pods import in_state
from tests.support.site import OURS, Run

pytestmark = pytest.mark.slow
LABEL = "topology.multinic.fms.io/leaf-group"
# The longest wait. A node that has heard its switches stops.
PATIENT = 120
MARKUP = "<b>{{7*7}}"


class Switches:
    """The lab's bridges carry the packets. Which leaf a port is on is which lldpd speaks on it."""

    def __init__(self, site):
        self.site, self.agents, self.nics = site, [], {}

    def cable(self, *leaves_of_nodes):
        self.close()
        ports, fabric = {}, self.site.fabric
        for node, leaves in zip(fabric.nodes.values(), leaves_of_nodes, strict=False):
            for nic, leaf in zip(self.nics.get(node.name, ("eth1", "eth2")), leaves, strict=True):
                ports.setdefault(leaf, []).append(fabric.port_of(node, nic))
        for leaf, own in ports.items():
            name = MARKUP if leaf == "A" else f"leaf-{leaf}"
            self.agents.append(lab_lldp.Lldpd(fabric.switches, own, name, chassis=leaf))

    def close(self):
        while self.agents:
            self.agents.pop().close()


@pytest.fixture
def switches(bare_site):
    if not (lab_lldp.is_available() and sandbox.has_real_root()):
        pytest.skip("needs root, and the lldpd that `make test` installs on Debian and Ubuntu")
    with closing(Switches(bare_site)) as made:
        yield made


def fleet(site, count, **options):
    for number in range(1, count + 1):
        site.add_node(f"node-{number}")
    site.given(network(), **options)


def begin(site, **options):
    run = Run(site, **options)
    Driver.begin(ROLE, run.client, run.workspace, run.options, run.check, parent=None)
    return run


def topology(site, **options):
    run = begin(site, **{"lldp_wait": PATIENT} | options)

    def visit(name):
        facts = site.inspect(name)
        with site.fabric.nodes[name].netns.entered():
            facts["neighbors"] = lldp.neighbors(facts["interfaces"], run.options["lldp_wait"])
        record_visit(run.workspace, Visit(name, facts=facts))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(visit, run.options["hosts"]))
    learn(run.client, run.workspace, run.options)
    return Result(report_of(run.workspace), [], [])


def groups(site):
    return [node["metadata"].get("labels", {}).get(LABEL) for node in site.api.call("GET", "/api/v1/nodes")["items"]]


def stored(site, name="node-1"):
    return json.loads(site.get("hostinterfaces", name)["metadata"]["annotations"]["multinic.fms.io/lldp"])


def test_a_node_asks_its_lldpd_or_listens_and_sends_nothing(bare_site, switches, monkeypatch):
    node, fabric = bare_site.add_node("node-1"), bare_site.fabric
    nics, ports = bare_site.inspect("node-1")["interfaces"], [fabric.port_of(node, nic) for nic in ("eth1", "eth2")]
    # The second has a MAC address for its chassis ID.
    switches.agents += [
        lab_lldp.Lldpd(fabric.switches, ports[:1], "left", "one"),
        lab_lldp.Lldpd(fabric.switches, ports[1:], "right"),
    ]
    with node.netns.entered():
        with monkeypatch.context() as patch:
            for method in ("send", "sendto", "sendall", "sendmsg"):
                patch.setattr(lldp.socket.socket, method, lambda *_arguments: pytest.fail("It has sent something."))
            heard = lldp.neighbors(nics, PATIENT)
        assert heard["eth1"] == {"chassis": "one", "port": ports[0], "name": "left"}
        assert (heard["eth2"]["name"], heard["eth2"]["chassis"].count(":")) == ("right", 5)
        assert lldp.neighbors(nics, 0) == {}

        switches.agents.append(lab_lldp.Lldpd(node.netns, ["eth1", "eth2"]))
        monkeypatch.setenv("PATH", f"{switches.agents[-1].home}:{os.environ['PATH']}")
        wait_until(lambda: lldp.neighbors(nics, 0) == heard)


def test_the_real_networkd_tells_what_it_has_heard(bare_site, switches):
    require_systemd()
    node, fabric = bare_site.add_node("node-1"), bare_site.fabric
    machine, port = BootedNode(node, [NETWORKD]), fabric.port_of(node, "eth1")
    machine.write("systemd/network/rail.network", "[Match]\nName=eth1\n[Network]\nLLDP=yes\nKeepConfiguration=yes\n")
    switches.agents.append(lab_lldp.Lldpd(fabric.switches, [port], "left", "one"))
    with node.netns.entered():
        names = dict(socket.if_nameindex())
    machine.boot()
    try:
        state = node.home / "run/systemd/netif"
        wait_until(lambda: list(from_networkd(names, state)) == [("eth1", ("one", port, "left"))], PATIENT)
    finally:
        machine.power_off()


def test_a_fleets_cabling_from_first_run_to_uninstall(bare_site, switches):
    site = bare_site
    fleet(site, 5)
    switches.cable("AB", "AB", "AB", "CD", "CD")
    assert topology(site, check=True).changes == {"HostInterface configured": 5, "Node configured": 5}
    assert groups(site) == [None] * 5
    first, labels = topology(site), groups(site)
    assert (first.failures, first.warnings) == ("", "")
    assert labels == [labels[0]] * 3 + [labels[3]] * 2
    assert len({*labels} - {None}) == 2
    port = site.fabric.port_of(site.fabric.nodes["node-1"], "eth2")
    known = stored(site)
    assert known["eth2"] == {"chassis": "B", "port": port, "name": "leaf-B"}

    # The main job finds nothing to undo, and keeps the switches when it rewrites the facts.
    assert site.run(network()).changes == {}
    site.fabric.nodes["node-1"].netns.ip("link set mgmt0 mtu 1400")
    assert site.given(network(), export_dir=str(site.home)).changes["HostInterface configured"] == 1
    routes = json.loads((site.home / "train.routes.json").read_text())
    assert ("node-1", "leaf-B", port) in [(one["node"], one["switch"], one["switch_port"]) for one in routes]
    objects = site.get("cidrs", "train"), site.api.call("GET", f"{OURS}/hostinterfaces")
    assert switch_routes(network(), *objects) == routes

    switches.close()
    silent = topology(site, lldp_wait=1)
    assert (silent.changes, silent.failures, stored(site)) == ({}, "", known)
    assert "No single switch was heard on eth1, eth2" in silent.warnings

    switches.cable("AD", "AB", "AB", "CD", "CD")
    line = topology(site, limit=["node-1"]).failures
    assert "\n" not in line
    assert line.startswith("Node node-1: ")
    assert line.endswith(f"eth2 (rail 10.0.2.0/24) is on leaf-D port {port}, expected leaf-B.")
    assert groups(site) == labels
    assert site.verify()[1]["cabling"]["networks"][0]["nodes"]["node-1"]["10.0.2.0/24"]["suspect"]
    page = (site.home / "multinic-verify.html").read_text()
    assert ("<mark>leaf-D</mark>" in page, "&lt;b&gt;{{7*7}}" in page, MARKUP in page) == (True, True, False)

    # A restored copy outlasts the main job too.
    known = stored(site)
    for operation in (backup.save, backup.restore):
        run = begin(site)
        operation(
            run.client, run.workspace, {"state_dir": site.home / "state", "manifests": [], "other_cluster": False}
        )
        if operation is backup.save:
            site.api.call("DELETE", f"{OURS}/hostinterfaces/node-1")
    site.fabric.nodes["node-1"].netns.ip("link set mgmt0 mtu 1500")
    site.given(network())
    assert stored(site) == known

    assert uninstall(site).failures == ""
    assert groups(site) == [None] * 5


def test_a_run_that_learns_nothing_does_not_pass(bare_site):
    fleet(bare_site, 2)
    assert "No rail's switch is known" in topology(bare_site, lldp_wait=0).failures
    assert "No node has answered" in topology(bare_site, lldp_wait=0, limit=[]).failures


def test_a_rail_that_has_the_default_route_is_waited_for(bare_site, monkeypatch):
    """The selector is a stand-in, so that the other rail is sure to hear its switch first."""
    node = bare_site.add_node("node-1")
    nics = [{"interfaceName": name, "linkType": "ether", "state": "up"} for name in ("eth1", "eth2")]
    nics[0]["defaultRoute"] = True
    order = ["eth2", "eth1"]

    def select(_selector, _timeout):
        name = order.pop(0)
        frame = bytes.fromhex("0180c200000e 020000000001 88cc 020507") + name.encode() + b"\4\2\7p\6\2\0\x78\0\0"
        return [(SimpleNamespace(data=(name, SimpleNamespace(recv=lambda _size: frame))), 1)]

    monkeypatch.setattr(lldp, "from_lldpd", list)
    with node.netns.entered(), monkeypatch.context() as patch:
        selector = type("Selector", (lldp.selectors.DefaultSelector,), {"select": select})
        patch.setattr(lldp, "selectors", SimpleNamespace(DefaultSelector=selector, EVENT_READ=1))
        assert list(lldp.neighbors(nics, PATIENT)) == ["eth1", "eth2"]


def answer_pods(site):
    """A stand-in for the kubelets. Returns the list to which it adds each pod."""
    pods = []

    def kubelet(request):
        for pod in pods_made([request]) if site.api.call("GET", f"/api/v1/namespaces/{NAMESPACE}") else ():
            pods.append(pod)
            work = getattr(pod_work, pod["spec"]["containers"][0]["command"][-1].partition(".")[2])
            with site.fabric.nodes[pod["spec"]["nodeName"]].netns.entered():
                message = pod_entry.ANSWER + pod_entry.pack({"value": work({}, {"seconds": PATIENT})})
            site.api.call("PATCH", f"{PODS}/{pod['metadata']['name']}/status", in_state(ended(message)))

    site.proxy.after = kubelet
    return pods


def test_through_pods_for_which_a_stand_in_answers(bare_site, switches):
    site = bare_site
    fleet(site, 3)
    switches.cable("AB", "AB", "BA")
    pods = answer_pods(site)
    try:
        result = topology(site, transport="pod", pod_image="python:3", limit=[])
    finally:
        site._namespaces.append(NAMESPACE)
    assert result.failures.startswith("Node node-3: MultiNicNetwork train: Swapped rails: eth1 ")
    assert (len(result.failures.splitlines()), len(set(groups(site)) - {None}), leftovers(site.api)) == (1, 1, [])
    assert list(map(privileges, pods)) == [(["NET_RAW"], [])] * 3


def test_where_the_daemon_is_the_transport_pods_or_the_inventory_ask(site, daemons, switches):
    daemons()
    site.given(network(dataPlane="daemon"), config(), **THROUGH_DAEMONS)
    switches.nics |= {"node-2": ("ens5f0", "ens5f1"), "node-3": ("enp9s0", "enp3s0")}
    switches.cable("AB", "AB", "BA")
    with pytest.raises(RunError, match=r"Set multinic_pod_image to an image with Python, or put the nodes in the"):
        topology(site, **THROUGH_DAEMONS)

    for name in (HOME, NAMESPACE):
        site.add_namespace(name)
    shipped = [obj for part in ("account", "pod") for obj in build(home_of(ROLE) / part)]
    rules = [obj for obj in shipped if obj["kind"] not in ("Namespace", "CustomResourceDefinition")]
    apply_objects(site.api, rules)
    try:
        await_access(site.api, run_name(ROLE), granted(rules))
        pods, token = answer_pods(site), site.api.service_account_token(HOME, run_name(ROLE))
        result = topology(site, pod_image="python:3", token=token, **THROUGH_DAEMONS)
    finally:
        kubectl(site.api, "delete", "--wait=false", objects=rules)
    assert result.failures.startswith("Node node-3: MultiNicNetwork train: Swapped rails: enp9s0 ")
    assert (len(pods), stored(site)["eth2"]["name"], groups(site).count(None) < 3) == (3, "leaf-B", True)

    switches.cable("AB", "AB", "AB")
    done = site.playbook(name="multinic.gitops.topology", multinic_transport="daemon", multinic_lldp_wait=PATIENT)
    assert (done.returncode, stored(site, "node-3")["enp3s0"]["name"]) == (0, "leaf-B"), done.stdout
    # The daemon's next run keeps both.
    site.given(network(dataPlane="daemon"), config(), **THROUGH_DAEMONS)
    assert (stored(site, "node-3")["enp3s0"]["name"], groups(site).count(None)) == ("leaf-B", 0)


def test_the_playbooks_labels_pack_a_job_and_its_topology_is_kueues(bare_site, switches, conformance):
    site, api = bare_site, bare_site.api
    fleet(site, 4)
    switches.cable("AB", "CD", "AB", "CD")
    done = site.playbook(name="multinic.gitops.topology", multinic_kueue_file="kueue.yml", multinic_lldp_wait=PATIENT)
    assert (done.returncode, f"{MARKUP} | leaf-B" in done.stdout) == (0, True), done.stdout

    site.install_crd(conformance / "third-party-crds/kueue-topologies.yaml")
    rendered = yaml.safe_load((site.home / "kueue.yml").read_text())
    made = api.call("POST", f"/apis/{rendered['apiVersion']}/topologies?fieldValidation=Strict&dryRun=All", rendered)
    assert [level["nodeLabel"] for level in made["spec"]["levels"]] == [LABEL, "kubernetes.io/hostname"]

    room = {"cpu": "4", "memory": "4Gi", "pods": "10"}
    for name in site.fabric.nodes:
        api.call("PATCH", f"/api/v1/nodes/{name}/status", {"status": {"capacity": room, "allocatable": room}})
        api.call("PATCH", f"/api/v1/nodes/{name}", {"spec": {"taints": None}})
    # The pods that the Job's controller would make of the manual's example. Each fills a node, so two are left over.
    text = (CHECKOUT / "docs/how-to/topology.md").read_text()
    spec = yaml.safe_load(text.partition("```yaml")[2].partition("```")[0])["spec"]["template"]["spec"]
    spec["containers"][0]["resources"] = {"requests": {"cpu": "3"}}
    for number in range(4):
        metadata = {"name": f"train-{number}", "labels": {"batch.kubernetes.io/job-name": "train"}}
        body = {"metadata": metadata, "spec": spec | {"terminationGracePeriodSeconds": 0}}
        api.call("POST", "/api/v1/namespaces/default/pods", body)

    def pods():
        return api.call("GET", "/api/v1/namespaces/default/pods")["items"]

    flags = [f"--kubeconfig={api.kubeconfig}", "--leader-elect=false", "--secure-port=0"]
    with subprocess.Popen([CONDA / "bin/kube-scheduler", *flags], stderr=subprocess.DEVNULL) as scheduler:
        try:
            wait_until(lambda: all(pod["status"].get("conditions") for pod in pods()))
        finally:
            scheduler.kill()
            api.call("DELETE", "/api/v1/namespaces/default/events")
    placed = sorted(pod["spec"].get("nodeName", "") for pod in pods())
    assert placed in (["", "", "node-1", "node-3"], ["", "", "node-2", "node-4"])
