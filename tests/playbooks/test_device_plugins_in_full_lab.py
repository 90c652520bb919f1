"""The playbook with real controllers and kubelets. The devices are synthetic, and without images no pod starts."""

import sys
from contextlib import closing

from ansible_collections.multinic.gitops.plugins.plugin_utils.device_plugins.steps.run import converge
from tests.support.cluster import Cluster
from tests.support.devices import FEATURE, NAMES, conditions, daemon_set_path, plugin, plugin_path
from tests.support.machines import SyntheticMachine

DEVICES = {
    "node-1": [("56c0", "0380", "i915"), ("0b25", "0880", "idxd"), ("4940", "0b40", "intel_qat", "vfio_pci")],
    "node-2": [
        ("56c0", "0380", "xe"),
        ("0cfe", "0880", "idxd"),
        ("2710", "0b40", "dlb2"),
        ("7d1d", "1200", "intel_vpu"),
    ],
    # With no kubelet, which would make the FPGA plugin's directory under this machine's /opt. It stays tainted.
    "node-3": [("09c4", "1200", "dfl_pci"), ("7d1d", "1200", "intel_vpu")],
}
EXPECTED = {
    ("gpu", "one"): ["node-1"],
    ("gpu", "two"): ["node-2"],
    ("dsa", "one"): ["node-1"],
    ("qat", "one"): ["node-1"],
    ("iaa", "one"): ["node-2"],
    ("dlb", "one"): ["node-2"],
    ("npu", "one"): ["node-2"],
    ("sgx", "one"): ["node-2"],
    ("fpga", "one"): ["node-3"],
}


def hosts(directory):
    for node, devices in DEVICES.items():
        machine = SyntheticMachine(directory / node)
        for slot, (product, device_class, *modules) in enumerate(devices):
            machine.function(f"pci0000:00/0000:00:0{slot}.0", "8086", product, device_class)
            machine.modules(*modules)
        if node == "node-2":
            machine.sgx(1 << 30)
    local = {"ansible_connection": "local", "ansible_python_interpreter": sys.executable}
    return {node: local | {"multinic_sysfs": str(directory / node)} for node in DEVICES}


def manifests():
    def resource(device, name="one", label=None, also=None, **spec):
        selector = {FEATURE + (label or device): "true"} | ({"kubernetes.io/hostname": also} if also else {})
        return plugin(device, name, image=f"lab.invalid/intel-{device}-plugin:0.36.0", nodeSelector=selector, **spec)

    init = "lab.invalid/intel-fpga-initcontainer:0.36.0"
    return [
        *(resource(device) for device in NAMES if device not in ("gpu", "fpga")),
        resource("gpu", also="node-1"),
        resource("gpu", "two", also="node-2", sharedDevNum=2),
        resource("fpga", label="fpga-arria10", initImage=init, tolerations=[{"operator": "Exists"}]),
    ]


def test_pods_land_where_the_devices_are_and_survive_adoption(full_lab, tmp_path):
    api = full_lab.api

    def pods():
        return api.call("GET", "/api/v1/namespaces/kube-system/pods")["items"]

    def placement():
        found = {}
        for pod in pods():
            _intel, device, _plugin, name = pod["metadata"]["ownerReferences"][0]["name"].split("-")
            found.setdefault((device, name), []).append(pod["spec"].get("nodeName"))
        return found

    taint = {"key": "reserved", "effect": "NoSchedule"}
    api.call(
        "POST",
        "/api/v1/nodes",
        {
            "metadata": {"name": "node-3"},
            "spec": {"taints": [taint]},
            "status": {"capacity": {"cpu": "4", "memory": "4Gi", "pods": "9"}},
        },
    )
    with closing(Cluster(api)) as cluster:
        done = cluster.playbook(
            "device_plugins",
            hosts=hosts(tmp_path),
            device_plugins_manifests=manifests(),
            device_plugins_label_nodes=True,
        )
        assert done.returncode == 0, done.stdout
        full_lab.wait("the plugins' pods to be placed", lambda: placement() == EXPECTED)
        full_lab.wait(
            "the kubelet to offer enclave memory",
            lambda: api.call("GET", "/api/v1/nodes/node-2")["status"]["allocatable"].get("sgx.intel.com/epc") == "1Gi",
        )
        before = {pod["metadata"]["uid"] for pod in pods()}

        # As the operator leaves it: owned by its resource, and with none of our marks.
        resource = api.call("GET", plugin_path("gpu"))
        owner = {key: resource[key] for key in ("apiVersion", "kind")} | {
            "name": "one",
            "uid": resource["metadata"]["uid"],
        }
        marks = {f"multinic.fms.io/{name}": None for name in ("role", "applied", "subject")}
        metadata = {"ownerReferences": [owner | {"controller": True}], "labels": marks, "annotations": marks}
        api.call("PATCH", daemon_set_path("gpu"), {"metadata": metadata})
        assert cluster.run("device_plugins", converge).failures == ""

    adopted = api.call("GET", daemon_set_path("gpu"))["metadata"]
    assert (adopted["generation"], adopted.get("ownerReferences")) == (1, None)
    assert {pod["metadata"]["uid"] for pod in pods()} == before
    for (device, name), nodes in EXPECTED.items():
        stored = api.call("GET", plugin_path(device, name))
        assert (stored["status"]["nodeNames"], stored["status"]["desiredNumberScheduled"]) == (nodes, 1)
        assert conditions(stored)["Ready"] == ("False", "WaitingForPods")
