"""A run that an error ends still says what it has changed, in every role. eni's case is with its own tests."""

from contextlib import closing

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.device_plugins.steps import run as device_plugins
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import RunError
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.change_log import report_of
from ansible_collections.multinic.gitops.plugins.plugin_utils.numa.steps import run as numa
from tests.support import benchmarks
from tests.support.builders import network
from tests.support.devices import plugin
from tests.support.numa import Numa, scheduler
from tests.support.proxy import Fault, no_hook
from tests.support.site import LEASE


def refuse_lists_after(proxy, plural):
    """From the first write of that kind on, so that the run's next round cannot read the cluster."""
    first = len(proxy.writes())

    def refuse(request):
        has_written = any(f"/{plural}" in write.path for write in proxy.writes()[first:])
        return Fault(403) if has_written and "limit=" in request.path else None

    return refuse


@pytest.mark.parametrize(
    ("role", "step", "manifest", "staying", "kind"),
    [
        ("device_plugins", device_plugins.converge, plugin("gpu"), "wait", "DaemonSet"),
        ("numa", numa.converge, scheduler(), "wait", "Deployment"),
        ("benchmark", benchmarks.step, benchmarks.benchmark(), "linger", "Job"),
    ],
)
def test_a_later_round_that_cannot_read_owns_up_to_the_earlier_ones(cluster, role, step, manifest, staying, kind):
    if role == "numa":
        Numa(cluster).add_node("master-1", "control-plane")
    client, workspace, options = cluster.begin(role, [manifest], **{staying: 60})
    cluster.proxy.before = refuse_lists_after(cluster.proxy, f"{kind.lower()}s")
    with pytest.raises(RunError, match="Cannot list") as raised:
        step(client, workspace, options)
    cluster.proxy.before = no_hook
    report = report_of(workspace)
    assert "Nothing was changed" not in str(raised.value)
    assert (report.is_complete, report.counts[f"{kind} created"]) == (False, 1)
    assert {kind, manifest["kind"]} <= {entry.kind for entry in report.entries}


def test_what_benchmark_did_outside_the_cluster_is_listed_too(cluster, tmp_path):
    with closing(benchmarks.Bench(cluster)) as bench:
        manifest = bench.benchmark()
        bench.run(manifest)
        bench.finish(*bench.running(), benchmarks.rate(1))
        given = {"linger": 60, "log_dir": str(tmp_path), "source": bench.namespace}
        client, workspace, options = cluster.begin("benchmark", [manifest], **given)
        bench.fault = refuse_lists_after(cluster.proxy, "jobs")
        with pytest.raises(RunError, match="Cannot list"):
            benchmarks.step(client, workspace, options)
    assert "outside the cluster: 1 log stored" in report_of(workspace).text(False)


def test_a_later_step_that_loses_the_lease_lists_the_ledger_and_the_nodes(site):
    run = site.start(network()).plan().configure()
    site.api.call("PATCH", LEASE, {"spec": {"holderIdentity": "another"}})
    with pytest.raises(RunError, match="Another run took"):
        run.publish()
    report = report_of(run.workspace)
    assert (report.counts["CIDR created"], report.counts["node(s) configured"]) == (1, 3)
    assert all(any("train-0" in line for line in effect.details) for effect in report.effects)
    assert report.text(False).endswith("\nThe run ended early.")


def test_a_stage_that_is_cut_short_lists_the_writes_that_went_through(site):
    run = site.start(network()).plan().configure()
    site.proxy.before = lambda request: Fault() if request.is_write and "definitions/train-0" in request.path else None
    with pytest.raises(RunError, match="No usable answer"):
        run.publish()
    written = [entry.name for entry in report_of(run.workspace).entries if entry.kind.startswith("NetworkAtt")]
    assert sorted(written) == [nad.rpartition("/")[2] for nad in sorted(site.nads())] != []


def test_exported_files_are_listed_when_the_status_cannot_be_written(site, tmp_path):
    run = site.start(network(vlanMode="l3"), export_dir=str(tmp_path)).plan().configure()
    site.proxy.before = lambda request: Fault() if "/multinicnetworks/train/status" in request.path else None
    with pytest.raises(RunError, match="No usable answer"):
        run.publish()
    assert report_of(run.workspace).counts["export file(s)"] == len(list(tmp_path.iterdir())) > 0


def test_a_run_that_ends_before_any_write_says_so(site):
    run = site.start(network())
    site.proxy.before = lambda request: Fault(403) if "/nodes?" in request.path else None
    with pytest.raises(RunError, match=r"Cannot list nodes.* Nothing was changed\.$"):
        run.plan()
    assert report_of(run.workspace).text(False) == "The run ended early."
