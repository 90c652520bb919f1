"""The modules and roles in people's own playbooks, with their mistakes. Many cases share one playbook run."""

import json
import shutil
from contextlib import ExitStack, closing

import pytest
import yaml

from lab.paths import CHECKOUT
from tests.support.builders import L3, network
from tests.support.daemon_standin import DaemonStandIn
from tests.support.daemons import add_daemon_pod, config
from tests.support.devices import plugin
from tests.support.kubelet_standin import Kubelets
from tests.support.site import LEASE, NADS

RUN = {"run": "{{ started.run }}"}


def step(module, options=RUN, **keywords):
    return {f"multinic.gitops.{module}": dict(options), **keywords}


def begin(check_mode=False, **options):
    return step("run_begin", {"lease_wait": 0} | options, register="started", check_mode=check_mode)


def noting(name, task):
    """The task's result is kept under that name, whether it fails or not."""
    return task | {"register": name, "ignore_errors": True}


def play(site, tasks, *arguments, hosts=None):
    """Returns what the tasks have noted."""
    names = [task["register"] for task in tasks if task.get("ignore_errors")]
    content = "{{ {" + ", ".join(f"'{name}': {name}" for name in names) + "} | to_json }}"
    save = {"ansible.builtin.copy": {"content": content, "dest": str(site.home / "noted.json")}}
    plays = [{"hosts": "localhost", "gather_facts": False, "tasks": [*tasks, save]}]
    (site.home / "own.yml").write_text(yaml.dump(plays))
    done = site.playbook(*arguments, name="own.yml", hosts=hosts or {})
    assert done.returncode == 0, done.stdout
    return json.loads((site.home / "noted.json").read_text())


def errors(noted):
    return {name: result["msg"] for name, result in noted.items() if result.get("failed")}


def test_a_step_refuses_another_roles_run_another_mode_and_the_wrong_order(bare_site):
    site, intent = bare_site, [network(), plugin("gpu")]
    tasks = [
        begin(manifests=intent),
        *(noting(role, step(f"{role}_converge")) for role in ("device_plugins", "numa", "eni", "benchmark")),
        noting("checked", step("multinic_plan", check_mode=True)),
        noting("early", step("multinic_publish")),
        noting("early_node", step("multinic_configure")),
        noting("report", step("run_report")),
        noting("ended", step("multinic_plan")),
        # The report has given the Lease up, or this would not get it.
        begin(),
        noting("second_report", step("run_report")),
        begin(check_mode=True, manifests=intent),
        noting("real", step("multinic_plan")),
        step("multinic_plan", check_mode=True),
        noting("real_node", step("multinic_configure")),
        noting("twice", step("multinic_plan", check_mode=True)),
        noting("late", step("multinic_discover")),
        begin(check_mode=True, role="numa"),
        noting("node_step", step("multinic_discover")),
        noting("negative", step("run_begin", {"lease_wait": -1})),
        noting("never", step("multinic_plan", RUN | {"release_after": False})),
    ]
    said = errors(play(site, tasks))

    for role in ("device_plugins", "numa", "eni", "benchmark"):
        assert f"was given a run of multinic. Give run_begin `role: {role}`" in said[role]
    for name, expected in {
        "checked": "multinic_plan is in check mode and run_begin is not",
        "real": "run_begin is in check mode and multinic_plan is not",
        "real_node": "run_begin is in check mode and multinic_configure is not",
        "early": "multinic_publish must come after multinic_plan",
        "early_node": "multinic_configure must come after multinic_plan",
        "ended": "a run that has ended",
        "twice": "multinic_plan has run already in this run. Give it `run_once: true`",
        "late": "Put multinic_discover before it",
        "node_step": "was given a run of numa",
        "negative": "lease_wait is -1, but must be at least 0",
        "never": "release_after is false, but must be a whole number",
    }.items():
        assert expected in said[name]
    assert site.proxy.writes() == []
    assert site.api.call("GET", LEASE)["spec"].get("holderIdentity", "") == ""


def test_a_plan_that_leaves_no_host_to_configure_may_publish_and_so_end_the_run(site):
    site.given(network())
    site.api.call("DELETE", NADS.format("default"))
    plan = step("multinic_plan", RUN | {"publish": True})

    noted = play(site, [begin(), noting("plan", plan), noting("again", step("multinic_publish"))])

    assert (noted["plan"]["batches"], noted["plan"]["changed"], len(site.nads())) == ([], True, 2)
    assert "was given a run that has ended" in errors(noted)["again"]
    assert site.api.call("GET", LEASE)["spec"].get("holderIdentity", "") == ""


