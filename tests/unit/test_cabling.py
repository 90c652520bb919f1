"""Made-up fleets. A node is a word with one letter for each rail's leaf, and a dot where it has heard nothing."""

import random
from types import SimpleNamespace as Stub

import pytest

from ansible_collections.multinic.gitops.plugins.module_utils.lldp_frames import Neighbor
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.cabling.labels import label_values
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.cabling.planner import plan_topology
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.cabling.survey import (
    Cable,
    NetworkCabling,
    judge_network,
)
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model.context import Host
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model.kinds import LEAF_GROUP
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model.neighbors import (
    Leaf,
    leaf_of,
    read_neighbors,
)
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.tools.proposal import propose


def judged(words, labels=None):
    def cable(node, rail, leaf):
        return Cable(f"eth{rail}", None if leaf == "." else Leaf((Neighbor(leaf, f"swp{node}"),)))

    cables = {
        str(node): {str(rail): cable(node, rail, leaf) for rail, leaf in enumerate(word)}
        for node, word in enumerate(words.split())
    }
    faults, groups = judge_network(NetworkCabling("train", list(cables["0"]), cables), labels or {})
    return faults, " ".join("".join(sorted(groups.get(node, "?"))) for node in cables)


@pytest.mark.parametrize(
    ("fleet", "groups"),
    [
        ("AB AB AB CD", "AB AB AB CD"),
        ("AA AA AA BB BB", "A A A B B"),
        ("AB AB AB AB AC AC", "AB AB AB AB AC AC"),
        ("ABX ABX ABX CDX", "ABX ABX ABX CDX"),
        ("A. A. A. AB .B .. C. C.", "AB AB AB AB AB ? C C"),
        ("AB AB AC AC A.", "AB AB AC AC ?"),
        ("A A A B", "A A A B"),
        ("ABCD ABCD EFGH EFGH IIII", "ABCD ABCD EFGH EFGH I"),
        ("AABB AABB CCDD CCD.", "AB AB CD CD"),
        ("ABX ABX CDX CDX EFY EFY GHY", "ABX ABX CDX CDX EFY EFY GHY"),
    ],
)
def test_a_sound_fabric_has_no_fault(fleet, groups):
    assert judged(fleet) == ([], groups)


@pytest.mark.parametrize(
    ("fleet", "detail", "group"),
    [
        ("BA AB AB", "Swapped rails: eth0 (rail 0) is on B port swp0, expected A; eth1 (rail 1) is on A port", "AB"),
        ("ABF ABC ABC DEF DEF", "On another group's leaf: eth2 (rail 2) is on F port swp0, expected C.", "ABC"),
        ("ABF ABC DEF DEF", "On another group's leaf: eth2 (rail 2) is on F port swp0, expected C.", "ABC"),
        ("AA AB AB", "On another rail's leaf: eth1 (rail 1) is on A port swp0, expected B.", "AB"),
        ("B. AB AB", "On another rail's leaf: eth0 (rail 0) is on B port swp0, expected A.", "AB"),
        ("EFGG EFGH ABCD ABCD", "On another rail's leaf: eth3 (rail 3) is on G port swp0, expected H.", "EFGH"),
        ("CDCD CCDD AABB AABB", "Swapped rails: eth1 (rail 1) is on D port swp0, expected C;", "CD"),
        ("EFGA ABCD ABCD", "On another group's leaf: eth3 (rail 3) is on A port swp0, expected a leaf", "AEFG"),
        ("AD AB AB CD CD", "Either eth1 (rail 1) is on D port swp0, expected B. Or eth0 (rail 0) is on A", "?"),
    ],
)
def test_only_the_miscabled_node_is_blamed(fleet, detail, group):
    (fault,), groups = judged(fleet)
    assert (fault.node, fault.is_certain, groups.split()[0]) == ("0", True, group)
    assert detail in fault.detail


def test_silent_rails_do_not_turn_the_blame_on_a_healthy_node():
    assert {fault.node for fault in judged("CA AA A. A. BB BB BB")[0]} == {"0"}


def test_a_nodes_label_tells_which_of_its_two_cables_has_moved():
    (fault,), groups = judged("AD AB AB CD CD", dict(zip("01234", "xxxyy", strict=True)))
    assert (fault.rails, groups) == (["1"], "AB AB AB CD CD")


@pytest.mark.parametrize("fleet", ["AX AB AB", "IJKD ABCD ABCD EFGH EFGH", "EFGG ABCD ABCD", "BBBA AAAA AAAA"])
def test_a_lone_node_that_may_begin_a_group_is_only_a_doubt(fleet):
    assert [(fault.node, fault.is_certain) for fault in judged(fleet)[0]] == [("0", False)]


