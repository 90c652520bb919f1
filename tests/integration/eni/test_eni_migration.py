"""From Terway's control plane, a stand-in here, and back, with the kubectl commands of docs/roles/eni.md."""

import json
import os
import subprocess
import time
from contextlib import closing

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import RunError
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.kube.conditions import timestamp
from lab.paths import LabError
from tests.support import manual
from tests.support import terway_standin as terway
from tests.support.cluster import Cluster, wait_until
from tests.support.eni_site import HOUR, EniSite, K, network, networking
from tests.support.terway_standin import DEPLOYMENTS, NAME, WEBHOOKS

ABSENT = "multinic.fms.io/absent-since"
WEB = networking("web", selector={"podSelector": {"matchLabels": {"app": "web"}}})


@pytest.fixture
def own(in_sandbox):
    with closing(Cluster()) as cluster, closing(EniSite(cluster)) as site:
        yield site


def admits_terways_pod(site):
    """As its webhook leaves one that a selector has matched."""
    marks = {K + "pod-eni": "true", K + "pod-networking": "web"}
    marks[K + "pod-networks"] = json.dumps({"podNetworks": [network()]})
    pod = {"metadata": {"name": "p", "annotations": marks}, "spec": {"containers": [{"name": "c", "image": "none"}]}}
    try:
        return bool(site.api.call("POST", "/api/v1/namespaces/default/pods?dryRun=All", pod))
    except LabError:
        return False


def seen_ago(site, name, seconds):
    site.api.call("PATCH", f"{site.path(name)}/status", {"status": {"podLastSeen": timestamp(time.time() - seconds)}})


def test_there_and_back(own, tmp_path):
    def follow(block):
        environment = os.environ | {"KUBECONFIG": str(api.kubeconfig), "HOME": str(tmp_path)}
        subprocess.run(["sh", "-ec", block], cwd=tmp_path, env=environment, check=True, timeout=120)

    def installed():
        hooks = [api.call("GET", f"{WEBHOOKS.format(verb)}/{NAME}") for verb in ("mutating", "validating")]
        return api.call("GET", f"{DEPLOYMENTS}/{NAME}")["spec"], [hook and hook["webhooks"] for hook in hooks]

    save, stop, restore = (
        block for block in manual.blocks(manual.pages()["docs/roles/eni.md"], "sh") if "kubectl" in block
    )
    api, options = own.api, {"admission": True, "config_file": str(tmp_path / "ctrl-config.yaml")}
    own.run(WEB)
    api.call("POST", DEPLOYMENTS, terway.deployment())
    own.set_config_map(NAME, {"ctrl-config.yaml": "ipStack: dual\n"})
    for verb in ("mutating", "validating"):
        api.call("POST", WEBHOOKS.format(verb), terway.webhook())
    original = installed()

    follow(save)
    with pytest.raises(RunError, match="still exists"):
        own.run(WEB, **options)
    follow(stop)
    spec = installed()[0]
    assert (spec["replicas"], spec["template"]["spec"]["containers"]) == (
        1,
        original[0]["template"]["spec"]["containers"][1:],
    )
    own.add_pod("elastic", node="x")
    for name in ("db-0", "db-1", "db-2"):
        own.add_pod(name, network(allocationType=HOUR))
    assert own.run(WEB, **options).failures == ""
    assert "ipv6" in own.served("elastic")[0]
    wait_until(lambda: not admits_terways_pod(own))
    for name in ("db-1", "db-2"):
        own.remove_pod(name)
    own.run(WEB, **options)
    for name, absent in (("db-0", None), ("db-1", 600), ("db-2", 3000)):
        seen_ago(own, name, 10**6)
        api.call(
            "PATCH", own.path(name), {"metadata": {"annotations": {ABSENT: absent and timestamp(time.time() - absent)}}}
        )

    written = own.actions()
    checked = own.run(WEB, check=True, hand_back=True, **options)
    assert checked.changes == own.converge(WEB, hand_back=True, **options).changes
    assert (own.actions(), ABSENT in own.record("db-1")["metadata"]["annotations"]) == (written, False)
    wait_until(lambda: admits_terways_pod(own))
    follow(restore)
    assert installed() == original

    terway.start(own)
    for name in ("elastic", "db-0"):
        own.served(name)
        own.remove_pod(name)
    # A shorter TTL stands for the time that passes. Only db-2 has been gone for so long.
    terway.clean_up(own, ttl=2900)
    owners = [own.region.enis[name].tags["multinic.fms.io/owner"] for name in own.interfaces()]
    assert sorted(owners) == ["pod/default/db-0", "pod/default/db-1"]
    with pytest.raises(RunError, match="still exists"):
        own.run(WEB, **options)


@pytest.mark.parametrize(
    "kept", [{}, pytest.param({"allocationType": HOUR}, marks=pytest.mark.slow)], ids=["elastic", "fixed"]
)
def test_what_terway_could_not_take_fails_the_hand_back_until_it_is_mended(eni, kept):
    eni.add_pod("paused")
    eni.add_pod("half", network(**kept), network("eth1", securityGroupIDs=["sg-unknown"], **kept))
    eni.run()
    eni.api.call("PATCH", eni.path("paused"), {"metadata": {"annotations": {"multinic.fms.io/paused": "true"}}})
    result = eni.run(hand_back=True)
    assert "PodENI default/paused: It is paused" in result.failures
    assert "PodENI default/half: It lacks an interface" in result.failures
    assert result.writes == []
    assert "would not be handed back. Unpause it" in eni.run(hand_back=True, check=True).failures

    eni.api.call("PATCH", eni.path("paused"), {"metadata": {"annotations": {"multinic.fms.io/paused": None}}})
    eni.remove_pod("half")
    assert [eni.run(hand_back=True, check=check).failures for check in (True, False)] == ["", ""]
    assert (eni.record("half"), list(eni.interfaces())) == (None, [eni.served("paused")[0]["eni"]["id"]])


def test_the_role_can_carry_on_after_a_hand_back(eni):
    eni.add_pod("web")
    eni.converge(hand_back=True)
    eni.remove_pod("web")
    eni.converge()
    assert (eni.record("web"), eni.interfaces()) == (None, {})
