"""Whole runs of ansible-playbook. The cases themselves are in tests/integration."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
from contextlib import closing, suppress
from pathlib import Path

import pytest
import yaml

from lab import sandbox, sshd
from lab.fabric import two_rails
from lab.traffic import probe_all
from tests.support.builders import L3, fleet, network, unmanaged
from tests.support.cluster import run_playbook
from tests.support.proxy import no_hook
from tests.support.site import LEASE, Site


def changed(done):
    assert done.returncode == 0, done.stdout
    return sum(map(int, re.findall(r"changed=(\d+)", done.stdout.partition("PLAY RECAP")[2])))


def failed_hosts(done):
    return re.findall(r"^(\S+) +: .* failed=[1-9]", done.stdout, re.MULTILINE)


def test_check_and_diff_on_an_empty_cluster_show_the_plan_and_write_nothing(site):
    site.remove_crds()
    for number in range(10):
        site.add_namespace(f"team-{number}")
    done = site.playbook("--check", "--diff", multinic_manifests=[network(**L3, namespaces=None)])

    assert changed(done) > 0
    assert len(done.stdout.splitlines()) < 300
    assert done.stdout.partition("+++ after: ")[2].startswith("MultiNicNetwork train would be created")
    assert (done.stdout.count("+++ after: NetworkAtt"), done.stdout.count('"host-local"')) == (1, 1)
    for expected in (
        "\nCustomResourceDefinition cidrs.multinic.fms.io would be created\n",
        "podCIDR: 192.168.66.0/24",
        "+++ after: NetworkAttachmentDefinition default/train-0",
        '+      "master": "eth1",',
        "for 5 more: train-0.conflist, train-1.conflist on node-1, node-2, node-3",
        "+192.168.1.0/24 via 10.0.1.2 dev eth1",
        "Would change: ",
    ):
        assert expected in done.stdout
    assert [request for request in site.proxy.requests if request.is_write] == []
    assert not any(node.conf_dir.exists() for node in site.fabric.nodes.values())


def test_the_main_job_over_real_ssh(site):
    if not (sandbox.has_real_root() and sshd.is_installed()):
        pytest.skip("sshd needs root, and Debian's openssh-server")
    with closing(sshd.SshServers(site.fabric)) as servers:
        # Named so that only their addresses can match them to Nodes.
        hosts = {
            f"machine-{name[-1]}": site.host_variables(node, local=False) | servers.variables(node)
            for name, node in site.fabric.nodes.items()
        }
        # With pipelining, a visit needs no module wrapper. One of those hosts has its Python discovered.
        discovery = {
            "ansible_python_interpreter": "auto_silent",
            "ansible_interpreter_python_fallback": [sys.executable],
        }
        # A stand-in for sudo, which takes `-H -S -n -u USER` and runs the rest.
        sudo = site.home / "sudo"
        sudo.write_text(f'#!/bin/sh\necho "$5" >> {sudo}.log\nshift 5\nexec "$@"\n')
        sudo.chmod(0o755)
        become = {"ansible_become": True, "ansible_become_user": "admin", "ansible_become_exe": str(sudo)}
        hosts["machine-1"] |= {"ansible_pipelining": True} | become
        hosts["machine-2"] |= {"ansible_pipelining": True} | discovery
        options = {"hosts": hosts, "multinic_manifests": [network(vlanMode="l3")]}
        first = site.playbook("-vvv", "--diff", **options)
        # With -v the steps show every diff in full, and the report shows none again.
        assert ("\n+  matchConstraints:" in first.stdout, "== Edits" in first.stdout) == (True, False)
        assert '+      "master": "enp3s0",' in first.stdout
        assert (changed(first) > 0, first.stdout.count("Using module file")) == (True, 2)
        assert (site.home / "sudo.log").read_text().split() == ["admin", "admin"]
        assert [probe.reached for probe in probe_all(site.attach())] == [True] * 12
        again = site.playbook("--diff", **options)
        assert changed(again) == 0, again.stdout

        routes, ledger = site.routes("node-2"), site.get("cidrs")
        servers.stop("node-1")
        tolerated = site.playbook("-e", "multinic_max_unreachable_percent=34", **options)
        assert (changed(tolerated), "Warning: Host machine-1: Unreachable" in tolerated.stdout) == (1, True)

        for name in ("node-2", "node-3"):
            servers.stop(name)
        dark = site.playbook(**options)
    assert (dark.returncode, "FAILED: Inventory: 3 of 3 hosts are unreachable" in dark.stdout) == (2, True)
    assert (site.routes("node-2"), site.get("cidrs")) == (routes, ledger)
    assert site.api.call("GET", LEASE)["spec"].get("holderIdentity", "") == ""


def test_limit_batches_and_a_failing_node(site):
    assert changed(site.playbook("--limit", "node-2", multinic_manifests=[network()])) > 0
    assert list(site.blocks()) == [(0, "node-2"), (1, "node-2")]

    (site.fabric.nodes["node-1"].conf_dir / ".train-0.conflist.partial").mkdir(parents=True)
    stopped = site.playbook("-e", "multinic_batch_size=1")
    assert (stopped.returncode, site.files("node-3")) == (2, {})
    assert "FAILED: Node node-3: Not configured: the rollout stopped" in stopped.stdout

    finished = site.playbook()
    assert (finished.returncode, len(site.files("node-3"))) == (2, 2)
    assert "FAILED: Node node-1: MultiNicNetwork train: Not configured" in finished.stdout
    assert (finished.stdout.count("Is a directory"), '"networks"' in finished.stdout) == (1, False)
    assert failed_hosts(finished) == ["localhost"]


def test_under_a_limit_without_localhost_the_recap_names_the_node_that_has_failed(site):
    (site.fabric.nodes["node-3"].conf_dir / ".train-0.conflist.partial").mkdir(parents=True)
    done = site.playbook("--limit", "node-2,node-3", multinic_manifests=[network()])
    assert (done.returncode, failed_hosts(done)) == (2, ["node-3"]), done.stdout


def test_a_playbook_without_a_report_prints_its_error_once_and_charges_no_node(site):
    for name, error in (("propose", "No network can be called"), ("render", "Name the directory in render_dir")):
        done = site.playbook(name=f"multinic.gitops.{name}", multinic_proposal_name="Not Valid", multinic_lldp_wait=0)
        assert (done.returncode, done.stdout.count(error), failed_hosts(done)) == (2, 1, ["localhost"]), done.stdout


def test_a_wrong_variable_of_the_report_itself_is_one_error_under_its_own_name(bare_site):
    done = bare_site.playbook(hosts={}, multinic_fail_on_drift="maybe")
    said = [line for line in done.stdout.splitlines() if "but must be" in line]
    assert (done.returncode, said) == (2, ["FAILED: multinic_fail_on_drift is 'maybe', but must be true or false."])


def test_a_clusters_error_is_printed_once_and_charged_to_no_node(site):
    environment = site.environment() | {"K8S_AUTH_API_KEY": "wrong"}
    done = site.playbook(environment=environment)
    assert (done.returncode, done.stdout.count("Unauthorized"), failed_hosts(done)) == (2, 1, ["localhost"]), (
        done.stdout
    )

    for name in ("site", "uninstall"):
        other = site.playbook(name=f"multinic.gitops.{name}", environment=environment, uninstall_roles="all")
        assert (other.returncode, other.stdout.count("Unauthorized"), failed_hosts(other)) == (2, 1, ["localhost"])

    # Without localhost in the play, some host has to fail.
    environment["ANSIBLE_STDOUT_CALLBACK"] = "multinic.gitops.report"
    limited = site.playbook("--limit", "node-2", environment=environment)
    assert (limited.returncode, limited.stdout.count("Unauthorized"), "node-2" in limited.stdout) == (2, 1, False)
    assert "Publish" not in limited.stdout
    assert limited.stdout.endswith("(HTTP 401)\nERROR: The run has 1 failure, listed above.\n")


def test_an_empty_inventory_and_overrides_from_the_command_line(bare_site):
    written = [unmanaged(name, nics) for name, nics in fleet(2).items()]
    (bare_site.home / "networks").mkdir()
    for subnet, override in (("192.168.0.0/16", []), ("172.20.0.0/16", ["-e", "multinic_allow_renumber=train"])):
        (bare_site.home / "networks/all.yml").write_text(yaml.dump_all([network(subnet=subnet), *written]))
        arguments = ["-e", "multinic_manifests=networks multinic_release_after=0", *override]
        assert changed(bare_site.playbook(*arguments, hosts={})) > 0
    assert bare_site.blocks()[0, "node-2"] == "172.20.1.0/24"


def test_an_inventory_that_does_not_exist_stops_the_run_and_none_at_all_does_not(site):
    site.given(network())
    ledger = site.get("cidrs")
    edit = json.dumps({"multinic_manifests": [network(host={"mtu": 1400})]})
    command = ["ansible-playbook", "multinic.gitops.multinic", "-e", edit]

    mistyped = run_playbook([*command, "-i", "invetory.yml"], site.environment(), site.home)
    assert (mistyped.returncode, site.get("cidrs")) == (2, ledger)
    assert f"FAILED: Run: The inventory {site.home}/invetory.yml does not exist" in mistyped.stdout

    without = run_playbook(command, site.environment(), site.home)
    assert (changed(without) > 0, "No node was visited" in without.stdout) == (True, True)


def test_no_credential_reaches_the_output_or_a_node(site):
    spy = site.home / "python"
    spy.write_text(f'#!/bin/sh\nenv >> {site.home}/seen\nexec {site.fabric.nodes["node-1"].python} "$@"\n')
    spy.chmod(0o755)
    hosts = {"node-1": site.host_variables(site.fabric.nodes["node-1"]) | {"ansible_python_interpreter": str(spy)}}
    secrets = {"token": site.api.token, "config": json.loads(site.api.kubeconfig.read_text())}
    (site.home / "secrets.json").write_text(json.dumps(secrets))
    credentials = {
        "K8S_AUTH_HOST": site.api.url,
        "K8S_AUTH_API_KEY": "{{ token }}",
        "K8S_AUTH_SSL_CA_CERT": str(site.api.certificate),
        "AWS_SECRET_ACCESS_KEY": "{{ token }}",
    }
    play = {
        "hosts": "multinic_nodes:localhost",
        "gather_facts": False,
        "vars_files": ["secrets.json"],
        "roles": ["multinic.gitops.multinic"],
    }
    modules = [{f"multinic.gitops.{name}": {}} for name in ("cni_info", "host_facts")]
    plays = [
        play | {"environment": credentials, "hosts": "multinic_nodes", "roles": [], "tasks": modules},
        play | {"environment": credentials},
        play | {"environment": {"KUBECONFIG": str(site.api.kubeconfig)}},
        play | {"vars": {"multinic_kubeconfig": "{{ config }}"}},
        play
        | {
            "module_defaults": {
                "group/multinic.gitops.cluster": {"host": site.proxy.url, "api_key": "wrong\n{{ token }}"}
            }
        },
    ]
    (site.home / "own.yml").write_text(yaml.dump(plays))

    done = site.playbook(
        "-vvvvvv",
        "--diff",
        name="own.yml",
        hosts=hosts,
        environment=site.environment(False),
        multinic_manifests=[network()],
    )

    assert (done.stdout.count("Put on a pod"), "Unauthorized (HTTP 401)" in done.stdout) == (3, True)
    assert site.api.token not in done.stdout + (site.home / "seen").read_text()


def test_text_from_a_manifest_or_a_node_is_never_templated_or_run(site):
    trap = f"{{{{ lookup('pipe', 'touch {site.home}/ran') }}}} $(touch {site.home}/ran)"
    main = {"cniVersion": "0.3.1", "type": "macvlan", "dns": {"domain": trap}}
    (site.home / "all.yml").write_text(yaml.dump_all([network(plugin=main), network("bad", subnet=trap)]))
    site.fabric.nodes["node-1"].netns.ip("link set eth1 down", "link set eth1 name {{7*7}}$(id) up")

    done = site.playbook("--diff", multinic_manifests=["all.yml"])

    assert f"spec.subnet is {trap!r}" in done.stdout
    rendered = site.files("node-1")["train-0.conflist"]["plugins"][0]
    assert (rendered["dns"]["domain"], rendered["master"], (site.home / "ran").exists()) == (
        trap,
        "{{7*7}}$(id)",
        False,
    )


def test_the_decommission_playbook_replaces_a_node(site):
    site.add_node("node-4")
    site.given(network())
    unnamed = site.playbook(name="multinic.gitops.decommission")
    assert (unnamed.returncode, unnamed.stdout.count("Name the nodes in")) == (2, 1)
    assert re.findall(r"(?m)^(\S+) +: ok=.* failed=1", unnamed.stdout) == ["localhost"]

    done = site.playbook("-e", "{multinic_replace_nodes: {node-1: node-4}}", name="multinic.gitops.decommission")

    assert (changed(done) > 0, "formerBlocks" in site.get("cidrs")["spec"]) == (True, False)
    assert (site.blocks()[0, "node-4"], site.files("node-1"), site.status()["readyNodes"]) == (
        "192.168.0.0/24",
        {},
        "3/3",
    )


def test_verify_blames_writes_its_page_and_gates_a_rollout(site):
    gated = {"multinic_manifests": [network()], "multinic_batch_size": 2, "multinic_verify_batches": True}
    # In one process, as a sync's Job runs them with the verify hook.
    command = site.playbook_command(**gated)
    both = run_playbook([*command[:2], "multinic.gitops.verify", *command[2:]], site.environment(), site.home)
    assert (changed(both) > 0, site.status()["verification"]["testedNodes"]) == (True, "3/3")
    assert changed(site.playbook(name="multinic.gitops.verify")) == 0
    assert "No fault found" in (site.home / "multinic-verify.html").read_text()

    site.fabric.nodes["node-2"].netns.ip("link set ens5f1 mtu 1400")
    metrics, writes = site.home / "metrics", len(site.proxy.writes())
    checked = site.playbook("--check", name="multinic.gitops.verify", multinic_metrics_dir=str(metrics))
    assert (checked.returncode, "Run it without --check" in checked.stdout) == (2, True), checked.stdout
    assert (len(site.proxy.writes()), metrics.exists()) == (writes, False)
    faulty = site.playbook(name="multinic.gitops.verify", multinic_metrics_dir=str(metrics))
    assert (failed_hosts(faulty), len(site.status()["verification"]["faults"])) == (["localhost"], 1)
    assert [path.name for path in metrics.iterdir()] == ["multinic_gitops_multinic_verify.prom"]
    assert [found for found in site.proxy.writes() if b'"reason":"VerificationFailed"' in found.body]
    assert (faulty.returncode, faulty.stdout.count("FAILED: Node ")) == (2, 1)
    assert "FAILED: Node node-2: MultiNicNetwork train: Rail 10.0.2.0/24: mtu fault" in faulty.stdout
    stopped = site.playbook(**gated | {"multinic_manifests": [network(excludeCIDRs=["192.168.9.9"])]})
    assert (stopped.returncode, "FAILED: Node node-3: Not configured: the rollout stopped" in stopped.stdout) == (
        2,
        True,
    )


def test_a_proposal_needs_no_cluster_changes_nothing_and_works(site):
    options = {"name": "multinic.gitops.propose", "environment": site.environment(credentials=False)}
    printed = site.playbook(**options)
    assert (changed(printed), "kind: MultiNicNetwork" in printed.stdout) == (0, True)
    assert changed(site.playbook("-e", "multinic_proposal_file=train.yml", **options)) == 1
    assert not any(node.conf_dir.exists() for node in site.fabric.nodes.values())

    site.converge(str(site.home / "train.yml"))
    assert [probe.reached for probe in probe_all(site.attach())] == [True] * 12


def test_a_long_step_shows_progress(site):
    site.start(network())
    done = site.playbook(multinic_lease_wait=7)
    assert (done.returncode, "Waiting for another run" in done.stdout) == (2, True), done.stdout


def test_a_node_that_hangs_fails_alone(site):
    site.fabric.nodes["node-2"].python.write_text("#!/bin/sh\nexec sleep 40\n")
    done = site.playbook(multinic_manifests=[network()], multinic_node_timeout=20)
    assert "Host node-2: Discovery failed: the task did not run, or did not end within" in done.stdout, done.stdout
    assert (done.returncode, {node for _rail, node in site.blocks()}) == (2, {"node-1", "node-3"})


@pytest.mark.parametrize("workers_too", [True, False])
def test_killing_ansible_at_every_write(api, workers_too):
    for writes in range(1, 30):
        with closing(Site(api)) as site:
            site.build(two_rails).given(limit=[])
            hosts = {"node-2": site.host_variables(site.fabric.nodes["node-2"])}
            command = site.playbook_command(hosts=hosts, multinic_manifests=[network(**L3, masterNets=["10.0.1.0/24"])])
            was_killed = run_until_write(site, command, writes, workers_too)
            before = site.blocks() if site.get("cidrs") else {}

            site.expire_lease()
            site.converge(network(**L3, masterNets=["10.0.1.0/24"]))
            site.assert_no_address_is_out_twice()
            assert (before.items() <= site.blocks().items(), len(site.blocks())) == (True, 3)
        if not was_killed:
            break
    assert 8 < writes < 29


def run_until_write(site, command, writes, workers_too):
    """Kill as the server commits that write, before its answer is sent. Orphaned workers must write no more."""
    site.proxy.requests.clear()
    process = subprocess.Popen(
        command, env=site.environment(), stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    workers, once = [], threading.Lock()

    def count():
        """The admission policies are sent side by side, so they count as one."""
        are_policies = ["/admissionregistration" in found.path for found in site.proxy.requests if found.is_write]
        return are_policies.count(False) + any(are_policies)

    def kill(request):
        if request.is_write and count() == writes and once.acquire(blocking=False):
            workers.extend(children_of(process.pid))
            for pid in [process.pid, *(workers if workers_too else [])]:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            process.wait()

    site.proxy.after = kill
    was_killed = process.wait(120) == -signal.SIGKILL
    site.wait_until(lambda: not any(Path(f"/proc/{pid}").exists() for pid in workers))
    site.proxy.after = no_hook
    assert not was_killed or (bool(workers), count()) == (True, writes)
    return was_killed


def children_of(parent):
    for status in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):
            if f"\nPPid:\t{parent}\n" in status.read_text():
                yield int(status.parent.name)