def test_a_file_that_pods_restore_counts_as_a_change(site):
    Kubelets(site).run(network())
    Kubelets(site).run(network())
    (site.fabric.nodes["node-1"].conf_dir / "train-0.conflist").unlink()
    plan = step("multinic_plan", RUN | {"transport": "pod", "pod_image": "python:3"})
    tasks = [task for name in ("repair", "again") for task in (begin(), plan, noting(name, step("multinic_publish")))]

    noted = play(site, tasks)

    assert (errors(noted), len(site.files("node-1"))) == ({}, 2)
    assert (noted["repair"]["changed"], noted["again"]["changed"]) == (True, False)


def test_a_route_that_daemons_restore_counts_as_a_change(site):
    site.given(network(dataPlane="daemon", **L3), config())
    for name in site.fabric.nodes:
        add_daemon_pod(site, name)
    plan = step("multinic_plan", RUN | {"transport": "daemon"})
    runs = [[begin(), plan, noting(name, step("multinic_publish"))] for name in ("first", "repair", "again")]
    # The controller must be on the nodes' management network to reach the stand-ins.
    site.proxy.url = site.proxy.listen(site.fabric.switches)
    with ExitStack() as stack:
        for node in site.fabric.nodes.values():
            stack.enter_context(closing(DaemonStandIn(node)))
        with site.fabric.switches.entered():
            play(site, runs[0])
        site.fabric.nodes["node-1"].netns.ip("route flush table 100")
        writes = site.proxy.writes()
        with site.fabric.switches.entered():
            noted = play(site, runs[1] + runs[2])

    assert (errors(noted), site.proxy.writes()) == ({}, writes)
    assert (noted["repair"]["changed"], noted["again"]["changed"]) == (True, False)


def test_every_role_refuses_a_variable_of_the_wrong_type_before_it_writes(bare_site):
    wrong = {
        "multinic": {"multinic_release_after": False, "multinic_allow_renumber": True, "multinic_export_dir": False},
        "device_plugins": {"device_plugins_wait": True, "device_plugins_kubeconfig": False},
        "numa": {"numa_allow_reboot": "yes", "numa_platform_version": 4.2},
        "eni": {"eni_leak_min_age": False, "eni_linger": -1},
        "benchmark": {"benchmark_max_prune_percent": 500, "benchmark_lease_wait": -1},
    }
    tasks = [
        {
            "block": [{"ansible.builtin.include_role": {"name": f"multinic.gitops.{role}"}}],
            "rescue": [{"ansible.builtin.assert": {"that": f"{role}_result is failed"}}],
            "vars": variables | {f"{role}_events": False},
        }
        for role, variables in wrong.items()
    ]
    (bare_site.home / "own.yml").write_text(yaml.dump([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}]))

    done = bare_site.playbook(name="own.yml", hosts={})

    assert [name for variables in wrong.values() for name in variables if f"{name} is " not in done.stdout] == []
    assert done.stdout.count("All assertions passed") == len(wrong)
    assert bare_site.proxy.requests == []


def test_a_wrong_host_variable_fails_that_host_by_name(site):
    hosts = {name: site.host_variables(node) for name, node in site.fabric.nodes.items()}
    hosts["node-2"]["multinic_cni_data_dir"] = False
    hosts["node-3"]["multinic_node_name"] = False
    strings = "multinic_quick=no multinic_lease_wait=30 multinic_allow_renumber=train,other multinic_release_nodes="

    done = site.playbook("-e", strings, hosts=hosts, multinic_manifests=[network()])

    assert "Host node-2: Discovery failed: multinic_cni_data_dir is false, but must be text" in done.stdout, done.stdout
    assert "Host node-3: Discovery failed: multinic_node_name is false, but must be text" in done.stdout
    assert [len(site.files(name)) for name in hosts] == [2, 0, 0]


