"""Advice about overlaps, full rails, renumbering and lost ledgers."""

from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model import kinds
from tests.support.builders import L3
from tests.support.paper_site import PaperSite
from tests.support.paper_steps import (
    ALLOW_REMOVAL,
    ALLOW_RENUMBER,
    DAEMON,
    NETS,
    NODE_PLANE,
    NODES,
    advice,
    create,
    delete,
    follow,
    join,
    nad,
    nic,
    other,
    patch,
    pod,
    rails,
    remove,
    run,
    scrap,
    setting,
    stop_pods,
    succeed,
    take,
    using,
    variables,
    wipe,
)

ELSEWHERE = {"subnet": "10.20.0.0/16"}
NV_POOL = next(iter(kinds.OTHER_POOLS))
SMALL = {"hostBlock": 2}
RESTORED = variables(may_be_restored=True)


def excluding(*texts):
    return {"excludeCIDRs": list(texts)}


def whereabouts(text="10.8.0.0/16", **fields):
    return {"ipam": {"type": "whereabouts", "range": text, **fields}}


def per_nic(kind="whereabouts", **args):
    return {"ipam": {"type": "multi-config", "ipam_type": kind, "args": args}}


def service_range(text):
    return create(kinds.SERVICE_RANGE, "kubernetes", spec={"cidrs": [text]})


def pinned(**indexes):
    return {"pinnedBlocks": [{"node": name.replace("_", "-"), "hostIndex": one} for name, one in indexes.items()]}


def backup(site):
    site.backup = site.get(kinds.LEDGER, "train")


def restore(site):
    site.put(kinds.LEDGER, site.backup)


def ledger(**spec):
    return patch(kinds.LEDGER, "train", spec=spec)


def as_under_the_operator(site):
    """Neither its pools nor the nodes have our notes."""
    take(site, [wipe(node) for node in NODES])
    for ref in [ref for ref in site.objects if ref.kind == kinds.POOL]:
        patch(kinds.POOL, ref.name, metadata={"annotations": None})(site)


SPREAD = [nic("eth1", "node-2", addresses=["10.0.1.20/24"]), nic("eth1", "node-3", addresses=["10.0.1.30/24"])]


