"""What the eni role and its filter advise works when it is followed. test_eni_following.py has what needs a cloud."""

import json
from collections import defaultdict

import yaml

from ansible_collections.multinic.gitops.plugins.filter.eni import FilterModule
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.role import View
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.sources import load_manifests
from ansible_collections.multinic.gitops.plugins.plugin_utils.eni import ctrl_config, kinds, names
from ansible_collections.multinic.gitops.plugins.plugin_utils.eni.cloud import VSwitch
from ansible_collections.multinic.gitops.plugins.plugin_utils.eni.offline import render
from ansible_collections.multinic.gitops.plugins.plugin_utils.eni.planner import plan
from ansible_collections.multinic.gitops.plugins.plugin_utils.eni.settings import require_identity, resolve
from tests.support import terway_standin as terway
from tests.support.eni_site import NEVER, network, networking
from tests.support.following import attempt, follow, rows

ZONES = {"vsw-a1": "zone-a", "vsw-b1": "zone-b"}
IDENTITY = {"region": "r", "cluster_id": "c", "vpc_id": "v"}
TEAMS = {"namespaceSelector": {"matchLabels": {"team": "a"}}}
BY_APP = {"podSelector": {"matchLabels": {"app": "web"}}}
ENI, TRUNK = ({"eniOptions": {"eniType": name}} for name in ("ENI", "Trunk"))
LEASE, MUTATING, _VALIDATING = kinds.control_plane_kinds(names.CONTROL_PLANE, "kube-system")
SHARED_NODE = (kinds.NODE, {"metadata": {"name": "a"}})
EXCLUSIVE_NODE = (kinds.NODE, {"metadata": {"name": "a", "labels": {names.EXCLUSIVE_MODE: "eniOnly"}}})
eni_mutate = FilterModule().filters()["eni_mutate"]


def view_of(intent, live=(), now=0):
    found, snapshot = load_manifests(kinds.ROLE, list(intent)), defaultdict(dict)
    assert found.invalid == {}
    for kind, obj in live:
        snapshot[kind][kind.ref(obj)] = obj
    return View(snapshot, found.objects, {}, {}, frozenset(), now)


@attempt
def run(*intent, live=(), now=0, ipv6_cidr="", **options):
    vswitches = {name: VSwitch(name, zone, 9, "10.0.0.0/24", ipv6_cidr) for name, zone in ZONES.items()}
    return plan(view_of(intent, live, now), resolve(IDENTITY | options), vswitches, ctrl_config.ControlPlane())


@attempt
def rendered(*intent, **zones):
    return render(view_of(intent), {"vswitch_zones": zones})


@attempt
def settings(config=None, **options):
    require_identity(resolve(IDENTITY | options, config))
    return ctrl_config.warnings(config or {}, "ctrl-config.yaml")


def spec(**fields):
    return run(networking("web", **fields))


def agent(text):
    return kinds.AGENT_CONFIG, kinds.AGENT_CONFIG.new("eni-config", "kube-system", data={"eni_conf": text})


def centralised(node, ipam="crd", **options):
    return run(live=[agent(json.dumps({"ipam_type": ipam})), node], **options)


def leased(now):
    held = {"holderIdentity": "terway", "leaseDurationSeconds": 30, "renewTime": "1970-01-01T00:00:00Z"}
    return run(live=[(LEASE, LEASE.new(names.CONTROL_PLANE, "kube-system", spec=held))], now=now)


def with_pod(pod):
    placed = pod | {"metadata": pod["metadata"] | {"namespace": "kube-system"}}
    return run(live=[(kinds.POD, kinds.slim_pod(placed))])


def pod(annotations=None, containers=({"name": "main"},)):
    metadata = {"name": "p", "annotations": annotations or {}}
    return {"kind": "Pod", "metadata": metadata, "spec": {"containers": list(containers)}}


def written(*networks):
    return pod({names.POD_NETWORKS: json.dumps({"podNetworks": networks})})