def test_a_role_gets_its_variables_when_it_is_named_by_its_path_and_when_one_is_omitted(bare_site):
    site = bare_site
    variables = {
        "multinic_manifests": [network()],
        "multinic_source": "by-path",
        "multinic_context": "{{ no_such_context | default(omit) }}",
        "multinic_lease_wait": "{{ no_such_wait | default(omit) }}",
    }
    copy = shutil.copytree(CHECKOUT / "roles/multinic", site.home / "vendored")
    play(site, [{"ansible.builtin.include_role": {"name": str(copy)}, "vars": variables}, noting("end", begin(True))])
    assert "by-path" in json.dumps(site.get("multinicnetworks")["metadata"])


def test_the_gate_holds_although_the_first_host_does_not_ask_for_it(site):
    hosts = {name: site.host_variables(node) for name, node in site.fabric.nodes.items()}
    hosts["node-2"]["multinic_verify_batches"] = True
    site.fabric.nodes["node-2"].netns.ip("link set ens5f1 mtu 1400")

    done = site.playbook(hosts=hosts, multinic_manifests=[network()])

    assert "FAILED: Node node-2: MultiNicNetwork train: Rail 10.0.2.0/24: mtu fault" in done.stdout, done.stdout
    assert (done.returncode, site.status()["unverifiedNodes"]) == (2, ["node-2"])


def play_of_roles(site, *tasks, variables=None, **keywords):
    plays = [{"hosts": "multinic_nodes:localhost", "gather_facts": False, "tasks": list(tasks), **keywords}]
    (site.home / "own.yml").write_text(yaml.dump(plays))
    return site.playbook(name="own.yml", **variables or {"multinic_manifests": [network(**L3)]})


def role(name):
    return {"ansible.builtin.include_role": {"name": f"multinic.gitops.{name}"}}


@pytest.mark.parametrize("strategy", ["free", "ansible.builtin.host_pinned"])
def test_a_strategy_without_run_once_is_refused_before_anything_is_written(site, strategy):
    done = play_of_roles(site, role("multinic"), strategy=strategy)

    assert (done.returncode, "Give the play `strategy: linear`" in done.stdout) == (2, True), done.stdout
    assert site.nads() == []
    assert not any(node.conf_dir.exists() for node in site.fabric.nodes.values())


def test_the_last_batch_of_a_serial_play_names_the_nodes_that_lack_routes_to_later_ones(site):
    done = play_of_roles(site, role("multinic"), serial=2)

    assert site.status()["unreadyNodes"] == ["node-1", "node-2"]
    assert "Not ready, and left out of this run: node-1, node-2. Run once" in done.stdout.rpartition("PLAY [")[2]
    assert "left out of this run" not in play_of_roles(site, role("multinic")).stdout
    assert "unreadyNodes" not in site.status()


def test_the_site_role_forgets_the_failures_of_its_earlier_run(site):
    failing = role("site") | {"vars": {"multinic_batch_size": "some"}}
    variables = {"site_manifests": [network()], "hosts": {}}

    done = play_of_roles(site, {"block": [failing], "rescue": [role("site")]}, variables=variables)

    assert (done.returncode, "rescued=1" in done.stdout) == (0, True), done.stdout


@pytest.mark.parametrize("name", ["multinic", "site"])
def test_a_run_that_cannot_report_takes_back_an_earlier_success_although_its_errors_are_ignored(site, name):
    closed = {"vars": {"multinic_pushgateway": "{{ in_a_closed_vault }}"}, "ignore_errors": True}
    environment = site.environment() | {"ANSIBLE_SHOW_CUSTOM_STATS": "1"}
    variables = {f"{name}_manifests": [network()], "environment": environment}

    done = play_of_roles(site, role(name), {"block": [role(name)], **closed}, variables=variables)

    assert (site.nads() != [], "in_a_closed_vault" in done.stdout) == (True, True)
    assert json.loads(done.stdout.partition("RUN: ")[2]) == {"multinic_summary": {"succeeded": False}}


def test_a_kubeconfig_beside_the_environments_cluster_is_refused(site):
    variables = {"hosts": {}, "multinic_manifests": [network()], "multinic_kubeconfig": str(site.api.kubeconfig)}

    both = site.playbook(**variables)

    assert (both.returncode, site.proxy.requests, site.get("multinicnetworks")) == (2, [], None)
    assert "Unset the K8S_AUTH_* variables, or leave the kubeconfig out." in both.stdout
    assert site.playbook(environment=site.environment(credentials=False), **variables).returncode == 0
    assert site.get("multinicnetworks")
