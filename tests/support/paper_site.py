"""Whole runs of the multinic role in memory.

The manifests' checks, the planner, the brakes, the orders and the status are the real ones. The API server is a
dictionary, and a machine is a stand-in that holds what it is told. What a run sends to either goes through JSON, and
must pass the shipped CRDs' schemas or the node's own checks of an order.
"""

import ipaddress
import itertools
import json
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cache

from ansible_collections.multinic.gitops.plugins.module_utils.common import drop_empty
from ansible_collections.multinic.gitops.plugins.module_utils.contract import (
    DEFAULT_CONF_DIR,
    digest,
    merge_links,
    order_digest,
)
from ansible_collections.multinic.gitops.plugins.module_utils.node_diff import check_fence
from ansible_collections.multinic.gitops.plugins.module_utils.node_orders import _complete
from ansible_collections.multinic.gitops.plugins.module_utils.validation import check_order
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.hosts.matching import Visit
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.intent.manifests import Manifests, schemas_of
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.intent.overlay import overlay
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.intent.schema import validate
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.kube.changes import Write
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.kube.objects import Ref, labels_of
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.plan.brakes import prune_brake
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.role import Outcome, View
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.sources import shipped_crds
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model import kinds
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model.context import RoleVariables
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.plan.resources import with_lacking_resources
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.plan.warnings import about_an_empty_inventory
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.report.exports import export_files
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.rollout.release import read_results
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.rollout.sequence import (
    after_nodes,
    before_nodes,
    plan_run,
)
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.rollout.status import (
    network_status,
    unready_nodes,
)
from tests.support.builders import network

NOW, CREATED = 1_800_000_000, "2026-01-01T00:00:00Z"
_serials = itertools.count(1)


@dataclass(frozen=True)
class Machine:
    name: str
    # Name -> facts, as the host itself has set them. hostIP and netAddress follow from `addresses`.
    nics: dict
    # Laid over what discovery finds.
    facts: dict = field(default_factory=dict)
    # Network -> the last order.
    records: dict = field(default_factory=dict)

    def obeying(self, orders, peers):
        records = dict(self.records)
        for order in _as_sent([order | {"peers": peers.get(order["name"], {})} for order in orders]):
            check_order(_complete(order))
            check_fence(order, records.get(order["name"]))
            kept = {key: value for key, value in records.get(order["name"], {}).items() if key == "holders"}
            records[order["name"]] = kept | order
        return replace(self, records=records)

    def discovered(self):
        present = {name: order for name, order in self.records.items() if order["state"] == "present"}
        held = {
            name: {"digest": order_digest(order, digest(order["peers"])), "drift": [], "seeded": []}
            | {key: order[key] for key in ("claim", "holders", "links") if key in order}
            | {"draining": {"filesAge": 600, "hasEarlierAttachment": False, "newLeases": []}}
            for name, order in present.items()
        }
        wanted = merge_links(order.get("links", ()) for order in present.values())
        made = {
            name: {"kind": "vlan", "parent": link["parent"], "vlanId": link["vlan"], "original": {"absent": True}}
            for name, link in wanted.items()
            if "vlan" in link
        }
        return {
            "hostname": self.name,
            "identity": {"loopback": []},
            "interfaces": [self._nic(name, own, wanted.get(name)) for name, own in (made | self.nics).items()],
            "held": held,
            "fences": {name: {key: one[key] for key in ("ledger_uid", "serial")} for name, one in self.records.items()},
            "confDir": DEFAULT_CONF_DIR,
            "dataDir": "/run/cni/networks",
            "restoresRoutes": True,
            "isConfDirInMemory": False,
            **{key: {} for key in ("leases", "foreignNames", "rdma")},
        } | self.facts

    def _nic(self, name, own, wanted):
        nic = {"interfaceName": name, "addresses": [], "mtu": 1500, "state": "up", "adminUp": True, "linkType": "ether"}
        nic |= own
        if wanted:
            added = [text for text in wanted.get("addresses", ()) if text not in nic["addresses"]]
            changed = drop_empty({"mtu": wanted.get("mtu"), "numVfs": wanted.get("vfs"), "adminUp": True})
            original = {key: nic.get(key, 0) for key in changed} | drop_empty({"addedAddresses": added})
            nic |= changed | {"addresses": nic["addresses"] + added, "original": original | nic.get("original", {})}
        first = _first_address(tuple(nic["addresses"]))
        return drop_empty(nic | first) | {"addresses": nic["addresses"]}


