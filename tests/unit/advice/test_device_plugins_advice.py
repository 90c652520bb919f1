"""What the device_plugins role and its filter advise works when it is followed."""

from collections import defaultdict

import yaml

from ansible_collections.multinic.gitops.plugins.filter.device_plugins import FilterModule
from ansible_collections.multinic.gitops.plugins.plugin_utils.device_plugins import kinds
from ansible_collections.multinic.gitops.plugins.plugin_utils.device_plugins.planner import Settings, plan
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.hosts.matching import Visit
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.kube.objects import PAUSED, with_metadata
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.role import View
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.sources import load_manifests
from tests.support.cluster import defaults_of
from tests.support.devices import FEATURE, mapping, plugin
from tests.support.following import attempt, follow, rows

NAMESPACE, DAEMON_SET = kinds.kinds.NAMESPACE, kinds.kinds.DAEMON_SET
SHA = "@sha256:" + "a" * 64
GPU = {"vendor": "8086", "class": "0300", "product": "56c0", "accelerator": "gpu"}
WITH_GPU = {"pciDevices": [GPU], "kernelModules": ["i915"]}
WITHOUT = {"pciDevices": [], "kernelModules": []}
LABELLED = {"nodeSelector": {f"{FEATURE}gpu": "true"}}
INIT, IDXD = "intel-fpga-initcontainer", "intel/intel-idxd-config-initcontainer"
REGION = mapping("bare", interfaceId="aa" * 16)
FUNCTION = mapping("zip", interfaceId="aa" * 16, afuId="bb" * 16, mode="region")
MANY = [mapping(f"r{number}", interfaceId="aa" * 16) for number in range(201)]
SOMEONES = DAEMON_SET.new(
    "intel-gpu-plugin-one", "kube-system", spec={"selector": {}, "template": {"spec": {"containers": [{}]}}}
)


def node(name="a", labels=None, marks=None):
    made = with_metadata(kinds.NODE.new(name), {"kubernetes.io/arch": "amd64", "name": name} | (labels or {}), marks)
    made["metadata"]["uid"] = name
    return made


@attempt
def run(*intent, live=(), nodes=None, facts=None, is_leaving=False, **options):
    found, snapshot = load_manifests(kinds.ROLE, list(intent)), defaultdict(dict)
    assert found.invalid == {}
    by_name = {kind.name: kind for kind in kinds.ROLE.reads}
    for obj in (NAMESPACE.new("default"), NAMESPACE.new("kube-system"), *(nodes or [node()]), *live):
        snapshot[by_name[obj["kind"]]][by_name[obj["kind"]].ref(obj)] = obj
    visits = [Visit(name, facts=own) for name, own in (facts or {}).items()]
    view = View(snapshot, found.objects, {}, {}, frozenset(), 0)
    return plan(view, visits, Settings.of(defaults_of("device_plugins") | options), is_leaving)


def device(name, **spec):
    return run(plugin(name, **spec))


def operator(replicas):
    template = {"spec": {"containers": [{"image": "intel/intel-deviceplugin-operator:0.36.0"}]}}
    made = kinds.DEPLOYMENT.new("operator", "intel", spec={"replicas": replicas, "template": template})
    return run(plugin("gpu"), live=[made | kinds.DEPLOYMENT.transform(made)])


def on_two_nodes(*plugins):
    return run(*plugins, nodes=[node("a"), node("b")], facts={"a": WITH_GPU, "b": WITHOUT})


def uninstall(**marks):
    return run(nodes=[node(marks={kinds.NODE_MARK: f"{FEATURE}gpu"} | marks)], is_leaving=True)


def renamed(obj, name):
    return obj | {"metadata": obj["metadata"] | {"name": name}}