@rows(
    (
        "Did you mean AttachNetworkInterface?",
        *(settings(call_limits={f"AttachNetworkInterface{s}": 1}) for s in ("s", "")),
    ),
    ("Write it like 20m or 90s", *(settings(vswitch_cache=text) for text in ("20", "20m", "90s"))),
    (
        "Set it, or give eni_config_file with regionID in it",
        *(settings(region=""), settings(region="r"), settings({"regionID": "r"}, region="")),
    ),
    ("Did you mean enableTrunk?", settings({"enableTrunks": True}), settings({"enableTrunk": True})),
    (
        "Take it out, and set eni_attempts, eni_backoff and eni_backoff_max",
        *(settings({"backoffOverride": {"a": 1}}), settings({}, attempts=3, backoff=1, backoff_max=5)),
    ),
    ("List some", spec(securityGroupIDs=[]), spec(securityGroupIDs=["sg-1"])),
    ("Remove some", *(spec(securityGroupIDs=[f"sg-{n}" for n in range(count)]) for count in (11, 10))),
    (
        "Write it like 5m30s",
        *(spec(allocationType=NEVER | {"releaseStrategy": "TTL", "releaseAfter": text}) for text in ("5", "5m30s")),
    ),
    (
        "Remove one of them",
        spec(allocationType=NEVER | {"releaseAfter": "1h"}),
        *(spec(allocationType=NEVER), spec(allocationType={"type": "Fixed", "releaseAfter": "1h"})),
    ),
    (
        "must be Default without a selector",
        *(run(networking("web", **own), inject_resources=False) for own in (ENI, {}, ENI | {"selector": BY_APP})),
    ),
    (
        "Give values with In and NotIn, and only with them",
        *(
            spec(selector={"podSelector": {"matchExpressions": [{"key": "a", **term}]}})
            for term in ({"operator": "In"}, {"operator": "In", "values": ["b"]}, {"operator": "Exists"})
        ),
    ),
    (
        "Did you mean Exists?",
        *(
            spec(selector={"podSelector": {"matchExpressions": [{"key": "a", "operator": word}]}})
            for word in ("Exist", "Exists")
        ),
    ),
    ("lacks. Correct the id", spec(vswitches=["vsw-a"]), spec(vswitches=["vsw-a1"])),
    (
        "Give its zone there, or correct the id",
        rendered(networking("web", ["c"]), a="zone-a"),
        *(rendered(networking("web", ["c"]), c="zone-c"), rendered(networking("web", ["a"]), a="zone-a")),
    ),
    ("Turn IPv6 on there", *(run(networking("web"), ip_stack="dual", ipv6_cidr=cidr) for cidr in ("", "fd00::/64"))),
    ("not a mapping. Correct it", run(live=[agent("{")]), run(live=[agent("{}")])),
    ("Then wait for the Lease to lapse", leased(30), leased(31)),
    ("Delete it first", run(live=[(MUTATING, terway.webhook())]), run()),
    (
        "Remove its container from the Deployment first",
        *(with_pod(pod(containers=left)) for left in ([terway.CONTROLLER, terway.CILIUM], [terway.CILIUM])),
    ),
    (
        "use only agents with their own pools, or only eniOnly nodes with eni_node_capacity=true",
        *(centralised(SHARED_NODE), centralised(SHARED_NODE, "default")),
        centralised(EXCLUSIVE_NODE, node_capacity=True),
    ),
    ("Set eni_node_capacity=true", centralised(EXCLUSIVE_NODE), centralised(EXCLUSIVE_NODE, node_capacity=True)),
    (
        "Pass its manifest through multinic.gitops.eni_mutate",
        *(with_pod(written(network())), lambda: with_pod(eni_mutate(written(network())))()),
    ),
)
def test_advice_of_the_planner(row):
    follow(*row)


@attempt
def mutate(given, *context, **options):
    return eni_mutate(given, list(context), **{"vswitch_zones": ZONES} | options)


def requesting(*networkings, first="one"):
    listed = [first, *(one["metadata"]["name"] for one in networkings[1:])]
    requests = [{"network": name, "interfaceName": f"eth{at}"} for at, name in enumerate(listed)]
    return mutate(pod({names.POD_NETWORKS_REQUEST: json.dumps(requests)}), *networkings)


def networks(*listed):
    return mutate(written(*listed))


def fixed(kind, **options):
    template = written(network(allocationType=NEVER))
    return mutate({"kind": kind, "metadata": {"name": "db"}, "spec": {"template": template}}, **options)


ONE, TWO = networking("one"), networking("two")
LIVE = ONE | {"status": {"vSwitches": [{"id": name, "zone": zone} for name, zone in ZONES.items()]}}


@rows(
    ("Did you mean trunk?", mutate(pod(), trunks=False), mutate(pod(), trunk=False)),
    ("with from_yaml_all", mutate("kind: Pod"), mutate(list(yaml.safe_load_all("kind: Pod")))),
    (
        "Give it in vswitch_zones, or pass the live object",
        *(mutate(pod(), ONE, vswitch_zones={}), mutate(pod(), ONE), mutate(pod(), ONE, LIVE, vswitch_zones={})),
    ),
    (
        "Pass the Namespace default too",
        mutate(pod(), networking("one", selector=TEAMS)),
        mutate(pod(), networking("one", selector=TEAMS), {"kind": "Namespace", "metadata": {"name": "default"}}),
    ),
    ("Remove the others", mutate(pod({names.POD_NETWORKS: "{}", names.POD_NETWORKING: "one"})), networks(network())),
    ("is not JSON text", mutate(pod({names.POD_NETWORKS: "{"})), networks(network())),
    ("Name one without", requesting(networking("one", selector=BY_APP)), requesting(TWO, first="two")),
    (
        "Request only those of one type",
        *(requesting(ONE, networking("two", **ENI)), requesting(ONE, TWO)),
    ),
    (
        "Give each a vSwitch in the same zone",
        *(requesting(networking("one", ["vsw-a1"]), networking("two", own)) for own in (["vsw-b1"], list(ZONES))),
    ),
    (
        "Did you mean one? Or create it",
        requesting(ONE, first="on"),
        requesting(ONE),
        requesting(networking("on"), first="on"),
    ),
    ("There is no PodNetworking one. Create it", requesting(networking("ones", selector=BY_APP)), requesting(ONE)),
    ("Write it like 10.0.0.0/8", *(networks(network(extraRoutes=[{"dst": to}])) for to in ("10.0.0.0", "10.0.0.0/8"))),
    ("Use 1 to 5 characters", *(networks(network(), network(name)) for name in ("second", "eth1"))),
    ("Give each network its own", networks(network(), network()), networks(network(), network("eth1"))),
    ("Give one network that name", networks(network("eth1")), networks(network("eth0"))),
    (
        "defaultRoute. Keep one",
        *(networks(network(defaultRoute=True), network("eth1", defaultRoute=also)) for also in (True, False)),
    ),
    ("Use one type in a pod", *(networks(network(**ENI), network("eth1", **own)) for own in (TRUNK, ENI))),
    (
        "Use a StatefulSet, or add its owner's kind to eni_stateful_kinds, and to stateful_kinds of the filter",
        *(fixed("CloneSet"), fixed("StatefulSet"), fixed("CloneSet", stateful_kinds=["CloneSet"])),
    ),
)
def test_advice_of_the_filter(row):
    follow(*row)
