"""The device_plugins role against a real API server. No controller runs here, so no pod does."""

from json import dumps

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.device_plugins.steps.run import converge
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import RunError
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.hosts.matching import Visit
from ansible_collections.multinic.gitops.plugins.plugin_utils.site import uninstall
from tests.support.cluster import defaults_of, role_named, wait_until
from tests.support.devices import (
    FEATURE,
    INIT_IMAGES,
    NAMES,
    conditions,
    daemon_set_path,
    plugin,
    plugin_path,
    published_image,
    render_offline,
    upstream,
    with_hardware,
)
from tests.support.kustomize import kubectl
from tests.support.machines import SyntheticMachine
from tests.support.proxy import Fault, no_hook

ROLE = "device_plugins"
DAEMON_SETS = "/apis/apps/v1/namespaces/{}/daemonsets"
DIGEST = "@sha256:" + "0" * 64


@pytest.fixture(scope="module")
def installed(cluster):
    cluster.api.call("POST", "/api/v1/namespaces", {"metadata": {"name": "intel"}})
    assert cluster.run(ROLE, converge, check=True).writes == []
    cluster.converge(ROLE, converge)
    wait_until(lambda: isinstance(render_offline(cluster.api, plugin_path("fpga", ""), plugin("fpga")), str))
    return cluster


@pytest.fixture
def blank(installed):
    yield installed
    installed.proxy.before = no_hook
    plugins = (plugin_path(name, "") for name in NAMES)
    for path in (*plugins, *map(DAEMON_SETS.format, ("kube-system", "intel")), "/api/v1/nodes"):
        installed.api.call("DELETE", path)


def pod_spec(cluster, device, name="one"):
    return cluster.api.call("GET", daemon_set_path(device, name))["spec"]["template"]["spec"]


def names(cluster, namespace="kube-system"):
    return [found["metadata"]["name"] for found in cluster.api.call("GET", DAEMON_SETS.format(namespace))["items"]]


def test_the_operators_samples_all_become_daemon_sets(blank, conformance):
    samples = [upstream(conformance, f"samples/*_{name}deviceplugin.yaml")[0] for name in NAMES]
    blank.converge(ROLE, converge, *samples)
    for name, sample in zip(NAMES, samples, strict=True):
        stored = blank.api.call("GET", plugin_path(name, sample["metadata"]["name"]))
        daemon_set = blank.api.call("GET", daemon_set_path(name, sample["metadata"]["name"]))
        assert stored["spec"] == sample["spec"]
        assert stored["status"]["controlledDaemonSet"]["uid"] == daemon_set["metadata"]["uid"]
        images = [found["image"] for found in daemon_set["spec"]["template"]["spec"].get("initContainers", ())]
        assert images == ([sample["spec"]["initImage"]] if "initImage" in sample["spec"] else [])


def test_defaults_never_reach_the_spec(blank):
    blank.api.call(
        "POST", plugin_path("dsa", ""), {key: plugin("dsa")[key] for key in ("apiVersion", "kind", "metadata")}
    )
    blank.converge(ROLE, converge, plugin("gpu"))
    assert "spec" not in blank.api.call("GET", plugin_path("dsa"))
    assert blank.api.call("GET", plugin_path("gpu"))["spec"] == {}
    assert pod_spec(blank, "dsa")["containers"][0]["image"] == "intel/intel-dsa-plugin:0.36.0"