@advice(
    ("(192.0.0.0/8). Choose another subnet.", service_range("192.0.0.0/8"), ELSEWHERE),
    (
        "Choose another subnet, or add 192.168.8.0/22 to spec.ipam.excludeCIDRs",
        service_range("192.168.8.0/22"),
        ELSEWHERE,
        excluding("192.168.8.0/22"),
    ),
    (
        "or add 10.0.1.1/32, 10.0.1.2/31, 10.0.2.1/32, 10.0.2.2/31 to",
        {"subnet": "10.0.0.0/16"},
        excluding("10.0.1.1/32", "10.0.1.2/31", "10.0.2.1/32", "10.0.2.2/31"),
    ),
    (
        "or add 10.0.0.0/22 to",
        [join(4, 5, 6), [nic(f"eth{n}", addresses=[f"10.0.{n}.{{}}0/24"]) for n in (1, 2)], {"subnet": "10.0.0.0/16"}],
        excluding("10.0.0.0/22"),
    ),
    (
        "excludeCIDRs. A change that moves blocks also needs multinic_allow_renumber=train",
        [succeed, service_range("192.168.8.0/22")],
        [ELSEWHERE, ALLOW_RENUMBER],
        excluding("192.168.8.0/22"),
    ),
    (
        "(192.168.9.0-192.168.9.255). Choose another subnet, or add 192.168.9.0/24 to",
        nad("theirs", **whereabouts("192.168.9.0/24")),
        ELSEWHERE,
        excluding("192.168.9.0/24"),
    ),
    ("192.168.255.255). Choose another subnet.", nad("theirs", **whereabouts("192.168.0.0/16")), ELSEWHERE),
    (
        "or add 192.168.1.0/24 to spec.ipam.excludeCIDRs. A change that moves blocks also needs",
        [succeed, nad("theirs", **whereabouts("192.168.1.0/24"))],
        [excluding("192.168.1.0/24"), ALLOW_RENUMBER, succeed],
    ),
    (
        "Choose another range, or add 10.0.1.1/32, 10.0.1.2/31 to the exclusions of that IPAM",
        whereabouts(NETS[0]),
        whereabouts(),
        whereabouts(NETS[0], exclude=["10.0.1.1/32", "10.0.1.2/31"]),
    ),
    (
        "Have that NAD changed or deleted",
        [
            succeed,
            create(kinds.NAMESPACE, "team"),
            nad("theirs", "team", **whereabouts("192.168.1.0/24")),
            pod("theirs", namespace="team", address="192.168.1.9"),
        ],
        nad("theirs", "team", **whereabouts()),
        delete(kinds.NAD, "theirs", "team"),
    ),
    (
        "Add 10.0.1.1, 10.0.1.20, 10.0.1.30 to its spec.exclusions, with startIP and endIP",
        [
            SPREAD,
            create(NV_POOL, "pool", "nv", spec={"subnet": NETS[0]}),
            {"ipam": {"type": "nv-ipam", "poolName": "pool"}},
        ],
        patch(
            NV_POOL,
            "pool",
            "nv",
            spec={"exclusions": [{"startIP": f"10.0.1.{n}", "endIP": f"10.0.1.{n}"} for n in (1, 20, 30)]},
        ),
    ),
    ("overlaps network other in 10.9.0.0/16. Choose another subnet", [other(), {"subnet": "10.9.0.0/16"}], ELSEWHERE),
    (
        "Run again once its nodes are clean, or set multinic_release_networks=train",
        [succeed, remove(), setting(left_out={"node-3"}), other(subnet="192.168.0.0/16")],
        [setting(left_out=set()), run],
        [scrap("node-3"), setting(left_out=set()), variables(release_networks=["train"])],
    ),
    (
        "Set spec.subnet, with interfaceBlock 1",
        [
            nic("eth2", addresses=["10.0.2.{}/16"]),
            {"subnet": None, "interfaceBlock": 0, "hostBlock": 4, "masterNets": [NETS[0], "10.0.0.0/16"]},
        ],
        ELSEWHERE | {"interfaceBlock": 1},
    ),
    (
        "Choose another range, or share its pool: the same IPAM, range and network_name ('theirs')",
        [other(**whereabouts(network_name="theirs")), whereabouts("10.8.0.0/24")],
        whereabouts("10.20.0.0/16"),
        whereabouts(network_name="theirs"),
    ),
    (
        "Use multi-nic-ipam, or a range of whereabouts",
        DAEMON | {"ipam": {"type": "host-local", "subnet": "10.8.0.0/16"}},
        {"ipam": {"type": "multi-nic-ipam", "interfaceBlock": 2, "hostBlock": 6}},
        whereabouts(),
    ),
    (
        "Give them separate ranges, or one network_name and one range",
        per_nic(eth1={"range": "10.8.0.0/16", "network_name": "a"}, eth2={"range": "10.8.0.0/24", "network_name": "b"}),
        per_nic(eth1={"range": "10.8.1.0/24", "network_name": "a"}, eth2={"range": "10.8.0.0/24", "network_name": "b"}),
        per_nic(eth1={"range": "10.8.0.0/16", "network_name": "a"}, eth2={"range": "10.8.0.0/16", "network_name": "a"}),
    ),
    (
        "Stop those pods, or give the NICs separate ranges",
        [
            per_nic(eth1={"range": "10.8.0.0/24"}, eth2={"range": "10.8.1.0/24"}),
            [succeed, pod(), pod("train-1", "node-2", address="10.8.1.9")],
            per_nic(eth1={"range": "10.8.0.0/23"}, eth2={"range": "10.8.0.0/23"}),
        ],
        stop_pods,
        per_nic(eth1={"range": "10.8.0.0/24"}, eth2={"range": "10.8.1.0/24"}),
    ),
    (
        "Stop them, or undo the edit",
        [whereabouts(), succeed, pod(), whereabouts(network_name="new")],
        stop_pods,
        whereabouts(),
    ),
)
def test_overlaps(case):
    follow(*case)


