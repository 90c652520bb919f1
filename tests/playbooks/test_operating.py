"""One installation from its preflight to its uninstall, through ansible-playbook itself."""

import json
import re

import yaml

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.file_tree import INDEX
from lab.apiserver import CRDS
from lab.paths import CNI_PLUGINS
from tests.support.builders import network
from tests.support.operating import render, tree, values
from tests.support.proxy import no_hook
from tests.support.site import LEASE, OURS


def test_preflight_review_monitoring_backup_and_uninstall(bare_site):
    site = bare_site
    site.remove_crds()
    node = site.add_node("node-1")
    (site.home / "networks").mkdir()
    (site.home / "networks/train.yml").write_text(yaml.safe_dump(network(vlanMode="l3")))
    variables = {"multinic_manifests": ["networks"], "multinic_state_dir": "state", "render_dir": "rendered"}
    variables |= {"multinic_plan_dir": "out", "multinic_metrics_dir": "out", "multinic_fail_on_drift": True}
    metrics = site.home / "out/multinic_gitops_multinic_apply.prom"

    def play(name, *arguments, status=0, credentials=True):
        environment = site.environment(credentials) | {"ANSIBLE_SHOW_CUSTOM_STATS": "1"}
        done = site.playbook(*arguments, name=f"multinic.gitops.{name}", environment=environment, **variables)
        assert done.returncode == status, done.stdout
        return done.stdout

    def summary(output):
        return json.loads(output.partition("RUN: ")[2])["multinic_summary"]

    # The lab has the real plugins, and no Multus.
    (missing,) = re.findall("^FAILED: .*", play("preflight", status=2), re.MULTILINE)
    assert missing.startswith(f"FAILED: Node node-1: Multus is not among the CNI plugins in {CNI_PLUGINS}.")

    planned = summary(play("multinic", "--check", status=2))
    assert (planned["succeeded"], planned["mode"], planned["failures"][0][:6]) == (False, "check", "Drift:")
    assert "podCIDR: 192.168.64.0/24" in (site.home / "out/multinic.md").read_text()

    def take_the_lease(request):
        if request.is_write and "/cidrs" in request.path:
            site.api.call("PATCH", LEASE, {"spec": {"holderIdentity": "another"}})

    site.proxy.after = take_the_lease
    overtaken = summary(play("multinic", status=2))
    assert (overtaken["complete"], overtaken["failures"][0][:21]) == (False, "Run: Another run took")
    assert overtaken["changes"].items() >= {"CIDR created": 1, "node(s) configured": 1}.items()
    site.proxy.after = no_hook
    site.expire_lease()
    applied = summary(play("multinic"))
    assert (applied["succeeded"], applied["result"]["networks"][0]["ready_nodes"]) == (True, 1)
    assert values(metrics.read_text(), "api_requests")[0] > 20
    assert 0 < values(metrics.read_text(), "api_latency_seconds", stat="max")[0] < applied["duration_seconds"]

    ended = summary(play("multinic", "-e", "multinic_manifests=nowhere", status=2))
    assert (ended["complete"], "cannot read nowhere" in ended["failures"][0]) == (False, True)
    assert values(metrics.read_text(), "last_run_success") == [0]
    # The first keeps the report from checking its options, and the second makes Ansible fail its task.
    for unreported in ("multinic_events=maybe", '{"multinic_pushgateway": "{{ in_a_closed_vault }}"}'):
        assert summary(play("multinic", "-e", unreported, status=2)) == {"succeeded": False}

    assert "1 ledger and the facts of 1 node" in play("save")
    play("render", "-e", '{"multinic_kubeconfig": "{{ in_a_closed_vault }}"}', credentials=False)
    rendered = {path: data.decode() for path, data in tree(site.home / "rendered").items() if path != INDEX}
    assert rendered["multinic/nodes/node-1/train-0.conflist"] == (node.conf_dir / "train-0.conflist").read_text()
    # This process has another hash seed, and so another order in every set.
    hosts = {"node-1": {"cni_data_dir": str(node.data_dir)}}
    assert rendered == render(str(site.home / "networks"), state=site.home / "state", hosts=hosts)[0]
    site.api.call("DELETE", f"{OURS}/cidrs/train")
    assert "Changed: 1 CIDR created" in play("restore")

    assert "6 CustomResourceDefinitions to be deleted" in play("uninstall", "-e", "uninstall_roles=all", "--check")
    assert site.files("node-1") != {}
    play("uninstall", "-e", "uninstall_roles=all")
    site.wait_until(lambda: len(site.api.call("GET", CRDS)["items"]) == 1)
    assert (site.nads(), list(node.conf_dir.iterdir()), site.rules("node-1"), tree(node.unit_dir)) == ([], [], [], {})