def test_every_edit_gives_what_a_new_resource_gets(blank):
    """The operator misses several of these, or leaves a volume behind, or adds one twice."""
    tolerations = [{"key": "gpu", "operator": "Exists", "value": ""}]
    configs = {name: {"provisioningConfig": "queues"} for name in ("dsa", "iaa", "qat")}

    def version(stage, device):
        init = {"initImage": INIT_IMAGES[device]} if device in INIT_IMAGES else {}
        newer = {key: f"{value.partition(':')[0]}:0.37.1" for key, value in init.items()}
        drivers = {"kernelVfDrivers": ["4xxxvf", "6xxxvf"][: stage + 1]} if device == "qat" else {}
        return [
            init | drivers | {"tolerations": tolerations, "nodeSelector": {"a": "b", "role": ""}, "logLevel": 3},
            init | drivers | configs.get(device, {}) | {"nodeSelector": {"a": "b"}},
            newer | drivers | configs.get(device, {}) | {"nodeSelector": {}},
            init if device == "fpga" else {},
        ][stage]

    for stage in range(4):
        both = [plugin(device, name, **version(stage, device)) for device in NAMES for name in ("one", f"new-{stage}")]
        blank.converge(ROLE, converge, *both, max_prune_percent=100)
        assert len(names(blank)) == 16
        for device in NAMES:
            assert pod_spec(blank, device) == pod_spec(blank, device, f"new-{stage}")
        if stage == 2:
            qat = pod_spec(blank, "qat")
            assert qat["initContainers"][0]["env"][0]["value"] == "4940 4942 4944 4948"
            assert sum("configMap" in volume for volume in qat["volumes"]) == 1
            assert pod_spec(blank, "dsa")["initContainers"][0]["image"].endswith(":0.37.1")
    assert "nfd-sources" not in [volume["name"] for volume in pod_spec(blank, "gpu")["volumes"]]


def test_hand_edits_are_undone_but_a_restart_is_not(blank):
    blank.converge(ROLE, converge, plugin("gpu"))
    before = pod_spec(blank, "gpu")
    restart = {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "2026-01-01T00:00:00Z"}}}
    blank.api.call("PATCH", daemon_set_path("gpu"), {"spec": {"template": restart}})
    assert blank.run(ROLE, converge).writes == []
    for edit in ({"hostPID": True}, {"nodeSelector": {"worker": ""}}, {"dnsPolicy": "Default"}):
        blank.api.call("PATCH", daemon_set_path("gpu"), {"spec": {"template": {"spec": edit}}})
        assert blank.run(ROLE, converge).failures == ""
        assert pod_spec(blank, "gpu") == before