@advice(
    (
        "Use interfaceBlock 1, or select fewer in spec.masterNets or spec.rails",
        {"interfaceBlock": 0},
        {"interfaceBlock": 1},
        {"masterNets": NETS[:1]},
        {"rails": rails()["rails"][:1]},
    ),
    (
        "Use spec.capacity.rails 4, or select fewer in spec.masterNets or spec.rails. A change that moves blocks also",
        [{"capacity": {"rails": 2, "nodes": 8}, "ipam": None}, succeed, nic("eth3", addresses=["10.0.3.{}/24"])],
        [{"capacity": {"rails": 4, "nodes": 8}}, ALLOW_RENUMBER, run],
        {"masterNets": NETS},
    ),
    (
        "Use interfaceBlock 1 with a larger spec.subnet",
        {"subnet": "10.8.0.0/24", "interfaceBlock": 0},
        {"interfaceBlock": 1, "subnet": "10.8.0.0/23"},
    ),
    (
        "Exclude less, or raise it",
        {"interfaceBlock": 1} | excluding("192.168.0.0/17"),
        excluding("192.168.0.0/18"),
        {"interfaceBlock": 2},
    ),
    ("hostBlock 3 would fit", [SMALL, succeed, pod(), join(4, 5)], [{"hostBlock": 3}, succeed]),
    ("For more nodes: hostBlock 3 would fit", [SMALL, succeed, pod()], {"hostBlock": 3}),
    ("The next run frees what no pod uses", [SMALL, join(4), succeed, join(5), {"hostBlock": 3}], []),
    (
        "A run that reaches those nodes frees them",
        [SMALL, join(4), succeed, join(5), {"hostBlock": 3}, setting(left_out={*NODES, "node-4"})],
        [setting(left_out=set()), succeed],
    ),
    (
        "After a run with spec.dataPlane node, it splits",
        [DAEMON | SMALL, succeed, pod("train"), join(4, 5)],
        [NODE_PLANE, run, {"hostBlock": 3}, succeed],
    ),
    (
        "Or release 1 reserved block, with multinic_release_nodes",
        [SMALL, join(4), succeed, scrap("node-2"), join(5)],
        variables(release_nodes=["node-2"]),
    ),
    (
        "A larger spec.subnet is needed, with hostBlock 3. That renumbers the network, which needs multinic_allow_ren",
        [SMALL | {"subnet": "10.8.0.0/26"}, succeed, join(4, 5)],
        [{"subnet": "10.8.0.0/20", "hostBlock": 3}, ALLOW_RENUMBER],
    ),
    (
        "Narrow it to what others have there",
        {"subnet": None, "hostBlock": 4} | excluding(NETS[0]),
        excluding("10.0.1.0/26"),
    ),
    (
        "Run again once those are released",
        [succeed, scrap("node-2"), run, join(4), pinned(node_4=1)],
        variables(release_nodes=["node-2"]),
    ),
)
def test_room(case):
    follow(*case)


def test_a_release_is_not_advised_where_it_frees_too_few_blocks():
    site = PaperSite()
    take(site, [SMALL, join(4), succeed, scrap("node-2"), join(5, 6), run])
    assert ("is full" in site.said(), "Or release" in site.said()) == (True, False)


