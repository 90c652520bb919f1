"""multinic.gitops.site: all roles from one directory."""

import json
import re
import shutil
from contextlib import closing

from lab.cloud import account
from lab.cloud.server import CloudStandIn
from lab.paths import CHECKOUT
from tests.support.builders import network
from tests.support.proxy import Fault

EXAMPLES = ("device_plugins/accelerators", "numa/workers", "eni/podnetworkings", "benchmark/sysbench")
ROLES = "multinic, device_plugins, numa, eni, benchmark"


def intent(site, *examples):
    directory = site.home / "intent"
    directory.mkdir(exist_ok=True)
    for example in examples:
        shutil.copy(CHECKOUT / f"examples/{example}.yml", directory)
    return directory


def count_visits(site):
    """Returns a file that gets a line for each start of a node's interpreter."""
    visits = site.home / "visits"
    for node in site.fabric.nodes.values():
        node.python.write_text(node.python.read_text().replace("exec ", f"echo {node.name} >> {visits}\nexec ", 1))
    return visits


def assert_each_roles_plan_is_short(output):
    """Each counts with the lines before the first role and after the last, as if it had run alone."""
    head, *parts = re.split(r"(?m)^(?=TASK \[Run \w+\])", output)
    assert len(parts) == 5, output
    around = head + output[output.index("PLAY RECAP") :]
    for part in parts:
        assert len((around + part).splitlines()) < 300, part
        assert re.search(r"(?m)^== .*", part)[0] == "== Edits"
        assert re.search(r"(?m)^CustomResourceDefinition \S+ would be created$", part)
        assert not re.search(r"openAPIV3Schema|matchConstraints|policyTypes|roleRef|\(s\)|^Changed: ", part, re.M)


def test_five_roles_converge_from_one_directory_and_visit_each_node_once(own_site):
    site = own_site
    with closing(CloudStandIn(account.small_region())) as cloud:
        variables = {f"eni_{name}": value for name, value in account.variables(cloud.url).items()}
        variables |= {"site_manifests": [str(intent(site, *EXAMPLES))], "benchmark_linger": 0}
        # Later roles make namespaces, where a cluster-wide network would get NADs in the second run.
        (site.home / "intent/train.json").write_text(json.dumps(network()))
        checked = site.playbook("--check", "--diff", name="multinic.gitops.site", **variables)
        assert (checked.returncode, site.proxy.writes()) == (0, []), checked.stdout
        assert_each_roles_plan_is_short(checked.stdout)

        first = site.playbook(name="multinic.gitops.site", **variables)
        assert (first.returncode, f"Roles with intent: {ROLES}" in first.stdout) == (0, True), first.stdout
        assert site.status()["readyNodes"] == "3/3"
        kinds = {json.loads(request.body).get("kind") for request in site.proxy.writes() if request.body[:1] == b"{"}
        assert {"DaemonSet", "PodNetworking", "NUMAResourcesOperator", "Job"} <= kinds

        visits, writes = count_visits(site), len(site.proxy.writes())
        again = site.playbook(name="multinic.gitops.site", **variables)
    assert (again.returncode, re.findall(r"^Changed: (.*)", again.stdout, re.M)) == (0, ["nothing"] * 5), again.stdout
    assert (sorted(visits.read_text().split()), site.proxy.writes()[writes:]) == (list(site.fabric.nodes), [])


def test_a_failed_role_stops_no_other_and_one_with_no_intent_needs_no_permission_or_library(own_site):
    site = own_site
    directory = intent(site, "networks/train", "device_plugins/accelerators")
    (directory / "train.yml").write_text((directory / "train.yml").read_text().replace("subnet:", "subnett:"))
    absent = site.home / "absent"
    absent.mkdir()
    for library in ("optuna", "boto3", "alibabacloud_ecs20140526", "alibabacloud_tea_openapi"):
        (absent / f"{library}.py").write_text("raise ImportError")
    others = re.compile(r"nodetopology|alibabacloud|cpe\.cogadvisor|gitops-(numa|eni|benchmark)")
    site.proxy.before = lambda request: Fault(403) if others.search(request.path) else None

    environment = site.environment() | {"PYTHONPATH": str(absent)}
    typos = {"numa_manifest": "numa", "device_plugins_label_node": True}
    done = site.playbook(name="multinic.gitops.site", environment=environment, site_manifests=[str(directory)], **typos)

    assert "Roles with intent: multinic, device_plugins\n" in done.stdout
    assert (done.returncode, "These roles failed: multinic. " in done.stdout) == (2, True), done.stdout
    assert re.findall(r"^Warning: (\w+): There is no such variable", done.stdout, re.M) == list(typos)
    assert site.api.call("GET", "/apis/apps/v1/daemonsets")["items"]
    # The later role still has every node.
    discovered = done.stdout.partition("device_plugins : Discover")[2].partition("TASK [")[0]
    assert sorted(re.findall(r"ok: \[(\S+)\]", discovered)) == list(site.fabric.nodes)
    assert re.findall(r"^(\S+) +: .* failed=[1-9]", done.stdout, re.M) == ["localhost"]
