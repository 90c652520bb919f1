"""Advice of the preflight, and about a run's variables, its exports and its leftovers."""

import pytest

from ansible_collections.multinic.gitops.plugins.module_utils.cni_plugins import programs_in
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.kube.platform import (
    KUBERNETES,
    OPENSHIFT,
    Platform,
)
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model import kinds
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.steps.run import _variables
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.tools import preflight
from tests.support import following
from tests.support.cluster import options_of
from tests.support.paper_site import PaperSite
from tests.support.paper_steps import (
    NODES,
    WHEREABOUTS,
    facts,
    follow,
    nic,
    offer,
    pod,
    remove,
    run,
    setting,
    stop_pods,
    succeed,
    take,
    variables,
)
from tests.unit.advice.test_device_advice import SWAPPED, WITH_VFS, by_address, offers_the_export
from tests.unit.advice.test_node_advice import CONF_DIR, MOUNTED, multus, multus_config

PROGRAMS = ("multus", "macvlan", "whereabouts")


def checked(site, directory, platform=KUBERNETES):
    found = preflight.Programs(str(directory), frozenset(programs_in([str(directory)])[str(directory)]))
    findings = preflight.check(site.planned, Platform(platform), dict.fromkeys(NODES, found))
    return "\n".join(one.message for one in findings)


def install(directory, *names):
    """A stand-in for a DaemonSet's pod or an archive, each of which leaves a program there."""
    for name in names:
        (directory / name).touch(0o755)


@pytest.mark.parametrize(
    ("missing", "platform", "words"),
    [
        ("multus", KUBERNETES, "Apply its DaemonSet, and see that a pod of it runs on this node"),
        ("multus", OPENSHIFT, "See that a pod of the DaemonSet openshift-multus/multus runs on this node"),
        ("macvlan", KUBERNETES, "Unpack a release of containernetworking/plugins there"),
        ("whereabouts", KUBERNETES, "Install it, as by its project's DaemonSet or operator"),
    ],
)
def test_a_missing_program_is_installed(tmp_path, missing, platform, words):
    site = PaperSite()
    take(site, [WHEREABOUTS, succeed])
    install(tmp_path, *set(PROGRAMS) - {missing})
    assert words in checked(site, tmp_path, platform)
    install(tmp_path, missing)
    assert checked(site, tmp_path, platform) == ""


def test_files_in_memory_are_moved_to_a_disk(tmp_path):
    def said():
        conditions = site.get(kinds.NETWORK, "train")["status"]["conditions"]
        return [checked(site, tmp_path), *(one["message"] for one in conditions if one["type"] == "Ready")]

    site, disk = PaperSite(), "/var/lib/multinic/net.d"
    install(tmp_path, *PROGRAMS, "host-local")
    site.missing = tuple(kind for kind in kinds.POLICY_KINDS if kind.name.startswith("Mutating"))
    take(site, [facts("node-1", isConfDirInMemory=True), multus_config(), multus(MOUNTED), succeed, pod(), succeed])
    words = "move Multus's confDir and multinic_cni_conf_dir to a disk, after a drain"
    assert [words in text for text in said()] == [True, True]

    take(site, [facts("node-1", isConfDirInMemory=False, confDir=disk, held={}, fences={})])
    for incomplete in (multus({CONF_DIR: disk}), [stop_pods, multus(MOUNTED)]):
        trial = site.copy()
        take(trial, [incomplete, run])
        assert trial.unready()
    take(site, [stop_pods, multus({CONF_DIR: disk}), succeed])
    assert (said(), site.unready()) == (["", ""], {})


@following.attempt
def options(**given):
    return _variables(options_of("multinic", (), given) | {"hosts": list(NODES)})


THROUGH_PODS = {"transport": "pod", "pod_image": "python"}


@following.rows(
    (
        "Set multinic_transport to ansible, or to pod with multinic_pod_image",
        options(verify_batches=True, transport="daemon"),
        options(verify_batches=True, transport="ansible"),
        options(verify_batches=True, **THROUGH_PODS),
    ),
    ("Set multinic_transport=pod and multinic_pod_image", options(linger=60), options(linger=60, **THROUGH_PODS)),
    ("Give seconds, or leave it unset for never", options(release_after=-1), options(release_after=0), options()),
)
def test_variables(row):
    following.follow(*row)


def test_a_removed_network_is_released_without_its_nodes():
    def is_gone(site):
        assert site.read(kinds.LEDGER) == {}

    follow(
        "To skip that, set multinic_release_networks=train",
        [succeed, remove(), setting(left_out={"node-3"})],
        [variables(release_networks=["train"]), succeed, is_gone],
    )


def test_nics_that_the_sriov_device_plugin_cannot_tell_apart(monkeypatch):
    resources = ("example.com/rail0", "example.com/rail1")
    words, cause = "Rename the NICs alike. Or configure it yourself", [WITH_VFS, SWAPPED, by_address(*resources)]
    alike = [nic(f"eth{rail}", addresses=[f"10.0.{rail}.{{}}/24"]) for rail in (1, 2)]

    def without_export_dir(_site):
        """A PaperSite exports always, and a run only where that is set."""
        monkeypatch.setattr("tests.support.paper_site.export_files", lambda *_given: ({}, []))

    follow(words, cause, [alike, succeed, offers_the_export], [without_export_dir, offer(*resources)])
