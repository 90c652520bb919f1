"""Save, restore, and rendering with no cluster, each held against what real runs make."""

import json
import shutil

import pytest
import yaml

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import RunError
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.kube.changes import contains
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.change_log import report_of
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model import ledger_shards
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model.kinds import ROLE
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.steps import backup
from ansible_collections.multinic.gitops.plugins.plugin_utils.site.uninstall import made_by
from lab.paths import CHECKOUT
from tests.support.builders import blocks, fleet, network, unmanaged
from tests.support.cluster import Result
from tests.support.operating import render, tree
from tests.support.site import OURS, Run

ROUTED = network(vlanMode="l3", namespaces=None)


def operate(site, step, check=False, other_cluster=False, manifests=(), directory="state"):
    run, first = Run(site, limit=[], check=check).begin(), len(site.proxy.writes())
    options = {"state_dir": str(site.home / directory), "manifests": manifests, "other_cluster": other_cluster}
    step(run.client, run.workspace, options)
    return Result(report_of(run.workspace), [], site.proxy.writes()[first:])


def identity(obj):
    return obj["kind"], obj["metadata"].get("namespace"), obj["metadata"]["name"]


def test_a_rendering_is_what_the_run_then_makes(site):
    site.given(network())
    # A history, so that the blocks are not those that a fresh start would deal.
    alive = ["node-0", "node-1", "node-3"]
    site.add_node("node-0")
    site.delete_node("node-2")
    site.run(limit=alive)
    operate(site, backup.save)
    proposed = [network(), network("storage", subnet="172.20.0.0/16", vlanMode="l3", namespaces=None)]
    hosts = {name: {"cni_data_dir": str(node.data_dir)} for name, node in site.fabric.nodes.items()}
    files, failures = render(*proposed, state=site.home / "state", hosts=hosts)

    assert (failures, site.run(*proposed, limit=alive).failures) == ("", "")
    for name in alive:
        real = {path.name: path.read_text() for path in site.fabric.nodes[name].conf_dir.glob("*.conflist")}
        prefix = f"multinic/nodes/{name}/"
        assert {path.removeprefix(prefix): text for path, text in files.items() if path.startswith(prefix)} == real | {
            "storage.routing": files[f"{prefix}storage.routing"]
        }
    peers = {line.partition(": ")[2] for line in files["multinic/peers/storage.routes"].splitlines()}
    assert {route.partition(" dev")[0] for name in alive for route in site.routes(name) if "via" in route} == peers

    made = {identity(obj): obj for obj in made_by(Run(site).client, ROLE).values()}
    rendered = {identity(obj): obj for obj in (yaml.safe_load(files[path]) for path in files if path.endswith(".yaml"))}
    assert rendered.keys() == made.keys() >= {("NetworkAttachmentDefinition", "kube-public", "storage-1")}
    assert [name for name, obj in rendered.items() if not contains(made[name], obj)] == []


def test_the_same_input_in_any_order_gives_the_same_bytes_and_an_edit_a_small_difference():
    manifests = [ROUTED, *(unmanaged(name, nics) for name, nics in fleet(3).items())]
    files, failures = render(*manifests)
    assert (failures, render(*reversed(manifests))[0]) == ("", files)
    ledger = yaml.safe_load(files["multinic/global/cidr.train.yaml"])
    assert blocks(ledger)[1, "node-3"] == "192.168.66.0/24"

    grown = render(*manifests, unmanaged("node-4", fleet(4)["node-4"]))[0]
    assert {path.rpartition("/")[2] for path in files if grown[path] != files[path]} == {
        "cidr.train.yaml",
        "train.routes",
    }
    assert "spec.subnet" in render(network(subnet="wrong"))[1]
    with pytest.raises(RunError, match="multinic_reserved_ranges"):
        render(ROUTED, reserved_ranges=["wrong"])


def test_a_rendering_applies_the_brakes_and_reviews_what_argo_would_sync(site):
    site.create(network())
    site.annotate(f"{OURS}/multinicnetworks/train", "argocd.argoproj.io/tracking-id", "app")
    site.converge()
    operate(site, backup.save)
    state = site.home / "state"
    assert "multinic_allow_renumber=train" in render(network(subnet="172.20.0.0/16"), state=state)[1]
    files, failures = render(network(namespaces=["kube-public"]), state=state)
    assert (failures, [path.split("/")[2] for path in files if "/namespaces/" in path]) == ("", ["kube-public"] * 2)

    ledger = state / "cidrs/train.json"
    whole = ledger.read_text()
    for damage, message in (
        (whole[:200], "train.json"),
        (whole.replace('"CIDR"', '"Cidr"'), "Did you mean multinic.fms.io/v1/CIDR"),
        ("", "holds no object"),
        (None, "has lost cidrs/train.json"),
    ):
        ledger.unlink() if damage is None else ledger.write_text(damage)
        with pytest.raises(RunError, match=message):
            render(network(), state=state)
    operate(site, backup.save)
    assert ledger.read_text() == whole