@advice(
    (
        "Undo the edit, or set multinic_allow_renumber=train",
        [succeed, pod(), ELSEWHERE],
        {"subnet": "192.168.0.0/16"},
        ALLOW_RENUMBER,
    ),
    (
        "Keep spec.capacity at {rails: 4, nodes: 64}",
        [succeed, {"capacity": {"rails": 2, "nodes": 64}, "ipam": None}],
        {"capacity": {"rails": 4, "nodes": 64}},
        ALLOW_RENUMBER,
    ),
    (
        "Stop them and set multinic_allow_renumber=train, or undo the edit",
        [DAEMON, succeed, pod("train"), ELSEWHERE],
        [stop_pods, ALLOW_RENUMBER],
        {"subnet": "192.168.0.0/16"},
    ),
    (
        "first run with the earlier size and spec.dataPlane node, and then make this edit",
        [DAEMON, succeed, pod("train"), {"hostBlock": 7}],
        [NODE_PLANE | {"hostBlock": 6}, succeed, {"hostBlock": 7}],
    ),
    ("now starts at hostIndex 10", [pinned(node_1=5), succeed, pod(), {"hostBlock": 7}], pinned(node_1=10)),
    (
        "Set it to l3, or set spec.plugin.args.mode to l2 and multinic_allow_removal_in_use=train",
        [L3, succeed, pod(), {"vlanMode": "l2"}],
        {"vlanMode": "l3"},
        [using("ipvlan", mode="l2"), ALLOW_REMOVAL],
    ),
    (
        "Set it to l3 and spec.plugin.args.mode to l3, or set multinic_allow_removal_in_use=train",
        [L3, succeed, pod(), {"vlanMode": "l2"} | using("ipvlan", mode="l2")],
        L3,
        ALLOW_REMOVAL,
    ),
    (
        "uses it. Stop them, or set multinic_allow_removal_in_use=train",
        [succeed, pod(), {"masterNets": NETS[1:]}],
        stop_pods,
        ALLOW_REMOVAL,
    ),
    (
        "it is still served. Stop them, or set multinic_allow_removal_in_use=train",
        [other(), succeed, pod(), remove()],
        stop_pods,
        ALLOW_REMOVAL,
    ),
)
def test_brakes(case):
    follow(*case)


@advice(
    (
        "Undo the edit, or delete it, and a run rebuilds it",
        [succeed, backup, ledger(tableName="main")],
        restore,
        delete(kinds.LEDGER, "train"),
    ),
    ("or delete it, and a run rebuilds it", [DAEMON, succeed, ledger(tableName="main")], delete(kinds.LEDGER, "train")),
    ("Correct it by hand", [DAEMON, succeed, ledger(serial=None, tableName="main")], ledger(tableName=None)),
    ("A valid MultiNicNetwork replaces it", [succeed, ledger(acceptedSpec="{"), using("macvlam")], using("macvlan")),
    (
        "Restore it from a backup",
        [DAEMON, succeed, backup, as_under_the_operator, delete(kinds.LEDGER, "train")],
        restore,
    ),
    (
        "Nothing changes until a run reaches them. Name any that hold nothing in multinic_release_nodes",
        [succeed, delete(kinds.LEDGER, "train"), setting(unreachable={"node-3"})],
        setting(unreachable=set()),
        [scrap("node-3"), variables(release_nodes=["node-3"])],
    ),
    (
        "Reach node-5, or name those that hold nothing in multinic_release_nodes",
        [succeed, RESTORED, join(4, 5), setting(unreachable={"node-5"})],
        setting(unreachable=set()),
        [variables(release_nodes=["node-5"]), succeed, setting(unreachable=set())],
    ),
    (
        "Run once without --limit. Reach node-5",
        [succeed, RESTORED, join(4, 5), setting(unreachable={"node-5"}, left_out={"node-1"})],
        setting(unreachable=set(), left_out=set()),
    ),
    ("Run once without --limit", [succeed, RESTORED, join(4), setting(left_out={"node-1"})], setting(left_out=set())),
)
def test_ledgers(case):
    follow(*case)