@rows(
    (
        "Set spec.sharedDevNum above 1, or remove the policy",
        device("gpu", preferredAllocationPolicy="packed"),
        *(device("gpu", preferredAllocationPolicy="packed", sharedDevNum=2), device("gpu")),
    ),
    ("between commas: 0x56c0,0x56c1", device("gpu", denyIDs="56C0"), device("gpu", denyIDs="0x56c0,0x56c1")),
    (
        "are both set. Keep one",
        device("gpu", allowIDs="0x56c0", denyIDs="0x56c1"),
        *(device("gpu", allowIDs="0x56c0"), device("gpu", denyIDs="0x56c1")),
    ),
    (
        "Add 4xxxvf or 420xxvf",
        *(
            device(
                "qat", provisioningConfig="c", initImage="intel-qat-initcontainer", kernelVfDrivers=["c6xxvf", *more]
            )
            for more in ([], ["4xxxvf"], ["420xxvf"])
        ),
    ),
    (f"Add it: {INIT}.", device("fpga"), device("fpga", initImage=INIT)),
    (
        "Add spec.initImage",
        device("dsa", provisioningConfig="c"),
        device("dsa", provisioningConfig="c", initImage=f"{IDXD}:0.36.0"),
    ),
    (
        f"Use an image named {INIT} or intel-fpga-initimage, from any registry",
        *(device("fpga", initImage=f"lab.invalid/{name}:0.32.1") for name in ("init", INIT, "intel-fpga-initimage")),
    ),
    (
        "such as :0.36.0, in @sha256: and a digest, or in both",
        *(device("gpu", image=f"intel/intel-gpu-plugin{end}") for end in (":devel", ":0.36.0", SHA, f":0.36.0{SHA}")),
    ),
    ("Use version 0.34.0 or later", *(device("npu", image=f"intel-npu-plugin:{tag}") for tag in ("0.32.0", "0.34.0"))),
    (
        "Use its last release, 0.32.1",
        *(device("dlb", image=f"intel/intel-dlb-plugin:{tag}") for tag in ("0.36.0", "0.32.1")),
    ),
    (
        "Write it as NAME:VERSION@sha256:DIGEST",
        *(device("gpu", image=f"intel/intel-gpu-plugin{tag}{SHA}", allowIDs="0x56c0") for tag in ("", ":0.36.0")),
    ),
    (
        "Remove the setting, or use release 0.35.0.",
        device("dsa", driver="vfio-pci", initImage=f"{IDXD}:0.34.0"),
        *(device("dsa", initImage=f"{IDXD}:0.34.0"), device("dsa", driver="vfio-pci", initImage=f"{IDXD}:0.35.0")),
    ),
    (
        "such as intel:0.36.0 or registry.example.com/intel:0.36.0",
        *(run(plugin("gpu"), images=text) for text in ("intel", "intel:0.36.0", "registry.example.com/intel:0.36.0")),
    ),
    ("Use 0.34.0 or later", *(run(plugin("npu"), images=f"intel:{tag}") for tag in ("0.32.0", "0.34.0"))),
    (
        "Create it first",
        *(run(plugin("gpu"), namespace="intel", live=live) for live in ([], [NAMESPACE.new("intel")])),
    ),
    ("Scale it to 0, or under OLM uninstall it", operator(1), operator(0), device("gpu")),
    ("Use at most 236 characters", *(run(plugin("gpu", "a" * length)) for length in (237, 236))),
    (
        "Remove it, or change metadata.name",
        *(run(plugin("gpu"), live=[SOMEONES]), device("gpu"), run(plugin("gpu", "other"), live=[SOMEONES])),
    ),
    (
        "Create it, or correct metadata.namespace",
        *(run(mapping("a", "team", interfaceId="aa" * 16), live=live) for live in ([], [NAMESPACE.new("team")])),
        run(REGION),
    ),
    (
        "Write whole bytes",
        *(run(mapping("a", interfaceId="aa" * 16, afuId="b" * digits, mode="af")) for digits in (31, 32)),
    ),
    ("Remove those that no pod uses", run(*MANY), run(*MANY[1:])),
    ("Rename one", run(REGION, renamed(FUNCTION, "bare")), run(REGION, FUNCTION)),
    ("Rename it", run(renamed(REGION, "region-" + "aa" * 16)), run(REGION)),
    (
        "Correct it, or label the nodes",
        run(plugin("gpu", **LABELLED), facts={"a": WITH_GPU}),
        run(plugin("gpu", nodeSelector={"name": "a"}), facts={"a": WITH_GPU}),
        run(plugin("gpu", **LABELLED), facts={"a": WITH_GPU}, label_nodes=True),
        run(plugin("gpu", **LABELLED), nodes=[node(labels=LABELLED["nodeSelector"])]),
    ),
    (
        "Check spec.nodeSelector, and the fields that choose devices",
        on_two_nodes(plugin("gpu", nodeSelector={"name": "b"}, allowIDs="0x56c1")),
        on_two_nodes(plugin("gpu", nodeSelector={"name": "a"}, allowIDs="0x56c0")),
    ),
    (
        "Give them node selectors that do not overlap",
        run(plugin("gpu", "a"), plugin("gpu", "b"), nodes=[node("a"), node("b")]),
        run(*(plugin("gpu", name, nodeSelector={"name": name}) for name in "ab"), nodes=[node("a"), node("b")]),
    ),
    ("Unpause it, and run the uninstall again", uninstall(**{PAUSED: "true"}), uninstall()),
    (
        "Use Linux 5.17 or later",
        *(run(facts={"a": WITHOUT | {"sgx": sgx}}, label_nodes=True) for sgx in ({}, {"epcBytes": 4096})),
    ),
)
def test_advice_on_the_resources(row):
    follow(*row)


mutate = attempt(FilterModule().filters()["mutate_device_pods"])


def pod(requests=None, **limits):
    amounts = {"limits": limits, "requests": requests or {}}
    resources = {side: {f"fpga.intel.com/{name}": one for name, one in own.items()} for side, own in amounts.items()}
    return {"kind": "Pod", "metadata": {"name": "p"}, "spec": {"containers": [{"name": "a", "resources": resources}]}}


def asking(**amounts):
    return mutate(pod(**amounts), [REGION, FUNCTION])


@rows(
    ("Give it one", asking(requests={"zip": 1}), asking(requests={"zip": 1}, zip=1)),
    ("Ask for a whole number", asking(zip="0.5"), asking(zip=1)),
    ("Give it to this filter too, in mappings", mutate(pod(zip=1)), mutate(pod(zip=1), mappings=[FUNCTION])),
    ("Keep one mode", asking(zip=1, bare=1), asking(zip=1), asking(bare=1)),
    ("Ask for fewer", asking(zip=65), asking(zip=64)),
    ("from_yaml_all makes those", mutate("kind: Pod"), mutate(list(yaml.safe_load_all("kind: Pod")))),
)
def test_advice_of_the_filter(row):
    follow(*row)