@pytest.mark.parametrize(
    ("fleet", "detail"),
    [
        ("AB BA", "Rails are swapped among 0, 1,"),
        ("AB AB CD DC", "Rails are swapped among 2, 3,"),
        ("AB AA", "A is on different rails among 0, 1."),
        ("ABCD EFGA", "A is on different rails among 0, 1."),
        ("AB AD CB CD", "A (rail 0) and D (rail 1) share only 1;"),
        ("AB AB AD AD CD CD", "A (rail 0) and D (rail 1) share only 2, 3."),
        ("ABCD ABCD ABCD ABCH ABCH EFGH", "A (rail 0) and H (rail 3) share only 3, 4."),
    ],
)
def test_a_wrong_cable_that_could_be_anyones_fails_the_network_and_no_node(fleet, detail):
    (fault,) = (fault for fault in judged(fleet)[0] if fault.is_certain)
    assert (fault.node, detail in fault.detail) == ("", True), fault.detail


@pytest.mark.parametrize(
    ("fleet", "found"),
    [
        ("AD AB AB CD CD", [(True, "bond0 (rail 0) is on A, D port p, p, expected A, B or C, D.")]),
        ("AD+EF AB+EF AB+EF CD+GH CD+GH", [(True, "bond0 (rail 0) is on A, D port p, p, expected A, B.")]),
        ("AA AB AB", [(True, "bond0 (rail 0) is on A port p, p, expected A, B.")]),
        ("AX AB AB", [(False, "bond0 (rail 0) is on A, X port p, p, expected A, B.")]),
        ("A AB BA CD", []),
        ("CC CD AB AB", [(True, "bond0 (rail 0) is on C port p, p, expected C, D.")]),
        ("AD CD AB AB", [(True, "bond0 (rail 0) is on A, D port p, p, expected A, B or C, D.")]),
    ],
)
def test_a_bond_with_one_port_astray(fleet, found):
    faults = bond_faults(fleet)
    assert [(fault.is_certain, fault.detail.partition(": ")[2]) for fault in faults] == found
    assert {fault.node for fault in faults} <= {"0"}


def bond_faults(fleet):
    cables = {
        str(node): {
            str(rail): Cable(f"bond{rail}", Leaf(tuple(Neighbor(switch, "p") for switch in bond)))
            for rail, bond in enumerate(word.split("+"))
        }
        for node, word in enumerate(fleet.split())
    }
    return judge_network(NetworkCabling("train", list(cables["0"]), cables), {})[0]


def test_miscabled_bonds_do_not_outvote_a_small_group():
    assert [fault.node for fault in bond_faults("AD AD AB AB AB CD")] == ["0", "1"]


@pytest.mark.parametrize("fleet", ["AB AC", "AB AD CB CD"])
def test_bonds_that_tie_fail_the_network_and_no_node(fleet):
    assert [(fault.node, fault.is_certain) for fault in bond_faults(fleet)] == [("", True)]


class Fleet:
    """Runs of the planner, with what they store. A small letter is the switch that has replaced the capital one."""

    def __init__(self, words):
        self.hosts = {str(node): Host(str(node), exists=True) for node in range(len(words.split()))}
        self.rails = range(len(words.split()[0]))
        assert self.run(words) == []
        self.first = self.labels()

    def run(self, words):
        """A dash is a node that is not asked."""
        answers = {
            str(node): {
                f"eth{rail}": {"chassis": leaf, "port": f"swp{node}", "name": leaf.upper()}
                for rail, leaf in enumerate(word)
                if leaf != "."
            }
            for node, word in enumerate(words.split())
            if word != "-"
        }

        def rail(number):
            blocks = [Stub(node=node, port=Stub(interface=f"eth{number}")) for node in self.hosts]
            return Stub(key=str(number), active=lambda: blocks)

        for host in self.hosts.values():
            host.nics = [{"interfaceName": f"eth{number}"} for number in self.rails]
        network = Stub(name="train", before=Stub(rails=list(map(rail, self.rails))))
        plan = plan_topology(Stub(context=Stub(hosts=self.hosts), networks=[network], nodes={}), answers)
        for node, host in self.hosts.items():
            host.neighbors |= read_neighbors(answers.get(node, {}))
            host.labels = {LEAF_GROUP: plan.cabling.groups[node]} if node in plan.cabling.groups else host.labels
        return [finding.subject for finding in plan.findings if finding.fails]

    def labels(self):
        return [host.labels.get(LEAF_GROUP) for host in self.hosts.values()]


