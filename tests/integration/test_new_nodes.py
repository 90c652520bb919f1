"""The labels that pods require, and the start-up taints."""

from tests.support.builders import L3, network
from tests.support.proxy import no_hook

LABELS = ["ready.multinic.fms.io/train-0", "ready.multinic.fms.io/train-1"]
OURS = {"key": "multinic.fms.io/not-ready", "effect": "NoSchedule"}
AUTOSCALERS = {"key": "startup-taint.cluster-autoscaler.kubernetes.io/multinic", "effect": "NoSchedule"}
GPU = {"key": "gpu", "effect": "NoSchedule"}
SELECTIVE = network(nodeSelector={"role": "train"})


def labels(site, name):
    found = site.api.call("GET", f"/api/v1/nodes/{name}")["metadata"].get("labels", {})
    return sorted(key for key in found if key.startswith("ready."))


def taints(site, name):
    return site.api.call("GET", f"/api/v1/nodes/{name}")["spec"].get("taints", [])


def taint(site, name, *wanted):
    site.api.call("PATCH", f"/api/v1/nodes/{name}", {"spec": {"taints": wanted}})


def label(site, name, wanted):
    site.api.call("PATCH", f"/api/v1/nodes/{name}", {"metadata": {"labels": wanted}})


def written_nodes(result):
    return sorted(
        request.path.split("?")[0].rpartition("/")[2] for request in result.writes if "/nodes/" in request.path
    )


def test_a_node_is_labelled_and_untainted_only_once_it_is_configured(site):
    site.given(network(**L3))
    node = site.add_node("node-4")
    taint(site, "node-4", OURS, GPU, AUTOSCALERS)
    assert "Node node-4: It keeps its start-up taint" in site.run(network(**L3), unreachable=["node-4"]).warnings
    node.conf_dir.mkdir(parents=True, exist_ok=True)
    (node.conf_dir / "train-1.conflist").write_text('{"name": "theirs"}')
    assert "Not configured" in site.run(network(**L3)).failures
    (node.conf_dir / "train-1.conflist").unlink()
    assert site.run(network(**L3), check=True).changes["Node configured"] == 1
    assert (labels(site, "node-4"), len(taints(site, "node-4"))) == ([], 3)

    assert written_nodes(site.converge(network(**L3))) == ["node-4"]
    assert (labels(site, "node-4"), taints(site, "node-4")) == (LABELS, [GPU])


def test_the_taint_waits_only_for_networks_that_the_node_could_be_on(site):
    site.add_node("no-nics", rails=())
    site.add_node("not-selected", rails=())
    for name in ("node-1", "no-nics"):
        label(site, name, {"role": "train"})
    for name in ("node-1", "no-nics", "not-selected"):
        taint(site, name, OURS)
    site.run(SELECTIVE, network("misspelt", subnet="nonsense"))
    assert [taints(site, name) for name in ("node-1", "no-nics", "not-selected")] == [[], [OURS], []]


def test_a_taint_is_removed_while_others_change_the_list(site):
    taint(site, "node-1", {"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}, OURS, GPU)
    run = site.start(network()).plan().configure()
    taint(site, "node-1", OURS, GPU)
    label(site, "node-1", {"late": "yes"})
    assert run.publish().failures == ""
    assert (labels(site, "node-1"), taints(site, "node-1")) == (LABELS, [GPU])
    assert site.api.call("GET", "/api/v1/nodes/node-1")["metadata"]["labels"]["late"] == "yes"


def test_a_node_that_fails_loses_its_labels_unless_a_pod_is_there(site):
    site.given(network())
    site.add_pod("worker", "node-1", "train-0")
    for name in ("node-1", "node-2"):
        (site.fabric.nodes[name].conf_dir / "theirs.conflist").write_text('{"name": "train-0"}')
    site.run(network(routes=[{"dst": "10.9.0.0/16"}]))
    assert [labels(site, f"node-{number}") for number in (1, 2, 3)] == [LABELS, [], LABELS]


def test_a_pod_that_comes_during_the_run_keeps_the_labels_too(site):
    site.given(network())
    label(site, "node-3", {"role": "train"})
    run = site.start(SELECTIVE).plan().configure()
    site.add_pod("before-the-write", "node-1", "train-0")

    def schedule(request):
        if request.is_write and "/nodes/" in request.path:
            site.proxy.before = no_hook
            site.add_pod("during-the-write", "node-2", "train-0")

    site.proxy.before = schedule
    assert written_nodes(run.publish()) == ["node-2", "node-2"]
    assert [labels(site, name) for name in ("node-1", "node-2")] == [LABELS, LABELS]
