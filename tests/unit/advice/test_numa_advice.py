"""What the numa role and the alignment report advise works when it is followed. Machines are synthetic."""

from dataclasses import replace

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.sources import load_manifests
from ansible_collections.multinic.gitops.plugins.plugin_utils.numa import kinds
from ansible_collections.multinic.gitops.plugins.plugin_utils.numa.groups import MANY_POOLS
from ansible_collections.multinic.gitops.plugins.plugin_utils.numa.offline import render
from ansible_collections.multinic.gitops.plugins.plugin_utils.numa.planner import plan
from ansible_collections.multinic.gitops.plugins.plugin_utils.topology.report import (
    align,
    alignment_findings,
    rails_by_subnet,
)
from tests.support.following import attempt, follow, rows
from tests.support.gpu_servers import ALIGNED, gpu_server
from tests.support.machines import SyntheticMachine
from tests.support.numa import (
    CUSTOM_POLICY,
    NAMESPACE,
    ROLE,
    exporters,
    kubelet_config,
    labelled,
    machine_pool,
    scheduler,
)
from tests.support.numa_plans import NODES, OPENSHIFT, WORKER, Planned, node

SINGLE = "single-numa-node"
SHA = "sha256:" + "a" * 64
UPSTREAM = "quay.io/k8stopologyawareschedwg/resource-topology-exporter"
OPERATORS = "quay.io/openshift-kni/numaresources-operator"
SCHEDULER = "registry.k8s.io/scheduler-plugins/kube-scheduler"
BY_LABEL = {"nodeSelector": {"matchLabels": {"node-role.kubernetes.io/worker": ""}}}
BY_POOL = {"machineConfigPoolSelector": {"matchLabels": {"pool": "worker"}}}
BY_KIND = {"machineConfigPoolSelector": {"matchLabels": {"kind": "big"}}}
POOL, ALIGNING = machine_pool("worker"), kubelet_config("numa", "worker", topologyManagerPolicy=SINGLE)
TWO_POOLS = {
    "live": [
        *(machine_pool(name, {"kind": "big"}) for name in ("worker", "edge")),
        *(kubelet_config(name, name, topologyManagerPolicy=SINGLE) for name in ("worker", "edge")),
    ],
    "nodes": [*NODES, node("e1", "edge")],
}
EXCLUDES = [{"namespace": "a", "name": "x"}, {"namespace": "a", "name": "y"}]
ARM = labelled(kinds.NODE.new("arm"), {"node-role.kubernetes.io/worker": "", "kubernetes.io/arch": "arm64"})
HOSTED = {"platform": "hypershift", "nodes": [labelled(kinds.NODE.new("w1"), {kinds.NODE_POOL_LABEL: "worker"})]}
OLD = {"apiVersion": kinds.OLD_API_VERSION}


@attempt
def run(*intent, facts=None, unserved=(), **given):
    def planner(view, options):
        return plan(replace(view, unserved=unserved), options, facts=facts)

    found = load_manifests(kinds.ROLE, list(intent or [exporters(WORKER)]))
    assert found.invalid == {}
    return Planned(*found.objects.values(), **{"planner": planner} | given).plan


def openshift(*intent, **given):
    return run(*intent, **OPENSHIFT | {"live": [POOL, ALIGNING]} | given)


def configured(**config):
    return run(exporters(WORKER | {"config": config}))


def tolerating(**toleration):
    return configured(tolerations=[toleration])


def hosted(group=WORKER, config=f"spec: {{kubeletConfig: {{topologyManagerPolicy: {SINGLE}}}}}"):
    carrier = kinds.HOSTED_KUBELET_CONFIG.new("c", "openshift-config-managed", data={"config": config})
    live = [(kinds.HOSTED_KUBELET_CONFIG, labelled(carrier, {kinds.NODE_POOL_LABEL: "worker"}))]
    return openshift(exporters(group), live=live, **HOSTED)


def policies(kubelet=None, published=None, **variables):
    attributes = [{"name": "topologyManagerPolicy", "value": published}]
    live = [kinds.TOPOLOGY.new("w1", attributes=attributes)] if published else []
    settings = {"topologyManagerPolicy": kubelet, "topologyManagerScope": "container"}
    return run(live=live, facts={"w1": {"kubelet": settings}} if kubelet else {}, **variables)


def beside(kind, name, namespace="", *, spec):
    return run(live=[(kind, kind.new(name, namespace, spec=spec))])


def operators_daemon_set(namespace, name="numaresourcesoperator-worker", ours=NAMESPACE):
    spec = {"template": {"metadata": {}, "spec": {"containers": [{"name": "old"}]}}}
    made = kinds.DAEMON_SET.new(name, namespace, spec=spec)
    made["metadata"] |= {"uid": "1", "ownerReferences": [{"kind": kinds.EXPORTERS.name, "controller": True}]}
    return run(live=[(kinds.DAEMON_SET, made)], namespace=ours)