def leave_as_the_operator(cluster, conformance, device, arguments, name=None, **spec):
    """A stand-in for the operator: its own base DaemonSet, with the arguments that its source would give."""
    resource = cluster.api.call("POST", plugin_path(device, ""), plugin(device, **spec))
    (base,) = upstream(conformance, f"daemonsets/intel-{device}-plugin*")
    owner = {key: resource[key] for key in ("apiVersion", "kind")} | {"name": "one", "uid": resource["metadata"]["uid"]}
    base["metadata"] |= {"name": name or f"intel-{device}-plugin-one", "namespace": "intel"}
    base["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    pod = base["spec"]["template"]["spec"]
    pod["containers"][0] |= {"args": arguments.split(), "image": published_image(device)}
    for container in pod.get("initContainers", ()):
        container["image"] = spec["initImage"]
    return cluster.api.call("POST", DAEMON_SETS.format("intel"), base)


def test_the_operators_daemon_sets_are_adopted_without_a_restart(blank, conformance):
    shared = "-v 0 -shared-dev-num 1"
    left = [
        leave_as_the_operator(blank, conformance, "gpu", f"{shared} -allocation-policy none", "intel-gpu-plugin-x7k2p"),
        leave_as_the_operator(blank, conformance, "sgx", "-v 0 -enclave-limit 1 -provision-limit 1"),
        leave_as_the_operator(blank, conformance, "dsa", "-v 0 -driver idxd -shared-dev-num 1", driver="idxd"),
        leave_as_the_operator(blank, conformance, "iaa", shared),
        leave_as_the_operator(blank, conformance, "npu", shared),
        leave_as_the_operator(blank, conformance, "dlb", "-v 0"),
        leave_as_the_operator(blank, conformance, "fpga", "-v 0 -mode af", initImage=INIT_IMAGES["fpga"]),
        leave_as_the_operator(
            blank,
            conformance,
            "qat",
            "-v 0 -dpdk-driver vfio-pci -kernel-vf-drivers c6xxvf,4xxxvf -max-num-devices 32",
        ),
    ]
    blank.converge(ROLE, converge)
    assert names(blank) == []
    for before in left:
        after = blank.api.call("GET", f"{DAEMON_SETS.format('intel')}/{before['metadata']['name']}")
        assert (after["spec"], after["metadata"]["generation"]) == (before["spec"], 1)
        assert "ownerReferences" not in after["metadata"]

    blank.api.call("DELETE", plugin_path("gpu"))
    blank.converge(ROLE, converge)
    assert len(names(blank, "intel")) == 7


def test_a_digest_keeps_the_flags_that_its_pods_have_run_with_and_loses_those_that_they_have_not(blank):
    def report(name, ready):
        """What the DaemonSet controller would write."""
        path = daemon_set_path("dsa", name)
        generation = blank.api.call("GET", path)["metadata"]["generation"]
        status = {"desiredNumberScheduled": 2, "updatedNumberScheduled": 2, "numberReady": ready}
        blank.api.call("PATCH", f"{path}/status", {"status": status | {"observedGeneration": generation}})

    images = {name: f"{name}.invalid/intel-dsa-plugin{DIGEST}" for name in ("new", "old")}
    blank.converge(ROLE, converge, *(plugin("dsa", name) for name in images))
    for name, image in images.items():
        edit = [{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": image}]
        kubectl(blank.api, "patch", "ds", "-nkube-system", f"intel-dsa-plugin-{name}", "--type=json", "-p", dumps(edit))
        report(name, ready=2 if name == "new" else 0)
    working = blank.api.call("GET", daemon_set_path("dsa", "new"))
    blank.converge(ROLE, converge, *(plugin("dsa", name, image=image) for name, image in images.items()))
    assert blank.api.call("GET", daemon_set_path("dsa", "new"))["spec"] == working["spec"]
    assert ["-driver" in pod_spec(blank, "dsa", name)["containers"][0]["args"] for name in images] == [True, False]

    # The proof outlasts a time in which no pod is ready.
    report("new", ready=0)
    result = blank.run(
        ROLE, converge, *(plugin("dsa", name, image=image, driver="vfio-pci") for name, image in images.items())
    )
    assert result.failures.startswith("DsaDevicePlugin old: ") and "Which release is spec.image?" in result.failures
    assert "vfio-pci" in pod_spec(blank, "dsa", "new")["containers"][0]["args"]


def test_a_field_that_the_operator_set_can_be_removed(blank, conformance):
    leave_as_the_operator(blank, conformance, "dlb", "-v 0")
    path = daemon_set_path("dlb", namespace="intel")
    blank.api.call("PATCH", path, {"spec": {"template": {"spec": {"initContainers": [{"name": "old", "image": "a"}]}}}})
    blank.converge(ROLE, converge)
    assert "initContainers" not in blank.api.call("GET", path)["spec"]["template"]["spec"]


def test_a_namespace_moves_the_daemon_sets(blank, conformance):
    leave_as_the_operator(blank, conformance, "dlb", "-v 0")
    with pytest.raises(RunError, match="device_plugins_namespace is intle, which does not exist"):
        blank.run(ROLE, converge, namespace="intle")
    blank.api.call("POST", "/api/v1/namespaces", {"metadata": {"name": "closing"}})
    blank.api.call("DELETE", "/api/v1/namespaces/closing")
    assert "could not be created" in blank.run(ROLE, converge, namespace="closing").failures
    assert len(names(blank, "intel")) == 1
    blank.converge(ROLE, converge, namespace="kube-system", image_pull_secret="registry")
    assert (names(blank, "intel"), pod_spec(blank, "dlb")["imagePullSecrets"]) == ([], [{"name": "registry"}])


def test_nothing_is_written_while_the_operator_runs(blank):
    template = {
        "metadata": {"labels": {"a": "b"}},
        "spec": {"containers": [{"name": "manager", "image": "intel/intel-deviceplugin-operator:0.36.0"}]},
    }
    path = "/apis/apps/v1/namespaces/intel/deployments"
    spec = {"selector": {"matchLabels": {"a": "b"}}, "template": template}
    blank.api.call("POST", path, {"metadata": {"name": "manager"}, "spec": spec})
    with pytest.raises(RunError, match="still runs, as Deployment intel/manager"):
        blank.run(ROLE, converge, plugin("gpu"))
    assert names(blank) == []
    blank.api.call("PATCH", f"{path}/manager", {"spec": {"replicas": 0}})
    blank.converge(ROLE, converge, plugin("gpu"))


def test_a_namesake_of_someone_elses_is_left_alone(blank):
    template = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
    spec = {"selector": {"matchLabels": {"a": "b"}}, "template": template}
    blank.api.call(
        "POST", DAEMON_SETS.format("kube-system"), {"metadata": {"name": "intel-gpu-plugin-one"}, "spec": spec}
    )
    assert "is someone else's" in blank.run(ROLE, converge, plugin("gpu")).failures
    assert pod_spec(blank, "gpu")["containers"][0]["image"] == "a"


def test_brake_pause_and_bad_edits_keep_the_daemon_sets(blank):
    everything = [plugin("gpu"), plugin("npu"), plugin("dlb")]
    blank.converge(ROLE, converge, *everything, plugin("gpu", "two"), plugin("gpu", "three"))
    assert "over 50%" in blank.run(ROLE, converge, *everything).failures
    assert len(names(blank)) == 5
    blank.converge(ROLE, converge, *everything, max_prune_percent=100)

    blank.api.call("PATCH", plugin_path("dlb"), {"metadata": {"annotations": {"multinic.fms.io/paused": "true"}}})
    result = blank.run(
        ROLE, converge, plugin("gpu", allowIDs="56c0"), plugin("npu", sharedDevNum=0), plugin("dlb", logLevel=2)
    )
    assert "spec.allowIDs is '56c0'" in result.failures
    assert "spec.sharedDevNum is 0" in result.failures
    assert "Paused" in result.warnings
    assert [
        found["metadata"]["generation"] for found in blank.api.call("GET", DAEMON_SETS.format("kube-system"))["items"]
    ] == [1] * 3
    stored = blank.api.call("GET", plugin_path("gpu"))
    assert (stored["spec"], conditions(stored)["Accepted"]) == ({}, ("False", "Refused"))


QAT_CONFIG = {"initImage": INIT_IMAGES["qat"], "provisioningConfig": "a"}
VERDICTS = [
    ("gpu", {"sharedDevNum": 1}, None),
    ("gpu", {"sharedDevNum": 10, "preferredAllocationPolicy": "packed", "initImage": "anything"}, None),
    ("gpu", {"preferredAllocationPolicy": "packed"}, "is packed, which chooses among shared GPUs"),
    ("gpu", {"sharedDevNum": 1, "preferredAllocationPolicy": "balanced"}, "Set spec.sharedDevNum above 1"),
    ("gpu", {"allowIDs": "0x56c0,0x56c1", "denyIDs": ""}, None),
    ("gpu", {"allowIDs": "0x56c0,"}, "spec.allowIDs is '0x56c0,'"),
    ("gpu", {"denyIDs": "0x56C0"}, "spec.denyIDs is '0x56C0'"),
    ("gpu", {"allowIDs": "0x56c0", "denyIDs": "0x56c1"}, "both set"),
    ("npu", {"image": "registry.invalid:5000/a/intel-npu-plugin:v1.0.0-rc.1"}, None),
    ("npu", {"image": "intel-npu-plugin:0.100.0"}, None),
    ("npu", {"image": f"intel/intel-npu-plugin{DIGEST}"}, None),
    ("npu", {"image": f"intel/not-intel-npu-plugin{DIGEST}"}, "Use an image named intel-npu-plugin"),
    ("npu", {"image": "intel/intel-gpu-plugin:0.36.0"}, "Use an image named intel-npu-plugin"),
    ("npu", {"image": "intel/intel-npu-plugin"}, "End it in a version"),
    ("npu", {"image": "intel/intel-npu-plugin:devel"}, "End it in a version"),
    ("npu", {"image": "intel/intel-npu-plugin@sha256:12"}, "End it in a version"),
    ("npu", {"image": "intel-npu-plugin"}, None),
    ("npu", {"image": f"intel/intel-npu-plugin:0.34.0{DIGEST}"}, None),
    ("npu", {"image": f"intel/intel-npu-plugin:0.32.1{DIGEST}"}, "Use version 0.34.0 or later"),
    ("npu", {"image": "intel/intel-npu-plugin:0.4.0"}, "Use version 0.34.0 or later"),
    ("gpu", {"image": "intel/intel-gpu-plugin:0.31.1"}, "Use version 0.32.0 or later"),
    ("dlb", {"image": "intel/intel-dlb-plugin:0.32.1", "initImage": "intel-dlb-initcontainer"}, None),
    ("sgx", {"initImage": INIT_IMAGES["qat"]}, "named intel-sgx-initcontainer"),
    ("fpga", {}, "spec.initImage is missing"),
    ("fpga", {"initImage": "intel/intel-fpga-initimage:0.36.0"}, None),
    ("dlb", {"initImage": "intel/intel-dlb-initimage:0.30.0"}, "Use version 0.32.0 or later"),
    *((name, {"provisioningConfig": "a"}, "Add spec.initImage") for name in ("dsa", "iaa", "qat")),
    ("qat", QAT_CONFIG, "only on 4xxx and 420xx"),
    ("qat", QAT_CONFIG | {"kernelVfDrivers": ["c4xxxvf"]}, "only on 4xxx and 420xx"),
    ("qat", QAT_CONFIG | {"kernelVfDrivers": ["c6xxvf", "420xxvf"]}, None),
]


def test_admission_and_the_planner_say_the_same(blank):
    resources = [plugin(device, f"case-{number}", **spec) for number, (device, spec, _words) in enumerate(VERDICTS)]
    findings = blank.run(ROLE, converge, *resources, check=True).report.findings
    refusals = {finding.subject.split()[1]: finding.message.split("]: ", 1)[1] for finding in findings if finding.fails}
    for resource, (device, _spec, words) in zip(resources, VERDICTS, strict=True):
        answer, planned = (
            render_offline(blank.api, plugin_path(device, ""), resource),
            refusals.get(resource["metadata"]["name"]),
        )
        assert (answer if isinstance(answer, str) else None) == planned, resource
        assert (words in planned) if words else planned is None, resource


def add_node(cluster, name, **labels):
    metadata = {"name": name, "labels": {"kubernetes.io/arch": "amd64"} | labels}
    cluster.api.call("POST", "/api/v1/nodes", {"metadata": metadata, "status": {"capacity": {"cpu": "8"}}})


def features(cluster, name):
    node = cluster.api.call("GET", f"/api/v1/nodes/{name}")
    labels = {key.removeprefix(FEATURE): value for key, value in node["metadata"]["labels"].items() if FEATURE in key}
    return labels, node["status"]["capacity"]


@pytest.fixture
def equipped(tmp_path):
    machine = SyntheticMachine(tmp_path / "equipped")
    machine.function("pci0000:00/0000:00:02.0", "8086", "56c0", "0380")
    machine.function("pci0000:00/0000:00:03.0", "8086", "4946", "0b40")
    machine.modules("i915", "intel_qat", "vfio_pci")
    machine.sgx(1 << 30, 1 << 29)
    return machine.facts()


def test_labels_follow_the_hardware_and_spare_those_of_others(blank, equipped, tmp_path):
    add_node(blank, "a", **{f"{FEATURE}qat": "false", f"{FEATURE}npu": "true"})
    others = {"qat": "false", "npu": "true"}
    blank.converge(ROLE, with_hardware(Visit("a", facts=equipped)))
    assert features(blank, "a") == (others, {"cpu": "8"})

    labelled = (others | {"gpu": "true", "sgx": "true"}, {"cpu": "8", "sgx.intel.com/epc": "1536Mi"})
    gpu = plugin("gpu", nodeSelector={f"{FEATURE}gpu": "true"})
    assert blank.converge(ROLE, with_hardware(Visit("a", facts=equipped)), gpu, label_nodes=True).warnings == ""
    assert features(blank, "a") == labelled

    result = blank.converge(ROLE, with_hardware(Visit("a", error="no route", unreachable=True)), label_nodes=True)
    assert (features(blank, "a"), "Unreachable" in result.warnings) == (labelled, True)

    blank.converge(ROLE, with_hardware(Visit("a", facts=SyntheticMachine(tmp_path).facts())), label_nodes=True)
    assert features(blank, "a") == (others, {"cpu": "8"})


def test_labelling_with_an_empty_inventory_is_reported(blank):
    assert "set device_plugins_transport=pod" in blank.converge(ROLE, with_hardware(), label_nodes=True).warnings
    assert blank.converge(ROLE, with_hardware()).warnings == ""


@pytest.mark.parametrize("label_nodes", [True, False])
def test_an_uninstall_takes_back_what_the_nodes_were_given(blank, equipped, monkeypatch, label_nodes):
    def pause(value):
        blank.api.call("PATCH", "/api/v1/nodes/b", {"metadata": {"annotations": {"multinic.fms.io/paused": value}}})

    def is_installed():
        return uninstall.is_installed(blank.begin(ROLE, check=True)[0], role_named(ROLE))

    for name in "abc":
        add_node(blank, name, **{f"{FEATURE}npu": "true"})
    before, (a, b, c) = features(blank, "a"), (Visit(name, facts=equipped) for name in "abc")
    blank.converge(ROLE, with_hardware(a, b), label_nodes=True)
    labelled = features(blank, "b")
    assert "sgx.intel.com/epc" in labelled[1]

    pause("true")
    leaving = {"leaving": ["all"], "label_nodes": label_nodes}
    # An option of run_begin that the playbook sets, and no variable of the role.
    monkeypatch.setattr("tests.support.cluster.defaults_of", lambda role: defaults_of(role) | {"leaving": []})
    assert "Node b: It is paused, so it keeps" in blank.converge(ROLE, with_hardware(a, c), **leaving).warnings
    assert [features(blank, name) for name in "abc"] == [before, labelled, before]

    # As after the sweep, when only the node shows that the role was here.
    monkeypatch.setattr(uninstall, "made_by", lambda client, role: {})
    pause(None)
    assert is_installed()
    blank.converge(ROLE, converge, **leaving)
    assert (features(blank, "b"), is_installed()) == (before, False)


def test_the_status_says_whether_there_is_hardware(blank, equipped):
    add_node(blank, "a", seen="yes")
    add_node(blank, "b", **{f"{FEATURE}dlb": "true"})
    seen = {"nodeSelector": {"seen": "yes"}}
    cases = [
        (plugin("gpu", "found"), "True", "Found"),
        (plugin("gpu", "denied", denyIDs="0x56c0", **seen), "False", "NoDevice"),
        (plugin("gpu", "other-model", allowIDs="0x56c1", **seen), "False", "NoDevice"),
        (plugin("qat", "default-drivers", **seen), "False", "NoDevice"),
        (plugin("qat", "right-driver", kernelVfDrivers=["420xxvf"], **seen), "True", "Found"),
        (plugin("sgx", nodeSelector={"seen": "no"}), "False", "NoMatchingNode"),
        (plugin("npu"), "Unknown", "NotDiscovered"),
        (plugin("dlb"), "True", "Found"),
    ]
    result = blank.converge(ROLE, with_hardware(Visit("a", facts=equipped)), *(case[0] for case in cases))
    for resource, *expected in cases:
        stored = blank.api.call("GET", plugin_path(resource["kind"][:3].lower(), resource["metadata"]["name"]))
        assert conditions(stored)["HardwareFound"] == tuple(expected)
    assert "No such device was found on a." in result.warnings
    assert "QatDevicePlugin right-driver selects a too" in result.warnings


def test_a_wait_that_runs_out_fails_and_a_plugin_that_has_failed_does_not_end_it(blank):
    blank.proxy.before = lambda request: Fault(403) if "/daemonsets/intel-npu" in request.path else None
    late, refused = blank.run(ROLE, converge, plugin("gpu"), plugin("npu"), wait=1).failures.splitlines()
    assert late.startswith("GpuDevicePlugin one: Not ready after device_plugins_wait, 1 s: DaemonSet kube-system/")
    assert refused.startswith("NpuDevicePlugin one: DaemonSet kube-system/intel-npu-plugin-one could not be created")


def test_ready_means_that_every_pod_has_the_current_spec(blank):
    def readiness():
        return conditions(blank.api.call("GET", plugin_path("npu")))["Ready"]

    blank.converge(ROLE, converge, plugin("npu"))
    # What the DaemonSet controller would write.
    counts = dict.fromkeys(("desiredNumberScheduled", "updatedNumberScheduled", "numberReady"), 2)
    blank.api.call("PATCH", f"{daemon_set_path('npu')}/status", {"status": counts | {"observedGeneration": 1}})
    result = blank.run(ROLE, converge, plugin("npu"), wait=600)
    assert (result.failures, readiness()) == ("", ("True", "Ready"))
    assert "2/2 pods ready" in result.report.lines[0]
    blank.run(ROLE, converge, plugin("npu", logLevel=1))
    assert readiness() == ("False", "WaitingForPods")
