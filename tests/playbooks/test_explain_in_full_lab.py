"""Pods that real kubelets and the real scheduler cannot start. Each fix is followed, and must start its pod.

Multus is the stand-in, or the real one with LAB_MULTUS.
"""

import re
from contextlib import closing

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import RunError
from tests.support.admission import NETWORKS, admit, annotation
from tests.support.admission import pod as draft
from tests.support.builders import network
from tests.support.cluster import run_playbook
from tests.support.explaining import ask
from tests.support.site import Site
from tests.support.tenants import add_workload

# Two pods a node.
TINY = network("tiny", subnet="172.28.0.0/27", interfaceBlock=1, hostBlock=2)


class LabSite(Site):
    """In-process runs against the full lab's nodes. The lab cleans up after itself."""

    def __init__(self, lab):
        super().__init__(lab.api)
        self.fabric.close()
        self.fabric = lab.fabric

    def inspect(self, name):
        node = self.fabric.nodes[name]
        with node.netns.entered():
            return self.agent(name).inspect(node.home / "sys", [str(node.home / "cni")])

    def close(self):
        self.proxy.close()


@pytest.fixture
def site(full_lab):
    with closing(LabSite(full_lab)) as made:
        yield made


def test_each_cause_is_named_and_its_fix_starts_the_pod(full_lab, site):
    lab, first, second = full_lab, *full_lab.fabric.nodes.values()

    def stuck(pod, *words):
        """The answer, once it has the words and the kubelet's or the scheduler's complaint."""
        namespace, _slash, name = pod.partition("/")
        reason = "FailedScheduling" if "is Pending" in words else "FailedCreatePodSandBox"
        events = f"/api/v1/namespaces/{namespace}/events?fieldSelector=involvedObject.name={name},reason={reason}"
        lab.wait(f"a complaint about {pod}", lambda: lab.api.call("GET", events)["items"])
        said = ask(site, pod)
        print(said)
        assert [word for word in ("Cause: ", "Fix: ", *words) if word not in said] == [], said
        return said

    def start(*pods):
        for pod in pods:
            lab.wait_for_pod(*reversed(pod.split("/")))

    def stop(*names):
        lab.kubectl("delete", "pod", *names)

    # Mistakes that the cluster's state shows.
    lab.add_namespace("team")
    lab.create_pod("early", "node-1", "train")
    lab.create_pod("outside", "node-1", "train", "team")
    for name in ("early", "outside"):
        path = f"/api/v1/pods?fieldSelector=metadata.name={name},spec.nodeName=node-1"
        lab.wait(f"{name} to be scheduled", lambda path=path: lab.api.call("GET", path)["items"])
    site.given(network(), TINY, limit=["node-1"])
    lab.wait("the policy", lambda: annotation(lab.api, "tiny").startswith("tiny-0"))
    for name in ("one", "two"):
        lab.create_pod(name, "node-1", "tiny")
    lab.create_pod("typo", "node-1", "trian")
    lab.create_pod("pending", "node-2", "train")
    lab.create_pod("pinned", networks="train", nodeName="node-2")
    start("default/one", "default/two")
    lab.create_pod("three", "node-1", "tiny")

    # Of a pod that admission denies, only its controller knows.
    site.workloads = []
    add_workload(site, "Deployment", "team", "denied", "train-0", replicas=1)
    with pytest.raises(RunError, match="its controller's Events say why"):
        ask(site, "team/denied")
    refusals = "/api/v1/namespaces/team/events?fieldSelector=reason=FailedCreate"
    lab.wait("the denial's Event", lambda: "team is outside spec.namespaces" in str(lab.api.call("GET", refusals)))
    lab.kubectl("delete", "--namespace=team", "deployment", "denied")

    # The run has written its rails into it.
    start("default/early")
    outside = stuck("team/outside", "team is not in spec.namespaces", "Nothing expanded")
    typo = stuck("default/typo", "If you meant train")
    stuck("default/pending", "is Pending", "Node node-2", "No run has reached it", "node affinity/selector")
    stuck("default/pinned", "ContainerCreating", "No run has reached it")
    stuck("default/three", "Its block is full", "no IP addresses available")
    report = site.run(network(), TINY, limit=["node-1"]).warnings.splitlines()
    named = {pods: line for line in report for pods in re.findall(r"pods? \((.*?)\) cannot start", line)}
    assert named.keys() == {
        "team/outside",
        "default/typo",
        "default/pending, default/pinned",
        "default/three",
    }
    assert [pods for pods, line in named.items() if "Recreate" in line] == []

    address, writes = lab.addresses("one")["net1-1"][0], len(site.proxy.writes())
    command = ["ansible-playbook", "multinic.gitops.explain", "-e", f"multinic_explain={address}"]
    done = run_playbook(command, site.environment(), site.home)
    assert (done.returncode, "changed=0" in done.stdout, len(site.proxy.writes())) == (0, True, writes), done.stdout
    assert "of Node node-1, NIC eth2.\nPod default/one on node-1 has it on net1-1." in done.stdout

    stop("one")
    both = network(namespaces=["default", "team"])
    site.given(both, TINY)
    lab.wait("team to be let in", lambda: annotation(lab.api, "train-0", "team") == "train-0")
    for name, namespace, said in (("outside", "team", outside), ("typo", "default", typo)):
        (rails,) = set(re.findall(r"train-0@\S+", said))
        lab.kubectl("annotate", "--overwrite", f"--namespace={namespace}", "pod", name, f"{NETWORKS}={rails}")
    start("team/outside", *(f"default/{name}" for name in ("early", "typo", "pending", "pinned", "three")))
    stop("two", "three", "early", "typo", "pending", "pinned")

    # Changes on the nodes, of which only the kubelets know until a run.
    (first.home / "cni/macvlan").rename(first.home / "macvlan")
    lab.kubelets["node-2"].configure_multus(confDir="/etc/containerd")
    lab.create_pod("no-plugin", "node-1", "train")
    stuck("default/no-plugin", "The CNI plugin macvlan is not in")
    lab.create_pod("no-file", "node-2", "train")
    stuck("default/no-file", "its confDir, /etc/containerd")
    report = site.run(both, TINY).warnings
    assert "(default/no-plugin) cannot start. Node node-1, for train-0, train-1: The last run found" in report
    assert "lacks the CNI plugin macvlan" in ask(site, "node-1")
    assert "(default/no-file) cannot start" in report
    (first.home / "macvlan").rename(first.home / "cni/macvlan")
    lab.kubelets["node-2"].configure_multus(confDir="/etc/cni/multus/net.d", namespaceIsolation=True)
    start("default/no-plugin", "default/no-file")

    # A node that pods avoid, a file of someone else's, and Multus's isolation.
    lab.create_pod("isolated", networks="team/train-0", nodeName="node-2")
    lab.fabric.set_carrier(second, "ens5f1", False)
    (first.conf_dir / "broken.conflist").write_text("{")
    site.run(both, TINY)
    stuck("default/isolated", "Add team to Multus's globalNamespaces")
    lab.wait("the policy's change", lambda: "node-2" in str(admit(lab.api, draft("train"))))
    lab.create_pod("avoiding", "node-2", "train")
    lab.create_pod("broken", networks="train", nodeName="node-1")
    stuck("default/avoiding", "is Pending", "for train-1", "ens5f1 has no carrier")
    stuck("default/broken", "broken.conflist is one")
    lab.kubelets["node-2"].configure_multus(globalNamespaces="default,team")
    lab.fabric.set_carrier(second, "ens5f1", True)
    (first.conf_dir / "broken.conflist").unlink()
    site.given(both, TINY)
    start("default/isolated", "default/avoiding", "default/broken")
    assert "cannot start" not in site.given(both, TINY).warnings
    print(ask(site, "train"), ask(site, "node-1"), ask(site, "default/avoiding"), sep="\n")