@pytest.mark.parametrize(
    "runs",
    [
        ("AB AB AB CD", "Ab - - -", "- - - CD", "- Ab - -", "Ab Ab Ab CD"),
        ("AB AB AB", "Ab Ab A.", "Ab Ab Ab"),
        ("A A A B", "a - - -", "a a - B", "a a a B"),
        ("ABX ABX ABX CDX CDX CDX", "ABx ABx - CDx CDx -", "ABx ABx ABx CDx CDx CDx"),
        ("ABX ABX ABX CDX CDX CDX", "ABx - - CDx CDx CDx"),
    ],
)
def test_a_replaced_switch_that_only_some_nodes_have_heard_fails_nothing_and_changes_no_label(runs):
    fleet = Fleet(runs[0])
    for words in runs[1:]:
        assert (fleet.run(words), fleet.labels()) == ([], fleet.first), words


def test_a_limited_run_still_sees_a_moved_cable_or_node():
    fleet = Fleet("AB AB AB AB CD CD")
    assert fleet.run("BA Ab - - - -") == ["Node 0"]
    assert fleet.run("EF CD - - - -") == []
    assert (fleet.labels()[0] in fleet.first, fleet.labels()[1]) == (False, fleet.first[4])


def test_a_group_splits_once_both_of_its_leaves_are_heard():
    fleet = Fleet("AB AB AB AB AB")
    fleet.run("AC AC AB - -")
    assert fleet.labels()[0] == fleet.labels()[1] != fleet.labels()[2] == fleet.first[2]


def test_in_random_fleets_exactly_the_moved_cables_are_named():
    chance = random.Random(22)
    for _round in range(100):
        fleet = [list(group) for group in ("ABCD", "EFGH", "IJKL") for _node in range(chance.randint(6, 12))]
        moved = {}
        for node in chance.sample(range(len(fleet)), 2):
            (one, other), word = chance.sample(range(4), 2), fleet[node]
            if chance.random() < 0.5:
                word[one], word[other], moved[str(node)] = word[other], word[one], sorted(map(str, (one, other)))
            else:
                word[one], moved[str(node)] = chance.choice(sorted(set("ABCDEFGHIJKL") - set(word))), [str(one)]
        fleet[chance.choice([node for node in range(len(fleet)) if str(node) not in moved])][chance.randrange(4)] = "."
        assert {fault.node: fault.rails for fault in judged(" ".join(map("".join, fleet)))[0]} == moved, fleet


def test_a_value_stays_with_its_group_and_is_never_anothers():
    old, new = frozenset("AB"), frozenset("AX")
    first = label_values({"1": old, "2": old, "3": old}, {})
    assert label_values({"1": new, "2": new, "3": new}, first | {"3": "edited"}) == first
    moved = label_values({"1": new, "2": new, "3": new, "4": old}, first)
    assert moved["4"] != moved["1"] == first["1"]
    assert label_values({"1": old, "2": old, "3": new}, first)["3"] != first["3"]


def test_a_vlan_on_a_bond_is_on_its_ports_switches_once_all_are_known():
    nics = [{"interfaceName": name, "master": "bond0"} for name in ("eth1", "eth2")]
    nics += [{"interfaceName": "bond0", "members": ["eth1", "eth2"]}, {"interfaceName": "v7", "parent": "bond0"}]
    heard = {"eth1": Neighbor("1", "swp1", "left")}
    assert leaf_of("v7", nics, heard) is None
    assert leaf_of("v7", nics, heard | {"eth2": Neighbor("2", "swp1", "right")}).switch == "left, right"


def test_a_vf_is_on_its_nics_switch():
    nics = [{"interfaceName": "eth1", "pciAddress": "3b"}, {"interfaceName": "eth1v0", "physicalFunction": "3b"}]
    assert leaf_of("eth1v0", nics, {"eth1": Neighbor("1", "swp1")}).port == "swp1"


def proposed(*hosts):
    fleet, heard = {}, {}
    for number, cables in enumerate(hosts, 1):
        uplink = {"interfaceName": "eno1", "defaultRoute": True, "hostIP": f"10.9.0.{number}"}
        fleet[f"n{number}"] = [uplink, *({"interfaceName": name} for name in cables)]
        heard[f"n{number}"] = {nic: {"chassis": leaf, "port": "p"} for nic, leaf in (cables | {"eno1": "M"}).items()}
    proposal = propose("train", fleet, None, heard)
    return [rail["interfaceName"] for rail in proposal.manifest["spec"]["rails"]], " ".join(proposal.notes)


def test_a_proposal_tells_bare_nics_apart_by_their_switches():
    usual = {"eno2": "M", "eth1": "A", "eth2": "B"}
    rails, notes = proposed(usual, usual, {"ens1": "B", "ens2": "A"})
    assert rails == [["ens2", "eth1"], ["ens1", "eth2"]]
    assert "management ports: eno2." in notes
    assert "n3: Swapped rails: eth1" in proposed(usual, usual, {"eth1": "B", "eth2": "A"})[1]