def their_crd(version):
    return beside(kinds.TOPOLOGY_CRD, kinds.TOPOLOGY_CRD_NAME, spec={"versions": [{"name": version, "served": True}]})


def level(name):
    return run(live=[labelled(kinds.kinds.NAMESPACE.new(NAMESPACE), {"pod-security.kubernetes.io/enforce": name})])


def custom(pool=POOL, **options):
    return openshift(exporters(WORKER | {"annotations": CUSTOM_POLICY}), live=[pool, ALIGNING], **options)


def excluding(entries, image, **options):
    return openshift(exporters(WORKER, podExcludes=entries, imageSpec=OPERATORS + image), **options)


def fingerprinting(release, **config):
    return openshift(exporters(WORKER | {"config": config}, imageSpec=f"{OPERATORS}:{release}") | OLD)


def scheduling(tag=":v0.34.7", options=None, **spec):
    return run(scheduler(imageSpec=SCHEDULER + tag, **spec), **options or {})


@rows(
    ("Use at most 63 lower-case letters", run(namespace="numa-"), run(namespace="numa")),
    ("Give an absolute path", run(kubelet_dir="../kubelet"), run(kubelet_dir="/var/lib/kubelet")),
    (f"Did you mean {SINGLE}?", run(topology_manager_policy="single-numa"), run(topology_manager_policy=SINGLE)),
    ("Set both.", run(topology_manager_scope="pod"), run(topology_manager_scope="pod", topology_manager_policy=SINGLE)),
    ("Did you mean openshift?", openshift(platform="openshif"), openshift(platform="openshift")),
    ("such as '4.20'", openshift(platform_version="four"), openshift(platform_version="4.20")),
    ("Correct numa_platform.", openshift(unserved=(kinds.SCC,)), run(unserved=(kinds.SCC,), platform="kubernetes")),
    ("leave numa_platform unset", openshift(live=[]), run()),
    (
        "Give nrt-crd, or leave it out",
        *(run(planner=render, render_only=only) for only in ("crd", "nrt-crd", "")),
    ),
    ("Write NAME:TAG, or NAME@sha256:", scheduling(" 1"), scheduling(":v0.34.7"), scheduling(f"@{SHA}")),
    (
        "Write sha256: and 64 hex digits",
        *(scheduling(f"@{SHA}", {"trusted_digests": [digest]}) for digest in ("a" * 64, SHA)),
    ),
    (
        "or add its digest there",
        *(scheduling(f"@{SHA}", {"trusted_digests": [digest]}) for digest in (SHA[:-1] + "b", SHA)),
        scheduling(f"@{SHA[:-1]}b", {"trusted_digests": [SHA[:-1] + "b"]}),
    ),
    (
        "or to a digest that you add there",
        *(scheduling(tag, {"trusted_digests": [SHA]}) for tag in (":v0.34.7", f":v0.34.7@{SHA}")),
    ),
    (
        "Set numa_exporter_release, or write the image as NAME:VERSION@sha256:DIGEST",
        run(exporter_image=f"{UPSTREAM}@{SHA}"),
        run(exporter_image=f"{UPSTREAM}@{SHA}", exporter_release="0.24.0"),
        run(exporter_image=f"{UPSTREAM}:v0.24.0@{SHA}"),
    ),
    (
        "Set numa_scheduler_release, or write",
        scheduling(f"@{SHA}", schedulerInformer="Shared"),
        scheduling(f"@{SHA}", {"scheduler_release": "0.34.7"}, schedulerInformer="Shared"),
        scheduling(f":v0.34.7@{SHA}", schedulerInformer="Shared"),
    ),
    (
        "such as '0.28.9' or '4.20'",
        *(scheduling(f"@{SHA}", {"scheduler_release": release}) for release in ("new", "0.28.9", "4.20")),
    ),
    (
        "Use 4.12.0 or later. Write it in quotes",
        *(scheduling(f"@{SHA}", {"scheduler_release": release}) for release in ("4.2", "4.12.0", "4.20")),
    ),
    ("Remove numa_scheduler_release.", scheduling(options={"scheduler_release": "0.30.6"}), scheduling()),
    (
        "Use 0.26.7 or later. If the tag is a number of your own, set numa_scheduler_release",
        *(scheduling(":0.1"), scheduling(":0.26.7"), scheduling(":0.1", {"scheduler_release": "0.34.7"})),
    ),
    (
        "Remove the setting, or use release 0.35.7.",
        *(scheduling(preemptionMode="Enabled"), scheduling(), scheduling(":v0.35.7", preemptionMode="Enabled")),
    ),
    ("lacks it. Remove the setting.", scheduling(":4.20", preemptionMode="Enabled"), scheduling(":4.20")),
    (
        "Set config.podsFingerprinting to EnabledExclusiveResources, or use release 4.13.",
        fingerprinting("4.12.1"),
        fingerprinting("4.12.1", podsFingerprinting="EnabledExclusiveResources"),
        fingerprinting("4.13"),
    ),
    (
        "Keep one, or use release 4.18 or later",
        *(excluding(EXCLUDES, ":4.17"), excluding(EXCLUDES[:1], ":4.17"), excluding(EXCLUDES, ":4.18")),
    ),
    (
        "take only one. Set numa_exporter_release, or write",
        excluding(EXCLUDES, f"@{SHA}"),
        excluding(EXCLUDES, f"@{SHA}", exporter_release="4.20"),
        excluding(EXCLUDES, f":4.20@{SHA}"),
    ),
    (
        "Set numa_topology_manager_policy.",
        run(exporter_image=f"{OPERATORS}:4.20"),
        run(exporter_image=f"{OPERATORS}:4.20", topology_manager_policy=SINGLE),
    ),
    (
        "Give an image of your own, or take them out of the pool",
        run(nodes=[*NODES, ARM]),
        run(nodes=[*NODES, ARM], exporter_image="lab.invalid/exporter:v0.24.0"),
        run(nodes=[*NODES, labelled(ARM, {"kubernetes.io/arch": "arm64"})]),
    ),
    (
        "Give each a group of its own, or annotate",
        openshift(exporters(BY_KIND), **TWO_POOLS),
        openshift(exporters(WORKER, {"poolName": "edge"}), **TWO_POOLS),
        openshift(exporters(BY_KIND, annotations={MANY_POOLS: "enabled"}), **TWO_POOLS),
    ),
    ("Keep one of them", openshift(exporters(WORKER, BY_POOL)), openshift(), openshift(exporters(BY_POOL))),
    ("and poolName. Keep one.", openshift(exporters(WORKER | BY_POOL)), openshift(), openshift(exporters(BY_POOL))),
    ("Give poolName alone", hosted(BY_POOL), hosted()),
    ("Until its key config is corrected", hosted(config="a: ["), hosted()),
    ("give poolName in its place", openshift(exporters(BY_LABEL)), openshift()),
    ("Give poolName or nodeSelector", run(exporters({})), run(), run(exporters(BY_LABEL))),
    ("There are: worker.", openshift(exporters({"poolName": "workers"})), openshift()),
    ("poolName is 'Worker'. Use at most 63", run(exporters({"poolName": "Worker"})), run()),
    (
        "Keep at most 8.",
        *(run(exporters(WORKER | {"annotations": dict.fromkeys(keys, "")})) for keys in ("abcdefghi", "abcdefgh")),
    ),
    ("In labels, use at most 63", tolerating(key="a", value="v1."), tolerating(key="a", value="v1")),
    (
        "such as 10s or 1m30s",
        *(configured(infoRefreshPeriod=period) for period in ("10", "10s", "1m30s")),
    ),
    ("Give a period, such as 10s", configured(infoRefreshPeriod="0"), configured(infoRefreshPeriod="10s")),
    ("Did you mean Exists?", tolerating(operator="Exist"), tolerating(operator="Exists")),
    ("Remove the value", tolerating(operator="Exists", value="a"), tolerating(operator="Exists")),
    (
        "Give one, or the operator Exists and no value.",
        *(tolerating(value="a"), tolerating(key="k", value="a"), tolerating(operator="Exists")),
    ),
    (
        "Give it the effect NoExecute",
        *(tolerating(key="k", tolerationSeconds=5, effect=effect) for effect in ("NoSchedule", "NoExecute")),
    ),
    ("spec.nodeSelector. Give it one", openshift(live=[machine_pool("worker", nodeSelector={})]), openshift()),
    (
        "Make the groups disjoint",
        run(exporters(WORKER, {"poolName": "edge"}), nodes=[node("a", "worker", "edge"), node("b", "worker")]),
        run(exporters(WORKER, {"poolName": "edge"}), nodes=[node("a", "edge"), node("b", "worker")]),
    ),
    (f"Set {SINGLE} in a KubeletConfig", openshift(live=[POOL]), openshift()),
    ("name them in numa_allow_reboot", custom(), custom(allow_reboot=["worker"])),
    (
        f"Let its machineConfigSelector select {ROLE}=worker",
        custom(machine_pool("worker", machineConfigSelector={}), allow_reboot=["worker"]),
        custom(allow_reboot=["worker"]),
    ),
    (
        "Restart it, or set numa_topology_manager_policy and numa_topology_manager_scope",
        policies(SINGLE, "none"),
        policies(SINGLE, SINGLE),
        policies(SINGLE, "none", topology_manager_policy=SINGLE, topology_manager_scope="container"),
    ),
    (
        "will. Set numa_topology_manager_policy and",
        *(policies(SINGLE, "none", topology_manager_policy=policy) for policy in ("none", SINGLE)),
    ),
    (f"will. Give the kubelet {SINGLE}.", policies("none", SINGLE), policies(SINGLE, SINGLE)),
    (f"Set {SINGLE}.", policies("none"), policies(SINGLE)),
    (f"Set {SINGLE}. An exporter reads", policies("none", "none"), policies(SINGLE, SINGLE)),
    (
        f"Give the kubelet {SINGLE}. An exporter reads",
        *(policies(None, "none"), policies(None, SINGLE), policies(None, "none", topology_manager_policy=SINGLE)),
    ),
    (
        "Set metadata.name to numaresourcesscheduler.",
        *(run(scheduler() | {"metadata": {"name": name}}) for name in ("mine", "numaresourcesscheduler")),
    ),
    ("Label it pod-security.kubernetes.io/enforce=privileged", level("baseline"), level("privileged")),
    (
        "Uninstall it, or scale it to 0",
        beside(kinds.OPERATOR_DEPLOYMENT, "numaresources-controller-manager", NAMESPACE, spec={"replicas": 1}),
        run(),
        beside(kinds.OPERATOR_DEPLOYMENT, "numaresources-controller-manager", NAMESPACE, spec={"replicas": 0}),
    ),
    ("Set numa_namespace=theirs", operators_daemon_set("theirs"), operators_daemon_set("theirs", ours="theirs")),
    ("no group has that pool. Delete it", operators_daemon_set(NAMESPACE, "numaresourcesoperator-old"), run()),
    ("Upgrade or delete it", their_crd("v1alpha1"), their_crd("v1alpha2"), run()),
    ("Choose another", scheduling(schedulerName="default-scheduler"), scheduling(schedulerName="numa")),
    ("schedulerName is 'Numa'. Use at most", scheduling(schedulerName="Numa"), scheduling(schedulerName="numa")),
    ("Lower it, or leave it out", scheduling(replicas=2), scheduling(replicas=1), scheduling()),
    (
        "Add one, or set spec.replicas to 0",
        *(scheduling(options={"nodes": []}, replicas=1), scheduling(replicas=1)),
        scheduling(options={"nodes": []}, replicas=0),
    ),
)
def test_advice_on_the_resources(row):
    follow(*row)