def test_saving_is_stable_and_never_replaces_a_copy_with_an_accident(site):
    site.given(network())
    assert operate(site, backup.save).writes == []
    first = tree(site.home / "state")
    site.api.call("PATCH", "/api/v1/nodes/node-1/status", {"status": {"capacity": {"cpu": "3"}}})
    site.run(network(), revision="next")
    assert (operate(site, backup.save).changes, tree(site.home / "state")) == ({}, first)
    with pytest.raises(RunError, match="is inside multinic_manifests"):
        operate(site, backup.save, manifests=[str(site.home)])

    site.api.call("DELETE", f"{OURS}/cidrs/train")
    with pytest.raises(RunError, match="has lost the ledger of train"):
        operate(site, backup.save)
    mark = site.home / "state/namespaces/kube-system.json"
    mark.write_text(mark.read_text().replace('"uid": "', '"uid": "other'))
    for step in (backup.save, backup.restore):
        with pytest.raises(RunError, match="saved from another cluster"):
            operate(site, step)
    result = operate(site, backup.restore, other_cluster=True)
    assert (result.changes["CIDR created"], result.warnings) == (1, "")
    mark.write_text(mark.read_text().replace('"uid": "other', '"uid": "'))
    warnings = operate(site, backup.restore, other_cluster=True).warnings
    assert warnings.startswith("multinic_restore_other_cluster: This run did not need it")


def test_a_restored_ledger_keeps_reservations_and_deals_nothing_until_every_node_is_heard(site):
    site.given(network())
    site.delete_node("node-2")
    site.run(limit=["node-1", "node-3"])
    operate(site, backup.save)
    saved = json.loads((site.home / "state/cidrs/train.json").read_text())["spec"]
    site.add_node("node-4")
    site.run(limit=["node-1", "node-3", "node-4"])
    assert "It differs from the copy, and is kept" in operate(site, backup.restore).warnings
    allocated, reserved = site.blocks(), site.blocks(retired=True)

    site.remove_crds()
    assert operate(site, backup.restore, check=True).writes == []
    assert operate(site, backup.restore).failures == ""
    assert (site.get("cidrs")["spec"], operate(site, backup.restore).writes) == (saved, [])

    # Only a node that knows nothing of the network is heard, so nothing but the restore can say that blocks are out.
    site.add_node("node-5")
    assert "not said what" in site.run(limit=["node-5"]).failures
    assert site.files("node-5") == {}
    assert site.run(network()).failures == ""
    assert (site.blocks().items() > allocated.items(), site.blocks(retired=True)) == (True, reserved)
    site.assert_no_address_is_out_twice()


def test_nothing_is_restored_from_a_damaged_or_empty_copy(site):
    site.given(network())
    operate(site, backup.save)
    site.api.call("DELETE", f"{OURS}/hostinterfaces")
    ledger = site.home / "state/cidrs/train.json"
    ledger.write_text(ledger.read_text().replace('"hostIndex": 1', '"hostIndex": 0'))
    with pytest.raises(RunError, match="The saved CIDR train is damaged"):
        operate(site, backup.restore)
    shutil.rmtree(site.home / "state")
    with pytest.raises(RunError, match="there is no directory"):
        operate(site, backup.restore)
    (site.home / "state").mkdir()
    with pytest.raises(RunError, match="holds nothing to restore"):
        operate(site, backup.restore)
    assert site.api.call("GET", f"{OURS}/hostinterfaces")["items"] == []


def test_a_sharded_ledger_is_saved_whole_and_restored_in_shards(bare_site, monkeypatch):
    monkeypatch.setattr(ledger_shards, "MAX_BYTES", 2500)
    monkeypatch.setattr(ledger_shards, "BLOCKS_PER_SHARD", 8)
    site = bare_site
    site.run(network(), *(unmanaged(name, nics) for name, nics in fleet(9).items()))
    operate(site, backup.save)
    (copy,) = tree(site.home / "state/cidrs").values()
    assert len(blocks(json.loads(copy))) == 18

    site.api.call("DELETE", f"{OURS}/cidrs")
    assert operate(site, backup.restore).failures == ""
    # What is advised for going back to the copy leaves the shards there.
    site.api.call("DELETE", f"{OURS}/cidrs/train")
    assert operate(site, backup.restore).changes["CIDR created"]
    assert (len(site.get("cidrs")["spec"]["shards"]) > 1, operate(site, backup.save).changes) == (True, {})
    assert site.run().failures == ""


@pytest.mark.parametrize(
    ("role", "example", "options", "kind"),
    [
        ("device_plugins", "", {}, "DaemonSet"),
        ("numa", "", {}, "Deployment"),
        ("eni", "", {"vswitch_zones": {"vsw-a1": "zone-a", "vsw-b1": "zone-b"}}, "MutatingAdmissionPolicy"),
        ("benchmark", "sysbench.yml", {}, "Job"),
    ],
)
def test_every_other_role_renders_its_examples(role, example, options, kind):
    files, failures = render(str(CHECKOUT / "examples" / role / example), role=role, **options)
    made = {yaml.safe_load(text)["kind"] for path, text in files.items() if path.endswith(".yaml")}
    assert (failures, made >= {kind, "CustomResourceDefinition"}) == ("", True)
    assert all(path.startswith(f"{role}/") for path in files)