@cache
def _first_address(addresses):
    usable = [found for found in map(ipaddress.ip_interface, addresses) if not found.ip.is_link_local]
    return {"hostIP": str(usable[0].ip), "netAddress": str(usable[0].network)} if usable else {}


@cache
def _schemas():
    return schemas_of(shipped_crds("multinic"))


def _as_sent(value):
    return json.loads(json.dumps(value))


def _accepted(kind, obj):
    """Returns what a run has sent, unless the kind's CRD would refuse or drop some of it."""
    obj = _as_sent(obj)
    if kind.api_version == kinds.API_VERSION:
        for part in obj.keys() - {"apiVersion", "kind", "metadata"}:
            # Unlike the API server, `validate` would give a scalar the right type.
            assert validate(obj[part], _schemas()[kind.name]["properties"][part], part) == obj[part]
    return obj


class PaperSite:
    """Three nodes, each with a management NIC, and eth1 and eth2 on two rails. No value in it is changed in place."""

    def __init__(self):
        self.objects, self.machines, self.variables = {}, {}, {}
        # Name -> the arguments of `builders.network`, and the other manifests by name.
        self.networks, self.manifests = {"train": {}}, {}
        self.unreachable, self.left_out, self.missing = set(), set(), ()
        # Host -> its multinic_node_name.
        self.node_names = {}
        self.findings, self.planned, self.exported = [], None, {}
        for name in ("default", "kube-system"):
            self.put(kinds.NAMESPACE, kinds.NAMESPACE.new(name))
        for number in (1, 2, 3):
            self.add_node(number)

    def copy(self):
        other = copy(self)
        vars(other).update({name: copy(value) for name, value in vars(self).items()})
        return other

    def add_node(self, number):
        name = f"node-{number}"
        nics = {"mgmt0": {"addresses": [f"172.30.0.{number}/24"], "defaultRoute": True}}
        for rail in (1, 2):
            nics[f"eth{rail}"] = {"addresses": [f"10.0.{rail}.{number}/24"], "pciAddress": f"0000:0{rail}:00.0"}
        self.machines[name] = Machine(name, nics)
        status = {"addresses": [{"type": "InternalIP", "address": f"172.30.0.{number}"}], "nodeInfo": {"bootID": name}}
        self.put(kinds.NODE, kinds.NODE.new(name, status=status))

    def get(self, kind, name, namespace=""):
        return self.objects[Ref(kind, name, namespace)]

    def put(self, kind, obj):
        earlier, serial = self.objects.get(kind.ref(obj), {}), str(next(_serials))
        given = {"uid": serial, "creationTimestamp": CREATED}
        given |= {key: value for key, value in earlier.get("metadata", {}).items() if key in given}
        stored = drop_empty({"status": earlier.get("status")}) | obj
        self.objects[kind.ref(obj)] = stored | {"metadata": given | obj["metadata"] | {"resourceVersion": serial}}
        return self.objects[kind.ref(obj)]

    def read(self, kind):
        return self._snapshot().get(kind, {})

    def write(self, stages, outcome):
        for change in itertools.chain(*stages):
            outcome.done.append(change)
            if change.write is Write.DELETE:
                del self.objects[change.ref]
            elif change.ref.kind == kinds.NODE:
                node, gone = self.objects[change.ref], labels_of(change.live).keys() - labels_of(change.desired).keys()
                labels = {key: value for key, value in labels_of(node).items() if key not in gone}
                labels |= labels_of(change.desired)
                self.put(kinds.NODE, node | {"metadata": node["metadata"] | {"labels": labels}})
            elif change.write is Write.PATCH:
                stored = self.objects[change.ref]
                desired = stored | change.desired | {"metadata": stored["metadata"] | change.desired["metadata"]}
                outcome.written[change.ref] = self.put(change.ref.kind, _accepted(change.ref.kind, desired))
            else:
                outcome.written[change.ref] = self.put(change.ref.kind, _accepted(change.ref.kind, change.desired))

    def run(self):
        variables = RoleVariables(**self.variables, hosts_left_out=len(self.left_out))
        visits = [
            Visit(name, error="no route to host", unreachable=True)
            if name in self.unreachable
            else Visit(name, node_name=self.node_names.get(name, ""), facts=machine.discovered())
            for name, machine in self.machines.items()
            if name not in self.left_out
        ]
        manifests, live, outcome = Manifests(given=True), self._snapshot(), Outcome()
        documents = [network(name, **fields) for name, fields in self.networks.items()]
        manifests.add(kinds.ROLE, _schemas(), [*documents, *self.manifests.values()], "site.yml")
        found = overlay(kinds.ROLE, _schemas(), manifests, live, "git", prune=True)
        assert found.invalid == {}
        view = View(live, found.intent, {}, {}, frozenset(found.paused), NOW, missing=self.missing)
        planned = plan_run(view, visits, variables)
        planned.findings += manifests.findings + found.findings
        stages = [[one for one in found.applies + found.prunes if one.ref not in planned.untouched], *planned.stages]
        assert (prune_brake("multinic", list(itertools.chain(*stages)), live, 50), planned.blockers) == ([], [])
        self.write([] if planned.all_refused else stages, outcome)

        planned, orders = before_nodes(self, planned, outcome)
        replies = {}
        for node, sent in orders.by_node.items():
            host = planned.context.hosts[node].inventory_name
            self.machines[host] = self.machines[host].obeying(sent, orders.peers)
            replies[node] = {"errors": {}}
            if any("links" in order for order in sent):
                replies[node]["nics"] = {"interfaces": self.machines[host].discovered()["interfaces"]}
        results = read_results(orders, replies)
        self.planned, later = after_nodes(self, planned, outcome, orders, results)
        self.findings = planned.findings + orders.findings + results.findings + later
        self.findings += [] if visits else about_an_empty_inventory(planned.context)
        self._report(results)

    def _report(self, results):
        context, nodes = self.planned.context, {ref.name: node for ref, node in self.read(kinds.NODE).items()}
        for before in self.planned.networks:
            plan = with_lacking_resources(before, nodes)
            self.findings += plan.findings[len(before.findings) :]
            if plan.network:
                self.exported, refusals = export_files(plan.network, plan.published, {}, context.hosts)
                self.findings += refusals
            if live := self.objects.get(plan.ref):
                unready = unready_nodes(plan, live.get("status", {}), context, results)
                status = network_status(plan, live, unready, results, self.findings, context, {})
                self.objects[plan.ref] = live | _accepted(kinds.NETWORK, {"status": status})

    def _snapshot(self):
        live = {kind: {} for kind in kinds.ROLE.reads}
        for ref, obj in self.objects.items():
            live.setdefault(ref.kind, {})[ref] = ref.kind.transform(obj) if ref.kind.transform else obj
        return live

    def said(self):
        """Returns the last run's findings, and its reasons for leaving NICs out."""
        nics = (nic for host in self.planned.context.hosts.values() for nic in host.nics)
        return "\n".join([*(one.message for one in self.findings), *(nic.get("leftOut", "") for nic in nics)])

    def unready(self):
        """Returns the message of each network of the manifests that is not Ready."""
        statuses = {name: self.get(kinds.NETWORK, name)["status"] for name in self.networks}
        return {name: status["message"] for name, status in statuses.items() if status["configStatus"] != "Success"}