@attempt
def aligned(*machines, **kubelet):
    facts = {f"n{number}": one | {"kubelet": ALIGNED | kubelet} for number, one in enumerate(machines)}
    return alignment_findings(align(facts, {}, rails_by_subnet(facts)))


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return gpu_server(tmp_path_factory.mktemp("sound")).facts()


@pytest.mark.parametrize(
    ("advice", "fault", "peers"),
    [
        ("Check the kernel's log", {"without": ["nic3"]}, 2),
        ("Check the cable and the slot", {"rails": (0, 2, 1, 3)}, 2),
        ("Check the cabling", {"rails": (0, 2, 1, 3)}, 1),
        ("Check the slot, and that no GPU is missing", {"without": ["gpu3"]}, 2),
        ("look again under load", {"links": {"gpu0": {"speed": (2.5, 32)}}}, 0),
        ("Reseat it, or check the riser", {"links": {"nic1": {"width": (8, 16)}}}, 0),
        ("Move a NIC there", {"without": ["nic2", "nic3"]}, 0),
    ],
)
def test_advice_on_the_hardware(sound, tmp_path, advice, fault, peers):
    follow(advice, aligned(gpu_server(tmp_path, **fault).facts(), *[sound] * peers), aligned(*[sound] * (peers + 1)))


def test_advice_on_the_firmware(tmp_path):
    def machine(name, sockets, numa):
        made = SyntheticMachine(tmp_path / name, sockets, cores=8 // sockets)
        device = made.function("pci0000:00/0000:00:01.0", "15b3", "1021", "0200", numa=numa)
        made.nic("ib0", "10.0.0.1/24", device=device)
        return made.facts()

    right = machine("right", 2, 0)
    follow("Compare the firmware's NUMA settings", aligned(machine("flat", 1, 0), right, right), aligned(*[right] * 3))
    follow("Update it", aligned(machine("vague", 2, -1)), aligned(right))


def test_a_kubelet_with_its_defaults_is_told_everything_at_once(sound):
    defaults = aligned(sound, topologyManagerPolicy="none", cpuManagerPolicy="none")
    for advice in (f"Set {SINGLE}.", "Set static, and reserve a CPU", "cpu_manager_state"):
        follow(advice, defaults, aligned(sound))
